//! What holds for every input, as functions that property tests and fuzz targets share. Each
//! panics if its property is broken.

mod clutter;

use std::collections::BTreeSet;

pub use clutter::Clutter;

use crate::board::{Board, Edit, Item};
use crate::drc::{Checker, Report, Severity, check, check_exhaustively};
use crate::kicad;
use crate::route::{Options, autoroute};

/// A text is refused with a line that it has, or else read, written back byte for byte, and
/// checked the same with and without the index.
pub fn reading_loses_nothing(text: &str, project: Option<&str>) {
    match kicad::read(text, project) {
        Ok(board) => {
            assert_eq!(kicad::write(&board).board, text, "an untouched board was written differently");
            assert_eq!(check(&board), check_exhaustively(&board), "the index changed the result");
        }
        Err(error) => {
            let lines = if error.in_project { project.unwrap_or_default() } else { text }.split('\n').count();
            assert!((1..=lines).contains(&error.line) && !error.cause.is_empty(), "{error} of {lines}");
        }
    }
}

/// After each edit that `next` gives, the incremental check equals the full one, and at the end
/// the brute-force one. Undoing them all brings back the first report.
pub fn checks_agree(board: Board, mut next: impl FnMut(&Board) -> Option<Edit>) {
    let mut checker = Checker::new(board);
    let first = checker.report();
    let mut undo = Vec::new();
    while let Some(edit) = next(checker.board()) {
        undo.extend(checker.apply(edit.clone()));
        assert_eq!(checker.report(), check(checker.board()), "the incremental check differs after {edit:?}");
    }
    assert_eq!(checker.report(), check_exhaustively(checker.board()), "the index changed the result");
    assert!(checker.apply(undo.into_iter().rev().collect()).is_ok(), "undoing was refused");
    assert_eq!(checker.report(), first, "undoing did not restore the report");
}

/// Routing causes no error, changes nothing that was there but fills, and names what it leaves
/// open. Returns the routed board.
pub fn routing_is_legal(board: &Board, options: &Options) -> Board {
    let mut routed = board.clone();
    let outcome = autoroute(board, options).and_then(|it| routed.apply(it.edit).map(|_| it.open));
    let open = outcome.unwrap_or_else(|error| panic!("routing failed: {error}"));
    let before = check(board);
    let after = check(&routed);
    let known = errors(&before);
    let now = errors(&after);
    let caused: Vec<_> =
        after.violations.iter().filter(|it| now.contains(&*it.id) && !known.contains(&*it.id)).collect();
    assert!(caused.is_empty(), "routing caused {caused:#?}");
    let is_kept = |(id, item)| routed.item(id) == Some(item) || matches!(item, Item::Zone(_));
    assert!(board.items().all(is_kept) && routed.rules() == board.rules(), "routing changed the board");
    if options.nets.is_empty() {
        assert_eq!(open, after.unconnected, "the open connections were misreported");
    }
    routed
}

fn errors(report: &Report) -> BTreeSet<&str> {
    report.violations.iter().filter(|it| it.severity == Severity::Error).map(|it| it.id.as_str()).collect()
}
