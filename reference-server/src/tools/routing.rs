//! Laying copper and taking it away.

use std::collections::BTreeSet;

use mcprove_pcb::board::{Board, Edit, Item, ItemId, Layer, Net, Track, Via};
use mcprove_pcb::drc::{ItemKind, Severity, Violation};
use mcprove_pcb::geometry::Point;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::designs::Reason;
use super::geometry::{self, Mm};
use super::{Call, Tier, Tool, views};
use crate::defects::Defect;
use crate::outcome::{Code, Problems, Refusal, Result};
use crate::studio::Plan;
use crate::text::{count, quoted};

const VIOLATIONS_NAMED: usize = 20;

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
    let (board, mut problems) = (design.document.board(), Problems::default());
    let mut pad = |name: &str| {
        problems.take(board.pad(name).ok_or_else(|| format!("the board has no pad {}", quoted(name))))
    };
    let ends = (pad(&input.from), pad(&input.to));
    let mut layer =
        |name: &Option<String>| name.as_ref().and_then(|name| problems.take(geometry::layer(board, name)));
    let first = layer(&input.layer);
    let mut stops: Vec<_> = input
        .waypoints
        .iter()
        .flatten()
        .map(|one| (Point::new(one.x_mm.nm(), one.y_mm.nm()), layer(&one.layer)))
        .collect();
    let (Some((from, start)), Some((to, end))) = ends else { return Err(problems.refusal()) };
    let first =
        first.or((from.layers & to.layers).iter().chain(from.layers.iter()).next()).unwrap_or_default();
    let last = stops.iter().rev().find_map(|stop| stop.1).unwrap_or(first);
    problems.require(
        from.net == to.net && !from.net.is_none() && start != end,
        "from and to must be two pads of one net",
    );
    problems.require(from.layers.contains(first), format!("the first pad is not on {first}"));
    problems.require(to.layers.contains(last), format!("the last pad is not on {last}"));
    problems.finish()?;
    stops.push((end, None));
    let items = copper(board, &from.net, (start, first), &stops);
    let mut conflicts = design.document.checker.conflicts(&items)?;
    conflicts.retain(|one| {
        one.severity == Severity::Error && one.subjects.iter().all(|item| item.kind != ItemKind::Zone)
    });
    call.studio.defects.guard(
        Defect::RouteSkipsDrc,
        if conflicts.is_empty() { Ok(()) } else { Err(breaks_rules(board, &conflicts)) },
    )?;
    let summary =
        format!("Route {} from {} to {}", quoted(from.net.name()), quoted(&input.from), quoted(&input.to));
    let edit = items.into_iter().map(Edit::Add).collect();
    Ok(Plan::edit(summary, design.document.with_refill(edit)?))
}

fn copper(
    board: &Board,
    net: &Net,
    (mut at, mut layer): (Point, Layer),
    stops: &[(Point, Option<Layer>)],
) -> Vec<Item> {
    let (class, mut items) = (board.rules().class_of(net), Vec::new());
    for &(stop, next) in stops {
        let way = stop - at;
        let diagonal = Point::new(way.x.signum(), way.y.signum()) * way.x.abs().min(way.y.abs());
        for corner in [at + diagonal, stop] {
            if corner != at {
                items.push(Track::new(at, corner, class.track_width, layer, net.clone()).into());
            }
            at = corner;
        }
        if let Some(next) = next.filter(|next| *next != layer) {
            items.push(Via::new(at, class.via_diameter, class.via_drill, net.clone()).into());
            layer = next;
        }
    }
    items
}

fn breaks_rules(board: &Board, violations: &[Violation]) -> Refusal {
    let first = violations.first().map(|one| one.message.as_str()).unwrap_or_default();
    let message = format!(
        "Nothing was routed, since that would cause {}. The first: {first}",
        count(violations.len(), "violation")
    );
    let named: Value =
        violations.iter().take(VIOLATIONS_NAMED).map(|one| views::violation(board, one)).collect();
    Code::DrcViolation.because(message).with(json!({ "violations": named, "total": violations.len() }))
}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    /// Every trace and via of these nets
    #[schemars(length(max = 5_000))]
    nets: Option<Vec<String>>,
    /// Traces and vias, by their ids in designer_get_pcb_layout
    #[schemars(length(max = 20_000))]
    ids: Option<Vec<u32>>,
    /// Shown to the operator
    reason: Option<Reason>,
}

fn delete(call: &Call<'_>, input: Delete) -> Result<Plan> {
    let design = call.design()?;
    let (board, mut problems) = (design.document.board(), Problems::default());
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
    Ok(Plan::edit(summary, edit).with_data(data).because(input.reason.map(|reason| reason.0)))
}
