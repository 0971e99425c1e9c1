//! Distances to every kind of shape, against figures worked out on paper.

use std::f64::consts::SQRT_2;

use mcprove_pcb::board::{
    Drill, Figure, Fill, Footprint, Item, Layer, Pad, PadForm, Placement, Side, Stroke, Track, Zone,
};
use mcprove_pcb::drc::{Checker, ViolationType};
use mcprove_pcb::geometry::{Point, mm, to_mm};

use crate::support::*;

/// The gap that a check of this type measures between two items.
fn gap(kind: ViolationType, items: [Item; 2]) -> f64 {
    let board =
        with_rules(board_with(items), |it| (it.min_clearance, it.hole_clearance) = (mm(9.0), mm(9.0)));
    to_mm(found(&board, kind)[0].actual.unwrap())
}

/// Copper of no size, at this offset from (10, 10).
fn probe(layer: Layer, (x, y): Xy) -> Item {
    let point = at((10.0 + x, 10.0 + y));
    Track::new(point, point, 0, layer, "PROBE").into()
}

#[track_caller]
fn assert_near(measured: f64, expected: f64) {
    assert!((measured - expected).abs() < 3e-6, "measured {measured}, expected {expected}");
}

#[test]
fn pads_of_every_form() {
    let line = Stroke { figure: Figure::Line([Point::ZERO, at((0.0, 4.0))]), width: mm(1.0), filled: false };
    let chamfered = PadForm::Chamfered { ratio: 0.0, chamfer: 0.5, corners: [false, false, true, false] };
    for (form, offset, expected) in [
        (PadForm::Circle, (3.0, 4.0), 3.0),
        (PadForm::Rect, (5.0, 5.0), 5.0),
        (PadForm::Oval, (4.0, 4.0), 4.0),
        (PadForm::RoundRect { ratio: 0.25 }, (4.5, 4.5), 4.5),
        (chamfered.clone(), (3.0, 2.0), 1.5 * SQRT_2),
        (chamfered, (3.0, -2.0), SQRT_2),
        (PadForm::Trapezoid { delta: at((0.0, 2.0)) }, (5.0, 1.0), 2.0),
        (PadForm::Custom { round_anchor: false, strokes: vec![line] }, (3.0, 8.0), 4.5),
    ] {
        let pad = part("U1", (10.0, 10.0), Pad::smd("1", Point::ZERO, form, at((4.0, 2.0))).with_net("A"));
        assert_near(gap(ViolationType::Clearance, [pad, probe(Layer::FRONT, offset)]), expected);
    }
}

#[test]
fn footprints_turn_anticlockwise_and_mirror_on_the_back() {
    let footprint = Footprint::new("U1", vec![Pad { at: at((3.0, 1.0)), ..land("A") }]);
    for (angle, side, offset, expected) in [
        (90.0, Side::Front, (1.0, -6.0), 2.5),
        (0.0, Side::Back, (3.0, -4.0), 2.5),
        (45.0, Side::Front, (2.0 * SQRT_2 + 3.0, -SQRT_2), 3.0 - SQRT_2 / 2.0),
    ] {
        let placed = footprint.clone().placed(Placement { at: at((10.0, 10.0)), angle, side });
        assert_near(gap(ViolationType::Clearance, [placed.into(), probe(side.layer(), offset)]), expected);
    }
}

#[test]
fn a_slot_is_measured_along_its_length() {
    let drill = Some(Drill { size: at((3.0, 1.0)), plated: true });
    let pad = Pad { drill, ..Pad::through("1", Point::ZERO, PadForm::Oval, at((4.0, 2.0)), 0).with_net("A") };
    let items = [part("J1", (10.0, 10.0), pad), probe(Layer::BACK, (4.0, 4.0))];
    assert_near(gap(ViolationType::HoleClearance, items), 4.5);
}

#[test]
fn arcs_are_measured_as_arcs() {
    let arc = |[start, mid, end]: [Xy; 3], net: &str| {
        Item::from(Track { mid: Some(at(mid)), ..Track::new(at(start), at(end), 0, Layer::FRONT, net) })
    };
    let lower_half = || arc([(5.0, 10.0), (10.0, 15.0), (15.0, 10.0)], "A");
    for (other, expected) in [
        (probe(Layer::FRONT, (3.6, 4.8)), 1.0),
        (probe(Layer::FRONT, (0.0, 1.0)), 4.0),
        (probe(Layer::FRONT, (2.0, -4.0)), 5.0),
        (track((0.5, 17.0), (30.0, 17.0), "B"), 1.9),
        (arc([(7.0, 10.0), (10.0, 13.0), (13.0, 10.0)], "B"), 2.0),
        (arc([(13.0, 18.0), (16.0, 15.0), (19.0, 18.0)], "B"), 2.0),
    ] {
        assert_near(gap(ViolationType::Clearance, [lower_half(), other]), expected);
    }
    let crossing = arc([(10.0, 14.0), (12.0, 16.0), (10.0, 18.0)], "B");
    assert_eq!(found(&board_with([lower_half(), crossing]), ViolationType::ShortingItems).len(), 1);
}

#[test]
fn a_fill_of_many_points_has_the_right_inside() {
    // A comb of a hundred slanted teeth, in a unit that puts probes on its index's own lines.
    let unit = |x: i64, y: i64| Point::new(x << 15, y << 15) + at((2.0, 2.0));
    let tooth = |x: i64| [unit(x, 16), unit(x + 16, 32), unit(x + 20, 32), unit(x + 4, 16)];
    let ring = (0..100).flat_map(|index| tooth(8 * index)).chain([unit(796, 0), unit(0, 0)]);
    let fills = vec![Fill { layer: Layer::FRONT, points: ring.collect(), stroke: 0 }];
    let checker =
        Checker::new(board_with([Zone { fills, ..Zone::new("A", Layer::FRONT, Vec::new()) }.into()]));
    for (x, y) in (-4..160).chain(780..820).flat_map(|x| (-2..35).map(move |y| (x, y))) {
        let along = x - (y - 16).max(0);
        let is_covered = (0..=796).contains(&along) && (0..=32).contains(&y) && (y <= 16 || along % 8 <= 4);
        let probe = Track::new(unit(x, y), unit(x, y), 0, Layer::FRONT, "B");
        let is_short = checker.conflicts(&[probe.into()]).unwrap().iter().any(|it| it.short);
        assert_eq!(is_short, is_covered, "({x}, {y})");
    }
}
