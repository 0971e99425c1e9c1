//! The KiCad reader, the design-rule check and the router.

use std::time::Duration;

use arbitrary::Unstructured;
use mcprove_pcb::properties::{self, Clutter};
use mcprove_pcb::route::Options;

/// Each byte or two decide one choice, so a small change of the input is a small one of the board.
fn clutter(data: &[u8]) -> Clutter<'_> {
    let mut choices = Unstructured::new(data);
    Clutter::new(move |limit| choices.choose_index(limit).unwrap_or(0))
}

/// The input is a board and, after a line of `---`, its project. It is refused with a line and a
/// cause, or else written back byte for byte and checked the same with and without the index.
pub fn kicad_reader(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    match text.split_once("\n---\n") {
        Some((board, project)) => properties::reading_loses_nothing(board, Some(project)),
        None => properties::reading_loses_nothing(&text, None),
    }
}

/// The incremental, the full and the brute-force check agree through any edits.
pub fn drc(data: &[u8]) {
    let mut clutter = clutter(data);
    let mut edits = 0..(data.len() / 20).min(40);
    properties::checks_agree(clutter.board(1, 2), |board| edits.next().map(|_| clutter.edit(board)));
}

/// Routing adds no error, changes nothing that was there, and names what it leaves open.
pub fn router(data: &[u8]) {
    let board = clutter(data).board((data.len() / 100).min(6), (data.len() / 60).min(10));
    properties::routing_is_legal(&board, &Options { time: Duration::from_secs(1), ..Options::default() });
}
