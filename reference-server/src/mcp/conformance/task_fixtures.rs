//! The fixtures of the official suite's scenarios for tasks.

use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ErrorCode, InputRequest};
use rmcp::task_manager::{TaskContext, TaskExit};
use serde_json::{Value, json};

use super::{failure, text_result};
use crate::mcp::exchange::Exchange;
use crate::mcp::{Answer, internal_error};
use crate::tasks::EXTENSION;

const LONGEST_SLEEP: f64 = 60.0;
const FAILURE_DELAY: Duration = Duration::from_millis(20);

pub(super) const NAMES: [&str; 5] =
    ["slow_compute", "failing_job", "protocol_error_job", "confirm_delete", "multi_input"];

fn needs_tasks(exchange: &Exchange) -> Answer {
    let message = "this tool runs only as a task";
    if !exchange.revision.is_modern() {
        return Ok(failure(message));
    }
    let required = json!({ "requiredCapabilities": { "extensions": { EXTENSION: {} } } });
    Err(ErrorData::new(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY, message, Some(required)))
}

pub(super) async fn call(exchange: &Exchange, name: &str, arguments: Value) -> Answer {
    let pause =
        Duration::from_secs_f64(arguments["seconds"].as_f64().unwrap_or(0.0).clamp(0.0, LONGEST_SLEEP));
    if name == "slow_compute" && !exchange.takes_tasks() {
        exchange.context.ct.run_until_cancelled(tokio::time::sleep(pause)).await;
        return Ok(text_result("Computed."));
    }
    let name = name.to_owned();
    as_task(exchange, move |task| async move {
        Ok(match name.as_str() {
            "slow_compute" => {
                tokio::time::sleep(pause).await;
                text_result("Computed.")
            }
            "confirm_delete" => {
                text_result(&format!("The user answered {}", confirm(&task, "confirm").await?))
            }
            "multi_input" => {
                let (first, second) = tokio::try_join!(confirm(&task, "first"), confirm(&task, "second"))?;
                text_result(&format!("The user answered {first} and {second}"))
            }
            "failing_job" => {
                tokio::time::sleep(FAILURE_DELAY).await;
                failure("This job always fails.")
            }
            _ => return Err(internal_error("this job always breaks down").into()),
        })
    })
}

/// A task whose result is `text`.
pub(super) fn finish_as_task(exchange: &Exchange, text: String) -> Answer {
    as_task(exchange, |_| async move { Ok(text_result(&text)) })
}

fn as_task<Work: Future<Output = Result<Value, TaskExit>> + Send + 'static>(
    exchange: &Exchange,
    work: impl FnOnce(TaskContext) -> Work + Send + 'static,
) -> Answer {
    if !exchange.takes_tasks() {
        return needs_tasks(exchange);
    }
    let run = |task: TaskContext| async move {
        let result = tokio::select! {
            result = work(task.clone()) => result?,
            () = task.cancelled() => return Err(TaskExit::Cancelled),
        };
        Ok(serde_json::from_value::<CallToolResult>(result).map_err(internal_error)?)
    };
    exchange.app.tasks.start(&exchange.actor, Box::new(|task| Box::pin(run(task))))
}

async fn confirm(task: &TaskContext, key: &str) -> Result<Value, TaskExit> {
    let form = json!({ "type": "object", "properties": { "confirm": { "type": "boolean" } } });
    let request =
        json!({ "method": "elicitation/create", "params": { "message": "Go on?", "requestedSchema": form } });
    task.request_input(key, serde_json::from_value::<InputRequest>(request).map_err(internal_error)?).await
}
