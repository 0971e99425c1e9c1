//! `mcprove gateway`: the client in front of a gateway and the server behind it, so that what should come out is known.

mod backend;
mod cases;
mod command;
mod comparing;
mod offer;
mod open_request;
mod running;

use std::cell::Cell;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Ledger, RuleKey};
use mcprove_core::report::{Command, Report, VerdictBuilder};
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::{Revision, Transport};
use mcprove_net::session::{Profile, detect};
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;

use self::cases::GatewayCase;
use self::command::GatewayCommand;
use self::running::{GatewayProcess, GatewaySetup, RunningGateway, WireLedgers};
use super::plain_replies::SERVER_NAME;
use crate::engine::Task;

/// How many copies of the gateway run at once. Most of their time is spent waiting.
const JOBS: usize = 4;

#[derive(Default)]
pub struct GatewayPlan {
    /// The starts of the ids of the cases to run. Empty for all.
    pub cases: Vec<String>,
    /// `None` for whichever the gateway asks for.
    pub server_revision: Option<Revision>,
}

/// Runs the cases in the modern revision and the newest legacy one, if the gateway speaks them.
pub fn judge_gateway<'a>(
    plan: &'a GatewayPlan,
    target: &'a Target,
    settings: &'a Settings,
) -> Task<'a, Report> {
    Box::pin(async move {
        let cases = cases::chosen(&plan.cases)?;
        let command = GatewayCommand::new(target)?;
        let setup =
            GatewaySetup { command: &command, settings, server_revision: plan.server_revision, front: None };
        let detection = settings.interrupt.run_until_cancelled(detect_front(setup));
        let (profile, front) = detection.await.ok_or(Error::Interrupted)??;
        let setup = GatewaySetup { front: Some(front), ..setup };
        // Many a gateway gives its server's name as its own.
        let name = if profile.name == SERVER_NAME { "gateway" } else { &profile.name };
        let mut report = Report::default();
        let mut spoken = Vec::<Revision>::new();
        let mut refusal = None;
        for revision in profile.candidates(settings) {
            if settings.revisions.is_empty() && spoken.iter().any(|earlier| !earlier.is_modern()) {
                break;
            }
            let run = GatewayRun { setup, revision, front, ledgers: WireLedgers::default() };
            match settings.interrupt.run_until_cancelled(run.judge(&cases)).await {
                Some(Err(Error::RevisionNotSpoken(_))) => continue,
                Some(Err(error @ Error::Unavailable(_))) if !run.has_begun() => {
                    refusal = Some(error);
                    continue;
                }
                Some(Err(error)) => report.incomplete = Some(settings.secrets.redact(&error.to_string())),
                None => report.incomplete = Some(Error::Interrupted.to_string()),
                Some(Ok(())) => {}
            }
            spoken.push(revision);
            report.absorb(run.report(name));
            if settings.interrupt.is_cancelled() {
                break;
            }
        }
        if spoken.is_empty() {
            let wanted = Revision::ALL.into_iter().filter(|revision| settings.wants(*revision)).collect();
            return Err(refusal.unwrap_or(Error::NoRevisionSpoken {
                transport: front,
                wanted,
                claimed: profile.claimed,
            }));
        } else if let Some(refusal) = refusal {
            report.incomplete = Some(settings.secrets.redact(&refusal.to_string()));
        }
        Ok(report.in_order(settings.shard))
    })
}

/// On a start of its own, since a gateway may keep what the probes have told it.
async fn detect_front(setup: GatewaySetup<'_>) -> Result<(Profile, Transport), Error> {
    let process = GatewayProcess::start(setup, None).await?;
    let detected = detect(&process.supervisor, None).await;
    if let Ok((_, Some(session))) = &detected {
        session.close().await;
    }
    process.supervisor.stop().await;
    Ok((detected?.0, process.supervisor.transport()))
}

/// The cases in one revision of the client's.
struct GatewayRun<'a> {
    setup: GatewaySetup<'a>,
    revision: Revision,
    front: Transport,
    ledgers: WireLedgers,
}

impl GatewayRun<'_> {
    fn has_begun(&self) -> bool {
        let contents = self.ledgers.front.contents();
        !contents.conclusions.is_empty() || !contents.findings.is_empty()
    }

    fn conclude(&self, rule: RuleId, subject: Option<&str>, result: CheckResult) {
        let key = RuleKey { revision: self.revision, transport: self.front, rule };
        self.ledgers.front.conclude(key, subject, result);
    }

    async fn judge(&self, cases: &[&GatewayCase]) -> Result<(), Error> {
        let first = RunningGateway::start(self.setup, self.revision, Some(&self.ledgers)).await?;
        let plain = first.with_evidence(first.plain_call(&first.client)).await;
        let has_passed = plain.is_ok();
        self.conclude(RuleId::GatewayCallPassed, None, plain);
        let mut sharing = Vec::new();
        let mut groups = Vec::new();
        for case in cases.iter().filter(|case| case.rule.rule().applies(self.revision, self.front)) {
            if !self.setup.settings.shard.owns(case.rule.as_str()) {
                continue;
            } else if !has_passed {
                self.conclude(case.rule, case.subject, skip("see gateway.call.passed"));
            } else if case.needs_http_server && self.setup.command.behind != Transport::Http {
                self.conclude(case.rule, case.subject, skip("it takes a server at {url}"));
            } else if case.breaks_server {
                groups.push(vec![*case]);
            } else {
                sharing.push(*case);
            }
        }
        groups.insert(0, sharing);
        let first = Cell::new(Some(first));
        let jobs =
            if self.setup.command.has_fixed_port() { 1 } else { self.setup.settings.jobs.unwrap_or(JOBS) };
        let runs = stream::iter(groups).map(|group| self.run_in_turn(group, first.take()));
        runs.buffer_unordered(jobs).try_collect().await
    }

    /// The cases share a gateway for as long as it passes a plain call.
    async fn run_in_turn(
        &self,
        cases: Vec<&GatewayCase>,
        mut running: Option<RunningGateway>,
    ) -> Result<(), Error> {
        for case in cases {
            (self.setup.settings.progress)(case.rule.as_str());
            // What follows from the death of its server is not a gateway's breach of the wire rules.
            let ledgers = if case.breaks_server { None } else { Some(&self.ledgers) };
            let gateway = match running.take() {
                Some(gateway) => gateway,
                None => RunningGateway::start(self.setup, self.revision, ledgers).await?,
            };
            let result = gateway.with_evidence((case.run)(&gateway)).await;
            let is_sound = !case.breaks_server && gateway.plain_call(&gateway.client).await.is_ok();
            self.conclude(case.rule, case.subject, result);
            if is_sound {
                running = Some(gateway);
            } else {
                gateway.stop().await;
            }
        }
        if let Some(gateway) = running {
            gateway.stop().await;
        }
        Ok(())
    }

    fn report(&self, name: &str) -> Report {
        let of = |ledger: &Ledger, target: &str| {
            Report::of_ledger(
                ledger,
                &VerdictBuilder { target, command: Command::Gateway, secrets: &self.setup.settings.secrets },
            )
        };
        let mut report = of(&self.ledgers.front, name);
        report.absorb(of(&self.ledgers.back, &format!("{name} as a client")));
        report.without_tools()
    }
}
