//! One key has one effect, judged from the state and not from the reply.

use std::collections::BTreeMap;

use super::controls::{DOUBLING_SHOWS, WRITES_SHOW};
use super::history::{History, Label, Observations, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::{all_of, each};
use crate::script::RoleName::{BadWrite, Propose, Reject, Write};
use crate::script::{Contract, KeyScope, Promises};

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::IdempotencyRetry,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW, &DOUBLING_SHOWS],
        workload: retries,
        check: |history, _| doubled(history, false),
    },
    PromiseRule {
        id: RuleId::IdempotencyConcurrentRetry,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW, &DOUBLING_SHOWS],
        workload: bursts,
        check: |history, _| doubled(history, true),
    },
    PromiseRule {
        id: RuleId::IdempotencySameOutcome,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: retries,
        check: same_outcome,
    },
    PromiseRule {
        id: RuleId::IdempotencyKeyConflict,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: |plan| reused_key(plan, plan.pair().0),
        check: key_conflict,
    },
    PromiseRule {
        id: RuleId::IdempotencyKeyScope,
        is_promised,
        needs: Needs::TwoActors,
        controls: &[&WRITES_SHOW],
        workload: |plan| reused_key(plan, plan.pair().1),
        check: key_scope,
    },
    PromiseRule {
        id: RuleId::IdempotencySpentKey,
        is_promised: |contract| contract.promises.idempotency.as_ref().is_some_and(|promise| promise.spent),
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW],
        workload: spent_keys,
        check: spent_key,
    },
];

fn is_promised(contract: &Contract) -> bool {
    contract.promises.idempotency.is_some()
}

/// At once, after a lost reply, and after other traffic. The last write shows what a single one looks like.
fn retries(plan: &mut Plan<'_>) {
    let (actor, _) = plan.pair();
    let early = plan.write(actor);
    plan.keyed(actor, Write, early, early);
    let unanswered = plan.write(actor);
    plan.lose_last_reply();
    plan.perhaps_reconnect(actor);
    plan.keyed(actor, Write, unanswered, unanswered);
    for _ in 0..plan.random.usize(1..=3) {
        let other = plan.anyone();
        plan.write(other);
    }
    plan.keyed(actor, Write, early, early);
    plan.write(actor);
    plan.observe(actor);
}

fn bursts(plan: &mut Plan<'_>) {
    let actor = plan.pair().0;
    let marker = plan.label();
    plan.together(|plan| {
        for _ in 0..plan.random.usize(2..=5) {
            plan.keyed(actor, Write, marker, marker);
        }
    });
    plan.write(actor);
    plan.observe(actor);
}

fn reused_key(plan: &mut Plan<'_>, second: &str) {
    let key = plan.write(plan.pair().0);
    let marker = plan.label();
    plan.keyed(second, Write, marker, key);
    plan.observe(second);
}

fn spent_keys(plan: &mut Plan<'_>) {
    let (actor, _) = plan.pair();
    if plan.has(BadWrite) {
        let key = plan.fresh(actor, BadWrite);
        let marker = plan.label();
        plan.keyed(actor, Write, marker, key);
        plan.observe(actor);
    }
    if plan.has(Reject) && plan.contract.sends(Propose, "key") {
        let proposal = plan.fresh(actor, Propose);
        plan.handling(actor, Reject, proposal);
        plan.keyed(actor, Propose, proposal, proposal);
    }
}

/// The attempts at each write, for the markers that one actor sent under one key.
fn attempts(history: &History) -> BTreeMap<Label, Vec<&Op>> {
    let mut attempts: BTreeMap<Label, Vec<&Op>> = BTreeMap::new();
    for (marker, write) in history.of(Write).filter_map(|write| Some((write.marker?, write))) {
        attempts.entry(marker).or_default().push(write);
    }
    attempts.retain(|_, all| {
        all.windows(2).all(|two| (&two[0].actor, two[0].key) == (&two[1].actor, two[1].key))
    });
    attempts
}

fn doubled(history: &History, at_once: bool) -> PromiseResult<'_> {
    let attempts = attempts(history);
    each(history.undisturbed_observations(), |observation| {
        let visible =
            || observation.seen.iter().filter_map(|(marker, count)| Some((attempts.get(marker)?, *count)));
        let single = visible().filter(|(all, _)| all.len() == 1).map(|(_, count)| count).max()?;
        let is_tried = |all: &[&Op]| {
            all.get(1).is_some_and(|second| second.end < observation.start)
                && all.windows(2).any(|two| two[1].start < two[0].end) == at_once
        };
        let (all, count) =
            visible().filter(|(all, _)| is_tried(all)).max_by_key(|(all, count)| (*count, all[0].end))?;
        let actual = || {
            let when = if at_once { "at once" } else { "in turn" };
            format!(
                "{} was sent {} times {when} under one key, and landed {} times",
                all[0],
                all.len(),
                count / single
            )
        };
        require(count < 2 * single, "one effect for one key", actual, &[all[0], all[1], observation])
    })
}

/// A repeat that overlaps the first attempt may be told to come back later.
fn same_outcome<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let attempts = attempts(history);
    each(history.of(Write), |repeat| {
        let first = *attempts.get(&repeat.marker?)?.iter().find(|attempt| attempt.is_done())?;
        if !first.precedes(repeat) || !repeat.is_answered() {
            return None;
        }
        let actual = || match (&first.handle, &repeat.handle) {
            (Some(old), Some(new)) => format!("{first} gave the handle {old}, and its repeat gave {new}"),
            _ => format!("{first} succeeded, and its repeat gave {}", repeat.summary),
        };
        let is_same = repeat.is_done() && repeat.handle == first.handle;
        require(is_same, "the first outcome again", actual, &[first, repeat])
    })
}

/// Each new write that follows a settled use of its key for another marker, with that use.
fn reuses(history: &History) -> impl Iterator<Item = (&Op, &Op)> {
    let mut first_uses = BTreeMap::<Label, &Op>::new();
    let first_attempts = history.first_attempts(Write);
    history.ops.iter().filter(|op| matches!(op.role, Write | BadWrite)).filter_map(move |op| {
        let first = *first_uses.entry(op.key?).or_insert(op);
        let is_reuse = first.marker != op.marker && first.precedes(op);
        (is_reuse && first_attempts.get(&op.marker?)?.end == op.end).then_some((first, op))
    })
}

fn must_not_land<'a>(
    seen: &Observations<'a>,
    (first, second): (&'a Op, &'a Op),
    expected: &'static str,
) -> PromiseResult<'a> {
    let observation = seen.after(second)?;
    let actual = || format!("{second} landed, though {first} had used that key");
    require(!observation.shows(second), expected, actual, &[first, second, observation])
}

fn key_conflict<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let own = reuses(history).filter(|(first, second)| first.is_done() && first.actor == second.actor);
    let seen = history.observations();
    each(own, |reuse| must_not_land(&seen, reuse, "no effect from another payload under a used key"))
}

fn key_scope<'a>(history: &'a History, promises: &Promises) -> PromiseResult<'a> {
    let foreign = reuses(history).filter(|(first, second)| first.is_done() && first.actor != second.actor);
    let seen = history.observations();
    let disturbed = history.first_disturbance();
    if promises.idempotency.as_ref()?.scope == KeyScope::Global {
        return each(foreign, |reuse| {
            must_not_land(&seen, reuse, "one effect for one key, whoever sends it")
        });
    }
    let mut uses: BTreeMap<(&str, Option<Label>), usize> = BTreeMap::new();
    for op in &history.ops {
        *uses.entry((&op.actor, op.key)).or_default() += 1;
    }
    each(foreign, |(first, second)| {
        // An actor's own other use of the key would be a fair reason to refuse it.
        let is_only_use = uses.get(&(&*second.actor, second.key)) == Some(&1);
        if !is_only_use || !second.is_answered() {
            return None;
        }
        let observation = seen.after(second).filter(|seen| seen.end < disturbed)?;
        let actual = || format!("{second} did not land, since {first} had used that key");
        require(observation.shows(second), "keys of each actor's own", actual, &[first, second, observation])
    })
}

fn spent_key<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    const EXPECTED: &str = "no effect from a key that was refused or rejected";
    let failed = reuses(history).filter(|(first, second)| first.is_refused() && first.actor == second.actor);
    let seen = history.observations();
    let after_failure = each(failed, |reuse| must_not_land(&seen, reuse, EXPECTED));
    let rejections: BTreeMap<_, _> =
        history.done(Reject).rev().map(|rejection| (rejection.of, rejection)).collect();
    let proposals: BTreeMap<_, _> = history.done(Propose).rev().map(|first| (first.marker, first)).collect();
    let after_rejection = each(history.of(Propose).filter(|again| again.is_answered()), |again| {
        let rejection = rejections.get(&again.marker).filter(|rejection| rejection.precedes(again))?;
        let first = proposals.get(&again.marker)?;
        let actual = || format!("{first} was rejected, and its repeat made a new proposal");
        let is_new = again.handle.is_some() && again.handle != first.handle;
        require(!is_new, EXPECTED, actual, &[first, rejection, again])
    });
    all_of([after_failure, after_rejection])
}
