//! Answers a client from a recording, under the client's own ids.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, Method, StatusCode, header};
use mcprove_core::sync::Locked;
use mcprove_core::text::sanitize;
use mcprove_core::transcript::file::RawBytes;
use mcprove_core::transcript::{Ending, Event};
use mcprove_core::wire::{Kind, Message, Side, Transport, code, headers, message};
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::{
    ClientRequest, Cut, EventStreams, Host, Pieces, Responder, ServerResponse, as_events, cut, wait_for,
};
use mcprove_net::transport::Chunking;
use serde_json::Value;

use super::recording::{Recording, Turn};

/// Longer pauses are cut to this, so that a replay is quick and still keeps the order of events.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const MAX_DEPARTURES: usize = 100;

pub struct Player {
    recording: Recording,
    keeps_time: bool,
    /// The recorded paths that are not the MCP endpoint, such as those of OAuth.
    side_paths: HashSet<String>,
    streams: EventStreams,
    state: Mutex<PlayerState>,
    on_departure: Box<dyn Fn(&str) + Send + Sync>,
}

#[derive(Default)]
struct PlayerState {
    played: Vec<bool>,
    asked: usize,
    departures: Vec<String>,
    /// How many requests the recording had no answer for.
    unanswerable: usize,
    last_request: String,
}

/// What the server did in one turn.
#[derive(Default)]
struct Playback {
    /// The head of the HTTP response, after its pause.
    head: Option<(Duration, StatusCode, HeaderMap)>,
    body: Vec<Pieces>,
    ending: Option<Ending>,
}

/// The params without what differs from run to run.
fn stable_params(request: Option<&Message>) -> Value {
    let mut params = request.map(|request| request.params().clone()).unwrap_or_default();
    if let Some(all) = params.as_object_mut() {
        all.retain(|key, _| key != "_meta" && key != "requestId");
    }
    if message::members(&params).next().is_some() { params } else { Value::Null }
}

fn title(method: &str, request: Option<&Message>) -> String {
    let method = if method.is_empty() { "a response" } else { method };
    request.and_then(Message::subject).map_or(method.to_owned(), |subject| format!("{method} {subject}"))
}

impl Player {
    pub fn new(
        recording: Recording,
        keeps_time: bool,
        on_departure: impl Fn(&str) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let paths_where = |carries_protocol: bool| -> HashSet<String> {
            let turns = recording.turns.iter().filter(|turn| turn.carries_protocol() == carries_protocol);
            turns.map(|turn| turn.path().to_owned()).collect()
        };
        let side_paths = &paths_where(false) - &paths_where(true);
        let state =
            PlayerState { played: vec![false; recording.turns.len()], ..PlayerState::default() }.into();
        let streams = EventStreams::default();
        Arc::new(Self {
            recording,
            keeps_time,
            side_paths,
            streams,
            state,
            on_departure: Box::new(on_departure),
        })
    }

    pub fn host(self: &Arc<Self>) -> Arc<Host> {
        Host::new(self.clone(), Recorder::unjudged())
    }

    pub fn departures(&self) -> Vec<String> {
        self.state.locked().departures.clone()
    }

    pub fn unanswerable(&self) -> usize {
        self.state.locked().unanswerable
    }

    pub fn last_request(&self) -> String {
        self.state.locked().last_request.clone()
    }

    /// The first turn that is left for the same request, else for the same method and subject, else a played one.
    fn turn_for(&self, asked: &ClientRequest) -> Option<&Turn> {
        let state = &mut *self.state.locked();
        let turns = &self.recording.turns;
        let name = title(asked.method(), asked.message());
        let params = stable_params(asked.message());
        let is_request = asked.message().is_some_and(|message| message.kind == Kind::Request);
        state.asked += 1;
        if is_request {
            state.last_request.clone_from(&name);
        }
        let alike = turns.iter().enumerate().filter(|(_, turn)| {
            turn.method() == asked.method()
                && title(turn.method(), turn.request()) == name
                && self.side_paths.get(turn.path()) == self.side_paths.get(asked.path())
                && self.recording.is_over_sse(turn) == self.is_posted_over_sse(asked)
        });
        let mut left = alike.clone().filter(|(at, _)| !state.played[*at]);
        let exact = left.clone().find(|(_, turn)| stable_params(turn.request()) == params);
        let (found, departure) = match exact.or_else(|| left.next()) {
            Some((at, turn)) => (
                Some(at),
                exact.is_none().then(|| {
                    format!("with {params}, where the recording has {}", stable_params(turn.request()))
                }),
            ),
            None => match alike.clone().next_back() {
                Some((at, _)) => (Some(at), Some("more often than in the recording".to_owned())),
                None => {
                    let next = turns.iter().zip(&state.played).find(|(_, played)| !**played);
                    let next =
                        next.map_or("nothing more".into(), |(turn, _)| title(turn.method(), turn.request()));
                    state.unanswerable += usize::from(is_request);
                    (None, Some(format!("where the recording has {next}")))
                }
            },
        };
        if is_request
            && state.departures.len() < MAX_DEPARTURES
            && let Some(departure) = departure
        {
            let line = sanitize(
                &format!("message {}: the client sent {name} {departure}", state.asked),
                &Default::default(),
            );
            (self.on_departure)(&line);
            state.departures.push(line);
        }
        state.played[found?] = true;
        turns.get(found?)
    }

    fn is_posted_over_sse(&self, asked: &ClientRequest) -> bool {
        self.recording.transport() == Transport::Sse && EventStreams::session_of(asked).is_some()
    }

    /// Whether the request opens a stream of HTTP+SSE, or has to be refused so that the client does.
    fn is_for_sse_opening(&self, asked: &ClientRequest) -> bool {
        let is_answered_otherwise = |turn: &Turn| {
            !self.recording.is_over_sse(turn) && turn.method() == asked.method() && turn.carries_protocol()
        };
        self.recording.transport() == Transport::Sse
            && !self.is_posted_over_sse(asked)
            && !self.side_paths.contains(asked.path())
            && asked.header(headers::SESSION_ID).is_none()
            && (asked.method() == Method::GET || !self.recording.turns.iter().any(is_answered_otherwise))
    }

    fn playback(&self, turn: &Turn, asked: &ClientRequest) -> Playback {
        let capped = |pause: Duration| if self.keeps_time { pause } else { pause.min(LONGEST_PAUSE) };
        let is_accepted =
            turn.entries.iter().any(|(entry, _)| entry.status().is_some_and(|status| status.is_success()));
        // On HTTP+SSE, the response to an accepted POST is only a receipt.
        let receipt = turn.place().exchange.filter(|_| is_accepted && self.recording.is_over_sse(turn));
        let mut playback = Playback::default();
        let mut clock = turn.entries.first().map(|(entry, _)| entry.at).unwrap_or_default();
        for (entry, raw) in
            turn.entries.iter().filter(|(entry, _)| receipt.is_none() || entry.place.exchange != receipt)
        {
            // A frame's time is that of its last byte.
            let spread =
                Duration::from_millis(raw.cuts.iter().map(|(_, pause)| *pause).fold(0, u64::saturating_add));
            let pause = capped(
                entry.at.saturating_sub(std::mem::replace(&mut clock, entry.at)).saturating_sub(spread),
            );
            match &entry.event {
                Event::Response { status, headers } => {
                    playback.head = Some((pause, *status, headers.clone()))
                }
                Event::Frame(frame) if frame.from == Side::Server => {
                    let RawBytes { bytes, cuts } =
                        with_live_ids(raw, turn.request(), asked.message(), frame.message());
                    let cut = |(at, pause)| (at, capped(Duration::from_millis(pause)).max(Chunking::PAUSE));
                    let pieces = Chunking { cuts: cuts.into_iter().map(cut).collect() }.paced(bytes.into());
                    let pause = wait_for(async move { tokio::time::sleep(pause).await });
                    playback.body.push(pause.chain(pieces.map(Ok)).boxed());
                }
                Event::Ended(how) => playback.ending = Some(how.clone()),
                Event::Down(how) => playback.ending = Some(Ending::Broken(how.clone())),
                _ => {}
            }
        }
        playback
    }

    async fn answer(self: Arc<Self>, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        if self.is_for_sse_opening(&asked) {
            return Ok(self.streams.respond(asked, |_| stream::empty().boxed()));
        }
        let is_over_sse = self.is_posted_over_sse(&asked);
        let Some(turn) = self.turn_for(&asked) else {
            let answer = unrecorded(&asked);
            return Ok(if is_over_sse {
                self.streams.respond(asked, |_| as_events(answer.body))
            } else {
                answer
            });
        };
        let Playback { head, mut body, ending } = self.playback(turn, &asked);
        if is_over_sse && head.is_none() {
            if ending.is_some_and(|ending| ending != Ending::ClosedByClient) {
                body.push(cut());
            }
            return Ok(self.streams.respond(asked, |_| stream::iter(body).flatten().boxed()));
        }
        let is_http = asked.head.is_some();
        let is_cut = matches!(ending, Some(Ending::Broken(_) | Ending::Undelivered(_)));
        let stays_open =
            is_http && !is_cut && !matches!(ending, Some(Ending::Complete | Ending::InsideEvent));
        let (pause, status, mut headers) = match head {
            None if is_http && is_cut => return Err(Cut),
            None if is_http => std::future::pending().await,
            head => head.unwrap_or_default(),
        };
        tokio::time::sleep(pause).await;
        if is_cut {
            body.push(cut());
        } else if stays_open {
            body.push(stream::pending().boxed());
        }
        if !body.is_empty() {
            headers.remove(header::CONTENT_LENGTH);
        }
        Ok(ServerResponse { status, headers, body: stream::iter(body).flatten().boxed() })
    }
}

impl Responder for Player {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        self.answer(asked).boxed()
    }
}

fn unrecorded(asked: &ClientRequest) -> ServerResponse {
    match asked.message().filter(|message| message.kind == Kind::Request) {
        Some(ping) if ping.is("ping") => {
            ServerResponse::json(StatusCode::OK, &message::success(&ping.json["id"], serde_json::json!({})))
        }
        Some(request) => {
            let refusal = message::failure(
                &request.json["id"],
                code::METHOD_NOT_FOUND,
                "The recording has no such request",
            );
            ServerResponse::json(StatusCode::OK, &refusal)
        }
        None if asked.path().starts_with("/.well-known/") || asked.method() == Method::POST => {
            ServerResponse::empty(StatusCode::NOT_FOUND)
        }
        None if asked.frame.is_some() => ServerResponse::empty(StatusCode::ACCEPTED),
        None => ServerResponse::empty(StatusCode::METHOD_NOT_ALLOWED),
    }
}

/// The recorded bytes with the live request's id or progress token, and the cuts where they were in the text.
fn with_live_ids(
    raw: &RawBytes,
    recorded: Option<&Message>,
    live: Option<&Message>,
    sent: Option<&Message>,
) -> RawBytes {
    let replaced = || {
        let recorded = recorded?;
        let live = live?;
        let sent = sent?;
        let (key, pointer, old, new) = match sent.kind {
            Kind::Response => ("id", "/id", recorded.json.get("id")?, live.json.get("id")?),
            _ => (
                "progressToken",
                "/params/progressToken",
                recorded.meta().get("progressToken")?,
                live.meta().get("progressToken")?,
            ),
        };
        if old == new || sent.json.pointer(pointer) != Some(old) {
            return None;
        }
        let pattern = regex::bytes::Regex::new(&format!(
            r#""{key}"\s*:\s*({})[\s,}}]"#,
            regex::escape(&old.to_string())
        ))
        .ok()?;
        let places: Vec<_> = pattern.captures_iter(&raw.bytes).filter_map(|found| found.get(1)).collect();
        // A result may hold the same pair, so the order of the members says which one is the message's own.
        let mut order = message::members(&sent.json).map(|(key, _)| key.as_str());
        let is_last = order.find(|key| ["id", "result", "error"].contains(key)) != Some("id");
        let place = if is_last { places.last() } else { places.first() }?.range();
        let new = new.to_string();
        let moved = |at: usize| if at >= place.end { at + new.len() - place.len() } else { at };
        Some(RawBytes {
            bytes: [&raw.bytes[..place.start], new.as_bytes(), &raw.bytes[place.end..]].concat(),
            cuts: raw.cuts.iter().map(|(at, pause)| (moved(*at), *pause)).collect(),
        })
    };
    replaced().unwrap_or_else(|| raw.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_responses_own_id_is_mapped_and_the_cuts_follow() {
        let text = r#"{"result":{"id":1,"a":"€"},"id": 1,"jsonrpc":"2.0"}"#;
        let raw = RawBytes { bytes: text.into(), cuts: vec![(24, 0), (40, 0)] };
        let [recorded, live] =
            [json!(1), json!("abc")].map(|id| Message::new(json!({ "id": id, "method": "m" })));
        let sent = Message::new(serde_json::from_str(text).unwrap());
        let mapped = with_live_ids(&raw, Some(&recorded), Some(&live), Some(&sent));
        assert_eq!(mapped.bytes, r#"{"result":{"id":1,"a":"€"},"id": "abc","jsonrpc":"2.0"}"#.as_bytes());
        assert_eq!(mapped.cuts, [(24, 0), (44, 0)]);
    }
}
