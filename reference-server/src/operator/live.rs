//! The operator's page, and what keeps it current.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use futures_util::{StreamExt, stream};

use super::Shared;
use crate::app::App;
use crate::outcome::{Code, Result};
use crate::tools::views;

/// Changes that come faster than this are announced together.
const PACE: Duration = Duration::from_millis(100);
const POLICY: &str = "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'";

/// The page's own files. They hold no data, so they need no token.
pub(super) fn page() -> Router<Arc<App>> {
    let file = |media_type: &'static str, text: &'static str| {
        get(async move || {
            ([(header::CONTENT_TYPE, media_type), (header::CONTENT_SECURITY_POLICY, POLICY)], text)
        })
    };
    Router::new()
        .route("/operator", file("text/html; charset=utf-8", include_str!("page.html")))
        .route("/operator/page.css", file("text/css", include_str!("page.css")))
        .route("/operator/page.js", file("text/javascript", include_str!("page.js")))
}

pub(super) async fn board(State(app): Shared, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let svg = app.blocking(move |studio| Ok(views::svg(&*studio.any_design(&id)?))).await?;
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], svg))
}

/// One event at the start and one after each change; the page then asks for what it shows.
pub(super) async fn events(State(app): Shared) -> Result<impl IntoResponse> {
    let full = |_| Code::LimitReached.because("1,024 event streams are already open.");
    let place = app.operator_streams.clone().try_acquire_owned().map_err(full)?;
    let changes = stream::unfold((app.studio.events(), place), async |(mut events, place)| {
        // Having fallen behind is a change like any other.
        let _ = events.recv().await;
        tokio::time::sleep(PACE).await;
        Some(((), (events.resubscribe(), place)))
    });
    let ticks = stream::iter([()]).chain(changes).take_until(app.closing.clone().cancelled_owned());
    let events = ticks.map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())))
}
