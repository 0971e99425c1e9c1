//! Looking at designs, exporting them, and reviewing them in threads.

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use mcprove_pcb::geometry::Point;
use mcprove_pcb::kicad;
use mcprove_pcb::render::Drawing;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::envelope::{AppState, JsonBody, audited, checked_text};
use crate::outcome::{Code, Outcome, Result};
use crate::service::CallRecord;
use crate::store::designs::DesignInfo;
use crate::store::encode;
use crate::text::count;
use crate::tools::views;

pub(super) async fn list(State(app): AppState) -> Result<Outcome> {
    let designs = app.blocking(|service| service.all_designs()).await?;
    let data = json!({ "designs": designs, "focus": app.service.focus() });
    Ok(Outcome::new(format!("{}.", count(designs.len(), "design")), data))
}

pub(super) async fn export(
    State(app): AppState,
    Path((id, file)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    let media_type = if file == "board.svg" { "image/svg+xml" } else { "text/plain; charset=utf-8" };
    let text = app.blocking(move |service| {
        let design = service.any_design(&id)?;
        let written = || kicad::write(design.document.board());
        let text = match file.as_str() {
            "board.svg" => Some(views::svg(&design)),
            "board.kicad_pcb" => Some(written().board),
            "board.kicad_pro" => Some(written().project),
            "board.kicad_dru" => written().custom_rules,
            _ => None,
        };
        text.ok_or_else(|| Code::NotFound.because("The design has no such file."))
    });
    Ok(([(header::CONTENT_TYPE, media_type)], text.await?))
}

/// A picture and a verdict with what they are of, in one reply, so that the page cannot mismatch them.
#[derive(Serialize)]
struct DesignView<'a> {
    generation: &'a str,
    design: &'a DesignInfo,
    verdict: String,
    drawing: Drawing,
}

pub(super) async fn drawing(State(app): AppState, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let generation = app.generation.clone();
    let json = app.blocking(move |service| {
        let design = service.any_design(&id)?;
        let document = &design.document;
        let mut report = document.report.as_ref().clone();
        report.notes = document.caveats();
        let drawing = Drawing::new(document.board(), &report);
        encode(&DesignView {
            generation: &generation,
            design: &design.info,
            verdict: document.verdict(),
            drawing,
        })
    });
    Ok(([(header::CONTENT_TYPE, "application/json")], json.await?))
}

pub(super) async fn verdict(State(app): AppState, Path(id): Path<String>) -> Result<Outcome> {
    let design = app.blocking(move |service| service.any_design(&id)).await?;
    Ok(Outcome::new(design.document.verdict(), json!({ "drc": design.document.counts() })))
}

pub(super) async fn threads(State(app): AppState, Path(id): Path<String>) -> Result<Outcome> {
    app.blocking(move |service| views::threads(service, &*service.any_design(&id)?, true)).await
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NewThread {
    x_mm: f64,
    y_mm: f64,
    text: String,
}

pub(super) async fn comment(
    State(app): AppState,
    Path(id): Path<String>,
    JsonBody(thread): JsonBody<NewThread>,
) -> Result<Outcome> {
    let mut arguments = json!(thread);
    arguments["designId"] = json!(id);
    audited(&app, CallRecord::by_operator("comment", &arguments), move |service, call| {
        if thread.x_mm.abs().max(thread.y_mm.abs()) > 2_000.0 {
            return Err(Code::InvalidInput.because("The place must be within 2,000 mm of the origin."));
        }
        let at = Point::mm(thread.x_mm, thread.y_mm);
        service.open_thread(call, &*service.any_design(&id)?, at, checked_text(&thread.text)?)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMessage {
    text: String,
}

pub(super) async fn reply(
    State(app): AppState,
    Path(id): Path<String>,
    JsonBody(NewMessage { text }): JsonBody<NewMessage>,
) -> Result<Outcome> {
    let call = CallRecord::by_operator("reply", &json!({ "threadId": id, "text": text }));
    audited(&app, call, move |service, call| service.reply_in_thread(call, &id, checked_text(&text)?)).await
}

pub(super) async fn resolve(State(app): AppState, Path(id): Path<String>) -> Result<Outcome> {
    let call = CallRecord::by_operator("resolve", &json!({ "threadId": id }));
    audited(&app, call, move |service, call| service.resolve_thread(call, &id)).await
}
