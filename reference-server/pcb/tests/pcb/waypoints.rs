//! Routes along given points.

use mcprove_pcb::board::{Board, Item, Layer, NetClass, Zone};
use mcprove_pcb::drc::Checker;
use mcprove_pcb::geometry::mm;
use mcprove_pcb::route::{Path, Refusal, Waypoint};

use crate::support::*;

fn pads() -> Board {
    board_with([smd("R1", (5.0, 5.0), "A"), smd("R2", (25.0, 10.0), "A"), smd("R3", (30.0, 20.0), "B")])
}

fn path(to: &str, waypoints: &[(Xy, Layer)]) -> Path {
    let waypoints = waypoints.iter().map(|&(point, layer)| Waypoint { at: at(point), layer: Some(layer) });
    Path { from: "R1.1".into(), to: to.into(), layer: None, waypoints: waypoints.collect() }
}

fn corners(board: &Board) -> Vec<mcprove_pcb::geometry::Point> {
    board.tracks().map(|(_, track)| track.end).collect()
}

#[test]
fn a_route_has_elbows_vias_and_the_sizes_of_its_class() {
    let mut checker = Checker::new(with_rules(pads(), |rules| {
        let track_width = mm(0.6);
        let via_diameter = mm(1.1);
        rules.classes.push(NetClass {
            name: "Wide".into(),
            track_width,
            via_diameter,
            ..NetClass::default()
        });
        rules.assignments.insert("A".into(), "Wide".into());
    }));
    path("R2.1", &[((10.0, 7.0), Layer::BACK), ((20.0, 7.0), Layer::FRONT)]).lay(&mut checker).unwrap();
    let board = checker.board();
    assert_eq!(corners(board), [(8.0, 5.0), (10.0, 7.0), (20.0, 7.0), (22.0, 7.0), (25.0, 10.0)].map(at));
    assert!(board.tracks().all(|(_, track)| track.width == mm(0.6)));
    let vias: Vec<_> = board.vias().map(|(_, via)| (via.at, via.diameter)).collect();
    assert_eq!(vias, [(at((10.0, 7.0)), mm(1.1)), (at((20.0, 7.0)), mm(1.1))]);
    assert_eq!(checker.report().counts().raw, 0);
}

#[test]
fn a_blocked_elbow_bends_the_other_way() {
    let mut board = pads();
    board.add(smd("R4", (15.0, 5.0), "")).unwrap();
    let mut checker = Checker::new(board);
    path("R2.1", &[]).lay(&mut checker).unwrap();
    assert_eq!(corners(checker.board()), [(10.0, 10.0), (25.0, 10.0)].map(at));
}

#[test]
fn an_illegal_route_is_refused_whole_with_its_violations() {
    let mut checker = Checker::new(pads());
    let refusal = path("R2.1", &[((30.0, 20.7), Layer::FRONT)]).lay(&mut checker).unwrap_err();
    let Refusal::Violations(violations) = refusal else { panic!("{refusal}") };
    assert!(violations[0].message.contains("track [A] on F.Cu and pad R3.1 [B]"), "{violations:?}");
    assert_eq!(checker.board(), &pads());
}

#[test]
fn a_route_that_makes_no_sense_says_why() {
    let refusal = |path: Path| path.plan(&Checker::new(pads())).unwrap_err().to_string();
    assert_eq!(refusal(path("R9.1", &[])), "the board has no pad \"R9.1\"");
    assert_eq!(refusal(path("R3.1", &[])), "R1.1 and R3.1 are not on one net");
    let through = |point, layer| refusal(path("R2.1", &[(point, layer)]));
    assert_eq!(through((9.0, 9.0), Layer::BACK), "R2.1 is not on B.Cu; change layers at a waypoint");
    assert_eq!(through((9.0, 9.0), Layer::inner(7).unwrap()), "the board has no layer In7.Cu");
    assert!(through((1e12, 9.0), Layer::FRONT).ends_with("beyond the limit of 2147 mm"));
}

#[test]
fn a_pour_gives_way_and_comes_back_on_undo() {
    let mut board = pads();
    board.add(Item::from(Zone::new("B", Layer::FRONT, square((1.0, 1.0), (39.0, 29.0))))).unwrap();
    let mut checker = Checker::new(board);
    checker.refill_all().unwrap();
    let before = checker.board().clone();
    let undo = path("R2.1", &[]).lay(&mut checker).unwrap();
    assert_eq!(checker.report().counts().raw, 0);
    checker.apply(undo).unwrap();
    assert_eq!(checker.board(), &before);
}
