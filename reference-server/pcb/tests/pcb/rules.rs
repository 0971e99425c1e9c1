//! Each rule, just broken and just kept.

use mcprove_pcb::board::{
    Bans, Board, Edit, Figure, Footprint, Graphic, Item, ItemId, Keepout, Layer, NetClass, Pad, PadForm,
    Placement, Rings, Side, Surface, Text, Track, Via,
};
use mcprove_pcb::drc::{self, ViolationType};
use mcprove_pcb::geometry::{Point, Rect, mm};

use crate::support::*;

/// The board is legal when it is built with `limit`, and has this one fault a micrometre below.
#[track_caller]
fn has_limit(kind: &str, limit: f64, build: impl Fn(f64) -> Board) {
    assert_eq!(faults(&build(limit)), NONE);
    assert_eq!(faults(&build(limit - 0.001)), [kind]);
}

fn parallel(gap: f64, [first, second]: [&str; 2]) -> Board {
    board_with([track((5.0, 5.0), (9.0, 5.0), first), track((6.0, 5.2 + gap), (8.0, 5.2 + gap), second)])
}

#[test]
fn clearance_has_half_a_micrometre_of_slack() {
    assert_eq!(faults(&parallel(0.1995, ["A", "B"])), NONE);
    let [violation] = &found(&parallel(0.1994, ["A", "B"]), ViolationType::Clearance)[..] else { panic!() };
    assert_eq!((violation.actual, violation.required), (Some(199_400), Some(200_000)));
    assert_eq!(
        violation.message,
        "clearance between track [A] on F.Cu and track [B] on F.Cu: 0.1994 mm, needs 0.2000 mm"
    );
}

#[test]
fn one_net_or_two_layers_need_no_clearance() {
    assert_eq!(faults(&parallel(0.01, ["A", "A"])), NONE);
    let crossing = |layer| [track((5.0, 5.0), (9.0, 5.0), "A"), track_on(layer, (7.0, 3.0), (7.0, 7.0), "B")];
    assert_eq!(faults(&board_with(crossing(Layer::BACK))), NONE);
    assert_eq!(faults(&board_with(crossing(Layer::FRONT))), ["tracks_crossing"]);
}

#[test]
fn the_larger_class_applies_and_the_minimum_is_the_floor() {
    has_limit("clearance", 0.6, |gap| {
        with_rules(parallel(gap, ["A", "B"]), |rules| {
            rules.classes.push(NetClass { name: "HV".into(), clearance: mm(0.6), ..NetClass::default() });
            rules.assignments.insert("B".into(), "HV".into());
        })
    });
    has_limit("clearance", 0.3, |gap| with_rules(parallel(gap, ["A", "B"]), |it| it.min_clearance = mm(0.3)));
}

#[test]
fn a_pads_own_clearance_goes_before_the_class() {
    for own in [0.1, 0.9] {
        let mut pad = land("A");
        pad.overrides.clearance = Some(mm(own));
        has_limit("clearance", own, |gap| {
            board_with([part("R1", (5.0, 5.0), pad.clone()), smd("R2", (6.0 + gap, 5.0), "B")])
        });
    }
}

#[test]
fn a_differential_pair_may_come_as_close_as_its_gap() {
    has_limit("clearance", 0.15, |gap| {
        with_rules(parallel(gap, ["D+", "D-"]), |rules| {
            rules.pair_gaps = [("Default".into(), mm(0.15))].into()
        })
    });
}

#[test]
fn copper_of_two_nets_that_touches_is_a_short() {
    let board = board_with([smd("R1", (5.0, 5.0), "A"), smd("R2", (5.9, 5.0), "B")]);
    let [short] = &found(&board, ViolationType::ShortingItems)[..] else { panic!() };
    assert!(short.short && found(&board, ViolationType::Clearance).is_empty());
}

#[test]
fn pads_of_one_number_on_two_nets_are_a_short_if_they_are_close() {
    let twins = |gap: f64, net| {
        let pads = vec![land("A"), Pad { at: at((1.0 + gap, 0.0)), ..land(net) }];
        board_with([Footprint::new("U1", pads).placed(Placement::at(at((5.0, 5.0)))).into()])
    };
    has_limit("shorting_items", 0.2, |gap| twins(gap, "B"));
    assert_eq!(drc::check(&twins(5.0, "B")), drc::check_exhaustively(&twins(5.0, "B")));
    assert_eq!(faults(&twins(0.1, "A")), NONE);
}

#[test]
fn a_net_tie_may_join_its_nets() {
    let second = Pad { number: "2".into(), at: at((0.9, 0.0)), ..land("B") };
    let mut tie = Footprint::new("NT1", vec![land("A"), second]).placed(Placement::at(at((5.0, 5.0))));
    assert_eq!(faults(&board_with([tie.clone().into()])), ["shorting_items", "solder_mask_bridge"]);
    tie.net_ties = vec![vec!["1".into(), "2".into()]];
    let passing = |net| board_with([tie.clone().into(), track((6.3, 5.7), (9.0, 5.7), net)]);
    assert_eq!(faults(&passing("B")), NONE);
    assert_eq!(faults(&passing("C")), ["clearance"]);
}

#[test]
fn holes_keep_copper_away_on_every_layer() {
    has_limit("hole_clearance", 0.25, |gap| {
        let passing = track_on(Layer::inner(2).unwrap(), (2.0, 6.1 + gap), (8.0, 6.1 + gap), "A");
        board_with([part("H1", (5.0, 5.0), Pad::hole(Point::ZERO, mm(2.0))), passing])
    });
}

#[test]
fn holes_keep_apart_even_on_one_net() {
    let pair = |gap: f64| board_with([via((5.0, 5.0), "A").into(), via((5.4 + gap, 5.0), "A").into()]);
    has_limit("hole_near_hole", 0.25, pair);
    assert_eq!(faults(&pair(-0.4)), ["holes_co_located"]);
}

#[test]
fn a_blind_via_is_only_on_its_layers() {
    let blind = Via { span: [Layer::FRONT, Layer::inner(1).unwrap()], ..via((5.0, 5.0), "A") };
    let under = |number| {
        board_with([
            blind.clone().into(),
            track_on(Layer::inner(number).unwrap(), (2.0, 5.6), (8.0, 5.6), "B"),
        ])
    };
    assert_eq!(faults(&under(1)), ["clearance"]);
    assert_eq!(faults(&under(2)), NONE);
}

#[test]
fn an_unused_ring_is_no_obstacle_until_it_is_used() {
    let inner = Layer::inner(1).unwrap();
    let bare = Via { rings: Rings::EndsAndUsed, ..via((5.0, 5.0), "A") };
    let mut board = board_with([bare.into(), track_on(inner, (2.0, 5.6), (8.0, 5.6), "B")]);
    assert_eq!(faults(&board), NONE);
    board.add(track_on(inner, (5.0, 5.0), (5.0, 2.0), "A")).unwrap();
    assert_eq!(faults(&board), ["clearance"]);
}

#[test]
fn copper_keeps_off_the_outline_and_its_cut_outs() {
    let strict = |board| with_rules(board, |rules| rules.edge_clearance = mm(0.5));
    has_limit("copper_edge_clearance", 0.5, |gap| strict(board_with([smd("R1", (0.5 + gap, 5.0), "A")])));
    let window = Graphic::new(Figure::Circle([at((20.0, 15.0)), at((23.0, 19.0))]), Surface::Edge);
    has_limit("copper_edge_clearance", 0.5, |gap| {
        strict(board_with([window.clone().into(), smd("R1", (25.5 + gap, 15.0), "A")]))
    });
    assert_eq!(faults(&board_with([part("J1", (0.0, 5.0), Pad { castellated: true, ..land("A") })])), NONE);
}

#[test]
fn sizes_have_minimums() {
    let one_via = |diameter, drill| Via::new(at((5.0, 5.0)), mm(diameter), mm(drill), "A");
    has_limit("track_width", 0.2, |width| {
        board_with([Track::new(at((5.0, 5.0)), at((9.0, 5.0)), mm(width), Layer::FRONT, "A").into()])
    });
    has_limit("via_diameter", 0.6, |diameter| {
        with_rules(board_with([one_via(diameter, 0.3).into()]), |rules| rules.min_via_diameter = mm(0.6))
    });
    has_limit("drill_out_of_range", 0.3, |drill| board_with([one_via(0.8, drill).into()]));
    has_limit("microvia_drill_out_of_range", 0.1, |drill| {
        board_with([Via { micro: true, ..one_via(0.3, drill) }.into()])
    });
    has_limit("annular_width", 0.05, |ring| board_with([one_via(0.5 + 2.0 * ring, 0.5).into()]));
    let pad = |size: f64, drill| Pad::through("1", Point::ZERO, PadForm::Oval, at((3.0, size)), mm(drill));
    has_limit("annular_width", 0.05, |ring| board_with([part("J1", (5.0, 5.0), pad(1.0 + 2.0 * ring, 1.0))]));
    has_limit("drill_out_of_range", 0.3, |drill| board_with([part("J1", (5.0, 5.0), pad(1.0, drill))]));
}

fn boxed(place: Xy, side: Side) -> Item {
    let courtyard = Rect::new(at((-1.0, -1.0)), at((1.0, 1.0)));
    let placement = Placement { at: at(place), angle: 0.0, side };
    Footprint::new("U1", Vec::new()).with_courtyard(courtyard).placed(placement).into()
}

#[test]
fn a_keepout_bans_only_what_it_names() {
    let cases: [(Bans, Item); 4] = [
        (Bans { tracks: true, ..Bans::default() }, track((1.0, 5.0), (9.0, 5.0), "A")),
        (Bans { vias: true, ..Bans::default() }, via((5.0, 5.0), "A").into()),
        (Bans { pads: true, ..Bans::default() }, smd("R1", (5.0, 5.0), "A")),
        (Bans { footprints: true, ..Bans::default() }, boxed((5.0, 5.0), Side::Front)),
    ];
    for (bans, _) in &cases {
        let keepout = Keepout { bans: *bans, ..Keepout::new(Layer::FRONT, square((3.0, 3.0), (7.0, 7.0))) };
        for (banning, item) in &cases {
            let expected = if banning == bans { &["items_not_allowed"][..] } else { &[] };
            assert_eq!(faults(&board_with([keepout.clone().into(), item.clone()])), expected, "{item:?}");
        }
    }
}

#[test]
fn an_intruder_is_reported_once_and_alone() {
    let keepout = |x| Item::from(Keepout::new(Layer::FRONT, square((x, 3.0), (x + 1.0, 7.0))));
    let board = board_with([keepout(3.0), keepout(6.0), track((1.0, 5.0), (9.0, 5.0), "A")]);
    let [violation] = &found(&board, ViolationType::ItemsNotAllowed)[..] else { panic!() };
    assert_eq!(violation.subjects.iter().map(|it| it.anchor).collect::<Vec<_>>(), [at((1.0, 5.0))]);
}

#[test]
fn fills_and_pads_keep_off_holes_if_any_distance_is_asked() {
    for (distance, count) in [(mm(0.01), 2), (0, 0)] {
        let mut board = with_rules(sampler(6), |rules| rules.hole_clearance = distance);
        board.add(via((16.0, 14.0), "OUT")).unwrap();
        board.add(part("H1", (5.5, 15.0), Pad::hole(Point::ZERO, mm(1.0)))).unwrap();
        assert_eq!(found(&board, ViolationType::HoleClearance).len(), count);
    }
}

#[test]
fn courtyards_may_touch_but_not_overlap_on_one_side() {
    let pair = |x, side| faults(&board_with([boxed((5.0, 5.0), Side::Front), boxed((x, 5.0), side)]));
    assert_eq!(pair(7.0, Side::Front), NONE);
    assert_eq!(pair(6.99, Side::Front), ["courtyards_overlap"]);
    assert_eq!(pair(5.0, Side::Back), NONE);
}

#[test]
fn an_outline_is_closed_and_does_not_cross_itself() {
    let message = |board: &Board| found(board, ViolationType::InvalidOutline).remove(0).message;
    let mut board = board_with([]);
    assert_eq!(faults(&board), NONE);
    board.apply(Edit::Remove(ItemId(0))).unwrap();
    assert_eq!(message(&board), "the outline is not closed");
    let bow_tie = [(0.0, 0.0), (9.0, 9.0), (9.0, 0.0), (0.0, 9.0)].map(at);
    board.apply(Edit::SetOutline(vec![Figure::Polygon(bow_tie.into())])).unwrap();
    assert_eq!(message(&board), "the outline crosses itself");
    assert_eq!(message(&Board::default()), "the outline is missing: nothing is drawn on Edge.Cuts");
}

#[test]
fn text_and_graphics_on_copper_are_obstacles() {
    let size = at((2.0, 2.0));
    let thickness = mm(0.3);
    let text = Text { text: "REV A".into(), at: at((9.0, 5.0)), size, thickness, ..Text::default() };
    let line = Graphic::new(Figure::Line([at((5.0, 4.0)), at((5.0, 6.0))]), Surface::Copper(Layer::FRONT));
    for (obstacle, kind) in [(Item::from(text), "clearance"), (line.into(), "shorting_items")] {
        let passing = |y| board_with([obstacle.clone(), track((1.0, y), (20.0, y), "A")]);
        assert_eq!(faults(&passing(5.0)), [kind]);
        assert_eq!(faults(&passing(6.6)), NONE);
    }
}
