//! A small supplier on loopback, so that the supplier tools can be tried anywhere. Through
//! `/control` a test queues replies of its own and sees what was asked.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::access::{self, Claim};
use crate::defects::Defects;

pub(crate) const KEY: &str = "stand-in-supplier-key";
/// Part number, price in cents, and stock.
const PARTS: [(&str, u32, u32); 4] =
    [("NE555DR", 32, 1_200), ("LM358DR", 28, 800), ("2N7002", 9, 15_000), ("1N4148W", 4, 0)];

/// A reply that a test has queued.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ScriptedReply {
    /// Only a request for this path gets it.
    path: String,
    status: u16,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
    /// Send the body in pieces of this many bytes.
    chunk_bytes: Option<std::num::NonZeroUsize>,
    /// Break the connection after the body.
    #[serde(default)]
    cut: bool,
}

#[derive(Default)]
struct MockSupplier {
    orders: Vec<Value>,
    script: VecDeque<ScriptedReply>,
    /// How often each `METHOD /path` was asked for.
    requests: BTreeMap<String, u64>,
}

type MockState = State<Arc<Mutex<MockSupplier>>>;

/// Returns its base URL. It runs as long as the runtime does.
pub(crate) fn start() -> std::io::Result<String> {
    let supplier = Arc::<Mutex<MockSupplier>>::default();
    let router = Router::new()
        .route("/catalogue", get(catalogue))
        .route("/stock/{part}", get(stock))
        .route("/orders", get(orders).post(order))
        .fallback(async || StatusCode::NOT_FOUND)
        .layer(from_fn_with_state(supplier.clone(), intercept))
        .route("/control/replies", post(queue))
        .route("/control/requests", get(requests))
        .with_state(supplier);
    let (server, base) = access::serve(0, router, Defects::default(), CancellationToken::new())?;
    tokio::spawn(server);
    Ok(base)
}

async fn intercept(State(supplier): MockState, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let scripted = {
        let mut supplier = supplier.lock();
        *supplier.requests.entry(format!("{} {path}", request.method())).or_default() += 1;
        let first = supplier.script.iter().position(|reply| reply.path == path);
        first.and_then(|at| supplier.script.remove(at))
    };
    match scripted {
        Some(reply) => reply.into_response(),
        None if Claim::from_headers(request.headers()).token == Some(KEY) => next.run(request).await,
        None => StatusCode::UNAUTHORIZED.into_response(),
    }
}

impl IntoResponse for ScriptedReply {
    fn into_response(self) -> Response {
        let pieces = self.body.as_bytes().chunks(self.chunk_bytes.map_or(usize::MAX, Into::into));
        let pieces: Vec<_> = pieces.map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
        let end = self.cut.then(|| Err(std::io::Error::other("cut as scripted")));
        // Yielding lets each piece leave on its own.
        let body = stream::iter(pieces.into_iter().chain(end)).then(async |piece| {
            tokio::task::yield_now().await;
            piece
        });
        let head = Response::builder().status(self.status);
        let head = self.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(Body::from_stream(body))
            .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}

async fn queue(State(supplier): MockState, Json(replies): Json<Vec<ScriptedReply>>) -> Json<Value> {
    let mut supplier = supplier.lock();
    supplier.script.extend(replies);
    Json(json!({ "queued": supplier.script.len() }))
}

async fn requests(State(supplier): MockState) -> Json<Value> {
    Json(json!(supplier.lock().requests))
}

async fn catalogue() -> Json<Value> {
    let parts = PARTS.map(|(mpn, cents, _)| json!({ "mpn": mpn, "unitPriceCents": cents }));
    Json(json!({ "currency": "EUR", "parts": parts }))
}

fn in_stock(part: &str) -> Result<u32, StatusCode> {
    PARTS.iter().find(|(mpn, ..)| *mpn == part).map(|(.., stock)| *stock).ok_or(StatusCode::NOT_FOUND)
}

async fn stock(Path(part): Path<String>) -> Result<Json<Value>, StatusCode> {
    Ok(Json(json!({ "mpn": part, "inStock": in_stock(&part)? })))
}

async fn orders(State(supplier): MockState) -> Json<Value> {
    Json(json!({ "orders": supplier.lock().orders }))
}

async fn order(State(supplier): MockState, Json(order): Json<Value>) -> Result<Json<Value>, StatusCode> {
    in_stock(order["mpn"].as_str().unwrap_or_default())?;
    let orders = &mut supplier.lock().orders;
    let placed = json!({ "id": format!("order-{}", orders.len() + 1), "mpn": order["mpn"], "quantity": order["quantity"] });
    orders.push(placed.clone());
    Ok(Json(placed))
}
