//! The outline, and where the parts sit.

use std::collections::{HashMap, HashSet};

use mcprove_pcb::board::{Edit, Figure, Placement, Side};
use mcprove_pcb::geometry::{Point, Rect};
use schemars::JsonSchema;
use serde::Deserialize;

use super::geometry::{Mm, Polygon, Position};
use super::tool::{Call, Tier, Tool};
use crate::model::Plan;
use crate::outcome::{Problems, Result};
use crate::text::{count, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::plans("pcb_place_footprints", Tier::Changes, place).on_design().about(
            "Place parts",
            "Moves, turns or flips parts, all or none, and returns the DRC counts. Traces stay where they are.",
        ),
        Tool::plans("pcb_set_board_outline", Tier::Changes, outline).on_design().about(
            "Set the outline",
            "Replaces the board's outline and cut-outs with a rectangle (widthMm and heightMm) or a simple polygon (points).",
        ),
    ]
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BoardSide {
    Front,
    Back,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Move {
    #[serde(rename = "ref")]
    reference: String,
    x_mm: Mm,
    y_mm: Mm,
    /// Anticlockwise; unchanged by default
    #[schemars(range(min = -360, max = 360))]
    rotation_deg: Option<f64>,
    /// Unchanged by default
    side: Option<BoardSide>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Place {
    #[schemars(length(min = 1, max = 2_000))]
    moves: Vec<Move>,
    /// Pour again the zones that the parts now collide with, which is slow on a large board
    refill_zones: Option<bool>,
}

fn place(call: &Call<'_>, input: Place) -> Result<Plan> {
    let design = call.design()?;
    let mut parts = HashMap::<&str, Vec<_>>::new();
    for (id, part) in design.document.board().footprints() {
        parts.entry(&part.reference).or_default().push((id, part.placement));
    }
    let mut problems = Problems::default();
    let mut moved = HashSet::new();
    let mut edits = Vec::new();
    for one in &input.moves {
        let name = quoted(&one.reference);
        problems.require(moved.insert(&one.reference), format!("{name} is moved twice"));
        match parts.get(one.reference.as_str()).map(Vec::as_slice) {
            Some([(id, old)]) => edits.push(Edit::Place(*id, one.placement(old))),
            Some(_) => problems.add(format!("several parts are called {name}")),
            None => problems.add(format!("the board has no part {name}")),
        }
    }
    problems.finish()?;
    let summary = match input.moves.as_slice() {
        [one] => format!("Place {} at ({}, {})", quoted(&one.reference), one.x_mm.0, one.y_mm.0),
        moves => format!("Place {}", count(moves.len(), "part")),
    };
    if input.refill_zones == Some(true) {
        return Ok(Plan::edit(summary, design.document.with_refill(Edit::Batch(edits))?));
    }
    let stale = "Zones were not poured again; pass refillZones, or call pcb_update_zone when you are done.";
    let has_zones = design.document.board().zones().next().is_some();
    let warnings = if has_zones { vec![stale.to_owned()] } else { Vec::new() };
    Ok(Plan { warnings, ..Plan::edit(summary, Edit::Batch(edits)) })
}

impl Move {
    fn placement(&self, old: &Placement) -> Placement {
        let side = match self.side {
            Some(BoardSide::Front) => Side::Front,
            Some(BoardSide::Back) => Side::Back,
            None => old.side,
        };
        Placement {
            at: Point::new(self.x_mm.nm(), self.y_mm.nm()),
            angle: self.rotation_deg.unwrap_or(old.angle),
            side,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Outline {
    width_mm: Option<Mm>,
    height_mm: Option<Mm>,
    /// The rectangle's top left corner; (0, 0) by default
    origin: Option<Position>,
    /// At most half the shorter side
    corner_radius_mm: Option<Mm>,
    /// A polygon instead of a rectangle
    points: Option<Polygon>,
}

fn outline(call: &Call<'_>, input: Outline) -> Result<Plan> {
    let design = call.design()?;
    let Outline { width_mm, height_mm, origin, corner_radius_mm, points } = input;
    let mut problems = Problems::default();
    let figures = match points {
        Some(points) => {
            let is_mixed = width_mm.or(height_mm).or(corner_radius_mm).is_some() || origin.is_some();
            problems.require(!is_mixed, "give either points or a rectangle, not both");
            vec![Figure::Polygon(points.ring(&mut problems))]
        }
        None => rectangle(origin, width_mm, height_mm, corner_radius_mm, &mut problems),
    };
    problems.finish()?;
    Ok(Plan::edit("Set the board's outline", design.document.with_refill(Edit::SetOutline(figures))?))
}

pub(super) fn rectangle(
    origin: Option<Position>,
    width: Option<Mm>,
    height: Option<Mm>,
    radius: Option<Mm>,
    problems: &mut Problems,
) -> Vec<Figure> {
    let mut side = |length: Option<Mm>, name: &str| {
        problems
            .take(length.ok_or_else(|| format!("a rectangle needs {name}")))
            .map_or(0, |length| length.size(name, problems))
    };
    let size = Point::new(side(width, "widthMm"), side(height, "heightMm"));
    let radius = radius.map_or(0, |radius| radius.gap("cornerRadiusMm", problems));
    problems.require(
        radius == 0 || 2 * radius <= size.x.min(size.y),
        "cornerRadiusMm is more than half the shorter side",
    );
    let corner = origin.map_or(Point::ZERO, Position::point);
    Figure::rounded_rect(Rect::new(corner, corner + size), radius)
}
