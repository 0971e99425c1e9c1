//! What passes between a long call and whoever waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::outcome::{Code, Refusal, Result};

/// Tells a long call when to stop, and carries its status to the heartbeats.
#[derive(Clone, Default)]
pub(crate) struct Watch {
    cancelled: CancellationToken,
    closing: CancellationToken,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    status: Mutex<Option<String>>,
    /// What the two tokens say, in the form that the board core can read.
    halt: AtomicBool,
}

impl Watch {
    pub fn new(cancelled: CancellationToken, closing: CancellationToken) -> Self {
        Self { cancelled, closing, shared: Arc::default() }
    }

    pub fn status(&self) -> String {
        self.shared.status.lock().clone().unwrap_or_else(|| "Working".to_owned())
    }

    pub(super) fn report(&self, status: String) {
        *self.shared.status.lock() = Some(status);
    }

    pub(super) fn halt(&self) -> &AtomicBool {
        &self.shared.halt
    }

    pub(super) async fn stopped(&self) {
        tokio::select! {
            () = self.cancelled.cancelled() => {}
            () = self.closing.cancelled() => {}
        }
    }

    /// Waits for work on another thread, and tells it when to stop.
    pub(super) async fn over<T>(&self, work: impl Future<Output = T>) -> T {
        let relay = async {
            self.stopped().await;
            self.shared.halt.store(true, Ordering::Relaxed);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            value = work => value,
            never = relay => never,
        }
    }

    /// A write that was cancelled while it waited for its turn is not started.
    pub(super) fn still_wanted(&self) -> Result<()> {
        if self.cancelled.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }
}

pub(super) fn stopped() -> Refusal {
    Code::Cancelled.because("The call was stopped, and changed nothing.")
}
