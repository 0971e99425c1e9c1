//! Running a client against a recording, and making the recording as small as the failure allows.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    Player,
    recording::{Recording, Turn},
};
use crate::{
    Error,
    client::program::{self, End, Program, Ran, Watch},
    report::text::shown,
    shrink,
    target::Settings,
    transcript::Event,
    wire::{Frame, Kind, Revision, Side, shape},
};

/// The silence that counts as a hang while shrinking. The result is confirmed with the real timeout.
const SHRINK_PATIENCE: Duration = Duration::from_millis(1_500);

pub struct Trial<'a> {
    pub program: &'a dyn Program,
    pub settings: &'a Settings,
    /// Text in the client's output that marks the failure, for one that neither hangs nor exits with an error.
    pub symptom: Option<&'a str>,
    pub keeps_time: bool,
}

/// How a client failed. Shrinking keeps `identity`.
pub struct Failure {
    pub description: String,
    identity: (String, usize),
}

impl Trial<'_> {
    /// The failure if there is one, and where the client departed from the recording.
    pub async fn run(&self, recording: &Recording) -> Result<(Option<Failure>, Vec<String>), Error> {
        self.run_within(recording, self.settings.timeout).await
    }

    async fn run_within(
        &self,
        recording: &Recording,
        timeout: Duration,
    ) -> Result<(Option<Failure>, Vec<String>), Error> {
        if self.program.transport() != recording.transport {
            let (transport, place) = if recording.transport == crate::transport::Transport::Stdio {
                ("stdio", "{stdio}")
            } else {
                ("HTTP", "{url}")
            };
            return Err(Error::new(format!(
                "the recording is of {transport}, so the client's command needs {place}"
            )));
        }
        let player = Player::new(recording.clone(), self.keeps_time, |_| ())?;
        let is_finished = |output: &str| self.symptom.is_some_and(|symptom| output.contains(symptom));
        let (start_timeout, expected_messages) = (self.settings.start_timeout, recording.turns.len() as u64);
        let watch =
            Watch { start_timeout, timeout, expected_messages, is_finished: &is_finished, stderr: None };
        let ran = program::run(self.program, &player.host(), &watch, ()).await?;
        let description =
            shown(&format!("{}, and printed: {}", ran.end, ran.last_words()), &self.settings.secrets);
        if player.last_request().is_empty() {
            return Err(Error::new(format!("the client sent no request: {description}")));
        }
        let failure = self
            .symptom_of(&ran, &player)
            .map(|symptom| Failure { description, identity: (symptom, player.unanswerable()) });
        Ok((failure, player.departures()))
    }

    fn symptom_of(&self, ran: &Ran, player: &Player) -> Option<String> {
        let last = player.last_request();
        match (self.symptom, ran.end) {
            (Some(symptom), _) => ran.output.contains(symptom).then(String::new),
            (_, End::Exited(0)) => None,
            (_, End::Exited(status)) => Some(format!(
                "{status} {last} {}",
                ran.last_words().replace(|c: char| c.is_ascii_digit(), "")
            )),
            (_, End::Hung(_)) => Some(format!("hung {last}")),
            (_, end) => Some(end.to_string()),
        }
    }

    /// The smallest recording found within `time` on which the client fails in the same way.
    pub async fn shrink(&self, recording: &Recording, failure: &Failure, time: Duration) -> Recording {
        let (start, mut tries) = (Instant::now(), 0);
        let fails = async |turns: &[Turn], timeout| {
            let outcome = self.run_within(&recording.with_turns(turns.to_vec()), timeout).await;
            outcome.is_ok_and(|(again, _)| again.is_some_and(|again| again.identity == failure.identity))
        };
        let mut still_fails = async |turns: &[Turn]| {
            tries += 1;
            (self.settings.progress)(&format!("shrinking: try {tries}"));
            start.elapsed() < time && fails(turns, SHRINK_PATIENCE.min(self.settings.timeout)).await
        };
        // Each try starts a client, so the likeliest cuts come first.
        let mut turns = recording.turns.clone();
        let simplifications: [fn(&Turn) -> Option<Turn>; 3] =
            [if_request, without_side_messages, in_one_piece];
        for simplify in simplifications {
            let simpler: Vec<Turn> = turns.iter().filter_map(simplify).collect();
            if still_fails(&simpler).await {
                turns = simpler;
            }
        }
        turns = shrink::fewest(turns, &mut still_fails).await;
        for at in (0..turns.len()).rev() {
            let Some(result) = turns[at].response().and_then(|response| response.result()).cloned() else {
                continue;
            };
            let with = |result: &Value| {
                Some([&turns[..at], &[with_result(&turns[at], result)?], &turns[at + 1..]].concat())
            };
            let is_failing = async |result: &Value| match with(result) {
                Some(simpler) => still_fails(&simpler).await,
                None => false,
            };
            let simplest = shrink::simplest(result.clone(), is_failing).await;
            turns = with(&simplest).filter(|_| simplest != result).unwrap_or(turns);
        }
        if fails(&turns, self.settings.timeout).await {
            recording.with_turns(turns)
        } else {
            recording.clone()
        }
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
    let (mut turn, start) = (turn.clone(), turn.entries.first().map(|(entry, _)| entry.at));
    for (entry, spelling) in &mut turn.entries {
        (entry.at, spelling.cuts) = (start.unwrap_or_default(), Vec::new());
    }
    Some(turn)
}

/// `None` if that would break a result that was sound, which makes another failure, or lose the frame's cuts.
fn with_result(turn: &Turn, result: &Value) -> Option<Turn> {
    let (request, mut response) = (turn.request()?, turn.response()?.json.clone());
    let revision = request.stated_revision().unwrap_or(Revision::NEWEST_LEGACY);
    let is_sound = |result: &Value| !matches!(shape::check_result(revision, request, result), Some(Err(_)));
    let keeps_version = result["protocolVersion"] == response["result"]["protocolVersion"];
    (keeps_version && (is_sound(result) || !is_sound(&response["result"]))).then_some(())?;
    response["result"] = result.clone();
    let mut turn = turn.clone();
    let is_response = |frame: &Frame| {
        frame.from == Side::Server && frame.message().is_some_and(|sent| sent.kind == Kind::Response)
    };
    let (entry, spelling) =
        turn.entries.iter_mut().find(|(entry, _)| entry.frame().is_some_and(is_response))?;
    let (old, new) = (entry.frame()?, Frame::of(Side::Server, response));
    let at = memchr::memmem::find(&spelling.bytes, &old.bytes).filter(|_| spelling.cuts.is_empty())?;
    spelling.bytes.splice(at..at + old.bytes.len(), new.bytes.iter().copied());
    entry.event = Event::Frame(Frame { event: old.event.clone(), ..new });
    Some(turn)
}
