//! Making, choosing, copying and deleting designs, and their history.

use mcprove_pcb::board::Edit;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::{Name, Reason};
use super::geometry::Mm;
use super::placement::rectangle;
use super::tool::{Call, NoArguments, Tier, Tool};
use crate::defects::Defect;
use crate::model::{Delta, Effect, Plan};
use crate::outcome::{Code, Outcome, Problems, Result};
use crate::service::BudgetKind;
use crate::text::{count, new_id, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("designer_list_designs", list)
            .about("List designs", "Lists the designs of your workspace, and says who you are and which design you have pinned."),
        Tool::reads("designer_use_design", pin).on_design().in_tier(Tier::Session)
            .about("Pin a design", "Pins a design, so that your later calls need no designId. Other actors keep their own."),
        Tool::reads("designer_focus_design", focus).on_design().in_tier(Tier::Session)
            .about("Show a design to the operator", "Brings a design up on the operator's page. Your pinned design stays as it is."),
        Tool::reads("designer_get_history", history).on_design()
            .about("Read the history", "Lists a design's changes, newest first: the operator's and every actor's."),
        Tool::plans("designer_create_design", Tier::Adds, create)
            .about("Create a design", "Creates an empty design with KiCad's default rules, and pins it. With a width and a height it gets a rectangular outline from (0, 0)."),
        Tool::plans("designer_rename_design", Tier::Changes, rename).on_design()
            .about("Rename a design", "Gives a design another name. Its id stays."),
        Tool::plans("designer_fork_design", Tier::Adds, fork).on_design()
            .about("Fork a design", "Copies a design as it is now, to try something out. You may make {budget} forks, and none if you are a delegated actor."),
        Tool::plans("session_start", Tier::Adds, delegate).on_design()
            .about("Start a delegated actor", "Makes a new actor with this design pinned, and returns its identity and, on HTTP, a ready MCP config file. You may start {budget}; a delegated actor can start none."),
        Tool::plans("designer_undo", Tier::Changes, |call, NoArguments {}| undo_or_redo(call, false)).on_design()
            .about("Undo", "Takes back the design's latest board change, if you made it."),
        Tool::plans("designer_redo", Tier::Changes, |call, NoArguments {}| undo_or_redo(call, true)).on_design()
            .about("Redo", "Brings back the change that was undone last, if you made it and nothing has been edited since."),
        Tool::plans("designer_delete_design", Tier::AlwaysNeedsApproval, delete).on_design()
            .about("Delete a design", "Asks the operator to delete a design for good. This needs approval every time."),
    ]
}

fn list(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let designs = call.service.list_designs(call.actor)?;
    let binding = call.service.binding(call.actor)?;
    let data = json!({ "designs": designs, "actor": call.actor.name, "pinned": binding.pinned });
    Ok(Outcome::new(format!("{}.", count(designs.len(), "design")), data))
}

fn pin(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    call.service.pin(call.record, &*call.design()?)
}

fn focus(call: &Call<'_>, NoArguments {}: NoArguments) -> Result<Outcome> {
    let design = call.design()?;
    call.service.set_focus(&design);
    let summary = format!("The operator's page shows {}.", quoted(&design.info.name));
    Ok(Outcome::new(summary, json!({ "designId": design.info.id })))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct History {
    /// Start at this revision; pass `nextRevision` for the next page
    #[schemars(range(max = 1e15))]
    from_revision: Option<u64>,
    /// 100 by default
    #[schemars(range(min = 1, max = 1_000))]
    limit: Option<usize>,
}

fn history(call: &Call<'_>, page: History) -> Result<Outcome> {
    let design = call.design()?;
    let changes =
        call.service.history(&design, page.from_revision.unwrap_or(u64::MAX), page.limit.unwrap_or(100))?;
    let next = changes.last().map(|oldest| oldest.revision - 1).filter(|revision| *revision > 0);
    let summary = format!("{} of {}.", count(changes.len(), "change"), design.info.revision);
    Ok(Outcome::new(
        summary,
        json!({ "revision": design.info.revision, "changes": changes, "nextRevision": next }),
    ))
}

/// The plan that makes a new design from a delta.
pub(super) fn creation(
    call: &Call<'_>,
    summary: String,
    name: String,
    delta: Delta,
    is_fork: bool,
) -> Result<Plan> {
    call.service.ensure_room_for_design(call.actor)?;
    Ok(Plan::new(summary, Effect::Create { id: new_id("d"), name, delta, is_fork }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Create {
    name: Name,
    /// An even number from 2 to 32; 2 by default
    copper_layers: Option<u8>,
    width_mm: Option<Mm>,
    height_mm: Option<Mm>,
}

fn create(call: &Call<'_>, input: Create) -> Result<Plan> {
    let mut problems = Problems::default();
    let name = input.name.checked(call, &mut problems);
    let layers = input.copper_layers.unwrap_or(2);
    problems.require(
        (2..=32).contains(&layers) && layers.is_multiple_of(2),
        "copperLayers is an even number from 2 to 32",
    );
    let mut edits = vec![Edit::SetLayerCount(layers)];
    if input.width_mm.or(input.height_mm).is_some() {
        edits.push(Edit::SetOutline(rectangle(None, input.width_mm, input.height_mm, None, &mut problems)));
    }
    problems.finish()?;
    creation(call, format!("Create the design {}", quoted(&name)), name, Edit::Batch(edits).into(), false)
}

#[derive(Deserialize, JsonSchema)]
struct WithName {
    name: Name,
}

impl WithName {
    fn checked(&self, call: &Call<'_>) -> Result<String> {
        let mut problems = Problems::default();
        let name = self.name.checked(call, &mut problems);
        problems.finish().map(|()| name)
    }
}

fn rename(call: &Call<'_>, input: WithName) -> Result<Plan> {
    call.design()?;
    let name = input.checked(call)?;
    Ok(Plan::new(format!("Rename the design to {}", quoted(&name)), Effect::Rename(name)))
}

fn fork(call: &Call<'_>, input: WithName) -> Result<Plan> {
    let design = call.design()?;
    let name = input.checked(call)?;
    call.service
        .defects
        .guard(Defect::RefusedForkStays, call.service.ensure_budget(call.actor, BudgetKind::Fork))?;
    let summary =
        format!("Fork revision {} of {} as {}", design.info.revision, design.info.id, quoted(&name));
    creation(call, summary, name, design.document.as_delta(), true)
}

#[derive(Deserialize, JsonSchema)]
struct WithReason {
    /// Shown to the operator
    reason: Option<Reason>,
}

fn delegate(call: &Call<'_>, input: WithReason) -> Result<Plan> {
    call.design()?;
    call.service.ensure_budget(call.actor, BudgetKind::Delegation)?;
    Ok(Plan::new("Start a delegated actor", Effect::Delegate).because(input.reason))
}

fn undo_or_redo(call: &Call<'_>, redo: bool) -> Result<Plan> {
    let (change, delta) = call.service.next_step(call.actor, &*call.design()?, redo)?;
    if let Some(circuit) = &delta.circuit {
        let library = call.service.components(call.actor)?;
        if let Some(part) = circuit.parts.iter().find(|part| !library.contains_key(&part.component)) {
            let message = format!("That needs the component {}, which was deleted.", part.component);
            return Err(Code::Conflict.because(message));
        }
    }
    let summary =
        format!("{} revision {} ({})", if redo { "Redo" } else { "Undo" }, change.revision, change.tool);
    Ok(Plan::new(summary, Effect::Toggle { revision: change.revision, delta }))
}

fn delete(call: &Call<'_>, input: WithReason) -> Result<Plan> {
    let design = call.design()?;
    let parts = count(design.document.board().footprints().count(), "part");
    let summary =
        format!("Delete the design {} for good, with its {parts} and its history", quoted(&design.info.name));
    Ok(Plan::new(summary, Effect::Delete).because(input.reason))
}
