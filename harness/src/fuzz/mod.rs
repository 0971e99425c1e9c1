//! `mcprove fuzz`: generated arguments, frames and sequences, with each finding confirmed and shrunk.

mod annotations;
mod arguments;
mod frames;
mod lab;
mod oracle;
mod pump;
mod sequences;
mod subject;

use std::{sync::Arc, time::Duration};

use serde::Deserialize;

use self::{arguments::Arguments, frames::Frames, lab::Lab, subject::Subject};
use crate::{
    Error,
    report::{Report, Stats, text::count},
    scenario::{Scenario, stage::Stage},
    session::{self, List},
    shard::stable_hash,
    target::{Server, Settings, Target},
    typo,
};

/// The tag of the fuzzer's findings, by which the next run knows them.
pub const TAG: &str = "fuzz";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Arguments,
    Frames,
    Sequences,
}

#[derive(Clone, Debug, Default)]
pub struct Campaign {
    pub seed: u64,
    /// The time spent on sending. With neither limit, [`Self::DEFAULT_TIME`].
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    /// Empty for every tool that may be called, and for prompts, templates, cursors and completions.
    pub tools: Vec<String>,
    /// Empty for all.
    pub modes: Vec<Mode>,
    /// Earlier findings, which run first.
    pub saved: Vec<Scenario>,
}

impl Campaign {
    pub const DEFAULT_TIME: Duration = Duration::from_secs(10);

    /// The fuzzer's own findings in a folder. A file that no longer loads is no reason not to fuzz.
    pub fn saved_in(folder: &std::path::Path) -> Vec<Scenario> {
        let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let files: std::collections::BTreeSet<_> = files.collect();
        let scenarios = files.iter().filter_map(|file| crate::scenario::load::read(file).ok());
        scenarios.filter(|scenario| scenario.tags.iter().any(|tag| tag == TAG)).collect()
    }

    fn has(&self, mode: Mode) -> bool {
        self.modes.contains(&mode) || self.modes.is_empty() && (mode != Mode::Frames || self.tools.is_empty())
    }
}

/// One unit's part of the campaign.
#[derive(Clone, Copy)]
struct Ration {
    seed: u64,
    cases: u64,
    time: Option<Duration>,
}

impl Ration {
    /// `start` is the lab's sending time when the unit began.
    fn is_time_up(self, lab: &Lab<'_>, start: Duration) -> bool {
        self.time.is_some_and(|time| lab.sending_time() >= start + time)
    }
}

/// Work with a seed of its own, which one shard does whole.
enum Unit<'a> {
    Arguments(&'a Subject),
    Annotations,
    Frames,
    Sequences,
}

impl Unit<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Arguments(subject) => &subject.name,
            Self::Annotations => "(annotations)",
            Self::Frames => frames::NAME,
            Self::Sequences => sequences::NAME,
        }
    }

    /// Frames and sequences stand beside all tools together.
    fn weight(&self, subjects: usize) -> u32 {
        if matches!(self, Self::Frames | Self::Sequences) { (subjects as u32 / 6).max(1) } else { 1 }
    }
}

/// Fuzzes the newest revision of each era, or those that the settings name.
pub async fn fuzz(campaign: &Campaign, target: &Target, settings: &Settings) -> Result<Report, Error> {
    let server = Arc::new(Server::start(target, settings).await?);
    let report = fuzz_started(campaign, &server).await;
    server.stop().await;
    Ok(Report { seed: Some(campaign.seed), ..report? }.finished("fuzz", settings.shard))
}

async fn fuzz_started(campaign: &Campaign, server: &Arc<Server>) -> Result<Report, Error> {
    let (settings, profile) = (&server.settings, session::detect(server).await?);
    let mut revisions = Vec::new();
    for revision in profile.candidates(settings) {
        let has_era =
            revisions.iter().any(|known: &crate::Revision| known.is_modern() == revision.is_modern());
        let is_claimed = revision.is_modern() || profile.claimed.contains(&revision);
        let claims_legacy = profile.claimed.iter().any(|claimed| !claimed.is_modern());
        if !settings.revisions.is_empty() || !has_era && (is_claimed || !claims_legacy) {
            revisions.push(revision);
        }
    }
    let (mut report, eras) = (Report::default(), revisions.len() as u32);
    for revision in revisions {
        let stage = Stage::new(server.clone(), profile.clone(), revision);
        let part = fuzz_revision(campaign, &stage, eras).await;
        stage.close().await;
        report.absorb(part?);
        if report.incomplete.is_some() {
            break;
        }
    }
    if report.stats.is_none() { Err(profile.speaks_none(server)) } else { Ok(report) }
}

async fn fuzz_revision(campaign: &Campaign, stage: &Stage, eras: u32) -> Result<Report, Error> {
    let Some(mut lab) = Lab::open(stage).await? else { return Ok(Report::default()) };
    let (settings, session) = (&stage.server.settings, lab.session().await?);
    let listing = session.list_if_declared(List::Tools).await;
    if let Some(shortfall) =
        listing.shortfall().filter(|_| listing.pages.is_empty() || listing.is_unreadable())
    {
        return Err(stage.server.cannot_run(&shortfall, Some(session.link())));
    }
    let listed: Vec<_> = listing.items().cloned().collect();
    let names = || listed.iter().map(|tool| List::Tools.name_of(tool));
    if let Some(missing) = campaign.tools.iter().find(|wanted| names().all(|name| name != *wanted)) {
        return Err(Error::new(format!(
            "the server has no tool `{missing}`{}",
            typo::suggestion(missing, names())
        )));
    }
    let (allowed, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|tool| match campaign.tools.as_slice() {
            [] => settings.permissions.allows(tool),
            named => named.iter().any(|name| name == List::Tools.name_of(tool)),
        });
    let mut tools: Vec<Subject> = Vec::new();
    for tool in allowed.into_iter().filter(|tool| tool["execution"]["taskSupport"] != "required") {
        let name = List::Tools.name_of(tool);
        match Subject::of_tool(tool) {
            Ok(subject) => tools.push(subject),
            Err(cause) => lab.note("tools.schema.usable", name, cause.violation(name)),
        }
    }
    let mut rest = Vec::new();
    if campaign.tools.is_empty() {
        lab.report.left_alone = others.iter().map(|tool| lab.shown(List::Tools.name_of(tool))).collect();
        rest = subject::beside_tools(&session).await;
    }

    let subjects = tools.iter().chain(&rest).filter(|_| campaign.has(Mode::Arguments));
    let mut units: Vec<Unit<'_>> = subjects.map(Unit::Arguments).collect();
    let has_sequences = campaign.has(Mode::Sequences) && !tools.is_empty();
    units.extend((has_sequences && tools.iter().any(annotations::is_read)).then_some(Unit::Annotations));
    units.extend(campaign.has(Mode::Frames).then_some(Unit::Frames));
    units.extend(has_sequences.then_some(Unit::Sequences));
    if units.is_empty() {
        let others = count(others.len(), "tool");
        return Err(Error::new(format!(
            "there is nothing to fuzz; --tool or --allow-tool can name one of {others}"
        )));
    }
    let outcome = async {
        let forbidden: Vec<&str> = others.iter().map(|tool| List::Tools.name_of(tool)).collect();
        lab.replay_saved(&campaign.saved, &tools, &forbidden).await?;
        run_units(campaign, &mut lab, &units, &tools, eras).await
    };
    let seconds = outcome.await.map_err(|error| lab.report.incomplete = Some(error.to_string()));
    let stats = Stats { calls: lab.calls, seconds: seconds.unwrap_or_default().as_secs_f64() };
    Ok(Report { stats: Some(stats), ..lab.close().await })
}

/// Returns the time spent on sending.
async fn run_units(
    campaign: &Campaign,
    lab: &mut Lab<'_>,
    units: &[Unit<'_>],
    tools: &[Subject],
    eras: u32,
) -> Result<Duration, Error> {
    let weight = |unit: &Unit<'_>| unit.weight(units.len());
    let total = u64::from(units.iter().map(weight).sum::<u32>() * eras);
    let time = campaign.time.or(campaign.cases.is_none().then_some(Campaign::DEFAULT_TIME));
    let shard = lab.stage.server.settings.shard;
    let own: Vec<&Unit<'_>> = units.iter().filter(|unit| shard.owns(unit.name())).collect();
    let start = lab.sending_time();
    let spent = |lab: &Lab<'_>| lab.sending_time().saturating_sub(start);
    for (at, unit) in own.iter().enumerate() {
        // What a unit with few possible inputs leaves over goes to the later ones.
        let remaining: u32 = own[at..].iter().map(|unit| weight(unit)).sum();
        let ration = Ration {
            seed: stable_hash(&format!("{} {} {}", campaign.seed, lab.stage.revision, unit.name())),
            cases: campaign
                .cases
                .map_or(u64::MAX, |cases| cases.div_ceil(total).saturating_mul(weight(unit).into())),
            time: time.map(|time| (time / eras).saturating_sub(spent(lab)) * weight(unit) / remaining),
        };
        match unit {
            Unit::Arguments(subject) => {
                pump::run(lab, &mut Arguments::new(subject, ration.seed), ration).await?
            }
            Unit::Frames => pump::run(lab, &mut Frames::new(ration.seed), ration).await?,
            Unit::Annotations => annotations::run(lab, tools, ration).await?,
            Unit::Sequences => sequences::run(lab, tools, ration).await?,
        }
    }
    Ok(spent(lab))
}
