//! `mcprove fuzz`: generated arguments, frames and sequences, with each finding confirmed and shrunk.

mod annotations;
mod arguments;
mod campaign;
mod frames;
mod memory;
mod oracle;
mod pipeline;
mod run;
mod saved;
mod seeds;
mod sequences;
mod subject;

pub use campaign::{Campaign, Mode};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::report::{Command, Report};
use mcprove_core::shard::stable_hash;
use mcprove_core::text::count;
use mcprove_core::typo;
use mcprove_core::wire::List;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use tokio::time::Instant;

use self::annotations::try_annotations;
use self::arguments::Arguments;
use self::frames::Frames;
use self::pipeline::send_cases;
use self::run::{Budget, FuzzRun, Totals};
use self::saved::replay_saved;
use self::seeds::{find_renewal, learn_seeds};
use self::sequences::try_sequences;
use self::subject::Subject;
use crate::driver::{Revisions, RunPlan, run_driver};
use crate::engine::{Engine, Task};
use crate::learning::requires_task;
use crate::probes::unusable_schema;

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
            Self::Annotations => annotations::NAME,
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
pub fn fuzz<'a>(campaign: &'a Campaign, target: &'a Target, settings: &'a Settings) -> Task<'a, Report> {
    Box::pin(async {
        let plan = RunPlan {
            names_left_alone: campaign.tools.is_empty(),
            ..RunPlan::new(Command::Fuzz, Revisions::NewestOfEachEra)
        };
        let totals = Totals::default();
        let drive = async |engine: &Engine| fuzz_revision(campaign, FuzzRun::new(engine, &totals)).await;
        let mut report = run_driver(plan, target, settings, drive).await?;
        report.seed = Some(campaign.seed);
        totals.add_to(&mut report);
        Ok(report)
    })
}

async fn fuzz_revision(campaign: &Campaign, run: FuzzRun<'_>) -> Result<(), Error> {
    let listed = run.engine.tools().await?;
    let names = || listed.iter().map(|tool| List::Tools.name_of(tool));
    if let Some(missing) = campaign.tools.iter().find(|wanted| names().all(|name| name != *wanted)) {
        return Err(Error::Usage(format!(
            "the server has no tool `{missing}`{}",
            typo::suggestion(missing, names())
        )));
    }
    let mut tools = Vec::new();
    let mut forbidden = Vec::new();
    let mut helpers = Vec::new();
    for (tool, name) in listed.iter().zip(names()) {
        let is_allowed = match campaign.tools.as_slice() {
            [] => run.engine.settings().permissions.allows(tool),
            named => named.iter().any(|wanted| wanted == name),
        };
        if !is_allowed {
            forbidden.push(name);
            if run.engine.settings().permissions.allows(tool) && !requires_task(tool) {
                helpers.push(tool);
            }
        } else if !requires_task(tool) {
            match Subject::of_tool(tool, &run.engine.context.learned.guard) {
                Ok(subject) => tools.push(subject),
                Err(cause) => run.note(RuleId::ToolsSchemaUsable, name, unusable_schema(name, &cause)),
            }
        }
    }
    let others = if campaign.tools.is_empty() {
        subject::beside_tools(&run.engine.session().await?).await
    } else {
        Vec::new()
    };
    let units = units_of(campaign, &tools, &others);
    if units.is_empty() {
        let others = count(forbidden.len(), "tool");
        return Err(Error::Usage(format!(
            "there is nothing to fuzz; --tool or --allow-tool can name one of {others}"
        )));
    }
    replay_saved(run, &campaign.saved, &tools, &forbidden).await;
    if units.iter().any(|unit| !matches!(unit, Unit::Frames)) {
        // Unless writes are allowed, naming a tool means that no other is called.
        if !run.engine.settings().permissions.writes {
            helpers.clear();
        }
        learn_seeds(run, &tools, &helpers).await?;
    }
    run.totals.start_counting_seconds();
    let ending = run_units(campaign, run, &units, &tools).await;
    run.totals.stop_counting_seconds();
    let is_whole_server = campaign.has(Mode::Sequences) && campaign.tools.is_empty();
    if ending.is_ok() && is_whole_server && run.engine.settings().shard.owns(memory::NAME) {
        memory::measure_sessions(run).await;
    }
    ending
}

fn units_of<'a>(campaign: &Campaign, tools: &'a [Subject], others: &'a [Subject]) -> Vec<Unit<'a>> {
    let mut units = Vec::new();
    if campaign.has(Mode::Arguments) {
        units.extend(tools.iter().chain(others).map(Unit::Arguments));
    }
    let has_sequences = campaign.has(Mode::Sequences) && !tools.is_empty();
    if has_sequences && tools.iter().any(Subject::is_read) {
        units.push(Unit::Annotations);
    }
    if campaign.has(Mode::Frames) {
        units.push(Unit::Frames);
    }
    if has_sequences {
        units.push(Unit::Sequences);
    }
    units
}

async fn run_units(
    campaign: &Campaign,
    run: FuzzRun<'_>,
    units: &[Unit<'_>],
    tools: &[Subject],
) -> Result<(), Error> {
    let eras = run.engine.context.revision_count;
    let weight = |unit: &Unit<'_>| unit.weight(units.len());
    let total = u64::from(units.iter().map(weight).sum::<u32>() * eras);
    let time = campaign.time.or(campaign.cases.is_none().then_some(Campaign::DEFAULT_TIME));
    let own: Vec<&Unit<'_>> =
        units.iter().filter(|unit| run.engine.settings().shard.owns(unit.name())).collect();
    let start = run.totals.sending_time();
    for (at, unit) in own.iter().enumerate() {
        // What a unit with few possible inputs leaves over goes to the later ones.
        let remaining: u32 = own[at..].iter().map(|unit| weight(unit)).sum();
        let now = run.totals.sending_time();
        let budget = Budget {
            seed: stable_hash(&format!("{} {} {}", campaign.seed, run.engine.revision, unit.name())),
            cases: campaign
                .cases
                .map_or(u64::MAX, |cases| cases.div_ceil(total).saturating_mul(weight(unit).into())),
            end: time.map(|time| now + (start + time / eras).saturating_sub(now) * weight(unit) / remaining),
        };
        match unit {
            Unit::Arguments(subject) => {
                let finding_start = Instant::now();
                let renewal = find_renewal(run, subject).await?;
                run.totals.leave_out_time_since(finding_start);
                let has_essentials =
                    run.totals.seeds.borrow().get(&subject.name).is_some_and(|seed| seed.has_essentials);
                send_cases(run, &mut Arguments::new(subject, budget.seed, renewal, has_essentials), budget)
                    .await?
            }
            Unit::Frames => {
                run.with_malformed_input(async |run| {
                    send_cases(run, &mut Frames::new(budget.seed), budget).await
                })
                .await?
            }
            Unit::Annotations => try_annotations(run, tools, budget).await?,
            Unit::Sequences => try_sequences(run, tools, budget).await?,
        }
    }
    Ok(())
}
