//! Edits, violation ids, waivers, and the query for proposed copper.

use mcprove_pcb::board::{Board, Edit, EditError, Item, ItemId, Layer, Rings, Via};
use mcprove_pcb::drc::{self, Checker, Counts, Severity, ViolationType};
use mcprove_pcb::properties;

use crate::support::*;

fn waive(violation: &str, reason: Option<&str>) -> Edit {
    Edit::Waive { violation: violation.to_owned(), reason: reason.map(str::to_owned) }
}

#[test]
fn a_refused_batch_changes_nothing() {
    let mut checker = Checker::new(sampler(6));
    let batch =
        Edit::Batch(vec![Edit::Remove(ItemId(0)), Edit::add(via((3.0, 9.0), "A")), Edit::Remove(ItemId(99))]);
    assert_eq!(checker.apply(batch), Err(EditError::NoSuchItem(ItemId(99))));
    assert_eq!((checker.board(), checker.board().next_id()), (&sampler(6), sampler(6).next_id()));
    assert_eq!(checker.report(), drc::check(&sampler(6)));
}

#[test]
fn equally_bad_places_are_reported_the_same_after_an_edit() {
    let ringed = |place, net, rings| Item::from(Via { rings, ..via(place, net) });
    for rings in [Rings::All, Rings::EndsAndUsed] {
        let vias = [ringed((5.0, 5.0), "A", Rings::EndsAndUsed), ringed((5.3, 5.0), "", rings)];
        let board = board_with(vias);
        let mut again = board.items().map(|(id, item)| Edit::Put(id, item.clone()));
        properties::checks_agree(board.clone(), |_| again.next());
    }
}

#[test]
fn what_cannot_be_represented_is_refused() {
    let refusal = |edit| sampler(6).apply(edit).unwrap_err().to_string();
    assert_eq!(refusal(Edit::add(via((3000.0, 0.0), "A"))), "3000 mm is beyond the limit of 2147 mm");
    let buried = track_on(Layer::inner(3).unwrap(), (1.0, 1.0), (2.0, 2.0), "A");
    assert_eq!(refusal(Edit::Add(buried)), "the board has no layer In3.Cu");
    assert_eq!(refusal(Edit::SetLayerCount(2)), "the board has no layer In1.Cu");
    assert!(refusal(Edit::SetLayerCount(34)).contains("from 2 to 32"));
    assert_eq!(Board::new(32).unwrap().layers().len(), 32);
}

/// Stored waivers name these, so they must not change in a later release.
#[test]
fn ids_are_fixed() {
    assert_eq!(
        ids(&sampler(6)),
        ["clearance-17e63ab382cb", "clearance-d6aaee65e3cc", "unconnected_items-852a9f0d113c"]
    );
}

#[test]
fn ids_survive_unrelated_edits_and_renumbering() {
    let mut board = sampler(6);
    let (first, item) = board.items().next().map(|(id, item)| (id, item.clone())).unwrap();
    board.apply(Edit::Batch(vec![Edit::Remove(first), Edit::Add(item)])).unwrap();
    board.add(smd("TP1", (25.0, 15.0), "NEW")).unwrap();
    assert_eq!(ids(&reread(&board)), ids(&sampler(6)));
}

#[test]
fn counts_tell_active_waived_and_hidden_apart() {
    let ignoring = with_rules(sampler(6), |rules| {
        rules.severities.insert(ViolationType::UnconnectedItems, Severity::Ignore);
    });
    let id = ids(&ignoring).remove(0);
    let mut checker = Checker::new(ignoring);
    checker.apply(waive(&id, Some("coated"))).unwrap();
    assert_eq!(checker.report().counts(), Counts { active: 1, waived: 1, hidden: 1, raw: 3 });
    assert_eq!(checker.report().errors().count(), 1);
    checker.apply(waive(&id, None)).unwrap();
    assert_eq!(checker.report().counts(), Counts { active: 2, waived: 0, hidden: 1, raw: 3 });
}

#[test]
fn a_waiver_never_covers_a_short() {
    let mut board = board_with([smd("R1", (5.0, 5.0), "A"), smd("R2", (5.9, 5.0), "B")]);
    for id in ids(&board) {
        board.apply(waive(&id, Some("on purpose"))).unwrap();
    }
    let left: Vec<_> = drc::check(&board).errors().map(|it| it.kind.name()).collect();
    assert_eq!(left, ["shorting_items"]);
}

#[test]
fn proposed_copper_gets_the_violations_that_adding_it_would_bring() {
    let mut checker = Checker::new(board_with([smd("R1", (5.0, 5.0), "A")]));
    assert_eq!(checker.conflicts(&[track((1.0, 5.8), (9.0, 5.8), "B")]).unwrap(), []);
    let proposal = [track((1.0, 5.7), (9.0, 5.7), "B"), track((8.0, 2.0), (8.0, 9.0), "C")];
    let foreseen = checker.conflicts(&proposal).unwrap();
    checker.apply(proposal.into_iter().map(Edit::Add).collect()).unwrap();
    assert_eq!(foreseen.iter().map(|it| it.kind.name()).collect::<Vec<_>>(), faults(checker.board()));
    assert_eq!(foreseen, checker.report().violations[..2]);
}
