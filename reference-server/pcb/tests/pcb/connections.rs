//! Open connections and loose ends.

use mcprove_pcb::board::{Board, Fill, Layer, Pad, Zone};
use mcprove_pcb::drc::{self, Checker};

use crate::support::*;

fn types(board: &Board) -> Vec<&'static str> {
    drc::check(board).all().map(|it| it.kind.name()).collect()
}

#[test]
fn a_net_in_three_pieces_lacks_its_two_shortest_links() {
    let pads = [("R1", 5.0), ("R2", 30.0), ("R3", 10.0)].map(|(name, x)| smd(name, (x, 5.0), "A"));
    let mut open: Vec<String> =
        drc::check(&board_with(pads)).unconnected.into_iter().map(|it| it.message).collect();
    open.sort();
    assert_eq!(
        open,
        [
            "no connection between pad R1.1 [A] and pad R3.1 [A]",
            "no connection between pad R2.1 [A] and pad R3.1 [A]"
        ]
    );
}

#[test]
fn pads_with_no_net_need_no_connection() {
    assert!(types(&board_with([smd("R1", (5.0, 5.0), ""), smd("R2", (9.0, 5.0), "")])).is_empty());
}

#[test]
fn only_a_via_joins_two_layers() {
    let mut board = board_with([
        smd("R1", (5.0, 5.0), "A"),
        pin("J1", (15.0, 5.0), "A"),
        track((5.0, 5.0), (10.0, 5.0), "A"),
        track_on(Layer::BACK, (10.0, 5.0), (15.0, 5.0), "A"),
    ]);
    assert_eq!(types(&board), ["track_dangling", "track_dangling", "unconnected_items"]);
    board.add(via((10.0, 5.0), "A")).unwrap();
    assert!(types(&board).is_empty());
}

#[test]
fn a_via_with_one_layer_in_use_dangles() {
    let items = [smd("R1", (5.0, 5.0), "A"), track((5.0, 5.0), (9.0, 5.0), "A"), via((9.0, 5.0), "A").into()];
    assert_eq!(types(&board_with(items)), ["via_dangling"]);
}

#[test]
fn a_track_may_end_on_the_middle_of_another() {
    let branch_to = |y| {
        board_with([
            smd("R1", (5.0, 5.0), "A"),
            smd("R2", (15.0, 5.0), "A"),
            smd("R3", (10.0, 10.0), "A"),
            track((5.0, 5.0), (15.0, 5.0), "A"),
            track((10.0, 10.0), (10.0, y), "A"),
        ])
    };
    assert!(types(&branch_to(5.0)).is_empty());
    assert_eq!(types(&branch_to(5.3)), ["track_dangling", "unconnected_items"]);
}

#[test]
fn a_zone_connects_through_its_stored_fill_and_not_its_outline() {
    let filled_until = |x| {
        let fills = vec![Fill { layer: Layer::BACK, points: square((2.0, 2.0), (x, 8.0)).into(), stroke: 0 }];
        let zone = Zone { fills, ..Zone::new("A", Layer::BACK, square((2.0, 2.0), (20.0, 8.0))) };
        board_with([pin("J1", (5.0, 5.0), "A"), pin("J2", (15.0, 5.0), "A"), zone.into()])
    };
    assert!(types(&filled_until(20.0)).is_empty());
    assert_eq!(types(&filled_until(14.0)), ["unconnected_items"]);
}

#[test]
fn a_track_that_leads_only_to_another_net_can_adopt_it() {
    let between = |net| {
        let items =
            [smd("R1", (5.0, 5.0), "A"), smd("R2", (9.0, 5.0), net), track((5.0, 5.0), (9.0, 5.0), "B")];
        Checker::new(board_with(items))
    };
    let mut checker = between("A");
    checker.apply(checker.adoption()).unwrap();
    assert!(types(checker.board()).is_empty());
    assert!(between("B").adoption().is_empty());
}

#[test]
fn adoption_stops_at_fills_and_spares_free_vias() {
    let adopted = |items: &str| {
        let mut checker = Checker::new(reread(&sampler_with(6, items)));
        checker.apply(checker.adoption()).unwrap();
        checker.board().vias().last().unwrap().1.net.to_string()
    };
    let stray = |flag| format!("(via (at 16 14) (size 0.8) (drill 0.4) {flag} (net 4))");
    let pad =
        r#"(footprint "" (layer "F.Cu") (at 16 14) (pad "1" smd rect (size 1 1) (layers "F.Cu") (net 2)))"#;
    assert_eq!(adopted(&stray("")), "OUT");
    assert_eq!(adopted(&(stray("") + pad)), "SIG");
    assert_eq!(adopted(&(stray("(free)") + pad)), "OUT");
}

#[test]
fn a_fill_joins_whatever_it_touches_in_every_version() {
    let on_back = |place| part("TP1", place, Pad { layers: Layer::BACK.into(), ..land("GND") });
    for (item, open) in [
        (on_back((22.4, 14.0)), [1, 1]),
        (on_back((22.4, 15.8)), [1, 1]),
        (on_back((22.6, 14.0)), [2, 2]),
        (track_on(Layer::BACK, (16.0, 12.5), (16.0, 14.0), "GND"), [1, 1]),
        (track_on(Layer::BACK, (16.0, 12.5), (16.0, 16.0), "GND"), [1, 1]),
    ] {
        let open_in = |version| {
            let mut board = sampler(version);
            board.add(item.clone()).unwrap();
            drc::check(&board).unconnected.len()
        };
        assert_eq!([6, 7].map(open_in), open, "{item:?}");
    }
}
