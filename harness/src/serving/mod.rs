//! Standing where a server would: for the scripted server, the replayer and the proxy.

mod http;
pub mod lines;
pub mod spelling;

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use ::http::{HeaderMap, Method, StatusCode, request::Parts};
use bytes::Bytes;
use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    Error,
    sync::{Locked, Owned},
    transcript::Recorder,
    transport::Transport,
    wire::{Frame, Message, headers},
};

/// What a client sent: a line, or an HTTP request.
pub struct Asked {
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
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Pieces,
}

pub trait Responder: Send + Sync {
    fn respond(self: Arc<Self>, asked: Asked) -> BoxFuture<'static, Result<Answer, Cut>>;

    /// A stdio client has closed the server's input in good order.
    fn input_closed(&self) {}
}

impl Asked {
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

impl Answer {
    pub fn empty(status: StatusCode) -> Self {
        let headers = HeaderMap::from_iter([(::http::header::CONTENT_LENGTH, 0.into())]);
        Self { status, headers, body: stream::empty().boxed() }
    }

    /// One message, as a line or a JSON body.
    pub fn json(status: StatusCode, message: &serde_json::Value) -> Self {
        let kind = ::http::HeaderValue::from_static(headers::JSON);
        let body = stream::iter([Ok(format!("{message}\n").into())]).boxed();
        Self { status, headers: HeaderMap::from_iter([(::http::header::CONTENT_TYPE, kind)]), body }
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

/// A responder, and the transcript of all that passes.
pub struct Host {
    pub responder: Arc<dyn Responder>,
    pub recorder: Recorder,
    /// How many messages clients have sent, and when anything last moved.
    activity: Mutex<(u64, Instant)>,
    links: Mutex<http::Links>,
}

/// Stops serving when it is dropped.
pub struct Listening {
    pub port: u16,
    _accepting: Owned,
}

impl Host {
    pub fn new(responder: Arc<dyn Responder>, recorder: Recorder) -> Arc<Self> {
        Arc::new(Self { responder, recorder, activity: (0, Instant::now()).into(), links: Mutex::default() })
    }

    fn note_activity(&self, messages: u64) {
        let activity = &mut *self.activity.locked();
        *activity = (activity.0 + messages, Instant::now());
    }

    pub fn messages(&self) -> u64 {
        self.activity.locked().0
    }

    pub fn quiet_for(&self) -> Duration {
        self.activity.locked().1.elapsed()
    }

    /// Serves on loopback; port 0 picks a free one. For stdio, the lines come from `mcprove relay`.
    pub async fn listen(self: &Arc<Self>, port: u16, transport: Transport) -> Result<Listening, Error> {
        let refusal = |cause| Error::new(format!("cannot listen on port {port}: {cause}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refusal)?;
        let (port, host) = (listener.local_addr().map_err(refusal)?.port(), self.clone());
        let _accepting = Owned::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                socket.set_nodelay(true).ok();
                if transport == Transport::Stdio {
                    let (input, output) = socket.into_split();
                    connections.spawn(lines::serve(host.clone(), input, output));
                } else {
                    connections.spawn(http::serve(host.clone(), socket));
                }
            }
        });
        Ok(Listening { port, _accepting })
    }
}

impl Listening {
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }
}
