//! Zones and keepouts.

use mcprove_pcb::board::{Bans, Board, Edit, Item, ItemId, Keepout, Layers, PadConnection, Zone};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::{Name, Reason};
use super::geometry::{self, Mm, Polygon};
use super::tool::{Call, Tier, Tool};
use crate::model::Plan;
use crate::outcome::{Code, Problems, Refusal, Result};
use crate::text::quoted;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::plans("pcb_add_zone", Tier::Adds, add_zone).on_design()
            .about("Add a zone", "Adds a copper pour on a net and fills it, with thermal spokes of 0.5 mm and no copper narrower than 0.25 mm."),
        Tool::plans("pcb_update_zone", Tier::Changes, update_zone).on_design()
            .about("Change a zone", "Changes what you name of a zone, and fills it again. With only its id, it just fills it again."),
        Tool::plans("pcb_delete_zone", Tier::NeedsApproval, delete_zone).on_design()
            .about("Delete a zone", "Asks the operator to delete a zone."),
        Tool::plans("pcb_add_keepout", Tier::Adds, add_keepout).on_design()
            .about("Add a keepout", "Adds an area that some kinds of item must stay out of."),
        Tool::plans("pcb_update_keepout", Tier::Changes, update_keepout).on_design()
            .about("Change a keepout", "Changes what you name of a keepout."),
        Tool::plans("pcb_delete_keepout", Tier::NeedsApproval, delete_keepout).on_design()
            .about("Delete a keepout", "Asks the operator to delete a keepout."),
    ]
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Connection {
    Thermal,
    Solid,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AddZone {
    net: String,
    /// Such as F.Cu and B.Cu
    #[schemars(length(max = 32))]
    layers: Vec<String>,
    outline: Polygon,
    name: Option<Name>,
    /// By default that of the net's class
    clearance_mm: Option<Mm>,
    /// Where zones overlap, the higher one is poured
    priority: Option<u16>,
    /// How it joins its own pads; thermal by default
    connection: Option<Connection>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct UpdateZone {
    /// From designer_get_pcb_state
    id: u32,
    net: Option<String>,
    #[schemars(length(max = 32))]
    layers: Option<Vec<String>>,
    outline: Option<Polygon>,
    name: Option<Name>,
    clearance_mm: Option<Mm>,
    priority: Option<u16>,
    connection: Option<Connection>,
}

fn add_zone(call: &Call<'_>, input: AddZone) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let AddZone { net, layers, outline, name, clearance_mm, priority, connection } = input;
    let clearance = board.rules().class_of(&net.as_str().into()).clearance;
    let blank = Zone { clearance, ..Zone::new("", Layers::NONE, Vec::new()) };
    let net = Some(net);
    let layers = Some(layers);
    let outline = Some(outline);
    let whole =
        UpdateZone { id: board.next_id().0, net, layers, outline, name, clearance_mm, priority, connection };
    put_zone(call, "Add", blank, whole)
}

fn update_zone(call: &Call<'_>, input: UpdateZone) -> Result<Plan> {
    put_zone(call, "Change", zone(call.design()?.document.board(), input.id)?.clone(), input)
}

fn put_zone(call: &Call<'_>, verb: &str, old: Zone, input: UpdateZone) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let zone = Zone {
        name: input.name.map_or(old.name, |name| name.0),
        net: input.net.and_then(|name| problems.take(geometry::net(&board.nets(), &name))).unwrap_or(old.net),
        layers: input.layers.map_or(old.layers, |names| geometry::layers(board, &names, &mut problems)),
        outline: input.outline.map_or(old.outline, |outline| vec![outline.ring(&mut problems)]),
        clearance: input.clearance_mm.map_or(old.clearance, |gap| gap.size("clearanceMm", &mut problems)),
        priority: input.priority.map_or(old.priority, u32::from),
        connection: match input.connection {
            Some(Connection::Thermal) => PadConnection::Thermal,
            Some(Connection::Solid) => PadConnection::Solid,
            None => old.connection,
        },
        // An empty zone counts as stale, so it gets filled.
        fills: Vec::new(),
        ..old
    };
    problems.finish()?;
    let summary = format!("{verb} zone {} on {}", input.id, quoted(zone.net.name()));
    let edit = design.document.with_refill(Edit::Put(ItemId(input.id), zone.into()))?;
    Ok(Plan::edit(summary, edit).with_data(json!({ "id": input.id })))
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Banned {
    Tracks,
    Vias,
    Pads,
    Pours,
    Footprints,
}

#[derive(Deserialize, JsonSchema)]
struct AddKeepout {
    /// Such as F.Cu and B.Cu
    #[schemars(length(max = 32))]
    layers: Vec<String>,
    outline: Polygon,
    name: Option<Name>,
    /// By default tracks, vias and pours
    #[schemars(length(min = 1, max = 5))]
    bans: Option<Vec<Banned>>,
}

#[derive(Deserialize, JsonSchema)]
struct UpdateKeepout {
    /// From designer_get_pcb_state
    id: u32,
    #[schemars(length(max = 32))]
    layers: Option<Vec<String>>,
    outline: Option<Polygon>,
    name: Option<Name>,
    #[schemars(length(min = 1, max = 5))]
    bans: Option<Vec<Banned>>,
}

fn add_keepout(call: &Call<'_>, AddKeepout { layers, outline, name, bans }: AddKeepout) -> Result<Plan> {
    let id = call.design()?.document.board().next_id().0;
    let whole = UpdateKeepout { id, layers: Some(layers), outline: Some(outline), name, bans };
    put_keepout(call, "Add", Keepout::new(Layers::NONE, Vec::new()), whole)
}

fn update_keepout(call: &Call<'_>, input: UpdateKeepout) -> Result<Plan> {
    put_keepout(call, "Change", keepout(call.design()?.document.board(), input.id)?.clone(), input)
}

fn put_keepout(call: &Call<'_>, verb: &str, old: Keepout, input: UpdateKeepout) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let keepout = Keepout {
        name: input.name.map_or(old.name, |name| name.0),
        layers: input.layers.map_or(old.layers, |names| geometry::layers(board, &names, &mut problems)),
        outline: input.outline.map_or(old.outline, |outline| vec![outline.ring(&mut problems)]),
        bans: input.bans.map_or(old.bans, |banned| Bans {
            tracks: banned.contains(&Banned::Tracks),
            vias: banned.contains(&Banned::Vias),
            pads: banned.contains(&Banned::Pads),
            pours: banned.contains(&Banned::Pours),
            footprints: banned.contains(&Banned::Footprints),
        }),
    };
    problems.finish()?;
    let summary = format!("{verb} keepout {} {}", input.id, quoted(&keepout.name));
    let edit = design.document.with_refill(Edit::Put(ItemId(input.id), keepout.into()))?;
    Ok(Plan::edit(summary, edit).with_data(json!({ "id": input.id })))
}

#[derive(Deserialize, JsonSchema)]
struct DeleteArea {
    /// From designer_get_pcb_state
    id: u32,
    /// Shown to the operator
    reason: Option<Reason>,
}

impl DeleteArea {
    fn plan(self, summary: String) -> Plan {
        Plan::edit(summary, Edit::Remove(ItemId(self.id))).because(self.reason)
    }
}

fn delete_zone(call: &Call<'_>, input: DeleteArea) -> Result<Plan> {
    let net = quoted(zone(call.design()?.document.board(), input.id)?.net.name());
    let summary = format!("Delete zone {} on {net}", input.id);
    Ok(input.plan(summary))
}

fn delete_keepout(call: &Call<'_>, input: DeleteArea) -> Result<Plan> {
    let name = quoted(&keepout(call.design()?.document.board(), input.id)?.name);
    let summary = format!("Delete keepout {} {name}", input.id);
    Ok(input.plan(summary))
}

fn zone(board: &Board, id: u32) -> Result<&Zone> {
    match board.item(ItemId(id)) {
        Some(Item::Zone(zone)) => Ok(zone),
        _ => Err(missing("zone", id)),
    }
}

fn keepout(board: &Board, id: u32) -> Result<&Keepout> {
    match board.item(ItemId(id)) {
        Some(Item::Keepout(keepout)) => Ok(keepout),
        _ => Err(missing("keepout", id)),
    }
}

fn missing(kind: &str, id: u32) -> Refusal {
    Code::NotFound.because(format!("The board has no {kind} {id}. See designer_get_pcb_state."))
}
