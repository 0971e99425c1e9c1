//! Keeps the server busy with one source's cases, and finds the guilty one when something breaks.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Ration,
    lab::{Counts, Lab, Sighting},
    oracle::{self, SLOW},
};
use crate::{
    Error,
    monitor::Violation,
    session::{self, Session},
    shrink,
    transcript::Origin,
    transport::{Call, NoReply, Outgoing, Reply, Transport},
};

/// The most cases that are under way at once, and so how far a source's learning lags behind.
pub const MAX_WINDOW: usize = 256;
const MAX_HTTP_WINDOW: usize = 8;
/// The window shrinks when a reply takes longer, so that a slow tool builds up no queue.
const TURNAROUND: Duration = Duration::from_millis(100);
/// How long to wait for a reply that is not owed.
const BRIEFLY: Duration = Duration::from_millis(250);
/// A subject is given up after this many crashes or timeouts, which cost far more than a call.
const MAX_SETBACKS: u32 = 4;
/// So that a run that has used up its time still tries every subject.
const MIN_CASES: u64 = 8;
/// How many answered cases stay under suspicion, since an exit can trail its cause.
const RECENT: usize = 32;

pub struct Case {
    pub number: u64,
    pub input: Value,
    pub breach: Option<crate::schema::Flaw>,
}

pub trait Source {
    fn name(&self) -> &str;

    /// `None` once it has nothing new.
    fn next(&mut self, session: &Session, number: u64) -> Option<Case>;

    /// The reply to the last of these is the case's.
    fn outgoing(&self, session: &Session, case: &Case) -> Vec<Outgoing>;

    fn step(&self, session: &Session, input: &Value) -> Value;

    /// Whether a simpler input is still a case of the same kind.
    fn admits(&self, case: &Case, simpler: &Value) -> bool;

    /// `None` stands for no reply where none was owed.
    fn judge(
        &mut self,
        case: &Case,
        reply: Option<&Reply>,
        counts: &mut Counts,
    ) -> Option<(&'static str, Violation)>;

    /// Whether a wire rule can be trusted on this source's traffic.
    fn heeds(&self, _rule: &str) -> bool {
        true
    }

    /// Keeps away from a known crash, given its smallest input.
    fn avoid(&mut self, _input: &Value) {}

    /// Adds the passes and notes for the subject.
    fn conclude(&self, lab: &mut Lab<'_>, counts: &mut Counts);
}

struct Flight {
    case: Case,
    calls: Vec<Call>,
    is_reply_owed: bool,
    sent: Instant,
}

struct Pump<'a, 'b> {
    lab: &'a mut Lab<'b>,
    source: &'a mut dyn Source,
    session: Session,
    flights: VecDeque<Flight>,
    recent: VecDeque<Case>,
    /// With the number of the case behind each.
    sightings: Vec<(Sighting, u64)>,
    counts: Counts,
    window: usize,
    setbacks: u32,
}

pub async fn run(lab: &mut Lab<'_>, source: &mut dyn Source, ration: Ration) -> Result<(), Error> {
    let session = lab.session().await?;
    let (flights, recent, sightings, counts) = Default::default();
    let mut pump = Pump { lab, source, session, flights, recent, sightings, counts, window: 1, setbacks: 0 };
    let outcome = pump.run(ration).await;
    let Pump { mut counts, .. } = pump;
    if outcome.is_ok() {
        source.conclude(lab, &mut counts);
    }
    lab.tabulate(source.name(), &counts);
    outcome
}

impl Pump<'_, '_> {
    async fn run(&mut self, ration: Ration) -> Result<(), Error> {
        let (start, mut has_more) = (self.lab.sending_time(), true);
        loop {
            has_more &= self.setbacks < MAX_SETBACKS
                && (self.counts.calls < MIN_CASES || !ration.is_time_up(self.lab, start));
            // Refilling by quarters lets many requests share one write.
            if has_more && self.sightings.is_empty() && self.flights.len() <= self.window * 3 / 4 {
                while has_more && self.flights.len() < self.window {
                    has_more = self.counts.calls < ration.cases && self.send();
                }
                // They go out now, so that the server works on them while we judge the rest.
                tokio::task::yield_now().await;
            }
            match self.flights.pop_front() {
                Some(flight) => self.land(flight).await?,
                None if self.sightings.is_empty() => return Ok(()),
                None => self.triage().await?,
            }
        }
    }

    fn send(&mut self) -> bool {
        let Some(case) = self.source.next(&self.session, self.counts.calls) else { return false };
        self.session.origin = Origin::Operation(case.number);
        let outgoing = self.source.outgoing(&self.session, &case);
        let last = outgoing.last().and_then(|last| last.frame.as_ref()?.message());
        let is_reply_owed = last.is_some_and(|request| request.whole);
        let calls = outgoing.into_iter().map(|outgoing| self.session.send(outgoing)).collect();
        self.flights.push_back(Flight { case, calls, is_reply_owed, sent: Instant::now() });
        self.counts.calls += 1;
        if self.counts.calls % 500 == 1 {
            let (calls, name) = (self.lab.calls + self.counts.calls, self.lab.shown(self.source.name()));
            (self.lab.stage.server.settings.progress)(&format!(
                "{}: {name}, {calls} calls",
                self.lab.stage.revision
            ));
        }
        true
    }

    async fn land(&mut self, Flight { case, calls, is_reply_owed, sent }: Flight) -> Result<(), Error> {
        let Some((call, odd)) = calls.split_last() else { return Ok(()) };
        let (waiting, timeout) = (Instant::now(), self.session.timeout);
        // Once a subject has been given up, what is still under way is not worth a timeout each.
        let outcome = call
            .reply(if is_reply_owed && self.setbacks < MAX_SETBACKS { timeout } else { BRIEFLY.min(timeout) })
            .await;
        for unanswered in odd.iter().filter(|_| self.session.transport() != Transport::Stdio) {
            unanswered.until(BRIEFLY, |reply| reply.head.is_some()).await.ok();
            unanswered.hang_up();
        }
        let most = if self.session.transport() == Transport::Stdio { MAX_WINDOW } else { MAX_HTTP_WINDOW };
        self.window =
            if sent.elapsed() < TURNAROUND { most.min(self.window + 1) } else { 1.max(self.window - 1) };
        if let Err(silence) = &outcome {
            let pulse = self.session.pulse().await;
            if !matches!(silence, NoReply::Ended(_)) || pulse.is_err() {
                self.lab.triage_time += waiting.elapsed();
            }
            match pulse {
                Err(gone) => return self.investigate(case, &gone).await,
                Ok(_) if matches!(silence, NoReply::TimedOut(_)) => {
                    self.give_up(call, is_reply_owed, silence).await
                }
                Ok(_) => {}
            }
        }
        let (name, reply) = (self.source.name().to_owned(), outcome.as_ref().ok());
        let judged = self.source.judge(&case, reply, &mut self.counts);
        let own =
            judged.map(|(id, violation)| (Sighting { id, subject: name.clone(), violation }, case.number));
        let on_wire =
            self.lab.wire_sightings(&name).into_iter().filter(|sighting| self.source.heeds(sighting.id));
        let on_wire = on_wire.filter_map(|sighting| match sighting.violation.origin() {
            Origin::Operation(number) => Some((sighting, number)),
            _ => None,
        });
        for (new, number) in own.into_iter().chain(on_wire) {
            if !self.lab.is_known(new.id, &new.subject)
                && self.sightings.iter().all(|(old, _)| old.id != new.id)
            {
                self.sightings.push((new, number));
            }
        }
        self.recent.push_back(case);
        if self.recent.len() > RECENT && self.sightings.is_empty() {
            self.recent.pop_front();
        }
        // A server may end a session that has sent it nonsense.
        if reply.is_some_and(|reply| reply.has_status(404)) && self.session.link().session_id().is_some() {
            self.flights.clear();
            self.session.abandon().await;
            self.session = self.lab.session().await?;
        }
        Ok(())
    }

    /// The server answers others, so this is no hang.
    async fn give_up(&mut self, call: &Call, is_reply_owed: bool, silence: &NoReply) {
        self.session.cancel(call).await;
        call.hang_up();
        if is_reply_owed && self.setbacks < MAX_SETBACKS {
            self.setbacks += MAX_SETBACKS / 2;
            let slow = Violation::new("a reply in time (--timeout)", silence.to_string());
            let evidence = self.lab.stage.recorder.evidence(call.place.origin);
            self.lab.note(SLOW, self.source.name(), Violation { evidence, ..slow });
        }
    }

    async fn triage(&mut self) -> Result<(), Error> {
        let start = Instant::now();
        for (sighting, number) in std::mem::take(&mut self.sightings) {
            // A line on stdout does not say which call caused it, so the others are tried too.
            let (id, (own, others)) =
                (sighting.id, self.recent.iter().partition::<Vec<_>, _>(|case| case.number == number));
            let guilty = self.guilty(id, own.iter().chain(&others).copied()).await;
            let Some(sent) = own.first().or(others.last()).map(|case| self.steps(id, &case.input)) else {
                continue;
            };
            match guilty {
                Some(input) => self.lab.record(sighting, &self.steps(id, &input), &sent).await,
                None => self.lab.record_fewest(sighting, sent).await,
            }
        }
        self.recent.clear();
        self.session = self.lab.session().await?;
        self.lab.triage_time += start.elapsed();
        Ok(())
    }

    fn steps(&self, id: &str, input: &Value) -> Vec<Value> {
        vec![oracle::asserting(id, self.source.step(&self.session, input))]
    }

    /// The input of the first suspect that shows the finding alone, shrunk.
    async fn guilty(&self, id: &str, suspects: impl Iterator<Item = &Case>) -> Option<Value> {
        let start = Instant::now();
        let shows = async |input: &Value| self.lab.still_shows(id, &self.steps(id, input), start).await;
        for case in suspects {
            if shows(&case.input).await {
                let still_fails =
                    async |simpler: &Value| self.source.admits(case, simpler) && shows(simpler).await;
                return Some(shrink::simplest(case.input.clone(), still_fails).await);
            }
        }
        None
    }

    /// The server is gone. Tries each case that was under way alone, then the latest answered ones, then all.
    async fn investigate(&mut self, first: Case, gone: &NoReply) -> Result<(), Error> {
        let (start, id, subject) = (Instant::now(), oracle::casualty_id(gone), self.source.name().to_owned());
        let violation = session::casualty(&self.lab.stage.server, &self.session, gone);
        let under_way: Vec<Case> =
            [first].into_iter().chain(self.flights.drain(..).map(|flight| flight.case)).collect();
        let all: Vec<Value> =
            self.recent.iter().chain(&under_way).flat_map(|case| self.steps(id, &case.input)).collect();
        let restarted = self.lab.start_afresh().await;
        let suspects = under_way.iter().chain(self.recent.iter().rev()).filter(|_| restarted.is_ok());
        let guilty = self.guilty(id, suspects).await;
        let is_new = !self.lab.is_known(id, &subject);
        let sighting = Sighting { id, subject, violation };
        if let Some(input) = guilty {
            self.source.avoid(&input);
            if is_new {
                self.lab.record(sighting, &self.steps(id, &input), &all).await;
            }
        } else if is_new {
            self.lab.record_fewest(sighting, all).await;
        }
        (self.window, self.setbacks) = (1, self.setbacks + 1);
        self.lab.triage_time += start.elapsed();
        self.session = restarted.and(self.lab.session().await)?;
        Ok(())
    }
}
