//! The KiCad board that a design was exported from. KiCad leaves out the text on copper, the
//! openings in the solder mask, the board's minimums, the custom rules and how zones are poured.

use std::collections::{BTreeMap, BTreeSet};

use super::Design;
use crate::board::{Board, Edit, Item, Net};
use crate::geometry::{Nm, Point};

/// KiCad writes a design's lengths with six digits.
const ROUNDING: Nm = 2_000;

impl Design {
    /// Takes all but the wires and vias from the board that the design was exported from. If the two
    /// have come to differ, nothing changes, and the error says how.
    pub fn use_origin(&mut self, mut origin: Board) -> Result<(), String> {
        compare(&self.board, &origin)?;
        let wiring = origin.items().filter(|(_, item)| matches!(item, Item::Track(_) | Item::Via(_)));
        let removal = wiring.map(|(id, _)| Edit::Remove(id)).collect();
        origin.apply(removal).map_err(|error| error.to_string())?;
        let mut prewired = BTreeMap::new();
        for (id, item) in self.board.items() {
            if let Some(known) = self.prewired.get(&id) {
                prewired.insert(origin.next_id(), known.clone());
                origin.apply(Edit::Add(item.clone())).map_err(|error| error.to_string())?;
            }
        }
        self.board = origin;
        self.prewired = prewired;
        self.assumed.clear();
        Ok(())
    }
}

/// The net and the place of each pad that has a net.
fn pins(board: &Board) -> BTreeSet<(&Net, Nm, Nm)> {
    let mut pins = BTreeSet::new();
    for (_, footprint) in board.footprints() {
        for pad in footprint.pads.iter().filter(|pad| !pad.net.is_none() && pad.has_copper()) {
            let Point { x, y } = footprint.placement.to_board(pad.at);
            pins.insert((&pad.net, x, y));
        }
    }
    pins
}

fn compare(design: &Board, origin: &Board) -> Result<(), String> {
    if design.layers() != origin.layers() {
        return Err("it has other layers".to_owned());
    }
    let in_design = pins(design);
    let in_origin = pins(origin);
    for (own, others) in [(&in_design, &in_origin), (&in_origin, &in_design)] {
        for &(net, x, y) in own {
            let mut column = others.range((net, x - ROUNDING, Nm::MIN)..=(net, x + ROUNDING, Nm::MAX));
            if !column.any(|other| (other.2 - y).abs() <= ROUNDING) {
                return Err(format!("the pads of the net [{net}] differ"));
            }
        }
    }
    for &(net, ..) in &in_design {
        let [a, b] = [design, origin].map(|board| board.rules().class_of(net));
        if (a.track_width - b.track_width).abs().max((a.clearance - b.clearance).abs()) > ROUNDING {
            return Err(format!("the width or the clearance of the net [{net}] differs"));
        }
    }
    Ok(())
}
