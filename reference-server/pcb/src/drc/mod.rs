//! The design-rule check, in full or kept up to date through edits.

mod adopt;
pub(crate) mod connect;
pub(crate) mod demand;
mod describe;
mod edge;
mod judge;
pub(crate) mod object;
pub(crate) mod scene;
mod state;
mod violation;

use std::collections::BTreeSet;

pub(crate) use judge::track_ends;
pub use violation::{Counts, ItemKind, Report, Severity, Status, Subject, Violation, ViolationType};

use self::judge::Verdicts;
use self::object::Object;
use self::state::{Search, State};
use crate::board::{Board, Edit, EditError, Item, ItemId};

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
        if collect_items(&undo, &mut changed) && !self.state.is_wasteful() {
            self.state.update(&self.board, &changed);
        } else {
            self.state = State::new(&self.board, Search::Indexed);
        }
        Ok(undo)
    }

    /// The violations that adding these items would cause, with each other or with the board.
    /// Their subjects have the ids that adding them in order would give. Dangling ends and open
    /// connections are not looked at.
    pub fn conflicts(&self, items: &[Item]) -> Result<Vec<Violation>, EditError> {
        let scene = &self.state.scene;
        let (mut proposed, mut unknown_nets) = (Vec::<Object>::new(), Vec::new());
        for (id, item) in (self.board.next_id().0..).zip(items) {
            self.board.admits(item)?;
            proposed.extend(scene.propose(&self.board, ItemId(id), item.clone(), &mut unknown_nets));
        }
        let mut verdicts = Verdicts::default();
        let numbered = || (scene.objects.len()..).zip(&proposed);
        for (number, object) in numbered() {
            let reach = scene.reach(object);
            verdicts.judge_alone((number, object), self.board.rules());
            scene.near(reach, object.layers, |other| {
                if self.state.is_present(other) {
                    verdicts.judge_pair(
                        (number, object),
                        (other, &scene.objects[other]),
                        &scene.spacing,
                        self.board.rules(),
                    );
                }
            });
            for earlier in numbered().take_while(|earlier| earlier.0 < number) {
                if earlier.1.layers.meets(object.layers) && scene.reach(earlier.1).intersects(reach) {
                    verdicts.judge_pair((number, object), earlier, &scene.spacing, self.board.rules());
                }
            }
        }
        let object = |number: usize| {
            scene.objects.get(number).unwrap_or_else(|| &proposed[number - scene.objects.len()])
        };
        Ok(describe::violations(&self.board, verdicts.findings.iter(), object))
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
