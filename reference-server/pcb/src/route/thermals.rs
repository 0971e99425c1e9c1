//! Gives a pad that its pour reaches with too few spokes a short track into that pour.

use super::net_rules::NetRules;
use crate::board::{Edit, EditError, Item, Track};
use crate::drc::object::{Object, Role};
use crate::drc::{Checker, ItemKind, Violation};
use crate::geometry::{Nm, Point, Shape, Vec2};

const DIRECTIONS: i32 = 16;
/// A track ends so many steps past the pad's gap, at most.
const STEPS: Nm = 12;
const STEP: Nm = 100_000;

/// Adds a track for a starved thermal relief, and says whether there was room for one.
pub(super) fn add_spoke(checker: &mut Checker, starved: &Violation) -> Result<bool, EditError> {
    for track in candidates(checker, starved) {
        let course = |it: &Track| (it.start, it.end, it.layer);
        let is_there = checker.board().tracks().any(|(_, other)| course(other) == course(&track));
        let item = Item::from(track);
        if !is_there && checker.conflicts(std::slice::from_ref(&item))?.is_empty() {
            checker.apply(Edit::Add(item))?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// Straight tracks from the middle of the pad into the pour, the best first: one that makes a new way
/// for the current, before one that only strengthens a spoke.
fn candidates(checker: &Checker, starved: &Violation) -> Vec<Track> {
    let scene = &checker.state.scene;
    let subject = |kind| starved.subjects.iter().find(|subject| subject.kind == kind);
    let Some((pad, zone)) = subject(ItemKind::Pad).zip(subject(ItemKind::Zone)) else { return Vec::new() };
    let rules = NetRules::new(checker, &pad.net, false);
    let mut ranked = Vec::new();
    for layer in (zone.layers & pad.layers).iter() {
        let objects =
            |item| scene.objects[scene.of_item(item)].iter().filter(move |it| it.layers.contains(layer));
        let fills: Vec<&Object> = objects(zone.item).filter(|it| it.role == Role::Fill).collect();
        let is_pad = |it: &&Object| it.role == Role::Pad && !it.plating && it.anchor() == pad.anchor;
        let Some((land, fill)) = objects(pad.item).find(is_pad).zip(fills.first()) else { continue };
        let Some(relief) = scene.rulebook.relief(land, fill) else { continue };
        let Some(widths) = rules.widths(layer, &land.shape) else { continue };
        let start = land.shape.bounds().center();
        let is_poured = |at: Point| fills.iter().any(|fill| fill.shape.touches(&Shape::circle(at, 0)));
        for direction in 0..DIRECTIONS {
            let along =
                Vec2::polar(1.0, f64::from(direction) * std::f64::consts::TAU / f64::from(DIRECTIONS));
            let ray = || (1..).map(|step| start + (along * (step * STEP) as f64).round());
            let is_past =
                |at: &Point, gap: Nm| land.shape.gap_below(&Shape::circle(*at, 0), gap.max(1)).is_none();
            let mut beyond = ray().skip_while(|at| !is_past(at, relief.gap + STEP / 2)).take(STEPS as usize);
            let Some(end) = beyond.find(|&at| is_poured(at)) else { continue };
            let is_on_spoke = ray().find(|at| is_past(at, relief.gap / 3)).is_some_and(is_poured);
            for width in [widths.full, widths.full.midpoint(widths.least), widths.least] {
                let rank = (is_on_spoke, -width, direction % 2, start.distance(end) as Nm);
                ranked.push((rank, Track::new(start, end, width, layer, pad.net.clone())));
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, track)| track).collect()
}
