//! What answers a client, and what it is given and gives.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use mcprove_core::wire::{Frame, Message, headers};

/// What a client sent: a line, or an HTTP request.
pub struct ClientRequest {
    pub head: Option<Parts>,
    pub frame: Option<Frame>,
}

/// The connection is dropped here.
#[derive(Debug, thiserror::Error)]
#[error("the connection was cut")]
pub struct Cut;

/// Each piece is a write of its own.
pub type Pieces = BoxStream<'static, Result<Bytes, Cut>>;

/// On stdio only the body counts.
pub struct ServerResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Pieces,
}

pub trait Responder: Send + Sync {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>>;

    /// A stdio client has closed the server's input in good order.
    fn input_closed(&self) {}
}

impl ClientRequest {
    pub fn message(&self) -> Option<&Message> {
        self.frame.as_ref()?.message()
    }

    /// The JSON-RPC method, or the HTTP method of anything but a POST. Empty for a response.
    pub fn method(&self) -> &str {
        let bodiless =
            self.head.as_ref().filter(|head| head.method != Method::POST).map(|head| head.method.as_str());
        bodiless.or_else(|| self.message()?.method()).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        headers::text(&self.head.as_ref()?.headers, name)
    }
}

impl ServerResponse {
    pub fn empty(status: StatusCode) -> Self {
        let headers = HeaderMap::from_iter([(http::header::CONTENT_LENGTH, 0.into())]);
        Self { status, headers, body: stream::empty().boxed() }
    }

    /// One message, as a line or a JSON body.
    pub fn json(status: StatusCode, message: &serde_json::Value) -> Self {
        let kind = http::HeaderValue::from_static(headers::JSON);
        let body = stream::iter([Ok(format!("{message}\n").into())]).boxed();
        Self { status, headers: HeaderMap::from_iter([(http::header::CONTENT_TYPE, kind)]), body }
    }
}

/// No bytes, until `event` has happened.
pub fn wait_for(event: impl Future<Output = ()> + Send + 'static) -> Pieces {
    stream::once(event).filter_map(|()| std::future::ready(None)).boxed()
}

/// Drops the connection, once what came before has had time to leave.
pub fn cut() -> Pieces {
    stream::once(tokio::time::sleep(Duration::from_millis(30))).map(|()| Err(Cut)).boxed()
}
