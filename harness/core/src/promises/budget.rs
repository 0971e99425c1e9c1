//! An actor never spends more than its budget, and a failure costs nothing.

use super::controls::BUDGET_IS_FRESH;
use super::history::{Completion, History, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::script::Promises;
use crate::script::RoleName::{FailingSpend, Spend};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::BudgetLimit,
        is_promised: |contract| contract.promises.budget.is_some(),
        needs: Needs::Nothing,
        controls: &[],
        workload: rush,
        check: overspent,
    },
    PromiseRule {
        id: RuleId::BudgetRefund,
        is_promised: |contract| contract.promises.budget.is_some() && contract.roles.failing_spend.is_some(),
        needs: Needs::Nothing,
        controls: &[&BUDGET_IS_FRESH],
        workload: |plan| {
            plan.fresh(plan.pair().0, FailingSpend);
            spend(plan, limit(&plan.contract.promises));
        },
        check: charged_for_failure,
    },
];

fn limit(promises: &Promises) -> usize {
    promises.budget.as_ref().map_or(0, |budget| budget.limit as usize)
}

fn spend(plan: &mut Plan<'_>, times: usize) {
    for _ in 0..times {
        plan.fresh(plan.pair().0, Spend);
    }
}

/// Several calls race for the last few units.
fn rush(plan: &mut Plan<'_>) {
    let limit = limit(&plan.contract.promises);
    let left = plan.random.usize(1..=limit.clamp(1, 3));
    spend(plan, limit.saturating_sub(left));
    plan.together(|plan| spend(plan, left + 3));
}

/// The spends of the actor who spent first.
fn spends(history: &History) -> Vec<&Op> {
    let spender = history.of(Spend).next().map(|first| &first.actor);
    history.of(Spend).filter(|op| Some(&op.actor) == spender).collect()
}

fn overspent<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let spends = spends(history);
    let limit = limit(promises);
    let granted: Vec<&Op> = spends.iter().copied().filter(|op| op.is_done()).collect();
    let last = *granted
        .last()
        .filter(|_| spends.iter().filter(|op| op.completion != Completion::Unknown).count() > limit)?;
    let actual = || format!("{} spent {} of a budget of {limit}", last.actor, granted.len());
    require(granted.len() <= limit, "a refusal once the budget is used up", actual, &[last])
}

fn charged_for_failure<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let spends = spends(history);
    let limit = limit(promises);
    let within = spends.get(..limit)?;
    let last = spends.get(limit.checked_sub(1)?)?;
    let failure =
        history.of(FailingSpend).find(|op| op.is_refused() && op.actor == last.actor && op.precedes(last))?;
    let is_unrivalled = spends.iter().skip(limit).all(|later| last.precedes(later));
    (is_unrivalled && within.iter().all(|op| op.completion != Completion::Unknown)).then_some(())?;
    let granted = within.iter().filter(|op| op.is_done()).count();
    let actual = || format!("after a failed spend, {} could spend only {granted} of {limit}", last.actor);
    require(granted == limit, "the whole budget after a failure", actual, &[failure, last])
}
