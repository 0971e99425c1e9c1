//! What answers a client, and what it is given and gives.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use mcprove_core::transcript::LinkId;
use mcprove_core::wire::{Frame, Kind, Message, headers};

/// What a client sent: a line, or an HTTP request.
#[derive(Default)]
pub struct ClientRequest {
    /// The conversation that it belongs to.
    pub link: LinkId,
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

    /// Nothing more will come from this stdio client, whether it has left or was killed.
    fn link_ended(&self, _link: LinkId) {}

    /// Whether the server has died, so that not even a stream of HTTP+SSE is opened.
    fn is_down(&self) -> bool {
        false
    }
}

/// The JSON-RPC method, or the HTTP method of a request that carries no JSON-RPC. Empty for a response.
pub fn method_of<'a>(http_method: Option<&'a Method>, frame: Option<&'a Frame>) -> &'a str {
    let is_protocol =
        frame.iter().flat_map(|frame| &frame.messages).any(|message| message.kind != Kind::Foreign);
    match http_method {
        Some(method) if method != Method::POST || !is_protocol => method.as_str(),
        _ => frame.and_then(Frame::message).and_then(Message::method).unwrap_or_default(),
    }
}

impl ClientRequest {
    pub fn message(&self) -> Option<&Message> {
        self.frame.as_ref()?.message()
    }

    /// See [`method_of`].
    pub fn method(&self) -> &str {
        method_of(self.head.as_ref().map(|head| &head.method), self.frame.as_ref())
    }

    pub fn path(&self) -> &str {
        self.head.as_ref().map_or("", |head| head.uri.path())
    }

    /// Those of the query, and of a body that is a form.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        let query = self.head.as_ref().and_then(|head| head.uri.query()).unwrap_or_default();
        let form =
            self.frame.iter().filter(|frame| frame.messages.is_empty()).map(|frame| frame.bytes.as_slice());
        [query.as_bytes()]
            .into_iter()
            .chain(form)
            .flat_map(|text| url::form_urlencoded::parse(text).into_owned())
            .collect()
    }

    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
    }

    /// False where a web page has pointed a name of its own at loopback, to reach what listens there.
    pub fn is_for_loopback(&self) -> bool {
        let name = self.header("host").and_then(|host| host.parse::<http::uri::Authority>().ok());
        name.is_none_or(|name| ["127.0.0.1", "localhost", "[::1]"].contains(&name.host()))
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
        Self::whole(status, headers::JSON, format!("{message}\n"))
    }

    pub fn whole(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        let headers = HeaderMap::from_iter([
            (http::header::CONTENT_TYPE, http::HeaderValue::from_static(media_type)),
            (http::header::CONTENT_LENGTH, body.len().into()),
        ]);
        Self { status, headers, body: stream::iter([Ok(body)]).boxed() }
    }

    pub fn event_stream(body: Pieces) -> Self {
        let media_type = http::HeaderValue::from_static(headers::EVENT_STREAM);
        Self {
            status: StatusCode::OK,
            headers: HeaderMap::from_iter([(http::header::CONTENT_TYPE, media_type)]),
            body,
        }
    }

    pub fn redirect(target: &url::Url) -> Self {
        Self::empty(StatusCode::FOUND).with_header(http::header::LOCATION, target.as_str())
    }

    /// A value that no header can hold is left out.
    pub fn with_header(mut self, name: http::HeaderName, value: &str) -> Self {
        self.headers.extend(value.parse().ok().map(|value: http::HeaderValue| (name, value)));
        self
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
