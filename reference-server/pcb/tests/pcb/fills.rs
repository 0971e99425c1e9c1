//! Pouring zones.

use mcprove_pcb::board::{Board, Hatch, Item, Keepout, Layer, Pad, PadConnection, PadForm, Track, Zone};
use mcprove_pcb::drc::Checker;
use mcprove_pcb::geometry::{Point, mm};

use crate::support::*;

fn ground() -> Zone {
    Zone::new("GND", Layer::FRONT, square((-5.0, -5.0), (45.0, 35.0)))
}

fn poured(board: Board) -> Checker {
    let mut checker = Checker::new(board);
    checker.refill(&checker.stale_zones()).unwrap();
    checker
}

/// The net of the pour that covers a point of the front.
fn pour_at(checker: &Checker, point: Xy) -> Option<String> {
    let probe = Track::new(at(point), at(point), mm(0.001), Layer::FRONT, "PROBE");
    let shorts = checker.conflicts(&[probe.into()]).unwrap().into_iter().filter(|it| it.short);
    let mut subjects = shorts.flat_map(|it| it.subjects);
    subjects.find(|it| it.label.starts_with("zone")).map(|it| it.net.to_string())
}

#[test]
fn a_pour_connects_its_net_and_keeps_its_distance_from_the_rest() {
    let checker = poured(board_with([
        smd("R1", (5.0, 5.0), "GND"),
        pin("J1", (30.0, 20.0), "GND"),
        smd("R2", (15.0, 5.0), "A"),
        Keepout::new(Layer::FRONT, square((20.0, 10.0), (24.0, 14.0))).into(),
        ground().into(),
    ]));
    assert_eq!(checker.report().counts().raw, 0);
    for (point, is_poured) in [
        ((15.79, 5.0), false),
        ((15.82, 5.0), true),
        ((22.0, 12.0), false),
        ((-1.0, 5.0), false),
        ((0.4, 9.0), true),
    ] {
        assert_eq!(pour_at(&checker, point).is_some(), is_poured, "{point:?}");
    }
}

#[test]
fn pads_join_by_spokes_solidly_or_not_at_all() {
    for (connection, expected) in [
        (PadConnection::Thermal, [true, true, false]),
        (PadConnection::Solid, [true, true, true]),
        (PadConnection::None, [false, false, false]),
    ] {
        let zone = Zone { connection, ..ground() };
        let checker =
            poured(board_with([smd("R1", (5.0, 5.0), "GND"), via((9.0, 9.0), "GND").into(), zone.into()]));
        let covered = [(5.7, 5.0), (5.0, 4.3), (5.65, 5.65)].map(|point| pour_at(&checker, point).is_some());
        assert_eq!(covered, expected, "{connection:?}");
    }
}

#[test]
fn islands_that_touch_nothing_are_not_poured() {
    let wall = track((20.0, 0.2), (20.0, 29.8), "A");
    let checker = poured(board_with([smd("R1", (5.0, 5.0), "GND"), wall, ground().into()]));
    assert_eq!([15.0, 25.0].map(|x| pour_at(&checker, (x, 15.0)).is_some()), [true, false]);
}

#[test]
fn the_higher_priority_wins_an_overlap() {
    let supply = Zone { priority: 1, ..Zone::new("VCC", Layer::FRONT, square((10.0, 10.0), (20.0, 20.0))) };
    let items: [Item; 4] =
        [smd("R1", (5.0, 5.0), "GND"), smd("R2", (12.0, 12.0), "VCC"), ground().into(), supply.into()];
    let checker = poured(board_with(items));
    let nets = [19.9, 20.2, 20.4].map(|x| pour_at(&checker, (x, 15.0)).unwrap_or_default());
    assert_eq!(nets, ["VCC", "", "GND"]);
}

#[test]
fn new_copper_makes_a_zone_stale_until_it_is_poured_again() {
    for version in VERSIONS {
        let mut board = sampler(version);
        assert_eq!(Checker::new(board.clone()).stale_zones(), []);
        board.add(track_on(Layer::BACK, (16.0, 12.9), (16.0, 13.6), "")).unwrap();
        assert_eq!(Checker::new(board.clone()).stale_zones().len(), 1);
        let saved = reread(poured(board).board());
        assert_eq!(faults(&saved), faults(&sampler(version)), "version {version}");
        assert_eq!(Checker::new(saved).report().unconnected.len(), 1, "version {version}");
    }
}

#[test]
fn a_hatched_zone_is_poured_as_a_grid() {
    let hatch = Some(Hatch { line_width: mm(1.0), gap: mm(2.0), angle: 0.0 });
    let zone = Zone { hatch, ..Zone::new("GND", Layer::FRONT, square((5.0, 5.0), (25.0, 25.0))) };
    let checker = poured(board_with([via((10.0, 10.0), "GND").into(), zone.into()]));
    let covered = [(5.5, 7.0), (7.0, 7.0), (8.5, 7.0), (13.0, 13.0), (10.6, 10.0)]
        .map(|point| pour_at(&checker, point).is_some());
    assert_eq!(covered, [true, false, true, false, true]);
}

#[test]
fn a_pour_keeps_clear_of_a_pad_with_fully_rounded_ends() {
    let pad = Pad::smd("1", Point::ZERO, PadForm::RoundRect { ratio: 0.5 }, at((4.0, 2.0))).with_net("A");
    let checker =
        poured(board_with([smd("R1", (5.0, 5.0), "GND"), part("J1", (20.0, 15.0), pad), ground().into()]));
    assert_eq!(
        [(20.0, 15.0), (20.0, 18.0)].map(|point| pour_at(&checker, point)),
        [None, Some("GND".into())]
    );
}
