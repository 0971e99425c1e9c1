//! Runs probes against one server, and puts a crash down to the probe that caused it.

use std::rc::Rc;

use futures_util::future::{LocalBoxFuture, join_all};
use mcprove_core::catalogue::{Family, RuleId};
use mcprove_core::error::Error;
use mcprove_core::ledger::Ledger;
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{NotPassed, inconclusive, skip};
use mcprove_core::wire::{List, Message, Transport};
use mcprove_net::outage::{Outage, OutageKind};
use mcprove_net::session::{GRACE, Listing, ListingEnd, Liveness, Session};

use super::auth;
use super::context::{ProbeContext, ProbeMemory};
use super::peer::Peer;
use super::probe::{Phase, Probe};
use super::registry::all_probes;
use crate::engine::{Engine, Task};

pub struct ProbeRunner<'a> {
    engine: &'a Engine,
    ledger: &'a Ledger,
    context: Rc<ProbeContext>,
    pub session: Session,
}

/// What became of a server that did not live through some probes.
struct ProbeCrash {
    kind: OutageKind,
    result: NotPassed,
}

/// Runs the probes behind one rule, for a scenario's `check` step. Returns the session to go on with.
pub async fn run_probes_for(
    engine: &Engine,
    session: Session,
    rule: RuleId,
    ledger: &Ledger,
) -> Option<Session> {
    let is_probed = all_probes().iter().any(|probe| probe.id == rule);
    let is_wanted = |probe: &Probe| match rule.family() {
        Family::Survives => probe.survival == rule,
        _ if is_probed => probe.id == rule,
        // A wire rule needs traffic, so all ordinary probes make some.
        _ => probe.phase <= Phase::Waiting,
    };
    let mut runner = ProbeRunner::new(engine, &Rc::default(), session, ledger).await;
    runner.run(&is_wanted).await.ok()?;
    Some(runner.session).filter(Session::is_up)
}

pub fn needs_no_login(rule: RuleId) -> bool {
    auth::WITHOUT_LOGIN.concat().iter().any(|probe| probe.id == rule)
}

/// Judges what a server shows to a client that cannot get in: its challenge and its metadata.
pub async fn run_probes_without_login(
    engine: &Engine,
    is_wanted: &dyn Fn(RuleId) -> bool,
) -> Result<(), Error> {
    let session = engine.sessions.connect_unopened(None).await?;
    let listings = List::ALL.map(|list| Listing { list, pages: Vec::new(), end: ListingEnd::Complete });
    let context = Rc::new(ProbeContext::new(engine, Rc::default(), listings.into()));
    for probe in auth::WITHOUT_LOGIN.concat() {
        if is_wanted(probe.id) && probe.id.rule().applies(engine.revision, engine.transport()) {
            let peer = Peer::new(&context, &session, probe.id);
            peer.record_as(probe.id, (probe.run)(&peer).await);
            for (rule, result) in peer.results.take() {
                engine.ledger.observe(engine.key(rule), result);
            }
        }
    }
    Ok(())
}

impl<'a> ProbeRunner<'a> {
    pub async fn new(
        engine: &'a Engine,
        memory: &Rc<ProbeMemory>,
        session: Session,
        ledger: &'a Ledger,
    ) -> Self {
        let listings = join_all(List::ALL.map(|list| session.list_if_declared(list))).await;
        let context = ProbeContext::new(engine, memory.clone(), listings).into();
        Self { engine, ledger, context, session }
    }

    /// Why a list that the server sent could not be read, which leaves its items unjudged.
    pub fn unreadable_list(&self) -> Option<String> {
        self.context.listings.iter().find(|listing| listing.is_unreadable())?.shortfall()
    }

    /// An error means that the server is gone for good.
    pub fn run<'b>(&'b mut self, is_wanted: &'b dyn Fn(&Probe) -> bool) -> Task<'b, ()> {
        Box::pin(async move {
            let applies =
                |probe: &Probe| probe.id.rule().applies(self.session.revision(), self.session.transport());
            let mut planned: Vec<Probe> =
                all_probes().iter().copied().filter(|probe| applies(probe) && is_wanted(probe)).collect();
            planned.sort_by_key(|probe| probe.phase);
            if let Err(crash) = self.attempt(&[]).await {
                self.blame(RuleId::SurvivesValidRequests, crash);
                self.reconnect().await?;
            }
            let is_batch = |a: &Probe, b: &Probe| {
                a.phase == b.phase && matches!(a.phase, Phase::Together | Phase::Waiting)
            };
            for batch in planned.chunk_by(is_batch) {
                match batch {
                    [probe] => _ = self.run_alone(*probe).await?,
                    _ => self.run_together(batch).await?,
                }
            }
            if let Some(Ok((second, _))) = self.context.second_connection.get() {
                second.close().await;
            }
            match planned.last() {
                Some(Probe { phase: Phase::Last, .. }) => self.session.close().await,
                // The one grace period, for messages that are on their way.
                _ => tokio::time::sleep(GRACE).await,
            }
            Ok(())
        })
    }

    /// The probes' results count only if the server lives on.
    fn attempt<'b>(&'b self, batch: &'b [Probe]) -> LocalBoxFuture<'b, Result<(), ProbeCrash>> {
        Box::pin(async move {
            let position = self.engine.recorder().position();
            let peers = join_all(batch.iter().map(async |probe| {
                self.engine.show_progress(probe.id.as_str());
                let peer = Peer::new(&self.context, &self.session, probe.id);
                peer.record_as(probe.id, (probe.run)(&peer).await);
                peer
            }))
            .await;
            let phase = batch.first().map(|probe| probe.phase);
            // Most probes do not apply to a given server, and one that has sent nothing cannot have harmed it.
            let is_idle =
                phase.is_some() && self.engine.recorder().position() == position && self.session.is_up();
            let mut liveness = None;
            if !is_idle && phase != Some(Phase::Last) {
                // A process that is on its way out may still answer a request that came in the same read.
                if phase == Some(Phase::Alone) && self.session.transport() == Transport::Stdio {
                    self.session.check_alive().await;
                }
                liveness = Some(self.session.check_alive().await);
            }
            if let Some(Liveness::Down(outage)) = &liveness {
                return Err(self.crash_after(batch.first(), outage));
            }
            for (probe, peer) in batch.iter().zip(peers) {
                for (rule, result) in peer.results.take() {
                    self.ledger.observe(self.engine.key(rule), result);
                }
                let has_sent = !self.engine.recorder().evidence(Origin::Check(probe.id)).is_empty();
                let survival = match (liveness.clone(), peer.turned_away.take()) {
                    (Some(_), Some(reply)) => Err(inconclusive(format!("the server answered with {reply}"))),
                    (Some(liveness), None) if has_sent => liveness.require(),
                    _ => continue,
                };
                self.ledger.observe(self.engine.key(probe.survival), survival);
            }
            Ok(())
        })
    }

    fn crash_after(&self, probe: Option<&Probe>, outage: &Outage) -> ProbeCrash {
        let mut result = outage.failure();
        if let (NotPassed::Fail(violation), Some(probe)) = (&mut result, probe) {
            violation.evidence = self.engine.recorder().evidence(Origin::Check(probe.id));
            let sent = violation.evidence.iter().filter_map(|entry| entry.frame()?.message());
            let tool = sent.filter(|sent| sent.is("tools/call")).find_map(Message::subject);
            violation.symptom.tool = tool.map(str::to_owned);
        }
        ProbeCrash { kind: outage.kind, result }
    }

    async fn run_together(&mut self, batch: &[Probe]) -> Result<(), Error> {
        let Err(mut crash) = self.attempt(batch).await else { return Ok(()) };
        let reconnected = self.reconnect().await;
        let mut is_explained = false;
        if reconnected.is_ok() {
            for probe in batch {
                is_explained |= !self.run_alone(*probe).await?;
            }
        }
        if !is_explained {
            if let NotPassed::Fail(violation) = &mut crash.result {
                violation.evidence.clear();
                violation.symptom.tool = None;
            }
            self.blame(RuleId::SurvivesValidRequests, crash);
        }
        reconnected
    }

    /// Whether the server lived through it.
    async fn run_alone(&mut self, probe: Probe) -> Result<bool, Error> {
        let Err(crash) = self.attempt(&[probe]).await else { return Ok(true) };
        let mut reconnected = self.reconnect().await;
        let mut survival = probe.survival;
        // An exit can trail its cause, so the probe has to end a fresh process too. A hang costs too long to repeat.
        if reconnected.is_ok() && crash.kind == OutageKind::Crashed {
            match self.attempt(&[probe]).await {
                Ok(()) => survival = RuleId::SurvivesValidRequests,
                Err(_) => reconnected = self.reconnect().await,
            }
        }
        let own = match crash.kind {
            OutageKind::Oversized => Err(crash.result.clone()),
            _ => skip(&format!("the server did not survive it; see {survival}")),
        };
        self.ledger.observe(self.engine.key(probe.id), own);
        self.blame(survival, crash);
        reconnected.map(|()| false)
    }

    fn blame(&self, survival: RuleId, crash: ProbeCrash) {
        self.ledger.observe(self.engine.key(survival), Err(crash.result));
    }

    async fn reconnect(&mut self) -> Result<(), Error> {
        self.session.abandon().await;
        let timeout = self.session.timeout;
        self.session = self.engine.sessions.connect((*self.session.actor).clone()).await?;
        self.session.timeout = timeout;
        Ok(())
    }
}
