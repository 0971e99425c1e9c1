//! Boards and edits to measure with.
use mcprove_pcb::board::{Board, Edit, Item, ItemId, Placement, Track, Via};
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::geometry::Point;
use mcprove_pcb::route::{Options, autoroute};

/// A routed and poured board of about a thousand items, to make panels from.
pub fn routed_tile() -> anyhow::Result<Board> {
    let mut board = generate::board(&Recipe { seed: 1, slots: 20, layers: 4, pour: true })?;
    board.apply(autoroute(&board, &Options::default())?.edit)?;
    Ok(board)
}

/// Pads, tracks and vias.
pub fn item_count(board: &Board) -> usize {
    let pads: usize = board.footprints().map(|(_, footprint)| footprint.pads.len()).sum();
    pads + board.tracks().count() + board.vias().count()
}

/// Edits that each move one track, via or footprint by 0.1 mm, spread evenly over the board's items.
pub fn nudges(board: &Board, count: usize) -> Vec<Edit> {
    let by = Point::mm(0.1, 0.0);
    let nudge = |(id, item): (ItemId, &Item)| match item {
        Item::Track(it) => Some(Edit::Put(id, Track { end: it.end + by, ..it.clone() }.into())),
        Item::Via(it) => Some(Edit::Put(id, Via { at: it.at + by, ..it.clone() }.into())),
        Item::Footprint(it) => Some(Edit::Place(id, Placement { at: it.placement.at + by, ..it.placement })),
        _ => None,
    };
    board.items().step_by(board.items().count().div_ceil(count).max(1)).filter_map(nudge).collect()
}
