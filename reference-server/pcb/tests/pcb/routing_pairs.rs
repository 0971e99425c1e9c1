//! The autorouter on differential pairs.

use mcprove_pcb::board::{Board, Footprint, Item, Keepout, Layer, Layers, Pad, PadForm, Placement};
use mcprove_pcb::drc;
use mcprove_pcb::geometry::mm;
use mcprove_pcb::route::{Options, autoroute};

use crate::routing_rules::{case, routed, tracks};
use crate::support::*;

/// Two pads 0.65 apart, of which the first is the upper.
fn pins(place: Xy, [first, second]: [&str; 2]) -> Item {
    let pad = |y, net| Pad::smd(net, at((0.0, y)), PadForm::Rect, at((1.0, 0.35))).with_net(net);
    Footprint::new("J1", vec![pad(-0.325, first), pad(0.325, second)]).placed(Placement::at(at(place))).into()
}

/// Whether the check finds all pairs at this gap, but for so many millimetres.
fn is_coupled(board: &Board, gap: f64, uncoupled: f64) -> bool {
    let rules = format!(
        "(rule r (constraint diff_pair_gap (min {:.3}mm) (max {:.3}mm)) (constraint diff_pair_uncoupled (max {uncoupled}mm)))",
        gap - 0.002,
        gap + 0.002
    );
    found(&with_custom(board, &rules), drc::ViolationType::DiffPairUncoupledLengthTooLong).is_empty()
}

#[test]
fn a_pair_goes_round_a_hole_together_at_its_gap() {
    let routed = routed(&case("usb_pair"), 0);
    assert!(is_coupled(&routed, 0.25, 3.0) && !is_coupled(&routed, 0.3, 3.0));
}

#[test]
fn a_pair_has_the_width_and_gap_that_its_class_or_a_rule_sets() {
    let board = board_with([pins((5.0, 5.0), ["CK_P", "CK_N"]), pins((35.0, 22.0), ["CK_P", "CK_N"])]);
    let by_class = with_rules(board.clone(), |rules| {
        rules.pair_widths.insert("Default".into(), mm(0.22));
        rules.pair_gaps.insert("Default".into(), mm(0.13));
    });
    let rule = r#"(rule r (condition "A.inDiffPair('CK')")
        (constraint track_width (opt 0.3mm)) (constraint diff_pair_gap (opt 0.35mm)))"#;
    for (board, width, gap) in [(by_class, 0.22, 0.13), (with_custom(&board, rule), 0.3, 0.35)] {
        let routed = routed(&board, 0);
        assert!(routed.tracks().all(|(_, track)| track.width == mm(width)), "{width}");
        assert!(is_coupled(&routed, gap, 4.0), "{gap}");
    }
}

#[test]
fn a_pair_changes_layer_and_side_and_stays_together() {
    let wall = Keepout::new(Layer::FRONT, square((19.0, -1.0), (21.0, 31.0)));
    let board = board_with([pins((5.0, 15.0), ["D+", "D-"]), pins((35.0, 15.0), ["D-", "D+"]), wall.into()]);
    assert!(is_coupled(&routed(&board, 0), 0.25, 10.0));
}

#[test]
fn a_pair_that_has_to_part_is_completed_with_a_note() {
    let walls = [(-1.0, 4.8), (5.2, 24.8), (25.2, 31.0)];
    let [top, middle, bottom] =
        walls.map(|(top, bottom)| Keepout::new(Layers::ALL, square((3.5, top), (36.5, bottom))).into());
    let ends = [(1.5, 15.0), (38.5, 15.0)].map(|place| pins(place, ["D+", "D-"]));
    let board = board_with([top, middle, bottom, ends[0].clone(), ends[1].clone()]);
    let on_front = "(rule r (constraint disallow via))";
    let routed = autoroute(&with_custom(&board, on_front), &Options::default()).unwrap();
    assert!(routed.open.is_empty() && routed.notes[0].starts_with("the pair D+ and D- runs apart for"));
}

#[test]
fn a_wide_class_keeps_its_width_though_its_nets_are_named_like_a_pair() {
    let pads = [((5.0, 13.0), "M+"), ((35.0, 13.0), "M+"), ((5.0, 17.0), "M-"), ((35.0, 17.0), "M-")];
    let board = with_rules(board_with(pads.map(|(place, net)| pin("J1", place, net))), |rules| {
        rules.default_class.track_width = mm(1.0);
        rules.pair_widths.insert("Default".into(), mm(0.15));
    });
    assert!(tracks(&routed(&board, 0), "M+").iter().all(|track| track.width == mm(1.0)));
}
