//! The server under the fuzzer: keeping it running, and confirming, shrinking and recording what is found.

use std::{
    cell::RefCell,
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    TAG,
    oracle::{self, CRASH, HANG},
    subject::Subject,
};
use crate::{
    Error,
    monitor::{Cause, Halt, Tally, Violation},
    report::{Report, Scope, Table, Verdict},
    scenario::{
        Scenario, load,
        stage::{Stage, UNSPOKEN},
        take::Take,
    },
    session::{Actor, Session},
    shrink,
    transport::Transport,
    yaml::Spot,
};

/// How long one finding is shrunk.
const SHRINK_TIME: Duration = Duration::from_secs(10);
/// The timeout while a hang is shrunk. The result is confirmed with the real one.
const SHRINK_PATIENCE: Duration = Duration::from_millis(250);
/// How often each try of shrinking is played, for a fault that does not show every time.
const RACE_RUNS: u32 = 20;
/// How often such a fault is played to confirm it, as time allows. Real races show in a few runs of a hundred.
const MAX_RUNS: u32 = 200;

/// Something that was seen once.
pub struct Sighting {
    pub id: &'static str,
    pub subject: String,
    pub violation: Violation,
}

#[derive(Default)]
pub struct Counts {
    pub calls: u64,
    pub distinct: u64,
    pub accepted: u64,
    pub refused: u64,
}

pub struct Lab<'a> {
    pub stage: &'a Stage,
    pub report: Report,
    pub calls: u64,
    /// The time spent on findings, which comes on top of the time for sending.
    pub triage_time: Duration,
    opened: Instant,
    session: Session,
    known: HashSet<(&'static str, String)>,
    /// The wire rules that have held so far.
    held: RefCell<Tally>,
}

fn script(id: &str, subject: &str, steps: &[Value]) -> Value {
    let mut script = json!({ "scenario": 1, "tags": [TAG], "finding": { "id": id, "subject": subject } });
    let actors = steps.iter().filter_map(|step| step["call"]["as"].as_str().or(step["disconnect"].as_str()));
    actors.for_each(|actor| script["actors"][actor] = json!({}));
    script["steps"] = steps.into();
    script
}

impl<'a> Lab<'a> {
    /// `None` if the server does not speak the stage's revision.
    pub async fn open(stage: &'a Stage) -> Result<Option<Self>, Error> {
        let session = match stage.connect(Actor::default()).await {
            Err(Halt::Skip(why)) if why == UNSPOKEN => return Ok(None),
            opened => opened.map_err(Error::from)?,
        };
        let (report, triage_time, known, held) = Default::default();
        Ok(Some(Self { stage, report, calls: 0, triage_time, opened: Instant::now(), session, known, held }))
    }

    fn scope(&self) -> Scope<'a> {
        Scope { target: &self.stage.profile.name, secrets: &self.stage.server.settings.secrets }
    }

    pub fn shown(&self, text: &str) -> String {
        self.scope().shown(text)
    }

    /// A live session, on a restarted server if need be. An error means that the server is gone for good.
    pub async fn session(&mut self) -> Result<Session, Error> {
        if !self.session.is_up() {
            self.session = self.stage.connect(Actor::default()).await?;
        }
        Ok(self.session.clone())
    }

    /// Gives up the present session and process. The next session is on a fresh server, if it is ours.
    pub async fn start_afresh(&self) -> Result<(), Error> {
        self.session.abandon().await;
        self.stage.server.restart().await
    }

    pub fn is_known(&self, id: &'static str, subject: &str) -> bool {
        self.known.contains(&(id, subject.to_owned()))
    }

    /// Those that have not crashed the server, hung it or timed out.
    pub fn sound_tools<'t>(&self, tools: &'t [Subject]) -> Vec<&'t Subject> {
        let is_sound = |tool: &&Subject| {
            [CRASH, HANG, oracle::SLOW].into_iter().all(|id| !self.is_known(id, &tool.name))
        };
        tools.iter().filter(is_sound).collect()
    }

    /// A clock that stands still while findings are confirmed and shrunk.
    pub fn sending_time(&self) -> Duration {
        self.opened.elapsed().saturating_sub(self.triage_time)
    }

    /// The wire rules that have been broken since the last time.
    pub fn broken_rules(&self) -> Vec<(&'static str, Violation)> {
        let (mut tally, mut broken) = (self.stage.recorder.take_verdicts(), Vec::new());
        for (&(.., id), record) in &mut tally.0 {
            broken.extend(record.violations.drain(..).map(|violation| (id, violation)));
        }
        self.held.borrow_mut().absorb(tally);
        broken
    }

    /// Those of them that are new, put down to `subject` unless they are about a tool.
    pub fn wire_sightings(&self, subject: &str) -> Vec<Sighting> {
        // A fault that is in no response, such as an undeclared notification, is the server's and not each tool's.
        let is_new = |(id, violation): &(&str, Violation)| {
            violation.subject.is_some() || self.known.iter().all(|(known, _)| known != id)
        };
        let sightings = self.broken_rules().into_iter().filter(is_new).map(|(id, violation)| {
            let tool = violation.subject.clone().filter(|_| id.starts_with("tools."));
            Sighting { id, subject: tool.unwrap_or(subject.into()), violation }
        });
        sightings.filter(|sighting| !self.is_known(sighting.id, &sighting.subject)).collect()
    }

    async fn play(&self, scenario: &Scenario, id: &str, timeout: Option<Duration>) -> Option<Violation> {
        self.broken_rules();
        let mut take = Take::new(self.stage, scenario);
        take.timeout = timeout;
        let failure = match take.play().await.map_err(|stop| stop.halt) {
            Err(Halt::Fail(violation)) => Some(violation),
            _ => None,
        };
        let wire = self.broken_rules();
        if failure
            .as_ref()
            .is_some_and(|failure| oracle::is_symptom(CRASH, failure) || oracle::is_symptom(HANG, failure))
        {
            self.start_afresh().await.ok();
        }
        let on_wire = wire.into_iter().find(|(broken, _)| *broken == id).map(|(_, found)| found);
        on_wire.or(failure.filter(|failure| oracle::is_symptom(id, failure)))
    }

    async fn play_steps(&self, id: &str, steps: &[Value], timeout: Option<Duration>) -> Option<Violation> {
        self.play(&load::of(script(id, "", steps), &Spot::default()).ok()?, id, timeout).await
    }

    /// The violation, if these steps show that finding.
    pub async fn shows(&self, id: &str, steps: &[Value]) -> Option<Violation> {
        self.play_steps(id, steps, None).await
    }

    /// The same, for the many tries of shrinking. False once the time for it is up.
    pub async fn still_shows(&self, id: &str, steps: &[Value], since: Instant) -> bool {
        since.elapsed() < SHRINK_TIME
            && self.play_steps(id, steps, (id == HANG).then_some(SHRINK_PATIENCE)).await.is_some()
    }

    /// Records the fewest of `steps` that show the sighting again, at once or else in one of several runs.
    pub async fn record_fewest(&mut self, sighting: Sighting, steps: Vec<Value>) {
        let (start, id) = (Instant::now(), sighting.id);
        let found = self.fewest(id, &steps, 1, start).await;
        let mut fewest = found.clone().unwrap_or(steps.clone());
        let is_steady = found.is_some() && self.still_shows(id, &fewest, start).await;
        if !is_steady {
            fewest = self.fewest(id, &fewest, RACE_RUNS, start).await.unwrap_or(fewest);
        }
        let is_race = !is_steady || fewest.iter().any(|step| step.get("cancel").is_some());
        self.confirm(sighting, &fewest, &steps, is_race).await;
    }

    /// `None` if not even all the steps show the finding within that many runs.
    async fn fewest(&self, id: &str, steps: &[Value], runs: u32, since: Instant) -> Option<Vec<Value>> {
        let shows = async |steps: &[Value]| {
            for _ in 0..runs {
                if self.still_shows(id, steps, since).await {
                    return true;
                }
            }
            false
        };
        if shows(steps).await { Some(shrink::fewest(steps.to_vec(), shows).await) } else { None }
    }

    /// Records `shrunk` if it shows the sighting again, and else what was `sent`, as a matter of chance.
    pub async fn record(&mut self, sighting: Sighting, shrunk: &[Value], sent: &[Value]) {
        self.confirm(sighting, shrunk, sent, false).await;
    }

    async fn confirm(&mut self, sighting: Sighting, shrunk: &[Value], sent: &[Value], is_race: bool) {
        let Sighting { id, subject, mut violation } = sighting;
        let (start, mut again, mut runs, mut quickest) = (Instant::now(), None, 0, SHRINK_TIME);
        while again.is_none() && runs < MAX_RUNS && start.elapsed() < SHRINK_TIME {
            let begun = Instant::now();
            again = self.shows(id, shrunk).await;
            (runs, quickest) = (runs + 1, quickest.min(begun.elapsed()));
        }
        let mut script = script(id, &subject, if again.is_some() { shrunk } else { sent });
        if is_race || runs > 1 || again.is_none() {
            // A server that has been fixed plays them all, so slow steps get fewer.
            let affordable = SHRINK_TIME.div_duration_f64(quickest) as u32;
            script["repeat"] = affordable.clamp(RACE_RUNS, MAX_RUNS).into();
        }
        match again {
            // The first sighting says more than the assertion that stands for it.
            Some(again) if matches!(again.symptom.cause, Some(Cause::Assertion | Cause::NotRefused)) => {
                violation.evidence = again.evidence;
            }
            Some(again) => violation = again,
            None => violation.notes.push("it did not show again when it was sent alone".into()),
        }
        let verdict = self.failure(id, &subject, violation).replayed_by_script(script);
        self.report.results.push(verdict);
    }

    /// A chance find is not fixed just because a later run misses it.
    fn failure(&mut self, id: &'static str, subject: &str, violation: Violation) -> Verdict {
        self.known.insert((id, subject.to_owned()));
        Verdict { intermittent: true, ..self.verdict(id, subject, Err(Halt::Fail(violation))) }
    }

    fn verdict(&self, id: &'static str, subject: &str, outcome: Result<(), Halt>) -> Verdict {
        let verdict = self.scope().verdict((self.stage.revision, self.stage.transport(), id), outcome);
        Verdict { subject: Some(self.scope().name(subject)), ..verdict }
    }

    /// A finding that no scenario could show.
    pub fn note(&mut self, id: &'static str, subject: &str, violation: Violation) {
        let verdict = self.failure(id, subject, violation);
        self.report.results.push(verdict);
    }

    /// Passes the rules that were tried on a subject and did not fail.
    pub fn pass(&mut self, subject: &str, ids: impl IntoIterator<Item = &'static str>) {
        let passed = ids.into_iter().filter(|id| !self.is_known(id, subject));
        let verdicts: Vec<Verdict> = passed.map(|id| self.verdict(id, subject, Ok(()))).collect();
        self.report.results.extend(verdicts);
    }

    pub fn tabulate(&mut self, subject: &str, counts: &Counts) {
        let findings =
            self.known.iter().filter(|(id, known)| known == subject && *id != oracle::EXERCISED).count();
        let figures = [counts.calls, counts.distinct, counts.accepted, counts.refused, findings as u64];
        let place = format!("{} {}", self.stage.transport(), self.stage.revision);
        let row = [self.shown(subject), place]
            .into_iter()
            .chain(figures.map(|figure| if figure == 0 { "-".into() } else { figure.to_string() }));
        let columns =
            ["subject", "on", "calls", "distinct", "accepted", "refused", "findings"].map(String::from);
        self.report.absorb(Report {
            tables: vec![Table { columns: columns.into(), rows: vec![row.collect()] }],
            ..Report::default()
        });
        self.calls += counts.calls;
    }

    /// Runs earlier findings, but only those that call nothing beyond `tools`, and do nothing outside MCP.
    pub async fn replay_saved(
        &mut self,
        saved: &[Scenario],
        tools: &[Subject],
        forbidden: &[&str],
    ) -> Result<(), Error> {
        let (start, stage) = (Instant::now(), self.stage);
        for scenario in saved {
            let is_meant = scenario.revisions.contains(&stage.revision)
                && scenario.transports.contains(&stage.transport());
            let Some(finding) =
                scenario.finding.as_ref().filter(|_| is_meant && is_harmless(scenario, tools, forbidden))
            else {
                continue;
            };
            let (rule, subject) =
                (crate::catalogue::rule(&finding.id), finding.subject.clone().unwrap_or_default());
            let Some(rule) = rule.filter(|_| stage.server.settings.shard.owns(&subject)) else { continue };
            for _ in 0..scenario.repeat.unwrap_or(1) {
                let Some(mut violation) = self.play(scenario, rule.id, None).await else { continue };
                violation.symptom = Default::default();
                let replay = Some(scenario.spot.file().display().to_string());
                let verdict = Verdict { replay, ..self.failure(rule.id, &subject, violation) };
                self.report.results.push(verdict);
                break;
            }
        }
        self.triage_time += start.elapsed();
        self.session().await.map(drop)
    }

    pub async fn close(mut self) -> Report {
        if self.session.transport() != Transport::Stdio {
            self.session.close().await;
        }
        let scope = self.scope();
        self.report.add_tally(&scope, self.held.into_inner(), |_, _| Vec::new());
        self.report
    }
}

fn is_harmless(scenario: &Scenario, tools: &[Subject], forbidden: &[&str]) -> bool {
    let is_allowed =
        |name: &str| name == crate::checks::UNKNOWN_NAME || tools.iter().any(|tool| tool.name == name);
    let constant = |text: &str| crate::template::expand_text(text, &|name| Err(name.to_owned())).ok();
    let is_plain = scenario.server == Default::default()
        && scenario.actors.values().all(|actor| *actor == Default::default());
    let is_harmless = |step: &crate::scenario::format::Step| match (&step.call, &step.request, &step.raw) {
        (Some(call), ..) => constant(&call.tool).is_some_and(|tool| is_allowed(&tool)),
        (_, Some(request), _) => constant(&request.method).is_some_and(|method| method != "tools/call"),
        (.., Some(raw)) => {
            use base64::Engine;
            let bytes = match (&raw.text, &raw.base64) {
                (Some(text), _) => constant(text).map(String::into_bytes),
                (_, data) => {
                    base64::prelude::BASE64_STANDARD.decode(data.as_deref().unwrap_or_default()).ok()
                }
            };
            // A piece of a line could be joined with the next step's.
            !raw.unterminated
                && bytes.is_some_and(|bytes| {
                    // A lenient server may read damaged JSON, so a forbidden name must not be there at all.
                    let plain = crate::secrets::unescape(&bytes).unwrap_or_else(|| bytes.clone());
                    let plain = String::from_utf8_lossy(&plain);
                    let frames: Vec<_> = bytes
                        .split(|byte| *byte == b'\n')
                        .chain([&bytes[..]])
                        .map(|line| crate::wire::Frame::parse(crate::wire::Side::Client, line.to_vec()))
                        .collect();
                    let mut calls =
                        frames.iter().flat_map(|frame| &frame.messages).filter(|sent| sent.is("tools/call"));
                    calls.all(|sent| sent.subject().is_none_or(is_allowed))
                        && forbidden.iter().all(|name| !plain.contains(&format!("\"{name}\"")))
                })
        }
        _ => step.cancel.is_some() || step.disconnect.is_some(),
    };
    is_plain && scenario.contract.is_none() && scenario.all_steps().all(is_harmless)
}
