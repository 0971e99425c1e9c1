//! The operator's page, and what keeps it current.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use mcprove_pcb::render::{VIEWER_MODULES, VIEWER_STYLE};

use super::envelope::AppState;
use crate::app::App;
use crate::outcome::{Code, Result};

/// Changes that come faster than this are announced together.
const PACE: Duration = Duration::from_millis(100);
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'";
/// The page takes a longer silence for a lost connection.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 9] = [
    ("/operator", "text/html; charset=utf-8", include_str!("page/page.html")),
    ("/operator/page.css", "text/css", include_str!("page/page.css")),
    ("/operator/viewer.css", "text/css", VIEWER_STYLE),
    ("/operator/page.js", SCRIPT, include_str!("page/page.js")),
    ("/operator/api.js", SCRIPT, include_str!("page/api.js")),
    ("/operator/controls.js", SCRIPT, include_str!("page/controls.js")),
    ("/operator/design.js", SCRIPT, include_str!("page/design.js")),
    ("/operator/proposals.js", SCRIPT, include_str!("page/proposals.js")),
    ("/operator/threads.js", SCRIPT, include_str!("page/threads.js")),
];

/// The page's own files. They hold no data, so they need no token.
pub(super) fn page() -> Router<Arc<App>> {
    let mut router = Router::new();
    let own = FILES.map(|(path, media_type, text)| (path.to_owned(), media_type, text));
    let viewer = VIEWER_MODULES.map(|(name, text)| (format!("/operator/{name}"), SCRIPT, text));
    for (path, media_type, text) in own.into_iter().chain(viewer) {
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router = router.route(&path, get(move || std::future::ready((headers, text))));
    }
    router
}

/// One event at the start and one after each change; the page then asks for what it shows.
pub(super) async fn events(State(app): AppState) -> Result<impl IntoResponse> {
    let full = |_| Code::LimitReached.because("1,024 event streams are already open.");
    let place = app.operator_streams.clone().try_acquire_owned().map_err(full)?;
    let changes = stream::unfold((app.service.events(), place), async |(mut events, place)| {
        // Having fallen behind is a change like any other.
        let _ = events.recv().await;
        tokio::time::sleep(PACE).await;
        Some(((), (events.resubscribe(), place)))
    });
    let ticks = stream::iter([()]).chain(changes).take_until(app.closing.clone().cancelled_owned());
    let events = ticks.map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE))))
}
