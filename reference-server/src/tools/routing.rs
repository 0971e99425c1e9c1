//! Laying copper and taking it away.

use std::collections::BTreeSet;

use mcprove_pcb::board::{Board, Edit, Item, ItemId, Net};
use mcprove_pcb::drc::Violation;
use mcprove_pcb::geometry::Point;
use mcprove_pcb::route::{self, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::arguments::Reason;
use super::geometry::{self, Mm};
use super::tool::{Call, Tier, Tool};
use super::views;
use crate::defects::Defect;
use crate::model::Plan;
use crate::outcome::{Code, Problems, Refusal, Result};
use crate::text::{count, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::plans("pcb_route", Tier::Adds, route).on_design().about(
            "Route by waypoints",
            "Joins two pads of one net through your waypoints, with 45-degree elbows, the net class's width, and a via wherever the layer changes. Copper that would break a rule is refused whole, with the violations.",
        ),
        Tool::plans("pcb_delete_routing", Tier::NeedsApproval, delete).on_design().about(
            "Delete routing",
            "Asks the operator to delete the traces and vias of some nets, or single ones by id.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Waypoint {
    x_mm: Mm,
    y_mm: Mm,
    /// Put a via here and go on along this layer
    layer: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Route {
    /// As REF.PAD
    from: String,
    /// As REF.PAD
    to: String,
    /// The layer to start on; by default the first that both pads have, else the first pad's
    layer: Option<String>,
    #[schemars(length(max = 200))]
    waypoints: Option<Vec<Waypoint>>,
}

fn route(call: &Call<'_>, input: Route) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let checker = &design.document.checker;
    let (path, net) = checked(board, input)?;
    let copper = path.copper(checker).map_err(|refusal| refused(board, refusal))?;
    let legal = path.plan(checker).map(drop).map_err(|refusal| refused(board, refusal));
    call.service.defects.guard(Defect::RouteSkipsDrc, legal)?;
    let summary = format!("Route {} from {} to {}", quoted(net.name()), quoted(&path.from), quoted(&path.to));
    Ok(Plan::edit(summary, design.document.with_refill(copper.into_iter().map(Edit::Add).collect())?))
}

/// The path and its net. The router stops at the first unknown name, so all are looked up here.
fn checked(board: &Board, input: Route) -> Result<(Path, Net)> {
    let mut problems = Problems::default();
    let [from, to] = [&input.from, &input.to].map(|name| {
        let found = board.pad(name).ok_or_else(|| format!("the board has no pad {}", quoted(name)));
        problems.take(found).map(|(pad, _)| pad.net.clone())
    });
    let joins_one_net = from.as_ref().zip(to).is_none_or(|(from, to)| *from == to && !to.is_none());
    problems.require(joins_one_net && input.from != input.to, "from and to must be two pads of one net");
    let mut layer = |name: Option<String>| name.and_then(|name| problems.take(geometry::layer(board, &name)));
    let path = Path {
        from: input.from,
        to: input.to,
        layer: layer(input.layer),
        waypoints: Vec::from_iter(input.waypoints.into_iter().flatten().map(|one| route::Waypoint {
            at: Point::new(one.x_mm.nm(), one.y_mm.nm()),
            layer: layer(one.layer),
        })),
    };
    problems.finish().map(|()| (path, from.unwrap_or_default()))
}

fn refused(board: &Board, refusal: route::Refusal) -> Refusal {
    match refusal {
        route::Refusal::Violations(violations) => breaks_rules(board, &violations),
        other => Code::InvalidInput.because(format!("Nothing was routed: {other}.")),
    }
}

fn breaks_rules(board: &Board, violations: &[Violation]) -> Refusal {
    let first = violations.first().map(|one| one.message.as_str()).unwrap_or_default();
    let message = format!(
        "Nothing was routed, since that would cause {}. The first: {first}",
        count(violations.len(), "violation")
    );
    Code::DrcViolation.because(message).with(views::some_violations(board, violations))
}

#[derive(Deserialize, JsonSchema)]
struct DeleteRouting {
    /// Every trace and via of these nets
    #[schemars(length(max = 5_000))]
    nets: Option<Vec<String>>,
    /// Traces and vias, by their ids in designer_get_pcb_layout
    #[schemars(length(max = 20_000))]
    ids: Option<Vec<u32>>,
    /// Shown to the operator
    reason: Option<Reason>,
}

fn delete(call: &Call<'_>, input: DeleteRouting) -> Result<Plan> {
    let design = call.design()?;
    let board = design.document.board();
    let mut problems = Problems::default();
    let known = board.nets();
    let nets: BTreeSet<Net> =
        input.nets.iter().flatten().filter_map(|name| problems.take(geometry::net(&known, name))).collect();
    let ids: BTreeSet<ItemId> = input.ids.into_iter().flatten().map(ItemId).collect();
    for id in &ids {
        problems.require(
            matches!(board.item(*id), Some(Item::Track(_) | Item::Via(_))),
            format!("{id} is no trace or via"),
        );
    }
    problems.finish()?;
    let is_chosen = |(id, net): &(ItemId, &Net)| ids.contains(id) || nets.contains(net);
    let tracks: Vec<_> = board.tracks().map(|(id, track)| (id, &track.net)).filter(is_chosen).collect();
    let vias: Vec<_> = board.vias().map(|(id, via)| (id, &via.net)).filter(is_chosen).collect();
    let touched: BTreeSet<_> = tracks.iter().chain(&vias).map(|(_, net)| net.name()).collect();
    if touched.is_empty() {
        return Err(Code::InvalidInput.because("That names no trace or via, so there is nothing to delete."));
    }
    let names = quoted(&touched.iter().copied().collect::<Vec<_>>().join(", "));
    let summary = format!(
        "Delete {} and {} on {}: {names}",
        count(tracks.len(), "trace"),
        count(vias.len(), "via"),
        count(touched.len(), "net")
    );
    let edit: Edit = tracks.iter().chain(&vias).map(|(id, _)| Edit::Remove(*id)).collect();
    let data = json!({ "traces": tracks.len(), "vias": vias.len() });
    Ok(Plan::edit(summary, edit).with_data(data).because(input.reason))
}
