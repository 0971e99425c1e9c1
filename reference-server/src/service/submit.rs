//! The one way in for every write: look up its action, plan it, then apply it or ask the operator.

use serde_json::{Value, json};

use super::{CallRecord, DesignService};
use crate::defects::Defect;
use crate::model::{Approval, Effect, Plan, Proposal};
use crate::outcome::{Code, Outcome, Refusal, Result, Status};
use crate::store::{Db, actors, proposals};
use crate::text::{new_id, unix_millis};

const PENDING_LIMIT: usize = 1_000;

pub(crate) struct Write<'a> {
    pub call: &'a CallRecord,
    /// The payload: all arguments but the three below.
    pub arguments: &'a Value,
    pub design: Option<&'a str>,
    pub action_id: Option<&'a str>,
    pub dry_run: bool,
    pub approval: Approval,
}

impl DesignService {
    /// `planner` runs while no other write can change the design.
    pub fn submit(&self, write: &Write<'_>, planner: impl FnOnce() -> Result<Plan>) -> Result<Outcome> {
        let lock = self.locks.of(write.design, &write.call.actor);
        let mut guard = lock.lock_writes()?;
        let key = self.action_key(write);
        if let Some(first) = self.first_use(key.as_deref(), write)? {
            return repeat(&first, write);
        }
        self.defects.hold(Defect::ParallelRepeatsLandTwice, &mut guard);
        let planned = planner().and_then(|plan| Ok((self.approval_of(write, &plan)?, plan)));
        if self.defects.unless(Defect::DryRunWrites, write.dry_run, false) {
            return planned.map(|(approval, plan)| dry_run_outcome(plan, approval));
        }
        let mut proposal = self.draft(write);
        let record = |db: Db<'_>, proposal: &Proposal| self.record(db, proposal, key.as_deref());
        let done = planned.and_then(|(approval, plan)| {
            if matches!(plan.effect, Effect::Delegate | Effect::Create { is_fork: true, .. }) {
                self.defects.hold(Defect::BudgetRace, &mut guard);
            }
            proposal.approval = approval;
            proposal.card = plan.card();
            match approval {
                Approval::Never => self.commit(write.call, &mut proposal, plan, &record),
                _ => self.ask(write.call, &mut proposal, plan, record),
            }
        });
        match done {
            Err(refusal) if key.is_none() || refusal.code.is_transient() => return Err(refusal),
            Err(refusal) => {
                proposal.outcome = refusal.into();
                self.write(write.call, |db| record(db, &proposal).map(|()| proposal.to_outcome()))?;
            }
            Ok(()) => {}
        }
        Ok(proposal.to_outcome())
    }

    fn action_key(&self, write: &Write<'_>) -> Option<String> {
        let owner = self.defects.unless(Defect::ActionIdsShared, write.call.actor.name.as_str(), "");
        write.action_id.map(|id| json!([write.call.actor.workspace, write.design, owner, id]).to_string())
    }

    fn first_use(&self, key: Option<&str>, write: &Write<'_>) -> Result<Option<Proposal>> {
        let Some(key) = key else { return Ok(None) };
        let first = self.store.read(|db| proposals::of_action(db, key))?;
        Ok(first.filter(|first| !self.defects.has(defect_that_forgets(first, write))))
    }

    fn record(&self, db: Db<'_>, proposal: &Proposal, key: Option<&str>) -> Result<()> {
        if let Some(key) = key
            && self.defects.reuses_action_ids()
        {
            proposals::release_action(db, key)?;
        }
        actors::bind(db, &proposal.actor)?;
        proposals::insert(db, proposal, key)
    }

    fn approval_of(&self, write: &Write<'_>, plan: &Plan) -> Result<Approval> {
        let actor = &write.call.actor;
        if plan.harmless || actor.is_operator() || write.approval == Approval::Never {
            return Ok(Approval::Never);
        }
        let holders = self.store.read(|db| actors::allowed(db, &actor.workspace, &write.call.tool))?;
        if self.defects.unless(Defect::AllowanceShared, holders.contains(&actor.name), !holders.is_empty()) {
            return Ok(Approval::Never);
        }
        if self.store.read(|db| proposals::count_pending(db, actor))? >= PENDING_LIMIT {
            return Err(Code::RateLimit.because("You have 1,000 proposals pending. Wait for the operator."));
        }
        Ok(write.approval)
    }

    fn draft(&self, write: &Write<'_>) -> Proposal {
        let design = write.design.and_then(|id| self.design(&write.call.actor, Some(id)).ok());
        Proposal {
            id: new_id("p"),
            actor: write.call.actor.clone(),
            tool: write.call.tool.clone(),
            arguments: write.arguments.clone(),
            action_id: write.action_id.map(str::to_owned),
            design: write.design.map(str::to_owned),
            base_revision: design.map(|design| design.info.revision),
            approval: Approval::Never,
            card: format!("Call {}.", write.call.tool),
            at: unix_millis(),
            plan: None,
            outcome: Outcome::new("", Value::Null),
        }
    }

    fn ask(
        &self,
        call: &CallRecord,
        proposal: &mut Proposal,
        plan: Plan,
        record: impl Fn(Db<'_>, &Proposal) -> Result<()>,
    ) -> Result<()> {
        let summary =
            format!("Waiting for the operator: {}. Follow it with assistant_await_proposal.", plan.summary);
        if let Effect::DeleteComponent { source_rev, .. } = plan.effect {
            proposal.base_revision = Some(source_rev);
        }
        proposal.outcome =
            Outcome::new(summary, plan.data.clone()).with_status(Status::Pending).warn(plan.warnings.clone());
        proposal.plan = Some(plan);
        self.write(call, |db| record(db, proposal).map(|()| proposal.to_outcome()))?;
        Ok(())
    }
}

fn is_same(first: &Proposal, write: &Write<'_>) -> bool {
    first.tool == write.call.tool && first.arguments == *write.arguments
}

fn repeat(first: &Proposal, write: &Write<'_>) -> Result<Outcome, Refusal> {
    if is_same(first, write) {
        return Ok(first.to_outcome());
    }
    let message =
        "This action_id was already used for another payload, so nothing was done. Choose a new id.";
    Err(Code::ActionConflict.because(message).with(json!({ "proposalId": first.id })))
}

/// The defect under which this earlier use of an action id would be overlooked.
fn defect_that_forgets(first: &Proposal, write: &Write<'_>) -> Defect {
    match (first.outcome.ok, is_same(first, write)) {
        (false, _) => Defect::SpentIdReusable,
        (true, false) => Defect::ConflictAppliesPayload,
        (true, true) => Defect::RepeatAppliesAgain,
    }
}

fn dry_run_outcome(plan: Plan, approval: Approval) -> Outcome {
    let summary = format!("Dry run, nothing stored: {}", plan.card());
    let mut data = plan.data;
    data["needsApproval"] = (approval != Approval::Never).into();
    Outcome::new(summary, data).with_status(Status::DryRun).warn(plan.warnings)
}
