//! Runs the probes against one server, and keeps going when it crashes.

use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};

use super::{
    Check, How, Pace, Probe,
    peer::{GRACE, Peer, Run, Survey},
};
use crate::{
    Error, catalogue,
    monitor::{Halt, Tally, Violation},
    report::{Report, Scope},
    session::{self, Actor, List, OpenError, Profile, Session},
    sync::Locked,
    target::{Server, Settings, Target},
    transcript::{Ending, Origin, Recorder},
    transport::{NoReply, Transport},
    typo,
    wire::{Kind, Revision, Side},
};

pub const NOTHING_SEEN: &str = "nothing was seen that the rule applies to";

type Planned = (&'static str, Probe);

/// Judges a server by the whole catalogue, in every revision that it speaks.
pub async fn check(target: &Target, settings: &Settings) -> Result<Report, Error> {
    let server = Arc::new(Server::start(target, settings).await?);
    let report = check_started(&server).await;
    server.stop().await;
    Ok(report?.finished("check", settings.shard))
}

async fn check_started(server: &Arc<Server>) -> Result<Report, Error> {
    let (settings, profile) = (&server.settings, session::detect(server).await?);
    let run = Run::new(server.clone(), profile);
    let mut revisions = run.profile.candidates(settings);
    revisions.retain(|revision| settings.shard.owns(&format!("check {revision} {}", server.transport())));
    // On HTTP all revisions meet one process, and a crash must be put down to the right probe.
    let jobs = if server.transport() == Transport::Stdio { settings.jobs.unwrap_or(2) } else { 1 };
    let outcomes: Vec<_> =
        stream::iter(revisions.clone()).map(|r| check_revision(&run, r)).buffered(jobs).collect().await;
    let (mut report, mut failure) = (run.profile.ruled_out(server), None);
    for (revision, mut outcome) in revisions.into_iter().zip(outcomes) {
        if outcome.is_err() && jobs > 1 {
            // Some servers cannot run twice at once.
            outcome = check_revision(&run, revision).await;
        }
        match outcome {
            Ok(part) => report.absorb(part),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    match failure {
        Some(error) if report.results.is_empty() => Err(error),
        None if report.results.is_empty() && settings.shard.is_whole() => {
            Err(run.profile.speaks_none(server))
        }
        failure => {
            Ok(Report { incomplete: report.incomplete.or(failure.map(|error| error.to_string())), ..report })
        }
    }
}

async fn check_revision(run: &Arc<Run>, revision: Revision) -> Result<Report, Error> {
    let (server, mut report) = (&run.server, Report::default());
    let recorder = Recorder::new(&[Side::Server], server.settings.transcript.clone());
    let scope = Scope { target: &run.profile.name, secrets: &server.settings.secrets };
    let key = |id| (revision, server.transport(), id);
    (server.settings.progress)(&format!("{revision}: opening"));
    let session = match Session::open(server, &recorder, revision, Actor::default()).await {
        Ok(session) => session,
        Err(OpenError::NotSpoken(reply)) if run.profile.claimed.contains(&revision) => {
            let violation =
                Violation::new(format!("{revision}, which the server names as supported"), reply.to_string());
            let (mut tally, evidence) =
                (Tally::default(), recorder.kept().into_iter().filter(|e| e.is_telling()).take(4));
            tally.add(
                key("lifecycle.version.echo"),
                Err(Halt::Fail(Violation { evidence: evidence.collect(), ..violation })),
            );
            report.add_tally(&scope, tally, replay_steps);
            report.add_spoken(&scope, revision, server.transport(), false);
            return Ok(report);
        }
        Err(OpenError::NotSpoken(_)) => {
            report.add_spoken(&scope, revision, server.transport(), false);
            return Ok(report);
        }
        Err(OpenError::Failed(error)) => return Err(error),
    };
    let mut prober = Prober::survey(run.clone(), session).await;
    let permissions = &server.settings.permissions;
    let left_alone =
        prober.survey.listings[List::Tools as usize].items().filter(|tool| !permissions.allows(tool));
    report.left_alone = left_alone.map(|tool| scope.shown(List::Tools.name_of(tool))).collect();
    report.incomplete = prober.run(|_| true).await.err().map(|error| error.to_string());
    let is_unread =
        |listing: &&session::Listing| matches!(listing.end, session::End::Unanswered(NoReply::Unreadable));
    let unread = prober.survey.listings.iter().find(is_unread).and_then(session::Listing::shortfall);
    report.incomplete = report.incomplete.or(unread);
    report.add_spoken(&scope, revision, server.transport(), true);
    prober.session.close().await;
    let mut tally = recorder.close();
    tally.absorb(prober.tally);
    let rules = super::ids().into_iter().filter_map(catalogue::rule);
    for rule in
        rules.filter(|rule| rule.applies(revision, server.transport()) && rule.is_binding_on(Side::Server))
    {
        let unseen = match report.incomplete {
            Some(_) => Halt::Inconclusive("the run ended early".into()),
            None => Halt::Skip(NOTHING_SEEN.into()),
        };
        tally.add(key(rule.id), Err(unseen));
    }
    report.add_tally(&scope, tally, replay_steps);
    Ok(report)
}

/// The steps that show a violation again: the very request where that is enough, or else its check.
pub fn replay_steps(id: &'static str, violation: &Violation) -> Vec<Value> {
    let is_probed = super::all().iter().any(|check| check.id == id && !check.how.is_wire_rule());
    let sent =
        violation.evidence.iter().filter_map(|entry| entry.frame()).find(|frame| frame.from == Side::Client);
    let request = sent.and_then(|frame| frame.message()).filter(|message| message.kind == Kind::Request);
    let plain = request.filter(|request| {
        ["/list", "/call", "/get", "/read"]
            .iter()
            .any(|end| request.method().is_some_and(|m| m.ends_with(end)))
    });
    let is_ordinary =
        |probe| pace_of(probe).is_some_and(|pace| pace <= Pace::Calling) && !probe.starts_with("mrtr.");
    let step = match (violation.origin(), plain) {
        _ if is_probed && violation.origin() == Origin::Check(id) => json!({ "check": id }),
        (Origin::Check(probe), _) if !is_ordinary(probe) || id.starts_with("survives.") => {
            json!({ "check": probe })
        }
        (_, Some(request)) if !id.starts_with("survives.") => crate::scenario::step_for(request),
        (Origin::Check(probe), _) => json!({ "check": probe }),
        _ => json!({ "check": id }),
    };
    vec![step]
}

fn pace_of(id: &str) -> Option<Pace> {
    probes(|check| check.id == id).map(|(_, probe)| probe.pace).max()
}

fn probes(wanted: impl Fn(&Check) -> bool) -> impl Iterator<Item = Planned> {
    super::all().iter().filter(move |check| wanted(check)).filter_map(|check| match check.how {
        How::Probe(probe) => Some((check.id, probe)),
        _ => None,
    })
}

/// Runs the probes behind one id for a scenario's `check` step. Returns the session to go on with.
pub async fn run_one(
    server: Arc<Server>,
    profile: Profile,
    session: Session,
    id: &str,
) -> (Tally, Result<Session, Error>) {
    let run = Run::new(server, profile);
    let mut prober = Prober::survey(run, session).await;
    let is_probed = pace_of(id).is_some();
    let wanted = |check: &Check| match check.how {
        How::Probe(probe) if id.starts_with("survives.") => probe.survival == id,
        How::Probe(_) if is_probed => check.id == id,
        // A wire rule needs traffic, so all ordinary probes make some.
        How::Probe(probe) => probe.pace <= Pace::Waiting,
        _ => false,
    };
    let outcome = prober.run(wanted).await;
    (prober.tally, outcome.map(|()| prober.session))
}

pub fn explain_unknown(id: &str) -> Option<String> {
    let ids = super::ids();
    (!ids.contains(id)).then(|| format!("there is no check `{id}`{}", typo::suggestion(id, ids)))
}

struct Prober {
    survey: Arc<Survey>,
    session: Session,
    tally: Tally,
}

impl Prober {
    async fn survey(run: Arc<Run>, session: Session) -> Self {
        let listings = join_all(List::ALL.map(|list| session.list_if_declared(list))).await;
        let (trials, challenge, second_connection) = Default::default();
        let survey = Arc::new(Survey { run, listings, trials, challenge, second_connection });
        Self { survey, session, tally: Tally::default() }
    }

    /// An error means that the server is gone for good.
    async fn run(&mut self, wanted: impl Fn(&Check) -> bool) -> Result<(), Error> {
        let (revision, transport) = (self.session.revision(), self.session.transport());
        let applies = |id| catalogue::rule(id).is_some_and(|rule| rule.applies(revision, transport));
        let mut planned: Vec<_> = probes(|check| applies(check.id) && wanted(check)).collect();
        planned.sort_by_key(|(_, probe)| probe.pace);
        if let Err(silence) = self.session.pulse().await {
            self.blame("survives.valid-requests", self.casualty(&silence));
            self.revive().await?;
        }
        let is_batch = |a: &Planned, b: &Planned| {
            a.1.pace == b.1.pace && matches!(a.1.pace, Pace::Together | Pace::Waiting)
        };
        for batch in planned.chunk_by(is_batch) {
            match batch {
                [probe] => self.run_alone(*probe).await?,
                _ => self.run_together(batch).await?,
            }
        }
        // The one grace period, for messages that are on their way.
        if planned.last().is_none_or(|(_, probe)| probe.pace != Pace::Last) {
            tokio::time::sleep(GRACE).await;
        }
        Ok(())
    }

    /// The probes' outcomes count only if the server lives on.
    async fn attempt(&mut self, batch: &[Planned]) -> Result<(), Violation> {
        let run = |&(id, probe): &Planned| {
            let session = self.session.on_behalf_of(Origin::Check(id));
            let peer = Peer { survey: self.survey.clone(), session, id, tally: Mutex::default() };
            (peer.server().settings.progress)(&format!("{}: {id}", peer.revision()));
            async move {
                peer.record_as(id, (probe.run)(&peer).await);
                std::mem::take(&mut *peer.tally.locked())
            }
        };
        let tallies = join_all(batch.iter().map(run)).await;
        let is_last = batch.iter().any(|(_, probe)| probe.pace == Pace::Last);
        // A process that is on its way out may still answer a request that came in the same read.
        if self.session.transport() == Transport::Stdio
            && batch.iter().any(|(_, probe)| probe.pace == Pace::Alone)
        {
            self.session.pulse().await.ok();
        }
        if !is_last && let Err(silence) = self.session.pulse().await {
            let origin = batch.first().map(|(id, _)| Origin::Check(id)).unwrap_or_default();
            let mut violation = self.casualty(&silence);
            violation.evidence = self.session.link().recorder.evidence(origin);
            let sent = violation.evidence.iter().filter_map(|entry| entry.frame()?.message());
            let call = sent.filter(|sent| sent.is("tools/call")).find_map(|call| call.subject());
            violation.symptom.tool = call.map(str::to_owned);
            return Err(violation);
        }
        for ((id, probe), tally) in batch.iter().zip(tallies) {
            let was_tried =
                *id == probe.survival || !self.session.link().recorder.evidence(Origin::Check(id)).is_empty();
            self.tally.absorb(tally);
            if was_tried && !is_last {
                self.add(probe.survival, Ok(()));
            }
        }
        Ok(())
    }

    async fn run_together(&mut self, batch: &[Planned]) -> Result<(), Error> {
        let Err(casualty) = self.attempt(batch).await else { return Ok(()) };
        let casualty = Violation { evidence: Vec::new(), ..casualty };
        let (known, revived) = (self.tally.violations().count(), self.revive().await);
        if revived.is_ok() {
            for probe in batch {
                self.run_alone(*probe).await?;
            }
        }
        if !self.tally.violations().skip(known).any(|((.., id), _)| id.starts_with("survives.")) {
            self.blame("survives.valid-requests", casualty);
        }
        revived
    }

    async fn run_alone(&mut self, planned @ (id, probe): Planned) -> Result<(), Error> {
        let Err(casualty) = self.attempt(&[planned]).await else { return Ok(()) };
        let ending = self.session.link().inbox.ending();
        if ending == Some(Ending::Oversized) {
            self.add(id, Err(Halt::Inconclusive(Ending::Oversized.to_string())));
            return self.revive().await;
        }
        let mut revived = self.revive().await;
        let mut survival = probe.survival;
        // An exit can trail its cause, so the probe has to kill a fresh process too. A hang costs too long to repeat.
        if revived.is_ok() && ending.is_some() {
            match self.attempt(&[planned]).await {
                Ok(()) => survival = "survives.valid-requests",
                Err(_) => revived = self.revive().await,
            }
        }
        self.blame(survival, casualty);
        self.add(id, Err(Halt::Skip(format!("the server did not survive it; see {survival}"))));
        revived
    }

    fn casualty(&self, silence: &NoReply) -> Violation {
        crate::session::casualty(&self.survey.run.server, &self.session, silence)
    }

    fn blame(&mut self, survival: &'static str, casualty: Violation) {
        if self.session.link().inbox.ending() != Some(Ending::Oversized) {
            self.add(survival, Err(Halt::Fail(casualty)));
        }
    }

    fn add(&mut self, id: &'static str, outcome: Result<(), Halt>) {
        self.tally.add((self.session.revision(), self.session.transport(), id), outcome);
    }

    async fn revive(&mut self) -> Result<(), Error> {
        self.session = self.session.reopened(&self.survey.run.server).await?;
        Ok(())
    }
}
