//! Seeded boards of any size, for tests and benchmarks.

mod faults;
mod parts;

pub use faults::Fault;

use crate::board::{
    Board, Edit, EditError, Figure, Footprint, Item, Keepout, Layer, Layers, Net, NetClass, Pad, Placement,
    Rules, Side, Text, Track, Via, Zone,
};
use crate::geometry::{Nm, Point, Rect};
use crate::random::Random;

/// The side of the square that holds one large part or four small ones.
const SLOT: Nm = 14_000_000;
/// Between the slots and the outline, with room for mounting holes.
const RIM: Nm = 6_000_000;

/// What kind of board to make. The same recipe always gives the same board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub seed: u64,
    /// Each slot is 14 mm square and has about 14 pads.
    pub slots: usize,
    pub layers: u8,
    /// Whether it has an unfilled ground zone: on the back, or on the first inner layer.
    pub pour: bool,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { seed: 0, slots: 6, layers: 2, pour: false }
    }
}

/// A placed board with no tracks, whose only violations are its open connections. It has parts on
/// both sides and at odd angles, mounting holes, a keepout, copper text and two net classes.
pub fn board(recipe: &Recipe) -> Result<Board, EditError> {
    let mut random = Random(recipe.seed);
    let columns = (recipe.slots as f64 * 1.4).sqrt().ceil().max(1.0) as usize;
    let size = Point::new(columns as Nm, recipe.slots.div_ceil(columns).max(1) as Nm) * SLOT;
    let outline = Rect::new(Point::ZERO, size + Point::new(RIM, RIM) * 2);
    let mut board = Board::new(recipe.layers)?;
    board.apply(Edit::SetRules(Box::new(rules())))?;
    board.apply(Edit::SetOutline(Figure::rounded_rect(outline, RIM / 3)))?;
    let mut slots: Vec<Vec<Footprint>> = (0..recipe.slots)
        .map(|slot| {
            let corner = Point::new((slot % columns) as Nm, (slot / columns) as Nm) * SLOT;
            fill_slot(corner + Point::new(RIM + SLOT / 2, RIM + SLOT / 2), &mut random)
        })
        .collect();
    wire(&mut slots, columns, &mut random);
    for (number, footprint) in (1..).zip(slots.into_iter().flatten()) {
        board.add(Footprint { reference: format!("{}{number}", footprint.reference), ..footprint })?;
    }
    add_rim_items(&mut board, outline, recipe)?;
    Ok(board)
}

/// Copies of a board's footprints, tracks, vias and zones side by side, each with nets of its own,
/// inside one outline. It turns a small routed board into a large one.
pub fn panel(board: &Board, columns: u16, rows: u16) -> Result<Board, EditError> {
    let bounds = board.bounds().ok_or_else(|| EditError::Invalid("the board has no outline".to_owned()))?;
    let offset = |x: u16, y: u16| Point::new(bounds.size().x * Nm::from(x), bounds.size().y * Nm::from(y));
    let mut panel = Board::new(board.layers().len() as u8)?;
    let mut rules = board.rules().clone();
    for (x, y) in (0..rows).flat_map(|y| (0..columns).map(move |x| (x, y))) {
        let rename =
            |net: &Net| if net.is_none() { net.clone() } else { format!("/{x}.{y}/{net}").as_str().into() };
        let classes = board.rules().assignments.iter().map(|(net, class)| (rename(net), class.clone()));
        rules.assignments.extend(classes);
        let copies = board.items().filter_map(|(_, item)| copy(item, offset(x, y), rename));
        panel.apply(copies.map(Edit::Add).collect())?;
    }
    panel.apply(Edit::SetRules(Box::new(rules)))?;
    let outline = Rect::new(bounds.min, bounds.min + offset(columns, rows));
    panel.apply(Edit::SetOutline(Figure::rounded_rect(outline, 0)))?;
    Ok(panel)
}

fn copy(item: &Item, offset: Point, rename: impl Fn(&Net) -> Net) -> Option<Item> {
    let shift = |point: Point| point + offset;
    Some(match item {
        Item::Footprint(footprint) => {
            let mut footprint = footprint.clone();
            footprint.placement.at = shift(footprint.placement.at);
            for pad in &mut footprint.pads {
                pad.net = rename(&pad.net);
            }
            Item::Footprint(footprint)
        }
        Item::Track(track) => {
            let start = shift(track.start);
            let mid = track.mid.map(shift);
            let end = shift(track.end);
            Track { start, mid, end, net: rename(&track.net), ..*track }.into()
        }
        Item::Via(via) => Via { at: shift(via.at), net: rename(&via.net), ..via.clone() }.into(),
        Item::Zone(zone) => Zone { net: rename(&zone.net), ..zone.map(shift) }.into(),
        _ => return None,
    })
}

fn rules() -> Rules {
    let class = |name: &str, track_width| NetClass {
        name: name.to_owned(),
        clearance: 200_000,
        track_width,
        via_diameter: 600_000,
        via_drill: 300_000,
    };
    Rules {
        min_track_width: 150_000,
        edge_clearance: 300_000,
        default_class: class("Default", 200_000),
        classes: vec![class("Power", 400_000)],
        assignments: ["GND", "VCC"].map(|net| (net.into(), "Power".to_owned())).into(),
        ..Rules::default()
    }
}

fn fill_slot(center: Point, random: &mut Random) -> Vec<Footprint> {
    let is_large = random.below(5) < 3;
    let quarter = Point::new(SLOT / 4, SLOT / 4);
    let places =
        if is_large { vec![center] } else { Rect::new(center - quarter, center + quarter).corners().into() };
    let place = |at: Point| {
        let part = if is_large { parts::large(random) } else { parts::small(random) };
        // Off any grid, as placement by hand or by an importer leaves parts.
        let mut jitter = || random.below(400_000) as Nm - 200_000;
        let at = at + Point::new(jitter(), jitter());
        let slant = if random.below(8) == 0 { [45.0, 30.0][random.below(2)] } else { 0.0 };
        let side = if random.below(6) == 0 { Side::Back } else { Side::Front };
        part.placed(Placement { at, angle: 90.0 * random.below(4) as f64 + slant, side })
    };
    places.into_iter().map(place).collect()
}

/// Puts a quarter of the pads on power, and most others on nets of two to four in nearby slots.
fn wire(slots: &mut [Vec<Footprint>], columns: usize, random: &mut Random) {
    let mut free: Vec<Vec<&mut Pad>> =
        slots.iter_mut().map(|slot| slot.iter_mut().flat_map(|part| &mut part.pads).collect()).collect();
    for pads in &mut free {
        random.shuffle(pads);
    }
    let mut turns: Vec<usize> = (0..free.len()).flat_map(|slot| vec![slot; free[slot].len()]).collect();
    random.shuffle(&mut turns);
    for (number, slot) in turns.into_iter().enumerate() {
        let Some(first) = free[slot].pop() else { continue };
        let (net, others): (Net, usize) = match random.below(20) {
            0..5 => ("GND".into(), 0),
            5..8 => ("VCC".into(), 0),
            8..11 => continue,
            draw => {
                (format!("N{number}").as_str().into(), 1 + usize::from(draw > 16) + usize::from(draw > 18))
            }
        };
        for _ in 0..others {
            let mut near = |place: usize| (place + random.below(3)).saturating_sub(1);
            let neighbour = near(slot / columns) * columns + near(slot % columns).min(columns - 1);
            if let Some(pad) = free.get_mut(neighbour).and_then(Vec::pop) {
                pad.net = net.clone();
            }
        }
        first.net = net;
    }
}

/// Adds what lies in the rim, and the pour.
fn add_rim_items(board: &mut Board, outline: Rect, recipe: &Recipe) -> Result<(), EditError> {
    for (number, at) in (1..).zip(outline.inflated(-RIM / 2).corners()) {
        let hole = Footprint::new(&format!("H{number}"), vec![Pad::hole(Point::ZERO, 2_700_000)]);
        board.add(hole.placed(Placement::at(at)))?;
    }
    let top = Point::new(outline.center().x, RIM / 2);
    let size = Point::mm(1.5, 1.5);
    let thickness = 250_000;
    board.add(Text {
        text: "REV A".to_owned(),
        at: top,
        size,
        thickness,
        line_spacing: 1.0,
        ..Text::default()
    })?;
    let bottom = Point::new(top.x, outline.max.y - RIM / 2);
    board.add(Keepout::new(Layers::ALL, Rect::new(bottom, bottom).inflated(RIM / 3).corners().into()))?;
    if recipe.pour {
        let layer = Layer::inner(1).filter(|_| recipe.layers > 2).unwrap_or(Layer::BACK);
        board.add(Zone::new("GND", layer, outline.corners().into()))?;
    }
    Ok(())
}
