//! The tools: their contracts, and what each plans or reads. They know no MCP.

mod areas;
mod autoroute;
mod circuit;
mod designs;
mod drc;
mod geometry;
mod import;
mod inspect;
mod knowledge;
mod library;
mod placement;
mod proposals;
mod reviews;
mod routing;
mod rules;
mod schema;
mod supplier;
mod tool;
pub(crate) mod views;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::outcome::{Code, Outcome, Refusal, Result};
use crate::studio::{Actor, Design, Studio};
pub(crate) use tool::{Tier, Tool};

static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    let families = [
        designs::tools,
        import::tools,
        inspect::tools,
        circuit::tools,
        placement::tools,
        routing::tools,
        autoroute::tools,
        areas::tools,
        rules::tools,
        drc::tools,
        library::tools,
        knowledge::tools,
        reviews::tools,
        proposals::tools,
        supplier::tools,
    ];
    families.iter().flat_map(|family| family()).collect()
});

pub(crate) fn all() -> &'static [Tool] {
    &TOOLS
}

pub(crate) fn find(name: &str) -> Option<&'static Tool> {
    all().iter().find(|tool| tool.name == name)
}

/// One call, from the check of its arguments to its entry in the audit trail.
pub(crate) async fn call(
    app: &Arc<App>,
    tool: &'static Tool,
    actor: Actor,
    arguments: Value,
    watch: Watch,
) -> Outcome {
    let sent = arguments.to_string();
    let done = async {
        let _permit = app.admit(&actor)?;
        tool.admit(app, &actor, &arguments)?;
        tool.run_async(app, &actor, arguments, watch).await
    };
    let outcome = done.await.unwrap_or_else(Outcome::from);
    app.studio.audit(&actor, tool.name, sent, &outcome);
    outcome
}

/// Runs a call that the server itself has written.
pub(crate) fn run_trusted(studio: &Studio, actor: &Actor, name: &str, arguments: Value) -> Result<()> {
    let tool = find(name).ok_or_else(|| Code::Internal.because(format!("There is no tool {name}.")))?;
    tool.run(studio, actor, arguments, &Watch::default()).map(drop)
}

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

    fn report(&self, status: String) {
        *self.shared.status.lock() = Some(status);
    }

    async fn stopped(&self) {
        tokio::select! {
            () = self.cancelled.cancelled() => {}
            () = self.closing.cancelled() => {}
        }
    }

    /// Waits for work on another thread, and tells it when to stop.
    async fn over<T>(&self, work: impl Future<Output = T>) -> T {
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
    fn still_wanted(&self) -> Result<()> {
        if self.cancelled.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }
}

fn stopped() -> Refusal {
    Code::Cancelled.because("The call was stopped, and changed nothing.")
}

/// What a tool's code gets beside its arguments.
struct Call<'a> {
    studio: &'a Studio,
    actor: &'a Actor,
    /// The design that the call named or, for a write, that it has the turn on.
    design_id: Option<&'a str>,
    watch: &'a Watch,
}

impl Call<'_> {
    fn design(&self) -> Result<Arc<Design>> {
        self.studio.design(self.actor, self.design_id)
    }
}
