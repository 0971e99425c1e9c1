//! Only one may win: of the updates that name one version, and of the writes of one name.

use std::collections::BTreeMap;

use super::controls::{UPDATE_WORKS, WRITES_SHOW};
use super::history::{History, Label, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::RoleName::{Update, Write};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::VersionsStale,
        is_promised: |contract| contract.promises.versions.is_some(),
        needs: Needs::Nothing,
        controls: &[&UPDATE_WORKS],
        workload: |plan| rival_updates(plan, false),
        check: |history, _| one_update_wins(history, false),
    },
    PromiseRule {
        id: RuleId::VersionsRace,
        is_promised: |contract| contract.promises.versions.is_some(),
        needs: Needs::Nothing,
        controls: &[&UPDATE_WORKS],
        workload: |plan| rival_updates(plan, true),
        check: |history, _| one_update_wins(history, true),
    },
    PromiseRule {
        id: RuleId::UniquenessRepeat,
        is_promised: |contract| contract.promises.uniqueness.is_some(),
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: |plan| rival_writes(plan, false),
        check: |history, _| one_write_wins(history, false),
    },
    PromiseRule {
        id: RuleId::UniquenessRace,
        is_promised: |contract| contract.promises.uniqueness.is_some(),
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: |plan| rival_writes(plan, true),
        check: |history, _| one_write_wins(history, true),
    },
];

fn add_rivals(plan: &mut Plan<'_>, at_once: bool, add_one: impl Fn(&mut Plan<'_>)) {
    let add_all = |plan: &mut Plan<'_>| {
        for _ in 0..plan.random.usize(2..=3) {
            add_one(plan);
        }
    };
    if at_once { plan.together(add_all) } else { add_all(plan) }
}

fn rival_updates(plan: &mut Plan<'_>, at_once: bool) {
    let (actor, _) = plan.pair();
    let written = plan.write(actor);
    add_rivals(plan, at_once, |plan| _ = plan.update(actor, written));
}

fn rival_writes(plan: &mut Plan<'_>, at_once: bool) {
    let (actor, _) = plan.pair();
    let marker = plan.label();
    add_rivals(plan, at_once, |plan| {
        let key = plan.label();
        plan.keyed(actor, Write, marker, key);
    });
}

/// Operations with the same `claim` are rivals, unless one repeats the other under its key.
fn one_wins<'a>(
    ops: impl Iterator<Item = &'a Op>,
    claim: impl Fn(&Op) -> Option<Label>,
    at_once: bool,
    expected: &'static str,
) -> PromiseResult<'a> {
    let mut rivals: BTreeMap<(&str, Option<Label>), Vec<&Op>> = BTreeMap::new();
    for op in ops.filter(|op| op.is_answered()) {
        rivals.entry((&op.actor, claim(op))).or_default().push(op);
    }
    each(rivals.values(), |all| {
        let winner = *all.iter().find(|op| op.is_done())?;
        let is_rival = |other: &&&Op| {
            let overlaps = !winner.precedes(other) && !other.precedes(winner);
            other.key != winner.key && overlaps == at_once
        };
        each(all.iter().filter(is_rival), |other| {
            let when = if at_once { "at once" } else { "in turn" };
            require(
                !other.is_done(),
                expected,
                || format!("{winner} and {other}, sent {when}, both succeeded"),
                &[winner, other],
            )
        })
    })
}

fn one_update_wins(history: &History, at_once: bool) -> PromiseResult<'_> {
    one_wins(history.of(Update), |op| op.of, at_once, "one success for one version")
}

fn one_write_wins(history: &History, at_once: bool) -> PromiseResult<'_> {
    // What has been removed or renamed leaves its name free.
    let disturbed = history.first_disturbance();
    one_wins(
        history.of(Write).filter(|write| write.end < disturbed),
        |op| op.marker,
        at_once,
        "one success for one name",
    )
}
