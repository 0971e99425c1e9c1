//! A responder, and the transcript of all that passes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcprove_core::sync::Locked;
use mcprove_core::transcript::Place;
use mcprove_core::wire::Transport;
use tokio::time::Instant;

use super::responder::Responder;
use crate::recorder::Recorder;

pub struct Host {
    pub responder: Arc<dyn Responder>,
    pub recorder: Recorder,
    /// How many messages clients have sent, and when anything last moved.
    activity: Mutex<(u64, Instant)>,
    pub(super) links: Mutex<HttpLinks>,
}

/// Which conversation a request belongs to: that of its session, or else the latest.
#[derive(Default)]
pub(super) struct HttpLinks {
    pub by_session: HashMap<String, Place>,
    pub latest: Option<(Place, Transport)>,
}

impl Host {
    pub fn new(responder: Arc<dyn Responder>, recorder: Recorder) -> Arc<Self> {
        Arc::new(Self { responder, recorder, activity: (0, Instant::now()).into(), links: Mutex::default() })
    }

    pub(super) fn note_activity(&self, messages: u64) {
        let activity = &mut *self.activity.locked();
        *activity = (activity.0 + messages, Instant::now());
    }

    pub fn messages(&self) -> u64 {
        self.activity.locked().0
    }

    pub fn quiet_for(&self) -> Duration {
        self.activity.locked().1.elapsed()
    }
}
