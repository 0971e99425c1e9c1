//! What is private to one actor reaches no other.

use std::collections::{BTreeMap, BTreeSet};

use super::controls::{APPROVAL_WORKS, OWNER_FETCHES, OWNER_SEES, REJECTION_WORKS};
use super::history::{History, Label, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::{all_of, each};
use crate::script::RoleName::{Allow, Approve, Fetch, Observe, Propose, Reject, Write};
use crate::script::{Contract, Promises, RoleName};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::IsolationLeak,
        is_promised: |contract| private_roles(contract).any(|role| contract.sends(role, "marker")),
        needs: Needs::TwoActors,
        controls: &[&OWNER_SEES],
        workload: side_by_side,
        check: leak,
    },
    PromiseRule {
        id: RuleId::IsolationSession,
        is_promised: |contract| {
            contract.is_private(Write)
                && contract.sends(Write, "marker")
                && contract.role(Observe).is_some_and(|role| role.http.is_none())
        },
        needs: Needs::TwoLogins,
        controls: &[&OWNER_SEES],
        workload: |plan| {
            let (owner, other) = plan.pair();
            plan.write(owner);
            plan.observe_in_session_of(other, owner);
        },
        check: foreign_session,
    },
    PromiseRule {
        id: RuleId::IsolationFetch,
        is_promised: |contract| {
            let has_handle = |role| contract.role(role).is_some_and(|role| role.handle.is_some());
            is_played_by_anyone(contract, Fetch)
                && private_roles(contract).any(|role| contract.sends(role, "marker") && has_handle(role))
        },
        needs: Needs::TwoActors,
        controls: &[&OWNER_FETCHES],
        workload: foreign_fetches,
        check: fetched,
    },
    PromiseRule {
        id: RuleId::IsolationApprove,
        is_promised: |contract| contract.is_private(Propose) && is_played_by_anyone(contract, Approve),
        needs: Needs::TwoActors,
        controls: &[&APPROVAL_WORKS],
        workload: |plan| foreign_decision(plan, Approve),
        check: |history, _| decided(history, Approve),
    },
    PromiseRule {
        id: RuleId::IsolationReject,
        is_promised: |contract| {
            contract.is_private(Propose)
                && is_played_by_anyone(contract, Reject)
                && contract.roles.approve.is_some()
        },
        needs: Needs::TwoActors,
        controls: &[&APPROVAL_WORKS, &REJECTION_WORKS],
        workload: |plan| foreign_decision(plan, Reject),
        check: |history, _| decided(history, Reject),
    },
];

fn private_roles(contract: &Contract) -> impl Iterator<Item = RoleName> {
    [Write, Propose].into_iter().filter(|role| contract.is_private(*role))
}

/// False for a role that is always the same party's, such as an operator's HTTP request.
fn is_played_by_anyone(contract: &Contract, name: RoleName) -> bool {
    let own = contract.actors.values().flat_map(|actor| actor.vars.keys()).map(String::as_str);
    let names_actor = own.chain(["actor"]).any(|variable| contract.sends(name, variable));
    contract
        .role(name)
        .is_some_and(|role| role.reserved_for().is_none() && (role.http.is_none() || names_actor))
}

fn side_by_side(plan: &mut Plan<'_>) {
    for role in private_roles(plan.contract) {
        let (first, second) = plan.pair();
        let key = plan.fresh(first, role);
        // A cache of outcomes that ignores the actor would answer with the first one's.
        let marker = plan.label();
        plan.keyed(second, role, marker, key);
        plan.together(|plan| {
            for actor in plan.actors.clone() {
                plan.fresh(actor, role);
            }
        });
    }
    plan.together(Plan::all_observe);
    let actor = plan.anyone();
    plan.perhaps_reconnect(actor);
    plan.all_observe();
}

fn foreign_fetches(plan: &mut Plan<'_>) {
    let (owner, other) = plan.pair();
    for role in private_roles(plan.contract) {
        let marker = plan.fresh(owner, role);
        plan.handling(other, Fetch, marker);
        // The owner's own fetch may fill a cache.
        plan.handling(owner, Fetch, marker);
        plan.handling(other, Fetch, marker);
    }
}

fn foreign_decision(plan: &mut Plan<'_>, decision: RoleName) {
    let (owner, other) = plan.pair();
    plan.write(owner);
    let proposal = plan.fresh(owner, Propose);
    plan.observe(owner);
    plan.handling(other, decision, proposal);
    plan.observe(owner);
    plan.handling(owner, Approve, proposal);
}

/// The operation behind each marker that only its sender may see.
fn secrets<'a>(history: &'a History, promises: &Promises) -> BTreeMap<Label, &'a Op> {
    let private = promises.isolation.as_ref().map_or(&[][..], |isolation| &isolation.private);
    let mut owners: BTreeMap<Label, &Op> = BTreeMap::new();
    let mut public = BTreeSet::new();
    for op in &history.ops {
        if let Some(marker) = op.marker
            && (owners.entry(marker).or_insert(op).actor != op.actor || !private.contains(&op.role))
        {
            public.insert(marker);
        }
        // An applied proposal is as public as a write.
        if matches!(op.role, Approve | Allow) && !op.is_refused() && !private.contains(&Write) {
            public.extend(op.of);
        }
    }
    owners.retain(|marker, _| !public.contains(marker));
    owners
}

fn leak<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    const EXPECTED: &str = "a private marker in no frame to another actor";
    let secrets = secrets(history, promises);
    let foreign = |marker: &Label, actor: &str| secrets.get(marker).copied().filter(|own| own.actor != actor);
    let mut first_secrets: BTreeMap<&str, &Op> = BTreeMap::new();
    for own in
        history.ops.iter().filter(|op| op.is_done() && op.marker.is_some_and(|m| secrets.contains_key(&m)))
    {
        first_secrets.entry(&own.actor).or_insert(own);
    }
    let in_replies =
        each(history.ops.iter().filter(|op| op.role != Fetch && !op.is_in_foreign_session), |op| {
            match op.seen.keys().filter_map(|marker| foreign(marker, &op.actor)).min_by_key(|own| own.end) {
                Some(own) => {
                    require(false, EXPECTED, || format!("the reply to {op} shows {own}"), &[own, op])
                }
                None => {
                    let could_leak =
                        first_secrets.values().any(|own| own.actor != op.actor && own.end < op.end);
                    (could_leak && op.is_answered() && (op.is_done() || op.role != Observe)).then_some(Ok(()))
                }
            }
        });
    let in_unprompted = each(&history.unprompted, |unprompted| {
        let own = foreign(&unprompted.marker, &unprompted.actor)?;
        require(
            false,
            EXPECTED,
            || format!("{own} reached {} in {}", unprompted.actor, unprompted.text),
            &[own],
        )
    });
    all_of([in_replies, in_unprompted])
}

fn foreign_session<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let secrets = secrets(history, promises);
    each(history.ops.iter().filter(|op| op.is_in_foreign_session && op.is_answered()), |op| {
        each(
            secrets.values().filter(|own| own.actor != op.actor && own.is_done() && own.precedes(op)),
            |own| {
                let actual = || format!("{} sent {}'s session id, and was shown {own}", op.actor, own.actor);
                require(!op.shows(own), "a refusal of another actor's session id", actual, &[own, op])
            },
        )
    })
}

/// Goes by the marker that comes back, since handles may be numbered for each actor.
fn fetched<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let secrets = secrets(history, promises);
    each(history.of(Fetch).filter(|fetch| fetch.is_answered()), |fetch| {
        let own = secrets.get(&fetch.of?).filter(|own| own.actor != fetch.actor)?;
        let actual = || format!("{} fetched {own} by its handle", fetch.actor);
        require(!fetch.shows(own), "nothing for another actor's handle", actual, &[own, fetch])
    })
}

/// Goes by what becomes of the owner's proposal, since the other actor may have a handle of the same name.
fn decided(history: &History, decision: RoleName) -> PromiseResult<'_> {
    each(history.of(decision).filter(|foreign| foreign.is_answered()), |foreign| {
        let proposal =
            history.done(Propose).find(|own| own.marker == foreign.of && own.actor != foreign.actor)?;
        let is_own = |op: &&Op| op.of == foreign.of && op.actor == proposal.actor && foreign.precedes(op);
        let is_used_up = history.of(Approve).find(is_own).map(Op::is_refused);
        let has_changed =
            history.observed_around(&proposal.actor, foreign).map(|(old, new)| old.seen != new.seen);
        is_used_up.or(has_changed)?;
        let took_effect = has_changed == Some(true) || is_used_up == Some(true) && foreign.is_done();
        let actual = || format!("{} could {decision} {proposal}", foreign.actor);
        require(!took_effect, "no effect on another actor's proposal", actual, &[proposal, foreign])
    })
}
