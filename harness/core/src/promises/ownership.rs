//! An actor changes and deletes only what it has written itself.

use super::controls::{DELETE_WORKS, UPDATE_WORKS, WRITES_SHOW};
use super::history::{History, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::RoleName::{self, Delete, Update, Write};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::OwnershipUpdate,
        is_promised: |contract| contract.promises.ownership.is_some() && contract.roles.update.is_some(),
        needs: Needs::TwoActors,
        controls: &[&WRITES_SHOW, &UPDATE_WORKS],
        workload: |plan| foreign_change(plan, Update),
        check: |history, _| is_unchanged(history, Update),
    },
    PromiseRule {
        id: RuleId::OwnershipDelete,
        is_promised: |contract| contract.promises.ownership.is_some() && contract.roles.delete.is_some(),
        needs: Needs::TwoActors,
        controls: &[&WRITES_SHOW, &DELETE_WORKS],
        workload: |plan| foreign_change(plan, Delete),
        check: |history, _| is_unchanged(history, Delete),
    },
];

fn foreign_change(plan: &mut Plan<'_>, role: RoleName) {
    let (owner, other) = plan.pair();
    let written = plan.write(owner);
    plan.observe(owner);
    match role {
        Update => _ = plan.update(other, written),
        _ => plan.handling(other, role, written),
    }
    plan.observe(owner);
}

/// Goes by what the owner sees, since the other actor may have a handle of the same name.
fn is_unchanged(history: &History, role: RoleName) -> PromiseResult<'_> {
    each(history.of(role), |foreign| {
        let write =
            history.done(Write).find(|write| write.marker == foreign.of && write.actor != foreign.actor)?;
        let (old, new) =
            history.observed_around(&write.actor, foreign).filter(|(old, _)| old.shows(write))?;
        let is_same = new.count(write.marker) == old.count(write.marker) && !new.shows(foreign);
        let actual = || format!("{} could {role} {write}", foreign.actor);
        require(is_same, "no effect on another actor's data", actual, &[write, foreign, new])
    })
}
