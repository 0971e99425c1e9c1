//! The tools: their contracts, and what each plans or reads. They know no MCP.

mod areas;
mod arguments;
mod autoroute;
mod circuit;
mod control;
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

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::app::App;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Result};
use crate::service::{CallRecord, DesignService};
pub(crate) use control::CallControl;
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
    control: CallControl,
) -> Outcome {
    let record = Arc::new(CallRecord::new(actor, tool.name, &arguments));
    let done = async {
        let _permit = app.admit(&record.actor)?;
        tool.admit(app, &record.actor, &arguments)?;
        tool.run_async(app, &record, arguments, control).await
    };
    let outcome = done.await.unwrap_or_else(Outcome::from);
    app.service.audit(&record, &outcome);
    outcome
}

/// Runs a call that the server itself has written.
pub(crate) fn run_trusted(
    service: &DesignService,
    actor: &Actor,
    name: &str,
    arguments: Value,
) -> Result<()> {
    let tool = find(name).ok_or_else(|| Code::Internal.because(format!("There is no tool {name}.")))?;
    let record = CallRecord::new(actor.clone(), name, &arguments);
    tool.run(service, &record, arguments, &CallControl::default()).map(drop)
}
