//! The SSE streams of one legacy session: which message goes where, and what a resumption replays.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, GetExtensions, JsonRpcMessage, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::service::OriginatingRequestId;
use rmcp::transport::common::server_side_http::ServerSseMessage;
use tokio::sync::mpsc;

use crate::mcp::answered_id;
use crate::mcp::revision::Revision;

/// The most requests that run at once in a session.
const REQUEST_LIMIT: usize = 256;
/// The most GET streams in a session; one more ends the oldest.
const STANDALONE_LIMIT: usize = 8;
/// How many ended streams can still be resumed.
const ENDED_KEPT: usize = 16;
/// How many events of a stream are kept for a resumption or a slow reader.
const EVENTS_KEPT: usize = 256;
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum StreamKind {
    Request,
    Standalone,
    Ended,
}

struct Log {
    kind: StreamKind,
    request: Option<RequestId>,
    /// Numbered from 1; 0 is the priming event.
    events: VecDeque<(u64, ServerSseMessage)>,
    reader: Option<mpsc::Sender<ServerSseMessage>>,
}

impl Log {
    fn is_read(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| !reader.is_closed())
    }

    fn push(&mut self, stream: u64, message: ServerJsonRpcMessage) {
        let number = self.events.back().map_or(1, |(last, _)| last + 1);
        let event = ServerSseMessage::new(format!("{stream}-{number}"), message);
        // A reader that has fallen too far behind is cut off, and may resume.
        self.reader = self.reader.take().filter(|reader| reader.try_send(event.clone()).is_ok());
        if self.events.len() == EVENTS_KEPT {
            self.events.pop_front();
        }
        self.events.push_back((number, event));
    }

    fn end(&mut self) {
        self.kind = StreamKind::Ended;
        self.request = None;
        self.reader = None;
    }
}

#[derive(Default)]
struct Logs {
    revision: Option<Revision>,
    opened: u64,
    by_stream: BTreeMap<u64, Log>,
    /// Unprompted messages that wait for a GET stream.
    backlog: VecDeque<ServerJsonRpcMessage>,
}

impl Logs {
    fn having(&self, kind: StreamKind) -> Vec<u64> {
        let matching = self.by_stream.iter().filter(|(_, log)| log.kind == kind);
        matching.map(|(stream, _)| *stream).collect()
    }

    fn keep_newest(&mut self, kind: StreamKind, limit: usize) {
        for stream in self.having(kind).iter().rev().skip(limit) {
            self.by_stream.remove(stream);
        }
    }

    fn of_request(&mut self, id: &RequestId) -> Option<(&u64, &mut Log)> {
        self.by_stream.iter_mut().find(|(_, log)| log.request.as_ref() == Some(id))
    }

    fn open(&mut self, request: Option<RequestId>) -> EventStream {
        self.opened += 1;
        let kind = if request.is_some() { StreamKind::Request } else { StreamKind::Standalone };
        let log = Log { kind, request, events: VecDeque::new(), reader: None };
        self.by_stream.insert(self.opened, log);
        self.keep_newest(StreamKind::Ended, ENDED_KEPT);
        self.keep_newest(StreamKind::Standalone, STANDALONE_LIMIT);
        let primes = self.revision >= Some(Revision::V2025_11_25);
        let priming = primes.then(|| ServerSseMessage::priming(format!("{}-0", self.opened), RETRY));
        self.attach(self.opened, priming.into_iter().collect())
    }

    /// Makes the caller the stream's only reader.
    fn attach(&mut self, stream: u64, first: Vec<ServerSseMessage>) -> EventStream {
        let (sender, rest) = mpsc::channel(EVENTS_KEPT);
        if let Some(log) = self.by_stream.get_mut(&stream) {
            log.reader = (log.kind != StreamKind::Ended).then_some(sender);
            if log.kind == StreamKind::Standalone {
                for message in self.backlog.drain(..) {
                    log.push(stream, message);
                }
            }
        }
        EventStream { first, rest }
    }

    fn announce(&mut self, message: ServerJsonRpcMessage) {
        let mut newest_first = self.by_stream.iter_mut().rev();
        match newest_first.find(|(_, log)| log.kind == StreamKind::Standalone && log.is_read()) {
            Some((stream, log)) => log.push(*stream, message),
            None => {
                if self.backlog.len() == EVENTS_KEPT {
                    self.backlog.pop_front();
                }
                self.backlog.push_back(message);
            }
        }
    }
}

struct EventStream {
    first: Vec<ServerSseMessage>,
    rest: mpsc::Receiver<ServerSseMessage>,
}

impl EventStream {
    fn into_stream(mut self) -> impl Stream<Item = ServerSseMessage> + Send + Sync + use<> {
        let first = stream::iter(std::mem::take(&mut self.first));
        first.chain(stream::poll_fn(move |context| self.rest.poll_recv(context)))
    }
}

#[derive(Clone, Default)]
pub(super) struct Streams(Arc<Mutex<Logs>>);

impl Streams {
    pub fn revision(&self) -> Revision {
        self.0.lock().revision.unwrap_or(Revision::V2025_03_26)
    }

    pub fn set_revision(&self, revision: Revision) {
        self.0.lock().revision = Some(revision);
    }

    pub fn in_use(&self) -> bool {
        let logs = self.0.lock();
        logs.by_stream.values().any(|log| log.kind == StreamKind::Request || log.is_read())
    }

    pub fn open_for(
        &self,
        request: &JsonRpcRequest<ClientRequest>,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + use<>, ErrorData> {
        let mut logs = self.0.lock();
        let initializes = matches!(request.request, ClientRequest::InitializeRequest(_));
        let problem = if initializes && logs.opened > 0 {
            "this session is already initialized"
        } else if logs.of_request(&request.id).is_some() {
            "a request with this id is still running"
        } else if logs.having(StreamKind::Request).len() >= REQUEST_LIMIT {
            "a session runs at most 256 requests at once"
        } else {
            return Ok(logs.open(Some(request.id.clone())).into_stream());
        };
        Err(ErrorData::invalid_request(problem, None))
    }

    pub fn open_standalone(&self) -> impl Stream<Item = ServerSseMessage> + Send + Sync + use<> {
        self.0.lock().open(None).into_stream()
    }

    /// Continues the stream of an event. An id that names none opens a plain GET stream.
    pub fn resume(&self, event_id: &str) -> impl Stream<Item = ServerSseMessage> + Send + Sync + use<> {
        let mut logs = self.0.lock();
        let missed = event_id.split_once('-').and_then(|(stream, seen)| {
            let stream: u64 = stream.parse().ok()?;
            let seen: u64 = seen.parse().ok()?;
            let later = logs.by_stream.get(&stream)?.events.iter().filter(|(at, _)| *at > seen);
            Some((stream, later.map(|(_, event)| event.clone()).collect()))
        });
        match missed {
            Some((stream, events)) => logs.attach(stream, events),
            None => logs.open(None),
        }
        .into_stream()
    }

    pub fn deliver(&self, message: ServerJsonRpcMessage) {
        let mut logs = self.0.lock();
        let answered = answered_id(&message).cloned();
        let Some(request) = answered.clone().or_else(|| origin(&message)) else {
            return logs.announce(message);
        };
        if let Some((stream, log)) = logs.of_request(&request) {
            log.push(*stream, message);
            if answered.is_some() {
                log.end();
            }
        }
    }

    pub fn cancel(&self, request: &RequestId) {
        if let Some((_, log)) = self.0.lock().of_request(request) {
            log.end();
        }
    }

    pub fn end_all(&self) {
        self.0.lock().by_stream.clear();
    }
}

/// The client's request in whose course a message was sent.
fn origin(message: &ServerJsonRpcMessage) -> Option<RequestId> {
    let extensions = match message {
        JsonRpcMessage::Request(request) => request.request.extensions(),
        JsonRpcMessage::Notification(notice) => notice.notification.extensions(),
        _ => return None,
    };
    extensions.get::<OriginatingRequestId>().map(|origin| origin.0.clone())
}
