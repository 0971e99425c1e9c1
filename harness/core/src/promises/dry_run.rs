//! A dry run refuses what the write refuses, and stores nothing.

use super::controls::WRITES_SHOW;
use super::history::{History, PromiseResult, require};
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::Promises;
use crate::script::RoleName::{BadDryRun, BadWrite, DryRun};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::DryRunNoEffect,
        is_promised: |contract| contract.promises.dry_run.is_some(),
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: |plan| {
            plan.fresh(plan.pair().0, DryRun);
            plan.observe(plan.pair().0);
        },
        check: no_effect,
    },
    PromiseRule {
        id: RuleId::DryRunSameRefusals,
        is_promised: |contract| {
            let roles = &contract.roles;
            contract.promises.dry_run.is_some() && roles.bad_write.is_some() && roles.bad_dry_run.is_some()
        },
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: |plan| {
            for role in [BadDryRun, BadWrite] {
                plan.fresh(plan.pair().0, role);
            }
        },
        check: same_refusals,
    },
];

fn no_effect<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let observations = history.observations();
    each(history.done(DryRun), |dry_run| {
        let observation = observations.after(dry_run)?;
        let actual = || format!("{dry_run} shows in a later observation");
        require(!observation.shows(dry_run), "nothing stored", actual, &[dry_run, observation])
    })
}

fn same_refusals<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let write = history.of(BadWrite).find(|write| write.is_refused())?;
    each(history.of(BadDryRun).filter(|dry_run| dry_run.is_answered()), |dry_run| {
        let actual = || "the dry run succeeded, and the write itself was refused".to_owned();
        require(dry_run.is_refused(), "the refusal that the write gets", actual, &[dry_run, write])
    })
}
