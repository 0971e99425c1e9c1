//! Positive controls: what must work before a refusal or an absence can mean anything.

use super::history::{History, Op};
use super::plan::Plan;
use crate::script::RoleName::{Approve, Fetch, Observe, Propose, Redo, Reject, Spend, Undo, Write};
use crate::script::{Action, RoleName};

pub struct Control {
    /// Says which role looks wrong when the control fails.
    pub failure_hint: &'static str,
    pub workload: fn(&mut Plan<'_>),
    pub holds: fn(&History) -> bool,
}

fn last_count(history: &History, marker: u32) -> u32 {
    history.done(Observe).next_back().map_or(0, |observation| observation.count(Some(marker)))
}

fn all_done(history: &History) -> bool {
    history.ops.iter().all(Op::is_done)
}

pub static WRITES_SHOW: Control = Control {
    failure_hint: "`write` or `observe` looks wrong: an actor does not see its own two writes",
    workload: |plan| {
        for actor in plan.actors.clone() {
            plan.write(actor);
            plan.write(actor);
            plan.observe(actor);
        }
    },
    holds: |history| {
        let observations = history.observations();
        let shows = |write: &Op| observations.after(write).is_some_and(|seen| seen.shows(write));
        all_done(history) && history.of(Write).all(shows)
    },
};

pub static SURVIVES_RECONNECT: Control = Control {
    failure_hint: "data belongs to one connection",
    workload: |plan| {
        let (actor, _) = plan.pair();
        plan.write(actor);
        plan.step(Action::Disconnect(actor.into()));
        plan.observe(actor);
    },
    holds: |history| last_count(history, 1) > 0,
};

pub static DOUBLING_SHOWS: Control = Control {
    failure_hint: "a doubled write cannot be seen: one marker under two keys does not show twice in `observe`, \
            as when `write` is an upsert",
    workload: |plan| {
        let (actor, _) = plan.pair();
        let marker = plan.write(actor);
        let other_key = plan.label();
        plan.keyed(actor, Write, marker, other_key);
        plan.write(actor);
        plan.observe(actor);
    },
    holds: |history| last_count(history, 3) > 0 && last_count(history, 1) >= 2 * last_count(history, 3),
};

fn own_private(plan: &mut Plan<'_>, then: impl Fn(&mut Plan<'_>, &str, u32)) {
    let (actor, _) = plan.pair();
    for role in [Write, Propose].into_iter().filter(|role| plan.contract.is_private(*role)) {
        let marker = plan.fresh(actor, role);
        then(plan, actor, marker);
    }
}

pub static OWNER_SEES: Control = Control {
    failure_hint: "`observe` or a private role looks wrong: an actor is never shown its own marker",
    workload: |plan| {
        own_private(plan, |plan, actor, marker| {
            plan.observe(actor);
            if plan.has(Fetch) {
                plan.handling(actor, Fetch, marker);
            }
        });
    },
    holds: |history| history.done(Observe).chain(history.done(Fetch)).any(|op| !op.seen.is_empty()),
};

pub static OWNER_FETCHES: Control = Control {
    failure_hint: "`fetch` or a `handle` looks wrong: an actor's own handle does not bring its marker back",
    workload: |plan| own_private(plan, |plan, actor, marker| plan.handling(actor, Fetch, marker)),
    holds: |history| history.done(Fetch).any(|fetch| fetch.count(fetch.of) > 0),
};

fn decide_fresh(plan: &mut Plan<'_>, decision: RoleName) {
    let (actor, _) = plan.pair();
    plan.write(actor);
    let proposal = plan.fresh(actor, Propose);
    plan.handling(actor, decision, proposal);
}

pub static APPROVAL_WORKS: Control = Control {
    failure_hint: "`propose`, its `handle` or `approve` looks wrong: a fresh proposal is not approved",
    workload: |plan| decide_fresh(plan, Approve),
    holds: |history| history.done(Approve).next().is_some(),
};

pub static REJECTION_WORKS: Control = Control {
    failure_hint: "`propose`, its `handle` or `reject` looks wrong: a fresh proposal is not rejected",
    workload: |plan| decide_fresh(plan, Reject),
    holds: |history| history.done(Reject).next().is_some(),
};

pub static REFUSALS_SHOW: Control = Control {
    failure_hint: "`approve` needs a `refused_when`: it seems to succeed for a handle that names nothing",
    workload: |plan| {
        let (actor, _) = plan.pair();
        plan.fresh(actor, Propose);
        plan.plain(actor, Approve);
    },
    holds: |history| history.of(Approve).any(Op::is_refused),
};

fn write_and(plan: &mut Plan<'_>, roles: &[RoleName]) {
    let (actor, _) = plan.pair();
    plan.write(actor);
    for role in roles.iter().chain([&Observe]) {
        plan.plain(actor, *role);
    }
}

pub static UNDO_WORKS: Control = Control {
    failure_hint: "`undo` looks wrong: an actor's own write is still there after it",
    workload: |plan| write_and(plan, &[Undo]),
    holds: |history| all_done(history) && last_count(history, 1) == 0,
};

pub static REDO_WORKS: Control = Control {
    failure_hint: "`redo` looks wrong: an actor's own write does not come back with it",
    workload: |plan| write_and(plan, &[Undo, Redo]),
    holds: |history| all_done(history) && last_count(history, 1) > 0,
};

pub static BUDGET_IS_FRESH: Control = Control {
    failure_hint: "a workload does not start with a whole budget; give it one through `setup` or ${run}",
    workload: |plan| {
        for _ in 0..plan.contract.promises.budget_limit() {
            plan.fresh(plan.pair().0, Spend);
        }
    },
    holds: all_done,
};

pub static UPDATE_WORKS: Control = Control {
    failure_hint: "`update`, or the `handle` or `version` of `write`, looks wrong: an actor does not see its own update",
    workload: |plan| {
        let (actor, _) = plan.pair();
        let written = plan.write(actor);
        plan.update(actor, written);
        plan.observe(actor);
    },
    holds: |history| all_done(history) && last_count(history, 2) > 0,
};

pub static DELETE_WORKS: Control = Control {
    failure_hint: "`delete`, or the `handle` of `write`, looks wrong: an actor's own write is still there after it",
    workload: |plan| {
        let (actor, _) = plan.pair();
        let written = plan.write(actor);
        plan.handling(actor, RoleName::Delete, written);
        plan.observe(actor);
    },
    holds: |history| {
        all_done(history) && history.done(RoleName::Delete).next().is_some() && last_count(history, 1) == 0
    },
};
