//! What was acknowledged is observed afterwards.

use std::collections::BTreeMap;

use super::controls::WRITES_SHOW;
use super::history::{History, Label, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::RoleName::Write;
use crate::script::{Action, ServerAction};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::NoLostWritesAcknowledged,
        is_promised: |contract| contract.promises.no_lost_writes.is_some(),
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: bursts,
        check: |history, _| lost_write(history, false),
    },
    PromiseRule {
        id: RuleId::NoLostWritesAfterRestart,
        is_promised: |contract| contract.promises.no_lost_writes.is_some() && contract.storage.persistent,
        needs: Needs::Restarts,
        controls: &[&WRITES_SHOW],
        workload: writes_then_restart,
        check: |history, _| lost_write(history, true),
    },
];

fn bursts(plan: &mut Plan<'_>) {
    for _ in 0..2 {
        plan.together(|plan| {
            for at in 0..plan.random.usize(2..=4) {
                let actor = plan.anyone();
                plan.write(actor);
                if at > 1 && plan.random.bool() {
                    plan.lose_last_reply();
                }
            }
        });
        let actor = plan.anyone();
        plan.perhaps_reconnect(actor);
    }
    plan.all_observe();
}

fn writes_then_restart(plan: &mut Plan<'_>) {
    for actor in plan.actors.clone() {
        plan.write(actor);
    }
    plan.step(Action::Server(ServerAction::Restart));
    plan.all_observe();
}

/// Only a writer's own observations count, since another actor need not see its data.
fn lost_write(history: &History, across_restart: bool) -> PromiseResult<'_> {
    // A key that was used for two payloads promises neither.
    let mut payloads: BTreeMap<Option<Label>, Option<Label>> = BTreeMap::new();
    for op in &history.ops {
        let payload = payloads.entry(op.key).or_insert(op.marker);
        if *payload != op.marker {
            *payload = None;
        }
    }
    let mut owed: BTreeMap<&str, Vec<&Op>> = BTreeMap::new();
    for write in history.done(Write).filter(|write| payloads.remove(&write.key).flatten().is_some()) {
        owed.entry(&write.actor).or_default().push(write);
    }
    each(history.undisturbed_observations(), |observation| {
        let writes = owed.get(&*observation.actor)?;
        let restart = history.restarts[..history.restarts.partition_point(|at| *at < observation.start)]
            .last()
            .copied()
            .unwrap_or(0);
        let [before_restart, before] =
            [restart, observation.start].map(|at| writes.partition_point(|w| w.end < at));
        let due = if across_restart { &writes[..before_restart] } else { &writes[before_restart..before] };
        each(due, |write| {
            let actual = || {
                let rival = history
                    .done(Write)
                    .find(|other| !other.precedes(write) && !write.precedes(other) && other.end != write.end);
                let cause = match rival {
                    _ if across_restart => ", and then the server was killed".to_owned(),
                    Some(rival) => format!(" while {rival} was under way"),
                    None => String::new(),
                };
                format!("{write} was acknowledged{cause}, but a later observation lacks it")
            };
            require(
                observation.shows(write),
                "every acknowledged write in later observations",
                actual,
                &[write, observation],
            )
        })
    })
}
