//! A responder, and the transcript of all that passes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcprove_core::sync::Locked;
use mcprove_core::wire::Transport;
use tokio::time::Instant;

use super::conversations::Conversations;
use super::responder::Responder;
use super::sse::{EventStreams, LinesOverSse};
use crate::recorder::Recorder;

pub struct Host {
    pub responder: Arc<dyn Responder>,
    pub recorder: Recorder,
    /// How many messages clients have sent, and when anything last moved.
    activity: Mutex<(u64, Instant)>,
    pub(super) conversations: Mutex<Conversations>,
}

impl Host {
    pub fn new(responder: Arc<dyn Responder>, recorder: Recorder) -> Arc<Self> {
        Arc::new(Self {
            responder,
            recorder,
            activity: (0, Instant::now()).into(),
            conversations: Mutex::default(),
        })
    }

    /// For a responder that knows only stdio and Streamable HTTP. On HTTP+SSE it answers as on stdio.
    pub fn over(transport: Transport, responder: Arc<dyn Responder>, recorder: Recorder) -> Arc<Self> {
        if transport == Transport::Sse {
            return Self::new(
                Arc::new(LinesOverSse { lines: responder, streams: EventStreams::default() }),
                recorder,
            );
        }
        Self::new(responder, recorder)
    }

    /// Makes it tell clients apart even if they have no session id.
    pub fn for_many_clients(self: Arc<Self>) -> Arc<Self> {
        self.conversations.locked().has_many_clients = true;
        self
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
