//! An actor never spends more than its budget, and a failure costs nothing.

use super::controls::BUDGET_IS_FRESH;
use super::history::{History, Op, PromiseResult, require};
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
        workload: race_for_last_units,
        check: overspent,
    },
    PromiseRule {
        id: RuleId::BudgetRefund,
        is_promised: |contract| contract.promises.budget.is_some() && contract.roles.failing_spend.is_some(),
        needs: Needs::Nothing,
        controls: &[&BUDGET_IS_FRESH],
        workload: |plan| {
            plan.fresh(plan.pair().0, FailingSpend);
            spend(plan, plan.contract.promises.budget_limit());
        },
        check: charged_for_failure,
    },
];

fn spend(plan: &mut Plan<'_>, times: usize) {
    for _ in 0..times {
        plan.fresh(plan.pair().0, Spend);
    }
}

/// Several calls race for the last few units.
fn race_for_last_units(plan: &mut Plan<'_>) {
    let limit = plan.contract.promises.budget_limit();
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
    let limit = promises.budget_limit();
    let granted: Vec<&Op> = spends.iter().copied().filter(|op| op.is_done()).collect();
    if spends.iter().filter(|op| op.is_answered()).count() <= limit {
        return None;
    }
    let last = *granted.last()?;
    let actual = || format!("{} spent {} of a budget of {limit}", last.actor, granted.len());
    require(granted.len() <= limit, "a refusal once the budget is used up", actual, &[last])
}

fn charged_for_failure<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let spends = spends(history);
    let limit = promises.budget_limit();
    let within = spends.get(..limit)?;
    let last = spends.get(limit.checked_sub(1)?)?;
    let failure =
        history.of(FailingSpend).find(|op| op.is_refused() && op.actor == last.actor && op.precedes(last))?;
    let is_unrivalled = spends.iter().skip(limit).all(|later| last.precedes(later));
    if !is_unrivalled || !within.iter().all(|op| op.is_answered()) {
        return None;
    }
    let granted = within.iter().filter(|op| op.is_done()).count();
    let actual = || format!("after a failed spend, {} could spend only {granted} of {limit}", last.actor);
    require(granted == limit, "the whole budget after a failure", actual, &[failure, last])
}
