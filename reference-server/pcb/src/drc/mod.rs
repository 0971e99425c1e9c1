//! The design-rule check, in full or kept up to date through edits.

mod adopt;
mod alone;
pub(crate) mod connect;
mod contact;
mod coupling;
pub(crate) mod custom;
pub(crate) mod demand;
mod describe;
mod edge;
mod exclusion;
mod finding;
mod judge;
mod lengths;
mod mask;
pub(crate) mod object;
mod parts;
mod query;
pub(crate) mod rulebook;
pub(crate) mod scene;
mod silk;
mod state;
mod thermal;
mod ties;
mod violation;
mod zones;

use std::collections::BTreeSet;

pub(crate) use custom::{Constraint, ConstraintKind};
pub use violation::{Counts, ItemKind, Report, Status, Subject, Unapplied, Violation};

use self::state::{Search, State};
use crate::board::{Board, Edit, EditError, ItemId};
pub use crate::board::{Severity, ViolationType};

/// Checks a whole board.
pub fn check(board: &Board) -> Report {
    State::new(board, Search::Indexed).report(board)
}

/// Like [`check`], but compares every object with every other. It is there to test the index.
pub fn check_exhaustively(board: &Board) -> Report {
    State::new(board, Search::Exhaustive).report(board)
}

/// A board together with its check, which each edit updates by looking only at what changed.
#[derive(Clone, Debug)]
pub struct Checker {
    board: Board,
    pub(crate) state: State,
}

impl Checker {
    /// Runs the full check.
    pub fn new(board: Board) -> Self {
        Self { state: State::new(&board, Search::Indexed), board }
    }

    pub fn board(&self) -> &Board {
        &self.board
    }

    pub fn into_board(self) -> Board {
        self.board
    }

    /// Always equal to [`check`] of the board as it is now.
    pub fn report(&self) -> Report {
        self.state.report(&self.board)
    }

    /// Like [`Board::apply`].
    pub fn apply(&mut self, edit: Edit) -> Result<Edit, EditError> {
        let undo = self.board.apply(edit)?;
        let mut changed = BTreeSet::new();
        let is_updated = collect_items(&undo, &mut changed)
            && !self.state.is_wasteful()
            && self.state.update(&self.board, &changed);
        if !is_updated {
            self.state = State::new(&self.board, Search::Indexed);
        }
        Ok(undo)
    }
}

/// Collects the items that an undoing edit names. False if it changes rules or layers.
fn collect_items(undo: &Edit, items: &mut BTreeSet<ItemId>) -> bool {
    match undo {
        Edit::Put(id, _) | Edit::Remove(id) => {
            items.insert(*id);
            true
        }
        Edit::Waive { .. } => true,
        Edit::Batch(edits) => edits.iter().all(|edit| collect_items(edit, items)),
        _ => false,
    }
}
