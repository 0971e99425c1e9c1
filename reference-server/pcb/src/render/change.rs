//! What differs between two states of a board.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use serde::Serialize;

use super::drawing::{DrawnShape, corners, shapes};
use super::{Colour, Picture, View, png};
use crate::board::{Board, Item, ItemId, Keepout};
use crate::drc::object::{Object, Role};
use crate::drc::scene::Scene;
use crate::drc::{Report, Status, Violation};
use crate::geometry::{Nm, Point, Rect, to_mm};

const REMOVED: Colour = [255, 70, 70, 255];
const ADDED: Colour = [70, 240, 110, 255];
const MARKED: Colour = [255, 235, 60, 255];
/// Laid over the rest of the board, so that the change stands out.
const VEIL: Colour = [34, 40, 46, 185];
/// How much of the board is shown round the change.
const MARGIN: Nm = 4_000_000;
const LINE_LIMIT: usize = 500;

/// The items that an edit removes and adds, and the violations that it affects. It serialises as the
/// JSON that the viewer lays over a board.
#[derive(Serialize)]
pub struct Change {
    /// One sentence for each item and violation, up to a limit, and then how many are left.
    lines: Vec<String>,
    bounds: [i64; 4],
    removed: Vec<DrawnShape>,
    added: Vec<DrawnShape>,
    #[serde(skip)]
    objects: [Vec<Object>; 2],
    #[serde(skip)]
    places: Vec<Point>,
    #[serde(skip)]
    area: Rect,
}

impl Change {
    pub fn new((before, old_report): (&Board, &Report), (after, new_report): (&Board, &Report)) -> Self {
        let mut lines = Vec::new();
        for (id, item) in differing(before, after) {
            let verb = if after.item(id).is_some() { "Changes" } else { "Removes" };
            lines.push(format!("{verb} {}", describe(id, item)));
        }
        for (id, item) in differing(after, before) {
            if before.item(id).is_none() {
                lines.push(format!("Adds {}", describe(id, item)));
            }
        }
        let objects = [differing_objects(before, after), differing_objects(after, before)];
        let affected = affected(old_report, new_report);
        lines.extend(affected.iter().map(|(verb, violation)| format!("{verb}: {}", violation.message)));
        if lines.len() > LINE_LIMIT {
            let more = lines.split_off(LINE_LIMIT).len();
            lines.push(format!("and {more} more"));
        }
        let places: Vec<Point> = affected.iter().map(|(_, violation)| violation.at).collect();
        let mut area = Rect::enclosing(objects.iter().flatten().map(|object| object.shape.bounds()));
        if area.is_empty() {
            area = Rect::around(places.iter().copied());
        }
        let [removed, added] = objects.each_ref().map(|objects| objects.iter().flat_map(shapes).collect());
        Self { lines, bounds: corners(area), removed, added, objects, places, area }
    }

    /// The place of the change on the board as it was before: red what goes, green what comes, and
    /// rings round the violations. It is twice as wide as high.
    pub fn png(&self, before: &Board, pixels: u32) -> io::Result<Vec<u8>> {
        let area = if self.area.is_empty() { before.bounds() } else { Some(self.area) };
        let window = area.map(|area| {
            let size = area.inflated(MARGIN).size();
            let half_height = size.y.max(size.x / 2) / 2;
            let half = Point::new(2 * half_height, half_height);
            Rect::new(area.center() - half, area.center() + half)
        });
        let mut picture = Picture::new(before, &View { window, pixels, ..View::default() });
        picture.mark(vec![picture.window.corners().to_vec()], true, 0, VEIL);
        for (objects, colour) in self.objects.iter().zip([REMOVED, ADDED]) {
            for object in objects {
                picture.highlight(object, colour);
            }
        }
        for &place in &self.places {
            picture.mark(vec![picture.ring(place, 9.0)], false, picture.pixels(2.0), MARKED);
        }
        png::encode(&picture)
    }
}

impl Picture<'_> {
    /// Draws an object in one colour, and wide enough to be seen.
    fn highlight(&mut self, object: &Object, mut colour: Colour) {
        if matches!(object.role, Role::Fill | Role::Keepout(_) | Role::Courtyard) {
            colour[3] = 90;
        }
        object.shape.each_member(&mut |shape| {
            let (path, filled) = self.path(shape);
            let width = if filled { 2 * shape.radius } else { (2 * shape.radius).max(self.pixels(3.0)) };
            self.mark(vec![path], filled, width, colour);
        });
    }
}

/// The items of a board that the other does not have as they are.
fn differing<'a>(board: &'a Board, other: &'a Board) -> impl Iterator<Item = (ItemId, &'a Item)> {
    board
        .items()
        .filter(|(id, item)| !other.item(*id).is_some_and(|it| std::ptr::eq(it, *item) || it == *item))
}

fn differing_objects(board: &Board, other: &Board) -> Vec<Object> {
    let drawable = |item: &Item| match item {
        // With nothing poured, only its outline can show where it is.
        Item::Zone(zone) if zone.fills.is_empty() => {
            Keepout { outline: zone.outline.clone(), ..Keepout::new(zone.layers, Vec::new()) }.into()
        }
        other => other.clone(),
    };
    let items: Vec<Arc<Item>> = differing(board, other).map(|(_, item)| Arc::new(drawable(item))).collect();
    let part = Board::from_parts(board.layers(), board.rules().clone(), &items);
    Scene::new(&part).objects
}

fn describe(id: ItemId, item: &Item) -> String {
    let place = |point: Point| format!("({:.2}, {:.2})", to_mm(point.x), to_mm(point.y));
    match item {
        Item::Footprint(part) => format!("part {} at {}", part.reference, place(part.placement.at)),
        Item::Track(track) => {
            let [start, end] = [track.start, track.end].map(place);
            format!("trace {id} [{}] on {} from {start} to {end}", track.net.name(), track.layer)
        }
        Item::Via(via) => format!("via {id} [{}] at {}", via.net.name(), place(via.at)),
        Item::Zone(zone) => format!("zone {id} [{}] {}", zone.net.name(), zone.name),
        Item::Keepout(keepout) => format!("keepout {id} {}", keepout.name),
        Item::Graphic(graphic) => format!("graphic {id} on {}", graphic.surface),
        Item::Text(text) => format!("text {:?}", text.text),
    }
}

/// The violations that come, go or change their status, each with the verb for that.
fn affected<'a>(before: &'a Report, after: &'a Report) -> Vec<(&'static str, &'a Violation)> {
    let mut earlier: HashMap<&str, Status> = before.all().map(|one| (one.id.as_str(), one.status)).collect();
    let mut affected = Vec::new();
    for violation in after.all() {
        let verb = match (earlier.remove(violation.id.as_str()), violation.status) {
            (Some(old), new) if old == new => continue,
            (None, _) => "Causes",
            (_, Status::Waived) => "Waives",
            (_, Status::Active) => "Shows again",
            _ => "Hides",
        };
        affected.push((verb, violation));
    }
    affected
        .extend(before.all().filter(|one| earlier.contains_key(one.id.as_str())).map(|one| ("Ends", one)));
    affected
}
