//! The design-rule check's last word on new copper.

use std::collections::{BTreeMap, BTreeSet};

use super::run::Clock;
use super::sizes::{CrossSection, Piece};
use super::thermals::add_spoke;
use crate::board::{Board, Edit, EditError, Item, ItemId, Net, Track, Via, ViolationType};
use crate::drc::{Checker, Report, Status, Violation};
use crate::geometry::Shape;

/// A pad lacks no more spokes than this.
const SPOKE_ROUNDS: usize = 4;

/// The board as it was given.
pub(super) struct Baseline {
    /// The ids of its errors.
    errors: BTreeSet<String>,
    /// Items from this id on are new.
    pub first_new: ItemId,
}

/// What was taken off the board again because it broke a rule.
#[derive(Default)]
pub(super) struct Rejected {
    /// Small pieces where single tracks and vias were at fault.
    pub places: Vec<Piece>,
    /// The nets that broke a rule as a whole, each with the check's message.
    pub nets: BTreeMap<Net, String>,
}

fn is_loose_end(violation: &Violation) -> bool {
    matches!(violation.kind, ViolationType::TrackDangling | ViolationType::ViaDangling)
}

impl Baseline {
    pub fn new(board: &Board, report: &Report) -> Self {
        Self { errors: report.errors().map(|it| it.id.clone()).collect(), first_new: board.next_id() }
    }

    /// The errors that the board did not have, leaving aside open connections.
    pub fn new_errors(&self, report: Report) -> Vec<Violation> {
        let mut violations = report.violations;
        violations
            .retain(|it| it.status == Status::Active && it.is_severe() && !self.errors.contains(&it.id));
        violations
    }

    /// The edit that removes the new tracks and vias of these nets.
    pub fn removal(&self, board: &Board, nets: &BTreeSet<&Net>) -> Edit {
        let is_listed = |item: &Item| matches!(item, Item::Track(Track { net, .. }) | Item::Via(Via { net, .. }) if nets.contains(net));
        let listed = board.items().filter(|&(id, item)| id >= self.first_new && is_listed(item));
        listed.map(|(id, _)| Edit::Remove(id)).collect()
    }

    /// Removes new copper until none of it breaks a rule. Pours are not looked at, since they give way.
    pub fn reject_faults(&self, checker: &mut Checker, rejected: &mut Rejected) -> Result<(), EditError> {
        loop {
            let board = checker.board();
            let mut items = BTreeSet::new();
            let mut nets = BTreeSet::new();
            let mut faults = self.new_errors(checker.report());
            faults.retain(|it| !is_loose_end(it) && !it.involves_pour(board));
            for fault in &faults {
                let newest = fault.subjects.iter().map(|it| it.item).filter(|&id| id >= self.first_new).max();
                if fault.kind.is_about_whole_net() {
                    for subject in &fault.subjects {
                        nets.insert(&subject.net);
                        rejected.nets.entry(subject.net.clone()).or_insert_with(|| fault.message.clone());
                    }
                } else if let Some(id) = newest {
                    items.insert(id);
                    rejected.places.extend(board.item(id).and_then(|item| place_of_fault(item, fault)));
                }
            }
            let edit = if items.is_empty() {
                self.removal(board, &nets)
            } else {
                items.into_iter().map(Edit::Remove).collect()
            };
            if edit.is_empty() {
                return Ok(());
            }
            checker.apply(edit)?;
        }
    }

    /// Adds tracks to the pads whose pours have come to reach them with too few spokes.
    pub fn mend_thermals(&self, checker: &mut Checker) -> Result<(), EditError> {
        for _ in 0..SPOKE_ROUNDS {
            let mut is_changed = false;
            for error in self.new_errors(checker.report()) {
                if error.kind == ViolationType::StarvedThermal {
                    is_changed |= add_spoke(checker, &error)?;
                }
            }
            if !is_changed {
                break;
            }
        }
        Ok(())
    }

    /// Takes away each new track or via with a loose end, unless a connection depends on it.
    pub fn remove_loose_ends(&self, checker: &mut Checker, clock: &Clock) -> Result<(), EditError> {
        let mut report = checker.report();
        let mut needed = BTreeSet::new();
        let mut at_once = usize::MAX;
        while clock.may_tidy() {
            let loose = report.violations.iter().filter(|it| is_loose_end(it)).map(|it| it.subjects[0].item);
            let loose: BTreeSet<ItemId> =
                loose.filter(|id| *id >= self.first_new && !needed.contains(id)).take(at_once).collect();
            if loose.is_empty() {
                break;
            }
            let undo = checker.apply(loose.iter().copied().map(Edit::Remove).collect())?;
            let after = checker.report();
            if after.unconnected.len() <= report.unconnected.len() {
                report = after;
                at_once = at_once.saturating_mul(2);
                continue;
            }
            checker.apply(undo)?;
            at_once = loose.len().div_ceil(2);
            if loose.len() == 1 {
                needed.extend(loose);
            }
        }
        Ok(())
    }
}

/// The spot on a track's centre line that is nearest to the fault, or the centre of a via.
fn place_of_fault(item: &Item, fault: &Violation) -> Option<Piece> {
    let (layer, at) = match item {
        Item::Track(track) => {
            (Some(track.layer), Shape::segment(track.start, track.end, 0).nearest_on_core(fault.at))
        }
        Item::Via(via) => (None, via.at),
        _ => return None,
    };
    Some(Piece { layer, ends: [at; 2], section: CrossSection::track(0, 0) })
}
