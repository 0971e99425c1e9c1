//! Board items, reports and proposals as clients see them: in millimetres, and by name.

use std::collections::BTreeMap;

use mcprove_pcb::board::{Board, Footprint, ItemId, Keepout, Net, NetClass, Track, Via, Zone};
use mcprove_pcb::drc::Violation;
use mcprove_pcb::geometry::{Nm, Point, Rect, to_mm};
use mcprove_pcb::render::{self, View};
use serde_json::{Value, json};

use super::geometry::{layer_names, position};
use crate::model::Proposal;
use crate::outcome::{Outcome, Result};
use crate::service::{Design, DesignService};
use crate::store::threads::RESOLVED;
use crate::text::count;

/// How far from a comment something still counts as being there.
const NEARBY: Nm = 1_500_000;
const NEARBY_LIMIT: usize = 10;
const VIOLATIONS_NAMED: usize = 20;

pub(crate) fn svg(design: &Design) -> String {
    render::svg(design.document.board(), &View { report: Some(&design.document.report), ..View::default() })
}

pub(crate) fn bom(design: &Design) -> Value {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for (_, part) in design.document.board().footprints() {
        lines.entry((&part.name, &part.value)).or_default().push(&part.reference);
    }
    let line = |((component, value), refs): (_, Vec<_>)| json!({ "component": component, "value": value, "quantity": refs.len(), "refs": refs });
    json!({ "lines": lines.into_iter().map(line).collect::<Value>() })
}

pub(crate) fn drc_report(design: &Design) -> Value {
    let document = &design.document;
    let violations: Value = document.report.all().map(|one| violation(document.board(), one)).collect();
    json!({ "revision": design.info.revision, "drc": document.counts(), "violations": violations, "notes": document.caveats() })
}

/// Where the page after this one starts, and the warning that says so.
pub(super) fn next_page(offset: usize, limit: usize, total: usize) -> Option<(usize, String)> {
    let next = offset + limit;
    (next < total).then(|| (next, format!("{} more follow; call again with offset {next}.", total - next)))
}

/// The first few, and how many there are.
pub(super) fn some_violations(board: &Board, violations: &[Violation]) -> Value {
    let named: Value = violations.iter().take(VIOLATIONS_NAMED).map(|one| violation(board, one)).collect();
    json!({ "violations": named, "total": violations.len() })
}

pub(super) fn violation(board: &Board, violation: &Violation) -> Value {
    let items = violation
        .subjects
        .iter()
        .map(|item| json!({ "id": item.item, "kind": item.kind, "label": item.label }));
    json!({
        "id": violation.id,
        "type": violation.kind,
        "severity": violation.severity,
        "status": violation.status,
        "short": violation.short,
        "message": violation.message,
        "at": position(violation.at),
        "items": items.collect::<Value>(),
        "waivedBecause": board.waivers().get(&violation.id),
    })
}

pub(super) fn footprint(part: &Footprint) -> Value {
    let place = &part.placement;
    let pads = part.pads.iter().filter(|pad| !pad.number.is_empty()).map(|pad| {
        let at = place.to_board(pad.at);
        json!({ "pad": format!("{}.{}", part.reference, pad.number), "net": name(&pad.net), "xMm": to_mm(at.x), "yMm": to_mm(at.y) })
    });
    json!({
        "ref": part.reference,
        "value": part.value,
        "component": part.name,
        "xMm": to_mm(place.at.x),
        "yMm": to_mm(place.at.y),
        "rotationDeg": place.angle,
        "side": place.side,
        "pads": pads.collect::<Value>(),
    })
}

fn name(net: &Net) -> Option<&str> {
    (!net.is_none()).then(|| net.name())
}

pub(super) fn track((id, track): (ItemId, &Track)) -> Value {
    let mut view = json!({
        "id": id,
        "net": name(&track.net),
        "layer": track.layer,
        "widthMm": to_mm(track.width),
        "start": position(track.start),
        "end": position(track.end),
    });
    if let Some(mid) = track.mid {
        view["arcThrough"] = position(mid);
    }
    view
}

pub(super) fn via((id, via): (ItemId, &Via)) -> Value {
    json!({ "id": id, "net": name(&via.net), "at": position(via.at), "diameterMm": to_mm(via.diameter), "drillMm": to_mm(via.drill) })
}

fn outline(rings: &[Vec<Point>]) -> Value {
    rings.iter().take(1).flatten().copied().map(position).collect()
}

pub(super) fn zone(board: &Board, (id, zone): (ItemId, &Zone)) -> Value {
    json!({
        "id": id,
        "name": zone.name,
        "net": name(&zone.net),
        "layers": layer_names(zone.layers & board.layers()),
        "priority": zone.priority,
        "clearanceMm": to_mm(zone.clearance),
        "filled": !zone.fills.is_empty(),
        "outline": outline(&zone.outline),
    })
}

pub(super) fn keepout(board: &Board, (id, keepout): (ItemId, &Keepout)) -> Value {
    let layers = layer_names(keepout.layers & board.layers());
    json!({ "id": id, "name": keepout.name, "layers": layers, "bans": keepout.bans, "outline": outline(&keepout.outline) })
}

pub(super) fn net_class(board: &Board, class: &NetClass) -> Value {
    let members = board.rules().assignments.iter().filter(|(_, name)| **name == class.name);
    json!({
        "name": class.name,
        "clearanceMm": to_mm(class.clearance),
        "trackWidthMm": to_mm(class.track_width),
        "viaDiameterMm": to_mm(class.via_diameter),
        "viaDrillMm": to_mm(class.via_drill),
        "nets": members.map(|(net, _)| net.name()).collect::<Value>(),
    })
}

pub(super) fn bounds(rect: Rect) -> Value {
    json!({ "xMm": to_mm(rect.min.x), "yMm": to_mm(rect.min.y), "widthMm": to_mm(rect.size().x), "heightMm": to_mm(rect.size().y) })
}

/// A proposal that was looked up. The look-up has succeeded, whatever became of the proposal.
pub(crate) fn proposal(proposal: &Proposal) -> Outcome {
    let outcome = proposal.to_outcome();
    let data = json!({ "outcome": outcome.data, "error": outcome.error });
    Outcome { ok: true, error: None, data, ..outcome }
}

pub(crate) fn threads(service: &DesignService, design: &Design, with_resolved: bool) -> Result<Outcome> {
    let mut threads = service.threads(design)?;
    threads.retain(|(thread, _)| with_resolved || thread.status != RESOLVED);
    let views = threads.iter().map(|(thread, messages)| {
        json!({
            "id": thread.id,
            "status": thread.status,
            "xMm": to_mm(thread.at.x),
            "yMm": to_mm(thread.at.y),
            "messages": messages,
            "thereNow": items_near(design, thread.at),
        })
    });
    Ok(Outcome::new(
        format!("{}.", count(threads.len(), "thread")),
        json!({ "threads": views.collect::<Value>() }),
    ))
}

fn items_near(design: &Design, place: Point) -> Value {
    let board = design.document.board();
    let is_near = |point: Point| point.distance(place) <= NEARBY as f64;
    let touches = |part: &&Footprint| {
        is_near(part.placement.at) || part.pads.iter().any(|pad| is_near(part.placement.to_board(pad.at)))
    };
    let parts = board.footprints().map(|(_, part)| part).filter(touches).map(|part| json!(part.reference));
    let tracks = board.tracks().filter(|(_, one)| is_near(nearest_on(one, place))).map(track);
    let vias = board.vias().filter(|(_, one)| is_near(one.at)).map(via);
    let violations =
        design.document.report.all().filter(|one| is_near(one.at)).map(|one| violation(board, one));
    json!({
        "parts": parts.take(NEARBY_LIMIT).collect::<Value>(),
        "traces": tracks.take(NEARBY_LIMIT).collect::<Value>(),
        "vias": vias.take(NEARBY_LIMIT).collect::<Value>(),
        "violations": violations.take(NEARBY_LIMIT).collect::<Value>(),
    })
}

/// The point of a track's chord that is nearest to a place.
fn nearest_on(track: &Track, place: Point) -> Point {
    let along = track.end - track.start;
    let towards = place - track.start;
    let dot = |a: Point, b: Point| a.x as f64 * b.x as f64 + a.y as f64 * b.y as f64;
    let share = (dot(along, towards) / dot(along, along).max(1.0)).clamp(0.0, 1.0);
    track.start + Point::new((along.x as f64 * share) as Nm, (along.y as f64 * share) as Nm)
}
