//! Running a client against a recording, and making the recording as small as the failure allows.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mcprove_core::error::Error;
use mcprove_core::text::sanitize;
use mcprove_core::transcript::Event;
use mcprove_core::wire::{Frame, Kind, Revision, Side, Transport, shape};
use mcprove_net::settings::Settings;
use serde_json::Value;

use super::player::Player;
use super::recording::{Recording, Turn};
use crate::drivers::client::program;
use crate::drivers::client::program::{ClientEnd, ClientOutput, Program, Watch};
use crate::triage::minimise::{Effort, Experiment, minimise};

/// The silence that counts as a hang while shrinking. The result is confirmed with the real timeout.
const SHRINK_PATIENCE: Duration = Duration::from_millis(1_500);

pub struct ClientReplay<'a> {
    pub program: &'a dyn Program,
    pub settings: &'a Settings,
    /// Text in the client's output that marks the failure, for one that neither hangs nor exits with an error.
    pub symptom: Option<&'a str>,
    pub keeps_time: bool,
}

/// How a client failed. Shrinking keeps all but the description.
pub struct Failure {
    pub description: String,
    symptom: ClientSymptom,
    unanswerable_requests: usize,
}

#[derive(PartialEq)]
enum ClientSymptom {
    /// It printed the text that the user named.
    Printed,
    /// With its last words, less their digits.
    Exited {
        status: i32,
        last_request: String,
        last_words: String,
    },
    Hung {
        last_request: String,
    },
    Other(ClientEnd),
}

impl ClientReplay<'_> {
    /// The failure if there is one, and where the client departed from the recording.
    pub async fn run(&self, recording: &Recording) -> Result<(Option<Failure>, Vec<String>), Error> {
        self.run_within(recording, self.settings.timeout).await
    }

    async fn run_within(
        &self,
        recording: &Recording,
        timeout: Duration,
    ) -> Result<(Option<Failure>, Vec<String>), Error> {
        let is_stdio = recording.transport() == Transport::Stdio;
        if (self.program.transport() == Transport::Stdio) != is_stdio {
            let (transport, place) = if is_stdio { ("stdio", "{stdio}") } else { ("HTTP", "{url}") };
            return Err(Error::Usage(format!(
                "the recording is of {transport}, so the client's command needs {place}"
            )));
        }
        let player = Player::new(recording.clone(), self.keeps_time, |_| ());
        let is_finished = |output: &str| self.symptom.is_some_and(|symptom| output.contains(symptom));
        let start_timeout = self.settings.start_timeout;
        let expected_messages = recording.turns.len() as u64;
        let watch = Watch {
            start_timeout,
            timeout,
            expected_messages,
            is_finished: &is_finished,
            setup: Default::default(),
        };
        let host = player.host();
        let listening = host.listen(0, self.program.transport()).await?;
        let ran = program::run(self.program, &host, listening, &watch, ()).await?;
        let description =
            sanitize(&format!("{}, and printed: {}", ran.end, ran.last_words()), &self.settings.secrets);
        if player.last_request().is_empty() {
            return Err(Error::Usage(format!("the client sent no request: {description}")));
        }
        let failure = self.symptom_of(&ran, &player).map(|symptom| Failure {
            description,
            symptom,
            unanswerable_requests: player.unanswerable(),
        });
        Ok((failure, player.departures()))
    }

    fn symptom_of(&self, ran: &ClientOutput, player: &Player) -> Option<ClientSymptom> {
        let last_request = player.last_request();
        match (self.symptom, ran.end) {
            (Some(symptom), _) => ran.output.contains(symptom).then_some(ClientSymptom::Printed),
            (_, ClientEnd::Exited(0)) => None,
            (_, ClientEnd::Exited(status)) => {
                let last_words = ran.last_words().replace(|c: char| c.is_ascii_digit(), "");
                Some(ClientSymptom::Exited { status, last_request, last_words })
            }
            (_, ClientEnd::Hung(_)) => Some(ClientSymptom::Hung { last_request }),
            (_, end) => Some(ClientSymptom::Other(end)),
        }
    }

    /// The smallest recording found within `time` on which the client fails in the same way.
    pub fn shrink<'a>(
        &'a self,
        recording: &'a Recording,
        failure: &'a Failure,
        time: Duration,
    ) -> LocalBoxFuture<'a, Recording> {
        Box::pin(async move {
            let experiment = RecordingExperiment { replay: self, recording, failure, tries: Cell::new(0) };
            let effort = Effort { time, max_runs: 1, shrinks: true };
            recording
                .with_turns(minimise(&experiment, std::slice::from_ref(&recording.turns), effort).await.parts)
        })
    }
}

struct RecordingExperiment<'a> {
    replay: &'a ClientReplay<'a>,
    recording: &'a Recording,
    failure: &'a Failure,
    tries: Cell<u32>,
}

impl Experiment for RecordingExperiment<'_> {
    type Part = Turn;

    async fn shows(&self, turns: &[Turn], is_quick: bool) -> bool {
        let settings = self.replay.settings;
        self.tries.set(self.tries.get() + 1);
        (settings.progress)(&format!("shrinking: try {}", self.tries.get()));
        let timeout = if is_quick { SHRINK_PATIENCE.min(settings.timeout) } else { settings.timeout };
        let Ok((Some(again), _)) =
            self.replay.run_within(&self.recording.with_turns(turns.to_vec()), timeout).await
        else {
            return false;
        };
        again.symptom == self.failure.symptom
            && again.unanswerable_requests == self.failure.unanswerable_requests
    }

    fn simplified(&self, turns: &[Turn], number: usize) -> Option<Vec<Turn>> {
        let simplify = *[if_request, without_side_messages, in_one_piece].get(number)?;
        Some(turns.iter().filter_map(simplify).collect())
    }

    fn value_in(&self, turn: &Turn) -> Option<Value> {
        turn.response()?.result().cloned()
    }

    fn with_value(&self, turn: &Turn, result: &Value) -> Option<Turn> {
        with_result(turn, result)
    }

    fn can_race(&self, _: &[Turn]) -> bool {
        false
    }
}

fn if_request(turn: &Turn) -> Option<Turn> {
    turn.request().filter(|sent| sent.kind == Kind::Request).map(|_| turn.clone())
}

fn without_side_messages(turn: &Turn) -> Option<Turn> {
    let is_aside = |frame: &Frame| {
        frame.from == Side::Server && frame.message().is_some_and(|sent| sent.kind == Kind::Notification)
    };
    Some(Turn {
        entries: turn
            .entries
            .iter()
            .filter(|(entry, _)| !entry.frame().is_some_and(is_aside))
            .cloned()
            .collect(),
    })
}

/// With no cuts and no pauses.
fn in_one_piece(turn: &Turn) -> Option<Turn> {
    let start = turn.entries.first().map(|(entry, _)| entry.at).unwrap_or_default();
    let mut turn = turn.clone();
    for (entry, raw) in &mut turn.entries {
        entry.at = start;
        raw.cuts.clear();
    }
    Some(turn)
}

/// `None` if that would break a result that was sound, which makes another failure, or lose the frame's cuts.
fn with_result(turn: &Turn, result: &Value) -> Option<Turn> {
    let request = turn.request()?;
    let mut response = turn.response()?.json.clone();
    let revision = request.stated_revision().unwrap_or(Revision::NEWEST_LEGACY);
    let is_sound = |result: &Value| !matches!(shape::check_result(revision, request, result), Some(Err(_)));
    let keeps_version = result["protocolVersion"] == response["result"]["protocolVersion"];
    if !keeps_version || !is_sound(result) && is_sound(&response["result"]) {
        return None;
    }
    response["result"] = result.clone();
    let mut turn = turn.clone();
    let is_response = |frame: &Frame| {
        frame.from == Side::Server && frame.message().is_some_and(|sent| sent.kind == Kind::Response)
    };
    let (entry, raw) = turn.entries.iter_mut().find(|(entry, _)| entry.frame().is_some_and(is_response))?;
    let old = entry.frame()?;
    let new = Frame::of(Side::Server, response);
    if !raw.cuts.is_empty() {
        return None;
    }
    let at = memchr::memmem::find(&raw.bytes, &old.bytes)?;
    raw.bytes.splice(at..at + old.bytes.len(), new.bytes.iter().copied());
    entry.event = Event::Frame(Frame { event: old.event.clone(), ..new });
    Some(turn)
}
