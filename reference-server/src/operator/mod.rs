//! The operator's HTTP API and page. Approving and rejecting exist only here, never over MCP.

mod live;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequest, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use mcprove_pcb::geometry::Point;
use mcprove_pcb::kicad;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::access::{Claim, Secret};
use crate::app::App;
use crate::lines::MESSAGE_LIMIT;
use crate::outcome::{Code, Outcome, Problems, Refusal, Result};
use crate::studio::{Actor, Proposal};
use crate::text::count;
use crate::tools::{self, Watch, views};

type Shared = State<Arc<App>>;

pub(crate) fn router(app: Arc<App>, token: &str) -> Router {
    let api = Router::new()
        .route("/state", get(state))
        .route("/settings", post(settings))
        .route("/proposals", get(proposals))
        .route("/proposals/{id}", get(proposal))
        .route("/proposals/{id}/{decision}", post(decide))
        .route("/actors", get(actors).post(mint))
        .route("/actors/end", post(end_actor))
        .route("/designs", get(designs))
        .route("/designs/{id}/board.svg", get(live::board))
        .route("/designs/{id}/board.kicad_pcb", get(|app, id| export(app, id, |files| files.board)))
        .route("/designs/{id}/board.kicad_pro", get(|app, id| export(app, id, |files| files.project)))
        .route("/designs/{id}/verdict", get(verdict))
        .route("/designs/{id}/threads", get(threads).post(comment))
        .route("/threads/{id}/resolve", post(resolve))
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

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        let status = match self.error.as_ref().map(|refusal| refusal.code) {
            None => StatusCode::OK,
            Some(Code::InvalidInput) => StatusCode::BAD_REQUEST,
            Some(Code::Auth) => StatusCode::UNAUTHORIZED,
            Some(Code::Forbidden) => StatusCode::FORBIDDEN,
            Some(Code::NotFound) => StatusCode::NOT_FOUND,
            Some(Code::Storage | Code::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
            Some(_) => StatusCode::CONFLICT,
        };
        (status, Json(self)).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Outcome::from(self).into_response()
    }
}

/// A JSON body, where none at all reads as `{}`.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let unfit = |cause: String| Code::InvalidInput.because(format!("The body does not fit: {cause}."));
        let bytes = Bytes::from_request(request, state).await.map_err(|error| unfit(error.body_text()))?;
        let text: &[u8] = if bytes.is_empty() { b"{}" } else { &bytes };
        serde_json::from_slice(text).map(Self).map_err(|error| unfit(error.to_string()))
    }
}

async fn state(State(app): Shared) -> Outcome {
    Outcome::new("The server is running.", app.state())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    writes: Option<bool>,
    budget: Option<u32>,
}

async fn settings(State(app): Shared, Body(settings): Body<Settings>) -> Outcome {
    settings.writes.into_iter().for_each(|on| app.studio.set_writes(on));
    settings.budget.into_iter().for_each(|budget| app.studio.set_budget(budget));
    Outcome::new("The settings hold until the server stops.", app.state())
}

async fn proposals(State(app): Shared) -> Result<Outcome> {
    app.blocking(|studio| {
        let cards = |proposals: Vec<Proposal>| proposals.iter().map(views::card).collect::<Vec<_>>();
        let (pending, decided) = (studio.asked_proposals(true, 500)?, studio.asked_proposals(false, 20)?);
        let summary = format!("{} pending.", count(pending.len(), "proposal"));
        Ok(Outcome::new(summary, json!({ "pending": cards(pending), "decided": cards(decided) })))
    })
    .await
}

async fn proposal(State(app): Shared, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |studio| Ok(views::proposal(&studio.any_proposal(&id)?))).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    reason: Option<String>,
}

async fn decide(
    State(app): Shared,
    Path((id, verb)): Path<(String, String)>,
    Body(body): Body<Decision>,
) -> Result<Outcome> {
    app.blocking(move |studio| {
        let decided = match verb.as_str() {
            "approve" => studio.approve(&id, false),
            "allow" => studio.approve(&id, true),
            "reject" => studio.reject(&id, body.reason.as_deref()),
            _ => return Err(Code::InvalidInput.because("A decision is approve, allow or reject.")),
        };
        let (arguments, outcome) = (json!({ "proposalId": id }), decided.unwrap_or_else(Outcome::from));
        studio.audit(&Actor::operator(None), &verb, arguments.to_string(), &outcome);
        Ok(outcome)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Identity {
    workspace: Option<String>,
    client: String,
    instance: Option<String>,
}

impl Identity {
    fn actor(&self) -> Result<Actor> {
        Actor::new(self.workspace.as_deref(), Some(&self.client), self.instance.as_deref())
    }
}

async fn actors(State(app): Shared) -> Result<Outcome> {
    let actors = app.blocking(|studio| studio.actors()).await?;
    Ok(Outcome::new(format!("{}.", count(actors.len(), "actor")), json!({ "actors": actors })))
}

async fn mint(State(app): Shared, Body(identity): Body<Identity>) -> Result<Outcome> {
    let grant = app.blocking(move |studio| studio.mint(&identity.actor()?)).await?;
    Ok(Outcome::new("Minted a token.", json!({ "token": grant.token, "configFile": grant.config_file })))
}

async fn end_actor(State(app): Shared, Body(identity): Body<Identity>) -> Result<Outcome> {
    app.blocking(move |studio| studio.end_actor(&identity.actor()?)).await?;
    Ok(Outcome::new("Ended the actor.", Value::Null))
}

async fn designs(State(app): Shared) -> Result<Outcome> {
    let designs = app.blocking(|studio| studio.all_designs()).await?;
    let data = json!({ "designs": designs, "focus": app.studio.focus() });
    Ok(Outcome::new(format!("{}.", count(designs.len(), "design")), data))
}

async fn export(
    State(app): Shared,
    Path(id): Path<String>,
    pick: fn(kicad::Written) -> String,
) -> Result<String> {
    app.blocking(move |studio| Ok(pick(kicad::write(studio.any_design(&id)?.document.board())))).await
}

async fn verdict(State(app): Shared, Path(id): Path<String>) -> Result<Outcome> {
    let design = app.blocking(move |studio| studio.any_design(&id)).await?;
    Ok(Outcome::new(design.document.verdict(), json!({ "drc": design.document.counts() })))
}

async fn threads(State(app): Shared, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |studio| views::threads(studio, &*studio.any_design(&id)?, true)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Comment {
    x_mm: f64,
    y_mm: f64,
    text: String,
}

async fn comment(
    State(app): Shared,
    Path(id): Path<String>,
    Body(comment): Body<Comment>,
) -> Result<Outcome> {
    let mut problems = Problems::default();
    problems.require(
        (1..=4_000).contains(&comment.text.trim().chars().count()),
        "text has 1 to 4,000 characters",
    );
    problems.require(
        comment.x_mm.abs().max(comment.y_mm.abs()) <= 2_000.0,
        "the place is within 2,000 mm of the origin",
    );
    problems.finish()?;
    let at = Point::mm(comment.x_mm, comment.y_mm);
    let thread = app
        .blocking(move |studio| studio.open_thread(&*studio.any_design(&id)?, at, comment.text.trim()))
        .await?;
    Ok(Outcome::new("Opened a thread.", json!({ "threadId": thread })))
}

async fn resolve(State(app): Shared, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |studio| studio.resolve_thread(&id)).await?;
    Ok(Outcome::new("Resolved the thread.", Value::Null))
}

#[derive(Deserialize)]
struct Filter {
    workspace: Option<String>,
    limit: Option<usize>,
}

/// The operator's own edits, which need no approval and ignore the writes switch.
async fn call_tool(
    State(app): Shared,
    Path(name): Path<String>,
    Query(filter): Query<Filter>,
    Body(arguments): Body<Value>,
) -> Result<Outcome> {
    let tool = tools::find(&name).ok_or_else(|| Code::NotFound.because("There is no such tool."))?;
    let watch = Watch::new(app.closing.clone(), app.closing.clone());
    Ok(tools::call(&app, tool, Actor::operator(filter.workspace.as_deref()), arguments, watch).await)
}

async fn audit(State(app): Shared, Query(filter): Query<Filter>) -> Result<Outcome> {
    let entries = app.blocking(move |studio| studio.audit_trail(filter.limit.unwrap_or(100))).await?;
    Ok(Outcome::new(format!("The last {}.", count(entries.len(), "call")), json!({ "entries": entries })))
}
