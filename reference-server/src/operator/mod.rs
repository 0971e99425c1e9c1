//! The operator's HTTP API and page. Approving and rejecting exist only here, never over MCP.

mod actors;
mod designs;
mod envelope;
mod live;
mod proposals;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::access::{Claim, Secret};
use crate::app::App;
use crate::lines::MESSAGE_LIMIT;
use crate::mcp;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Result};
use crate::service::CallRecord;
use crate::text::count;
use crate::tools::{self, CallControl};
use envelope::{AppState, JsonBody};

pub(crate) fn router(app: Arc<App>, token: &str) -> Router {
    let api = Router::new()
        .route("/state", get(state))
        .route("/settings", post(settings))
        .route("/proposals", get(proposals::list))
        .route("/proposals/{id}", get(proposals::find))
        .route("/proposals/{id}/preview", get(proposals::preview))
        .route("/proposals/{id}/{decision}", post(proposals::decide))
        .route("/actors", get(actors::list).post(actors::mint))
        .route("/actors/end", post(actors::end))
        .route("/allowances", get(actors::allowances))
        .route("/allowances/withdraw", post(actors::withdraw))
        .route("/designs", get(designs::list))
        .route("/designs/{id}/{file}", get(designs::export))
        .route("/designs/{id}/drawing", get(designs::drawing))
        .route("/designs/{id}/verdict", get(designs::verdict))
        .route("/designs/{id}/threads", get(designs::threads).post(designs::comment))
        .route("/threads/{id}/reply", post(designs::reply))
        .route("/threads/{id}/resolve", post(designs::resolve))
        .route("/tools/{name}", post(call_tool))
        .route("/audit", get(audit))
        .route("/events", get(live::events))
        .route_layer(from_fn_with_state(Arc::new(Secret::new(token)), authorize))
        .layer(DefaultBodyLimit::max(MESSAGE_LIMIT));
    Router::new().nest("/operator", api).merge(live::page()).with_state(app)
}

async fn authorize(State(secret): State<Arc<Secret>>, request: Request, next: Next) -> Result<Response> {
    if !secret.admits(Claim::from_headers(request.headers()).token) {
        return Err(Code::Auth.because("This needs the operator's token."));
    }
    Ok(next.run(request).await)
}

async fn state(State(app): AppState) -> Outcome {
    Outcome::new("The server is running.", mcp::state(&app))
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    writes: Option<bool>,
    budget: Option<u32>,
}

async fn settings(State(app): AppState, JsonBody(settings): JsonBody<Settings>) -> Outcome {
    if let Some(on) = settings.writes {
        app.service.set_writes(on);
    }
    if let Some(budget) = settings.budget {
        app.service.set_budget(budget);
    }
    let outcome = Outcome::new("The settings hold until the server stops.", mcp::state(&app));
    let call = CallRecord::by_operator("settings", &json!(settings));
    let audited = outcome.clone();
    // A full disk must not keep the operator from switching writes off.
    let _ = app.blocking(move |service| service.audit_effect(&call, audited)).await;
    outcome
}

#[derive(Deserialize)]
struct InWorkspace {
    workspace: Option<String>,
}

/// The operator's own edits, which need no approval and ignore the writes switch.
async fn call_tool(
    State(app): AppState,
    Path(name): Path<String>,
    Query(query): Query<InWorkspace>,
    JsonBody(arguments): JsonBody<Value>,
) -> Result<Outcome> {
    let tool = tools::find(&name).ok_or_else(|| Code::NotFound.because("There is no such tool."))?;
    let control = CallControl::new(app.closing.clone(), app.closing.clone());
    Ok(tools::call(&app, tool, Actor::operator(query.workspace.as_deref()), arguments, control).await)
}

#[derive(Deserialize)]
struct AuditPage {
    before: Option<i64>,
    limit: Option<usize>,
}

async fn audit(State(app): AppState, Query(page): Query<AuditPage>) -> Result<Outcome> {
    let before = page.before.unwrap_or(i64::MAX);
    let entries = app.blocking(move |service| service.audit_trail(before, page.limit.unwrap_or(100))).await?;
    Ok(Outcome::new(format!("The last {}.", count(entries.len(), "call")), json!({ "entries": entries })))
}
