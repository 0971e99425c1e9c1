//! A proposal applies only to the state that it was made for, and only once.

use super::controls::{APPROVAL_WORKS, Control, REFUSALS_SHOW, REJECTION_WORKS, WRITES_SHOW};
use super::history::{History, Label, Op, PromiseResult, require};
use super::plan::Plan;
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::RoleName::{Approve, Observe, Propose, Reject, Write};
use crate::script::{Contract, Promises};

const CONTROLS: &[&Control] = &[&REFUSALS_SHOW, &APPROVAL_WORKS];

pub const RULES: &[PromiseRule] = &[
    PromiseRule {
        id: RuleId::StaleProposalsApplied,
        is_promised,
        needs: Needs::Nothing,
        controls: CONTROLS,
        workload: overtaken,
        check: applied,
    },
    PromiseRule {
        id: RuleId::StaleProposalsChanged,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW, &APPROVAL_WORKS],
        workload: overtaken,
        check: changed,
    },
    PromiseRule {
        id: RuleId::StaleProposalsRejectedApplied,
        is_promised: |contract| is_promised(contract) && contract.roles.reject.is_some(),
        needs: Needs::Nothing,
        controls: &[&REFUSALS_SHOW, &APPROVAL_WORKS, &REJECTION_WORKS],
        workload: |plan| {
            let (actor, proposal) = proposed(plan);
            plan.handling(actor, Reject, proposal);
            plan.handling(actor, Approve, proposal);
        },
        check: rejected_applied,
    },
    PromiseRule {
        id: RuleId::StaleProposalsAppliedTwice,
        is_promised,
        needs: Needs::Nothing,
        controls: &[&WRITES_SHOW, &APPROVAL_WORKS],
        workload: |plan| {
            let (actor, proposal) = proposed(plan);
            plan.handling(actor, Approve, proposal);
            plan.write(actor);
            approve_watched(plan, actor, proposal);
        },
        check: applied_twice,
    },
    PromiseRule {
        id: RuleId::StaleProposalsRace,
        is_promised,
        needs: Needs::Nothing,
        controls: CONTROLS,
        workload: |plan| {
            let (actor, first) = proposed(plan);
            let second = plan.fresh(actor, Propose);
            plan.together(|plan| {
                for each in [first, second] {
                    plan.handling(actor, Approve, each);
                }
            });
        },
        check: race,
    },
];

fn is_promised(contract: &Contract) -> bool {
    contract.promises.stale_proposals.is_some()
}

/// The write gives the proposal something to act on.
fn proposed<'a>(plan: &mut Plan<'a>) -> (&'a str, Label) {
    let (actor, _) = plan.pair();
    plan.write(actor);
    (actor, plan.fresh(actor, Propose))
}

fn approve_watched(plan: &mut Plan<'_>, actor: &str, proposal: Label) {
    plan.observe(actor);
    plan.handling(actor, Approve, proposal);
    plan.observe(actor);
}

/// Once by another actor's write, which counts only if the proposer sees it, and once by its own.
fn overtaken(plan: &mut Plan<'_>) {
    for writer in [plan.pair().0, plan.pair().1] {
        let (actor, proposal) = proposed(plan);
        plan.write(writer);
        approve_watched(plan, actor, proposal);
    }
}

/// Each approval that got an answer, with its proposal.
fn approvals(history: &History) -> impl Iterator<Item = (&Op, &Op)> {
    let answered = history.of(Approve).filter(|approval| approval.is_answered());
    answered
        .filter_map(|approval| Some((history.done(Propose).find(|op| op.marker == approval.of)?, approval)))
}

fn earlier_approval<'a>(history: &'a History, approval: &Op) -> Option<&'a Op> {
    history
        .of(Approve)
        .find(|other| other.of == approval.of && other.start < approval.start && !other.is_refused())
}

/// A new write to the proposer's data between a proposal and its first approval.
fn overtaker<'a>(history: &'a History, proposal: &Op, approval: &Op) -> Option<&'a Op> {
    let is_repeat =
        |write: &Op| history.of(Write).any(|other| other.key == write.key && other.start < write.start);
    let is_seen =
        |write: &Op| history.done(Observe).any(|seen| seen.actor == proposal.actor && seen.shows(write));
    let mut between =
        history.done(Write).filter(|write| proposal.precedes(write) && write.precedes(approval));
    if earlier_approval(history, approval).is_some() {
        return None;
    }
    between.find(|write| !is_repeat(write) && (write.actor == proposal.actor || is_seen(write)))
}

fn applied<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    each(approvals(history), |(proposal, approval)| {
        let write = overtaker(history, proposal, approval)?;
        let actual = || format!("{proposal} was approved, though {write} had come after it");
        require(
            approval.is_refused(),
            "a refusal of the stale proposal",
            actual,
            &[proposal, write, approval],
        )
    })
}

/// The proposal's own marker may rightly come or go, as in a list of what is pending.
fn lost_or_gained(history: &History, proposal: &Op, approval: &Op) -> Option<bool> {
    let (old, new) = history.observed_around(&proposal.actor, approval)?;
    let is_doubled = new.count(proposal.marker) > old.count(proposal.marker);
    Some(is_doubled || history.of(Write).any(|write| old.count(write.marker) != new.count(write.marker)))
}

fn changed<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    each(approvals(history), |(proposal, approval)| {
        let write = overtaker(history, proposal, approval)?;
        // An approval that went through is the other rule's finding.
        let is_changed = approval.is_refused() && lost_or_gained(history, proposal, approval)?;
        let actual = || format!("{approval} was refused as stale, and changed the data all the same");
        require(!is_changed, "no change from a refused approval", actual, &[proposal, write, approval])
    })
}

fn rejected_applied<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    each(approvals(history), |(proposal, approval)| {
        let rejection = history.done(Reject).find(|op| op.of == approval.of && op.precedes(approval))?;
        let actual = || format!("{proposal} was rejected, and then approved");
        require(approval.is_refused(), "a refusal of the rejected proposal", actual, &[rejection, approval])
    })
}

/// A second approval may report the first one's success, so only the data counts.
fn applied_twice<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    each(approvals(history), |(proposal, again)| {
        let first = earlier_approval(history, again).filter(|first| first.precedes(again))?;
        let is_changed = lost_or_gained(history, proposal, again).or(again.is_refused().then_some(false))?;
        let actual = || format!("{proposal} was applied, and a second approval changed the data again");
        require(!is_changed, "one effect for one proposal", actual, &[first, again])
    })
}

fn race<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let pairs = approvals(history).flat_map(|first| approvals(history).map(move |second| (first, second)));
    each(pairs, |((one, first), (other, second))| {
        // A server may answer a second, equal proposal with the first.
        let are_rivals = one.actor == other.actor && one.handle != other.handle && first.end < second.end;
        let have_one_base = [one, other].iter().all(|made| made.precedes(first) && made.precedes(second));
        if !are_rivals || !have_one_base {
            return None;
        }
        let actual = || format!("{one} and {other} were made for the same state, and both were approved");
        let at_most_one = first.is_refused() || second.is_refused();
        require(at_most_one, "at most one of two rival proposals", actual, &[first, second])
    })
}
