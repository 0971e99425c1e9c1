//! `mcprove gate`: all that a configuration names, with one verdict.

use std::path::Path;
use std::sync::Arc;

use mcprove_core::error::Error;
use mcprove_core::report::{Outcome, Policy, Report, Verdict};
use mcprove_core::script::{Contract, Scenario};
use mcprove_core::seconds::duration;
use mcprove_core::surface::Surface;
use mcprove_core::typo;
use mcprove_core::wire::Revision;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;

use super::config::{Config, LatencyBudget, ServerEntry};
use crate::driver::WithoutLogin;
use crate::drivers::bench::{Bench, Work, run_bench};
use crate::drivers::check::check_with;
use crate::drivers::fuzz::{Campaign, fuzz};
use crate::drivers::run::run_scenarios;
use crate::drivers::snapshot::{check_snapshot, take_snapshot};
use crate::drivers::verify::{Search, StateSearch, verify, verify_state};
use crate::load;
use crate::probes::checked_rules;

/// One server's part of the gate, with every file read, so that a mistake in one costs no run.
pub struct GatePart {
    name: String,
    server: ServerEntry,
    targets: Vec<Target>,
    snapshot: Option<Surface>,
    scenarios: Vec<Scenario>,
    /// How many of the scenarios come from `scenarios`. The rest are saved findings.
    own_scenarios: usize,
    contracts: Vec<Arc<Contract>>,
    budgets: Vec<Bench>,
}

/// `only` names the servers to keep; all, if it is empty.
pub fn read_parts(config: &Config, only: &[String]) -> Result<Vec<GatePart>, Error> {
    if let Some(unknown) = only.iter().find(|name| !config.servers.contains_key(*name)) {
        let hint = typo::suggestion(unknown, config.servers.keys().map(String::as_str));
        return Err(Error::Usage(format!("the configuration has no server `{unknown}`{hint}")));
    }
    let chosen = config.servers.iter().filter(|(name, _)| only.is_empty() || only.contains(name));
    let read = |(name, server): (&String, &ServerEntry)| {
        GatePart::read(name, server, &config.folder).map_err(|cause| cause.within(format!("server `{name}`")))
    };
    chosen.map(read).collect()
}

pub async fn update_snapshots(config: &Config, only: &[String], settings: &Settings) -> Result<(), Error> {
    for (_, server) in config.servers.iter().filter(|(name, _)| only.is_empty() || only.contains(name)) {
        let Some(path) = &server.snapshot else { continue };
        let target = server.targets(&config.folder)?.swap_remove(0);
        let own = server.applied_to(settings.clone())?;
        let (_, surface) = take_snapshot(&target, &own).await?;
        surface.write(&config.folder.join(path), &settings.secrets)?;
    }
    Ok(())
}

/// `overrides` has the last word on each server's settings. A server that cannot run leaves the report incomplete.
pub async fn run_gate(
    parts: &[GatePart],
    settings: &Settings,
    overrides: &ServerEntry,
) -> Result<Report, Error> {
    let mut report = Report::default();
    report.policy = Policy { conclusive: true, gate: true, ..Policy::default() };
    for part in parts {
        let mut own = overrides.applied_to(part.server.applied_to(settings.clone())?)?;
        for scenario in &part.scenarios[..part.own_scenarios] {
            own.arguments.add_seeds(scenario);
        }
        if let Some(minimum) = part.server.min_tools {
            report.demand_tools(&part.name, minimum);
        }
        for (at, target) in part.targets.iter().enumerate() {
            let Err(error) = part.run(target, at == 0, &own, &mut report).await else { continue };
            match &error {
                // Only the baseline knows whether they were spoken before.
                Error::NoRevisionSpoken { transport, .. } => {
                    for revision in Revision::ALL.into_iter().filter(|revision| own.wants(*revision)) {
                        report.add_spoken(&part.name, revision, *transport, false);
                    }
                }
                _ if parts.len() == 1 && report.results().is_empty() => return Err(error),
                _ => {}
            }
            report
                .incomplete
                .get_or_insert(settings.secrets.redact(&format!("server `{}`: {error}", part.name)));
        }
    }
    report.seed = None;
    report.stats = None;
    Ok(report.in_order(settings.shard))
}

impl GatePart {
    fn read(name: &str, server: &ServerEntry, folder: &Path) -> Result<Self, Error> {
        let saved = server.findings.iter().map(|path| folder.join(path)).filter(|path| path.exists());
        let scenarios: Vec<_> = server.scenarios.iter().map(|path| folder.join(path)).chain(saved).collect();
        server.applied_to(Settings::default())?;
        let mut own_scenarios = 0;
        for path in &server.scenarios {
            match load::all(&[folder.join(path)])?.len() {
                0 => return Err(Error::file(path, &"it holds no scenario")),
                count => own_scenarios += count,
            }
        }
        Ok(Self {
            name: name.to_owned(),
            server: server.clone(),
            targets: server.targets(folder)?.into_iter().map(|target| target.named(name)).collect(),
            snapshot: server.snapshot.as_ref().map(|path| Surface::read(&folder.join(path))).transpose()?,
            scenarios: load::all(&scenarios)?,
            own_scenarios,
            contracts: server
                .contracts
                .iter()
                .map(|path| named_contract(&folder.join(path)))
                .collect::<Result<_, _>>()?,
            budgets: server
                .budgets
                .iter()
                .map(|budget| budget.bench(server, folder))
                .collect::<Result<_, _>>()?,
        })
    }

    async fn run(
        &self,
        target: &Target,
        is_first: bool,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<(), Error> {
        let owns = |unit: &str| is_first && settings.shard.owns(&format!("{} {unit}", self.name));
        // The surface comes first, before any call can change it.
        if let Some(snapshot) = &self.snapshot
            && owns("snapshot")
        {
            report.absorb(check_snapshot(snapshot, target, settings).await?);
        }
        if self.server.check != Some(false) {
            // A gate that cannot log in cannot tell whether the server works.
            report.absorb(check_with(WithoutLogin::Nothing, target, settings).await?);
        }
        let (own, saved) = self.scenarios.split_at(self.own_scenarios);
        let mut add_part = |part: &str, ran: Report| {
            // Results of the wire rules alone come from the opening, whatever was skipped.
            let is_decided = |result: &Verdict| {
                result.outcome != Outcome::Skip
                    && (result.subject.is_some()
                        || result.rule().is_some_and(|rule| !checked_rules().contains(&rule)))
            };
            *report.parts.entry(format!("{part} of server `{}`", self.name)).or_default() |=
                ran.results().iter().any(is_decided);
            report.absorb(ran);
        };
        if !own.is_empty() {
            add_part("the scenarios", run_scenarios(own, &Default::default(), target, settings).await?);
        }
        for contract in &self.contracts {
            let part = format!("the contract `{}`", contract.name.as_deref().unwrap_or_default());
            add_part(&part, verify(contract, Search::seeded(0), target, settings).await?);
        }
        if !saved.is_empty() {
            report.absorb(run_scenarios(saved, &Default::default(), target, settings).await?);
        }
        if let Some(own) = &self.server.verify {
            for against in [None].into_iter().chain(own.against.clone().map(Some)) {
                let search = StateSearch {
                    seed: own.seed,
                    time: own.time.map(duration).transpose()?,
                    rounds: own.rounds.map(u64::from),
                    against,
                };
                report.absorb(verify_state(&search, target, settings).await?);
            }
        }
        if let Some(own) = &self.server.fuzz {
            let campaign = Campaign {
                seed: own.seed,
                cases: Some(own.cases.get()),
                tools: own.tools.clone(),
                ..Campaign::default()
            };
            let mut fuzzed = fuzz(&campaign, target, settings).await?;
            fuzzed.tables.clear();
            report.absorb(fuzzed);
        }
        for (_, budget) in self.budgets.iter().enumerate().filter(|(at, _)| owns(&format!("budget {at}"))) {
            report.absorb(run_bench(budget, target, settings).await?);
        }
        Ok(())
    }
}

/// Without a name, the results of two contracts would stand for each other.
fn named_contract(path: &Path) -> Result<Arc<Contract>, Error> {
    let mut contract = Contract::read(path)?;
    contract.name.get_or_insert_with(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    Ok(contract.into())
}

impl LatencyBudget {
    fn bench(&self, server: &ServerEntry, folder: &Path) -> Result<Bench, Error> {
        let work = match (&self.tool, &self.scenario) {
            (Some(name), None) => Work::Tool {
                name: name.clone(),
                arguments: self.with.clone().unwrap_or_default().into(),
                figures: self.figures.clone(),
            },
            (None, Some(path)) => Work::Scenario(load::read(&folder.join(path))?.into()),
            _ => return Err(Error::Usage("a budget has either a `tool` or a `scenario`".into())),
        };
        if self.max_ratio.is_nan() || self.max_ratio <= 0.0 {
            return Err(Error::Usage("a budget's `max_ratio` is above 0".into()));
        }
        Ok(Bench {
            work,
            concurrency: self.concurrency.map_or(1, usize::from),
            time: self.time.map_or(Ok(Bench::DEFAULT_TIME), duration)?,
            against: Some(server.rival(&self.against, folder)?),
            max_ratio: Some(self.max_ratio),
        })
    }
}
