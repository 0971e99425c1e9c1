//! An actor undoes and redoes only its own changes.

use super::controls::{REDO_WORKS, UNDO_WORKS, WRITES_SHOW};
use super::history::{History, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::RoleName;
use crate::script::RoleName::{Redo, Undo, Write};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::UndoOwnershipUndo,
        is_promised: |contract| contract.promises.undo_ownership.is_some(),
        needs: Needs::TwoActors,
        controls: &[&WRITES_SHOW, &UNDO_WORKS],
        workload: |plan| foreign_undo(plan, Undo),
        check: |history, _| took_effect(history, Undo),
    },
    PromiseRule {
        id: RuleId::UndoOwnershipRedo,
        is_promised: |contract| contract.promises.undo_ownership.is_some() && contract.roles.redo.is_some(),
        needs: Needs::TwoActors,
        controls: &[&WRITES_SHOW, &REDO_WORKS],
        workload: |plan| foreign_undo(plan, Redo),
        check: |history, _| took_effect(history, Redo),
    },
];

fn foreign_undo(plan: &mut Plan<'_>, role: RoleName) {
    let (owner, other) = plan.pair();
    plan.write(owner);
    if role == Redo {
        plan.plain(owner, Undo);
    }
    plan.observe(owner);
    plan.plain(other, role);
    plan.observe(owner);
}

fn took_effect(history: &History, role: RoleName) -> PromiseResult<'_> {
    each(history.of(role), |foreign| {
        let others =
            history.done(Write).filter(|write| write.actor != foreign.actor && write.precedes(foreign));
        each(others, |write| {
            let (old, new) = history.observed_around(&write.actor, foreign)?;
            let actual = || format!("{} could {role} {write}", foreign.actor);
            require(
                old.shows(write) == new.shows(write),
                "no effect on another actor's change",
                actual,
                &[write, foreign, new],
            )
        })
    })
}
