//! From a run that broke a rule to a finding. It has to show again, and also when the reads wait.

use std::time::Duration;

use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::error::Error;
use mcprove_core::state::StateFault;
use mcprove_core::state::experiments::{Conditions, Experiment, reads_for};
use mcprove_core::violation::Violation;
use tokio::time::Instant;

use super::playing::{Played, play};
use super::survey::Survey;
use super::tally::Tally;
use crate::engine::Engine;
use crate::triage::minimise::{Effort, repeat_until};
use crate::triage::{Triaged, UnconfirmedFinding, planned, triage};

const TAG: &str = "verify";
const EFFORT: Effort = Effort { time: Duration::from_secs(3), max_runs: 60, shrinks: true };
/// How often a race is run before it counts as gone, and how often anything else is.
const TRIES_FOR_A_RACE: u32 = 40;
const TRIES: u32 = 2;
/// The seconds that the reads wait after a race, and after each step of anything else.
const PAUSE_AFTER_A_RACE: f64 = 0.15;
const PAUSE: f64 = 0.3;

/// The experiment with only the read that shows the fault. Some rules need all reads, to know that a marker is gone.
fn narrowed(experiment: &Experiment, read: Option<usize>) -> Experiment {
    use RuleId::{
        StateDryRunNoEffect, StateOldDataOpens, StateRefusalNoEffect, StateRepeatNoEffect, StateSameAsOld,
        StateSerializable,
    };
    let needs_one = matches!(
        experiment.rule,
        StateSerializable
            | StateRefusalNoEffect
            | StateDryRunNoEffect
            | StateRepeatNoEffect
            | StateSameAsOld
            | StateOldDataOpens
    );
    match read.and_then(|read| reads_for(experiment).get(read).copied()) {
        Some(reader) if needs_one => Experiment { readers: vec![reader.clone()], ..experiment.clone() },
        _ => experiment.clone(),
    }
}

async fn shows_again(engine: &Engine, experiment: &Experiment, conditions: &Conditions) -> bool {
    let tries = if experiment.rule == RuleId::StateSerializable { TRIES_FOR_A_RACE } else { TRIES };
    let shows = async || matches!(play(engine, experiment, conditions).await.0, Played::Broken(_));
    repeat_until(tries, Some(Instant::now() + EFFORT.time), shows).await.is_some()
}

pub async fn confirm(
    engine: &Engine,
    survey: &Survey,
    tally: &mut Tally,
    experiment: &Experiment,
    conditions: &Conditions,
    fault: StateFault,
) -> Result<(), Error> {
    let subject = fault.violation.subject.clone().unwrap_or_else(|| experiment.subject.clone());
    if fault.violation.at_most == Some(Level::Note) {
        tally.add_note(experiment.rule, subject, fault.violation);
        return Ok(());
    } else if tally.has_found_for(experiment.rule, &subject) {
        return Ok(());
    }
    let experiment = &narrowed(experiment, fault.read);
    let is_race = experiment.rule == RuleId::StateSerializable;
    let is_comparison = conditions.against.is_some();
    let resets = conditions.reset.is_some() || !is_race && survey.has_cheap_reset();
    let conditions = &Conditions { against: conditions.against.clone(), ..survey.conditions(resets) };
    if !resets {
        survey.reset_server(engine).await?;
    }
    let patient = Conditions {
        pause: conditions.pause.max(if is_race { PAUSE_AFTER_A_RACE } else { PAUSE }),
        ..conditions.clone()
    };
    // A pause would let a server save what a kill takes from it, and a comparison has been repeated by its judge.
    let needs_patience =
        fault.read.is_some() && !is_comparison && experiment.rule != RuleId::StateRestartKeeps;
    if !is_comparison && !shows_again(engine, experiment, conditions).await
        || needs_patience && !shows_again(engine, experiment, &patient).await
    {
        return Ok(());
    }
    let steps = experiment.steps(conditions);
    let finding = UnconfirmedFinding {
        is_only_suspected: true,
        needs_fresh_server: resets && survey.can_kill() && survey.has_cheap_reset(),
        chance_tag: Some(TAG),
        // Without its pauses, a scenario would blame a late index.
        effort: Effort {
            shrinks: conditions.pause == 0.0 && !is_comparison,
            max_runs: if is_race { EFFORT.max_runs } else { TRIES },
            ..EFFORT
        },
        ..UnconfirmedFinding::new(experiment.rule, Some(&subject), fault.violation, planned(&steps))
    };
    if matches!(triage(engine, finding).await, Triaged::Saved { .. }) {
        tally.add_finding(experiment.rule, subject);
    }
    Ok(())
}

pub async fn report_crash(
    engine: &Engine,
    tally: &mut Tally,
    experiment: &Experiment,
    conditions: &Conditions,
    violation: Violation,
) {
    let rule = RuleId::SurvivesValidRequests;
    if !tally.has_found_for(rule, &experiment.subject) {
        let mut steps = experiment.steps(conditions);
        steps.pop();
        let finding = UnconfirmedFinding::new(rule, Some(&experiment.subject), violation, planned(&steps));
        triage(engine, UnconfirmedFinding { effort: Effort::BRIEF, chance_tag: Some(TAG), ..finding }).await;
        tally.add_finding(rule, experiment.subject.clone());
    }
}
