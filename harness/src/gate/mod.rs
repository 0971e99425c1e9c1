//! `mcprove gate`: all that a configuration names, with one verdict.

pub mod config;
pub mod init;

use std::path::Path;

use self::config::{Budget, Config, Server};
use crate::{
    Error,
    bench::{self, Bench, Work},
    checks,
    contract::{
        Contract,
        verify::{self, Search},
    },
    fuzz::{self, Campaign},
    report::Report,
    scenario::{Scenario, load, runner},
    surface::Surface,
    target::{Settings, Target, duration},
};

/// One server's part of the gate, with every file read, so that a mistake in one costs no run.
pub struct Part {
    name: String,
    server: Server,
    targets: Vec<Target>,
    snapshot: Option<Surface>,
    scenarios: Vec<Scenario>,
    /// How many of the scenarios come from `scenarios`. The rest are saved findings.
    own_scenarios: usize,
    contracts: Vec<Contract>,
    budgets: Vec<Bench>,
}

/// `only` names the servers to keep; all, if it is empty.
pub fn parts(config: &Config, only: &[String]) -> Result<Vec<Part>, Error> {
    if let Some(unknown) = only.iter().find(|name| !config.servers.contains_key(*name)) {
        let hint = crate::typo::suggestion(unknown, config.servers.keys().map(String::as_str));
        return Err(Error::new(format!("the configuration has no server `{unknown}`{hint}")));
    }
    let chosen = config.servers.iter().filter(|(name, _)| only.is_empty() || only.contains(name));
    let part = |(name, server)| {
        Part::read(name, server, &config.folder)
            .map_err(|cause| Error::new(format!("server `{name}`: {cause}")))
    };
    chosen.map(|(name, server)| part((name.as_str(), server))).collect()
}

pub async fn update_snapshots(config: &Config, only: &[String], settings: &Settings) -> Result<(), Error> {
    for (_, server) in config.servers.iter().filter(|(name, _)| only.is_empty() || only.contains(name)) {
        let Some(path) = &server.snapshot else { continue };
        let (target, own) =
            (server.targets(&config.folder)?.swap_remove(0), server.applied_to(settings.clone())?);
        Surface::take(&target, &own).await?.write(&config.folder.join(path), &settings.secrets)?;
    }
    Ok(())
}

/// `overrides` has the last word on each server's settings. A server that cannot run leaves the report incomplete.
pub async fn run(parts: &[Part], settings: &Settings, overrides: &Server) -> Result<Report, Error> {
    let mut report = Report::conclusive();
    report.policy.gate = true;
    for part in parts {
        let own = overrides.applied_to(part.server.applied_to(settings.clone())?)?;
        for (at, target) in part.targets.iter().enumerate() {
            match part.run(target, at == 0, &own, &mut report).await {
                // Only the baseline knows whether they were spoken before.
                Err(ref error @ Error { unspoken_over: Some(transport), .. }) => {
                    let scope = crate::report::Scope { target: &part.name, secrets: &settings.secrets };
                    for revision in
                        if own.revisions.is_empty() { &crate::Revision::ALL[..] } else { &own.revisions }
                    {
                        report.add_spoken(&scope, *revision, transport, false);
                    }
                    report.incomplete =
                        report.incomplete.or(Some(format!("server `{}`: {error}", part.name)));
                }
                Err(error) if parts.len() == 1 && report.results.is_empty() => return Err(error),
                Err(error) => {
                    report.incomplete = report.incomplete.or(Some(format!("server `{}`: {error}", part.name)))
                }
                Ok(()) => {}
            }
        }
    }
    Ok(Report { seed: None, stats: None, ..report }.in_order(settings.shard))
}

impl Part {
    fn read(name: &str, server: &Server, folder: &Path) -> Result<Self, Error> {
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
        if let Some(snapshot) = self.snapshot.as_ref().filter(|_| owns("snapshot")) {
            report.absorb(snapshot.check(target, settings).await?);
        }
        if self.server.check != Some(false) {
            report.absorb(checks::runner::check(target, settings).await?);
        }
        let (own, saved) = self.scenarios.split_at(self.own_scenarios);
        let mut add_part = |part: &str, ran: Report| {
            // Results of the wire rules alone come from the opening, whatever was skipped.
            let is_decided = |result: &crate::Verdict| {
                result.outcome != crate::Outcome::Skip
                    && (result.subject.is_some() || !crate::checks::ids().contains(result.id.as_str()))
            };
            *report.parts.entry(format!("{part} of server `{}`", self.name)).or_default() |=
                ran.results.iter().any(is_decided);
            report.absorb(ran);
        };
        if !own.is_empty() {
            add_part("the scenarios", runner::run(own, &Default::default(), target, settings).await?);
        }
        for contract in &self.contracts {
            let part = format!("the contract `{}`", contract.name.as_deref().unwrap_or_default());
            add_part(&part, verify::verify(contract, Search::seeded(0), target, settings).await?);
        }
        if !saved.is_empty() {
            report.absorb(runner::run(saved, &Default::default(), target, settings).await?);
        }
        if let Some(own) = &self.server.fuzz {
            let campaign = Campaign {
                seed: own.seed,
                cases: Some(own.cases.get()),
                tools: own.tools.clone(),
                ..Campaign::default()
            };
            report.absorb(Report { tables: Vec::new(), ..fuzz::fuzz(&campaign, target, settings).await? });
        }
        for (_, budget) in self.budgets.iter().enumerate().filter(|(at, _)| owns(&format!("budget {at}"))) {
            report.absorb(bench::run(budget, target, settings).await?);
        }
        Ok(())
    }
}

/// Without a name, the results of two contracts would stand for each other.
fn named_contract(path: &Path) -> Result<Contract, Error> {
    let (mut value, spot) = crate::yaml::read(path)?;
    if let Some(members) = value.as_object_mut() {
        members.entry("name").or_insert(path.file_stem().unwrap_or_default().to_string_lossy().into());
    }
    Contract::of(&value, &spot)
}

impl Budget {
    fn bench(&self, server: &Server, folder: &Path) -> Result<Bench, Error> {
        let work = match (&self.tool, &self.scenario) {
            (Some(name), None) => Work::Tool {
                name: name.clone(),
                arguments: self.with.clone().unwrap_or_default().into(),
                figures: self.figures.clone(),
            },
            (None, Some(path)) => Work::Scenario(load::read(&folder.join(path))?.into()),
            _ => return Err(Error::new("a budget has either a `tool` or a `scenario`")),
        };
        if self.max_ratio.is_nan() || self.max_ratio <= 0.0 {
            return Err(Error::new("a budget's `max_ratio` is above 0"));
        }
        Ok(Bench {
            work,
            concurrency: self.concurrency.map_or(1, usize::from),
            time: self.time.map_or(Ok(Bench::DEFAULT_TIME), duration).map_err(Error::new)?,
            against: Some(server.rival(&self.against, folder)?),
            max_ratio: Some(self.max_ratio),
        })
    }
}
