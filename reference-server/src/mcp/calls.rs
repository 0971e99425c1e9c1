//! `tools/list` and `tools/call`.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::FutureExt;
use rmcp::model::{CallToolRequestParams, CallToolResult, LoggingLevel};
use rmcp::task_manager::{TaskContext, TaskExit};
use serde_json::{Value, json};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;

use super::conformance::Fixtures;
use super::exchange::Exchange;
use super::{Answer, board_app, internal_error, invalid_params, paging, text_block};
use crate::app::App;
use crate::defects::{Defect, Defects};
use crate::model::Actor;
use crate::outcome::{Code, Outcome};
use crate::service::CallRecord;
use crate::text::{cut, quoted, sha256};
use crate::tools::{self, CallControl, Tier, Tool};

/// The tools that may take long, and so run as tasks for a client that takes those.
const TASK_TOOLS: [&str; 2] = ["pcb_autoroute", "designer_run_drc"];
const NAME_LIMIT: usize = 200;
const FIRST_HEARTBEAT: Duration = Duration::from_millis(100);
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The state probe, by which a bridge notices restarts and changed tools.
pub(crate) fn state(app: &App) -> Value {
    let contracts = contracts(app);
    let names = contracts.iter().map(|contract| contract["name"].clone()).collect();
    let hashed = Value::Array(app.defects.unless(Defect::NamesOnlyHash, contracts, names));
    json!({
        "format": 1,
        "generation": app.generation,
        "contracts": sha256(&hashed.to_string()),
        "writes": app.service.writes(),
        "budget": app.service.budget(),
    })
}

/// The whole contract of every tool that is on offer now.
fn contracts(app: &App) -> Vec<Value> {
    let offered = tools::all().iter().filter(|tool| tool.is_offered(app));
    let fixtures = Fixtures::of(app).into_iter().flat_map(|fixtures| fixtures.tools());
    offered.map(|tool| contract(app, tool)).chain(fixtures).collect()
}

fn contract(app: &App, tool: &Tool) -> Value {
    let reads = tool.tier.is_read_only();
    let pins = tool.tier == Tier::Session;
    let mut contract = json!({
        "name": tool.name,
        "title": tool.title,
        "description": tool.description.replace("{budget}", &app.service.budget().to_string()),
        "inputSchema": tool.input_schema(),
        "outputSchema": Outcome::schema(),
        "annotations": {
            "readOnlyHint": app.defects.unless(Defect::WriteMarkedReadOnly, reads, reads || pins),
            "destructiveHint": tool.tier.may_destroy(),
            "idempotentHint": reads || pins,
            "openWorldHint": tool.tier.needs_supplier(),
        },
    });
    if tool.name == board_app::TOOL {
        contract["_meta"] = json!({ "ui": { "resourceUri": board_app::URI } });
    }
    contract
}

/// Whether a message calls a tool that changes something.
pub(super) fn is_write(message: &Value) -> bool {
    let tool = message["params"]["name"].as_str().and_then(tools::find);
    message["method"] == "tools/call" && tool.is_some_and(|tool| !tool.tier.is_read_only())
}

pub(super) async fn list(exchange: Exchange, cursor: Option<String>) -> Answer {
    paging::page("tools", "name", contracts(&exchange.app), cursor)
}

pub(super) async fn call(exchange: Exchange, request: CallToolRequestParams) -> Answer {
    let app = &exchange.app;
    let Some(tool) = tools::find(&request.name) else { return call_other(&exchange, request).await };
    let arguments = Value::Object(request.arguments.unwrap_or_default());
    if TASK_TOOLS.contains(&tool.name) && exchange.takes_tasks() {
        let shared = app.clone();
        let owner = exchange.actor.clone();
        let work = move |task| run_as_task(shared, tool, owner, arguments, task).boxed();
        return app.tasks.start(&exchange.actor, Box::new(work));
    }
    let control = CallControl::new(exchange.context.ct.clone(), app.closing.clone());
    let work = tools::call(app, tool, exchange.actor.clone(), arguments, control.clone());
    let outcome = with_heartbeats(&exchange, &control, work).await;
    let level = if outcome.ok { LoggingLevel::Debug } else { LoggingLevel::Warning };
    exchange.log(level, if outcome.ok { "the call succeeded" } else { "the call was refused" }).await;
    Ok(tool_result(&outcome, app.defects))
}

/// A write that was committed before the cancellation reached it is reported as what it is.
async fn run_as_task(
    app: Arc<App>,
    tool: &'static Tool,
    owner: Actor,
    arguments: Value,
    task: TaskContext,
) -> Result<CallToolResult, TaskExit> {
    let _in_flight = app.in_flight.token();
    let cancelled = CancellationToken::new();
    let control = CallControl::new(cancelled.clone(), app.closing.clone());
    let follow = async {
        loop {
            tokio::select! {
                () = task.cancelled(), if !cancelled.is_cancelled() => cancelled.cancel(),
                () = tokio::time::sleep(HEARTBEAT) => task.set_status_message(control.status()),
            }
        }
    };
    let outcome = tokio::select! {
        outcome = tools::call(&app, tool, owner, arguments, control.clone()) => outcome,
        never = follow => never,
    };
    if cancelled.is_cancelled() && !outcome.ok {
        return Err(TaskExit::Cancelled);
    }
    Ok(serde_json::from_value(tool_result(&outcome, app.defects)).map_err(internal_error)?)
}

/// A call of a fixture, or of a tool that does not exist.
async fn call_other(exchange: &Exchange, request: CallToolRequestParams) -> Answer {
    let name = cut(&request.name, NAME_LIMIT).to_owned();
    let record = CallRecord::new(exchange.actor.clone(), &name, &json!(request.arguments));
    let answer = match Fixtures::of(&exchange.app) {
        Some(fixtures) if fixtures.tool(&name).is_some() => fixtures.call(exchange, request).await,
        _ => Err(invalid_params(format!("no tool is called {}", quoted(&name)))),
    };
    let outcome = match &answer {
        Ok(result) => Outcome::new("A fixture answered.", result.clone()),
        Err(error) => Code::InvalidInput.because(error.message.clone()).into(),
    };
    exchange.app.service.audit(&record, &outcome);
    answer
}

async fn with_heartbeats(
    exchange: &Exchange,
    control: &CallControl,
    work: impl Future<Output = Outcome>,
) -> Outcome {
    let beat = async {
        let mut clock = interval_at(Instant::now() + FIRST_HEARTBEAT, HEARTBEAT);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut beats = 0;
        loop {
            clock.tick().await;
            beats += 1;
            exchange.progress(beats, None, &control.status()).await;
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        never = beat => never,
    }
}

pub(crate) fn tool_result(outcome: &Outcome, defects: Defects) -> Value {
    let envelope = json!(outcome);
    let text = defects.unless(Defect::SummaryOnlyText, outcome.text(&envelope), outcome.summary.clone());
    let mut content = vec![text_block(&text)];
    if let Some(png) = &outcome.png {
        content.push(json!({ "type": "image", "mimeType": "image/png", "data": STANDARD.encode(png) }));
    }
    let mut result = json!({ "isError": !outcome.ok });
    result["content"] = content.into();
    result["structuredContent"] = envelope;
    result
}
