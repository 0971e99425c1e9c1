//! What passes between a long call and whoever waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::outcome::{Code, Refusal, Result};

/// Tells a long call when to stop, and carries its status to the heartbeats.
#[derive(Clone, Default)]
pub(crate) struct CallControl {
    cancelled: CancellationToken,
    closing: CancellationToken,
    state: Arc<ControlState>,
}

#[derive(Default)]
struct ControlState {
    status: Mutex<Option<String>>,
    /// What the two tokens say, in the form that the board core can read.
    stop_flag: AtomicBool,
}

impl CallControl {
    pub fn new(cancelled: CancellationToken, closing: CancellationToken) -> Self {
        Self { cancelled, closing, state: Arc::default() }
    }

    pub fn status(&self) -> String {
        self.state.status.lock().clone().unwrap_or_else(|| "Working".to_owned())
    }

    pub(super) fn report(&self, status: String) {
        *self.state.status.lock() = Some(status);
    }

    pub(super) fn stop_flag(&self) -> &AtomicBool {
        &self.state.stop_flag
    }

    pub(super) async fn stopped(&self) {
        tokio::select! {
            () = self.cancelled.cancelled() => {}
            () = self.closing.cancelled() => {}
        }
    }

    /// Waits for work on another thread, and tells it when to stop.
    pub(super) async fn relay_stop<T>(&self, work: impl Future<Output = T>) -> T {
        let relay = async {
            self.stopped().await;
            self.state.stop_flag.store(true, Ordering::Relaxed);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            value = work => value,
            never = relay => never,
        }
    }

    /// A write that was cancelled while it waited for its turn is not started.
    pub(super) fn ensure_not_cancelled(&self) -> Result<()> {
        if self.cancelled.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }
}

pub(super) fn stopped() -> Refusal {
    Code::Cancelled.because("The call was stopped, and changed nothing.")
}
