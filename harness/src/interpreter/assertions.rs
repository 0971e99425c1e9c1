//! Holds what a step brought back to the step's `outcome`, `expect`, `save`, `within_ms` and `snapshot`.

use mcprove_core::script::{Action, ExpectedOutcome, Step, expect};
use mcprove_core::violation::{Cause, CheckResult, NotPassed, Violation, inconclusive};

use super::snapshots::Snapshots;
use super::variables::Variables;
use crate::observed::{Observed, StepResult};

/// What did not hold, and the keys that lead to it in the step.
pub type Unmet<'a> = (Vec<&'a str>, NotPassed);

pub fn assess<'a>(
    step: &'a Step,
    observed: &Observed,
    variables: &Variables<'_>,
    snapshots: Option<&Snapshots>,
) -> Result<(), Unmet<'a>> {
    let expander = variables.of(step.actor().map_or("", |named| variables.scenario.actor_or_default(named)));
    // Where there is no frame to show, the outcome itself is shown.
    let explained = |mut violation: Violation| {
        if observed.entry.is_none() {
            violation.notes.push(format!("the step gave {}", observed.summary));
        }
        NotPassed::Fail(violation)
    };
    let require_outcome = || judge_outcome(step, observed).map_err(|not_passed| (Vec::new(), not_passed));
    // An assertion that fails says more than an outcome that was only implied.
    if step.outcome.is_some() || observed.result != StepResult::Refused {
        require_outcome()?;
    }
    for (path, wanted) in &step.expect {
        let judged = || {
            expect::judge(&expander.text(path)?, &expander.value(wanted)?, &observed.subject)?
                .map_err(explained)
        };
        judged().map_err(|not_passed| (vec!["expect", path], not_passed))?;
    }
    require_outcome()?;
    for (name, save) in &step.save {
        let path = save.path();
        let missing = || {
            explained(Violation::new(
                format!("a value at {path}, to save as `{name}`"),
                "nothing at that path",
            ))
        };
        let found = || save.find(&observed.subject, &|name| expander.variable(name))?.ok_or_else(missing);
        // A step that may be refused then has nothing to save, and a later step that needs it says so.
        if step.outcome == Some(ExpectedOutcome::Any)
            && observed.result != StepResult::Done
            && found().is_err()
        {
            continue;
        }
        variables.save(None, name, found().map_err(|not_passed| (vec!["save", name], not_passed))?);
    }
    let took = observed.elapsed.as_secs_f64() * 1e3;
    if let Some(budget) = step.within_ms.filter(|budget| took > *budget) {
        let slow = Violation::new(format!("an answer within {budget} ms"), format!("{took:.0} ms"));
        return Err((vec!["within_ms"], slow.into()));
    }
    if let Some((snapshot, snapshots)) = step.snapshot.as_ref().zip(snapshots) {
        snapshots
            .compare(variables, snapshot, observed)
            .map_err(|not_passed| (vec!["snapshot"], not_passed))?;
    }
    Ok(())
}

fn judge_outcome(step: &Step, observed: &Observed) -> CheckResult {
    let unmet =
        |expected: &str, cause| Err(Violation::new(expected, &observed.summary).caused_by(cause).into());
    let is_play = matches!(step.action, Action::Play(_));
    let wanted = match step.outcome {
        None if step.expects_failure() => None,
        None if is_play || matches!(step.action, Action::Raw(_)) => Some(ExpectedOutcome::Any),
        given => given.or(Some(ExpectedOutcome::Ok)),
    };
    match (wanted, observed.result) {
        (_, StepResult::TurnedAway) if !step.reads_status() && !is_play => {
            Err(inconclusive(format!("the server answered with {}", observed.summary)))
        }
        (Some(ExpectedOutcome::Any), _) => Ok(()),
        (_, StepResult::Silent) => unmet("an answer", Cause::NoReply),
        (Some(ExpectedOutcome::Ok), StepResult::Refused | StepResult::TurnedAway) => {
            unmet("success; a step that may fail says so in `outcome`", Cause::Refused)
        }
        (Some(ExpectedOutcome::Refused), StepResult::Done) => unmet("a refusal", Cause::NotRefused),
        _ => Ok(()),
    }
}
