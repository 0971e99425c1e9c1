//! What one actor may do unasked, another still has to ask for.

use super::controls::APPROVAL_WORKS;
use super::history::{History, Op, PromiseResult, require};
use super::rule::{Needs, PromiseRule};
use crate::catalogue::RuleId;
use crate::rules::forms::each;
use crate::script::Promises;
use crate::script::RoleName::{Allow, Approve, Propose};

pub const RULES: &[PromiseRule] = &[PromiseRule {
    id: RuleId::IsolationAllowance,
    is_promised: |contract| {
        let roles = &contract.roles;
        contract.is_private(Propose) && roles.allow.is_some() && roles.approve.is_some()
    },
    needs: Needs::TwoActors,
    controls: &[&APPROVAL_WORKS],
    workload: |plan| {
        for (actor, decision) in [(plan.pair().0, Allow), (plan.pair().1, Approve)] {
            plan.write(actor);
            let proposal = plan.fresh(actor, Propose);
            plan.handling(actor, decision, proposal);
        }
    },
    check: shared_allowance,
}];

/// A proposal that went through unasked leaves nothing to approve.
fn shared_allowance<'a>(history: &'a History, _: &Promises) -> PromiseResult<'a> {
    let proposals = history.first_attempts(Propose);
    let proposal_of = |decision: &Op| proposals.get(&decision.of?).copied().filter(|made| made.is_done());
    let allowances = || history.of(Allow).filter_map(|allow| Some((allow, proposals.get(&allow.of?)?)));
    each(history.of(Approve).filter(|approval| approval.is_answered()), |approval| {
        let proposal = proposal_of(approval).filter(|made| made.actor == approval.actor)?;
        let (allow, allowed) = allowances().find(|(allow, _)| allow.is_done() && allow.precedes(proposal))?;
        let has_none = allowances().all(|(allow, made)| allow.is_refused() || made.actor != proposal.actor);
        if !has_none || !history.is_quiet_between(proposal, approval) {
            return None;
        }
        let actual =
            || format!("after {} was allowed, {proposal} no longer waited for approval", allowed.actor);
        let expected = "an allowance for one actor only";
        require(approval.is_done(), expected, actual, &[allow, proposal, approval])
    })
}
