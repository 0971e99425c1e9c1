//! Which conversation an HTTP request belongs to.
//!
//! A session id settles it. Without one, HTTP does not say who is asking, so the request goes to the conversation of the
//! same program that it fits best.

use std::collections::{HashSet, VecDeque};

use http::{HeaderMap, Method, StatusCode};
use mcprove_core::transcript::{LinkId, Place};
use mcprove_core::wire::{Frame, Id, Kind, Message, Transport, headers, keys};

use super::responder::ClientRequest;
use crate::recorder::Recorder;

const MAX_CONVERSATIONS: usize = 1_024;
/// How many request ids and connections are remembered for each.
const MAX_REMEMBERED: usize = 4_096;

#[derive(Default)]
pub(super) struct Conversations {
    /// The latest is last.
    all: VecDeque<Conversation>,
    /// If not, a request that fits no conversation is the one client's mistake, and must be judged as that.
    pub has_many_clients: bool,
}

struct Conversation {
    place: Place,
    transport: Transport,
    /// The session id, or on HTTP+SSE the target that messages are POSTed to.
    session: Option<String>,
    program: ClientProgram,
    /// Where the server has accepted a POST of its.
    accepted_path: Option<String>,
    connections: HashSet<u64>,
    request_ids: HashSet<Id>,
    is_initialized: bool,
}

/// What all the messages of one client have in common.
#[derive(PartialEq)]
struct ClientProgram {
    user_agent: Option<String>,
    /// Only the modern era names the client in each request.
    name: Option<String>,
    is_modern: bool,
}

impl ClientProgram {
    fn of(asked: &ClientRequest) -> Self {
        let meta = asked.message().map(Message::meta);
        Self {
            user_agent: asked.header("user-agent").map(str::to_owned),
            name: meta.and_then(|meta| meta[keys::CLIENT_INFO]["name"].as_str()).map(str::to_owned),
            is_modern: meta.is_some_and(|meta| meta.get(keys::PROTOCOL_VERSION).is_some()),
        }
    }
}

impl Conversation {
    /// Whether a correct client could send this next.
    fn fits(&self, message: &Message) -> bool {
        match (message.kind, &message.id) {
            (Kind::Request, Some(id)) => !self.request_ids.contains(id),
            _ if message.is("notifications/initialized") => !self.is_initialized,
            _ if message.is("notifications/cancelled") => {
                self.request_ids.contains(&Id::of(&message.params()["requestId"]))
            }
            _ => true,
        }
    }

    /// Most clients count their requests.
    fn has_previous_id(&self, message: &Message) -> bool {
        matches!(message.id, Some(Id::Integer(id)) if self.request_ids.contains(&Id::Integer(id.saturating_sub(1))))
    }

    fn note_request(&mut self, asked: &ClientRequest, connection: u64) {
        if self.connections.len().max(self.request_ids.len()) >= MAX_REMEMBERED {
            self.connections.clear();
            self.request_ids.clear();
        }
        self.connections.insert(connection);
        if let Some(message) = asked.message() {
            self.is_initialized |= message.is("notifications/initialized");
            if message.kind == Kind::Request {
                self.request_ids.extend(message.id.clone());
            }
        }
    }
}

impl Conversations {
    pub fn place_of(&mut self, asked: &ClientRequest, connection: u64, recorder: &Recorder) -> Place {
        let transport = if self.opens_event_stream(asked) { Transport::Sse } else { Transport::Http };
        let known = if transport == Transport::Sse { None } else { self.find(asked, connection) };
        if let Some(conversation) = known.and_then(|at| self.all.get_mut(at)) {
            conversation.note_request(asked, connection);
            return conversation.place;
        }
        let place = recorder.open_link(transport);
        let mut conversation = Conversation {
            place,
            transport,
            session: None,
            program: ClientProgram::of(asked),
            accepted_path: None,
            connections: HashSet::new(),
            request_ids: HashSet::new(),
            is_initialized: false,
        };
        conversation.note_request(asked, connection);
        if self.all.len() >= MAX_CONVERSATIONS {
            self.all.pop_front();
        }
        self.all.push_back(conversation);
        place
    }

    /// Whether a GET starts HTTP+SSE, and is not the optional stream of Streamable HTTP.
    fn opens_event_stream(&self, asked: &ClientRequest) -> bool {
        asked.method() == Method::GET
            && asked.header("accept").is_some_and(|accept| accept.contains(headers::EVENT_STREAM))
            && asked.header(headers::SESSION_ID).or(asked.header(headers::LAST_EVENT_ID)).is_none()
            && self.all.iter().all(|known| known.accepted_path.as_deref() != Some(asked.path()))
    }

    fn find(&self, asked: &ClientRequest, connection: u64) -> Option<usize> {
        let uri = &asked.head.as_ref()?.uri;
        let position = |transport, session: &str| {
            self.all
                .iter()
                .rposition(|known| known.transport == transport && known.session.as_deref() == Some(session))
        };
        if let Some(at) = position(Transport::Sse, &uri.to_string()) {
            return Some(at);
        }
        let latest = self.all.back()?;
        let latest_at = self.all.len() - 1;
        if latest.transport == Transport::Sse && uri.query().is_some() {
            return Some(latest_at);
        } else if asked.method() == "initialize" {
            return None;
        } else if let Some(at) =
            asked.header(headers::SESSION_ID).and_then(|id| position(Transport::Http, id))
        {
            return Some(at);
        }
        match asked.message() {
            Some(message) if self.has_many_clients && message.kind != Kind::Foreign => {
                self.best_fit(message, &ClientProgram::of(asked), connection)
            }
            _ => self.all.iter().rposition(|known| known.transport == Transport::Http),
        }
    }

    fn best_fit(&self, message: &Message, program: &ClientProgram, connection: u64) -> Option<usize> {
        // Only a request shows its era and its sender's name.
        let is_alike = |known: &Conversation| match message.kind {
            Kind::Request => known.program == *program,
            _ => known.program.user_agent == program.user_agent,
        };
        let candidates = self
            .all
            .iter()
            .enumerate()
            .filter(|(_, known)| known.transport == Transport::Http && is_alike(known));
        let (at, best) = candidates.max_by_key(|(_, known)| {
            let is_connected = known.connections.contains(&connection);
            // A modern client may use an id again.
            let fits = known.fits(message) || program.is_modern && is_connected;
            (
                fits,
                is_connected,
                known.session.is_none(),
                known.is_initialized,
                known.has_previous_id(message),
            )
        })?;
        // No handshake announces a modern client, so an id that is taken does.
        let is_new_client =
            program.is_modern && !best.fits(message) && !best.connections.contains(&connection);
        if is_new_client { None } else { Some(at) }
    }

    fn of_link(&mut self, link: LinkId) -> Option<&mut Conversation> {
        self.all.iter_mut().rfind(|known| known.place.link == link)
    }

    /// `posted_to` is the request's path, if it carried a message of the protocol.
    pub fn note_response(
        &mut self,
        link: LinkId,
        posted_to: Option<String>,
        status: StatusCode,
        head: &HeaderMap,
    ) {
        let Some(conversation) = self.of_link(link).filter(|known| known.transport == Transport::Http) else {
            return;
        };
        if status.is_success() && posted_to.is_some() {
            conversation.accepted_path = posted_to;
        }
        if let Some(id) = headers::text(head, headers::SESSION_ID) {
            conversation.session.get_or_insert_with(|| id.to_owned());
        }
    }

    /// Takes in where the messages of HTTP+SSE will go, if this frame of the answer to a GET of `path` says so.
    pub fn note_endpoint(&mut self, link: LinkId, path: &str, frame: &Frame) -> Option<()> {
        let base = url::Url::parse("http://127.0.0.1").ok()?.join(path).ok()?;
        let endpoint = base.join(frame.text().trim()).ok()?;
        let conversation = self.of_link(link)?;
        conversation.session =
            Some(endpoint[url::Position::BeforePath..url::Position::AfterQuery].to_owned());
        Some(())
    }
}
