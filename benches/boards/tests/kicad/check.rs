//! Reading, writing, checking and pouring.

use std::collections::BTreeSet;
use std::path::Path;

use mcprove_board_bench::agreement::{Agreement, with_clearances_raised, with_faults};
use mcprove_board_bench::{item_count, name};
use mcprove_pcb::drc::{self, Checker};
use mcprove_pcb::kicad;

use crate::{fixture, real_board, real_boards};

const CHANGED: [&str; 6] =
    ["StickHub", "pic_programmer", "interf_u", "custom_pads_test", "splitflap_driver", "ferris"];

fn opens_in_kicad_6(path: &Path) -> bool {
    let text = std::fs::read_to_string(path).unwrap();
    text.split_once("(version ").is_some_and(|(_, rest)| &rest[..8] <= "20211014")
}

#[track_caller]
fn assert_same(agreement: &Agreement, what: &str) {
    let Agreement { only_ours, only_kicad, unconnected: [ours, theirs], .. } = agreement;
    assert!(only_ours.is_empty() && only_kicad.is_empty(), "{what}: {only_ours:#?} {only_kicad:#?}");
    assert_eq!(ours, theirs, "open connections of {what}");
}

#[track_caller]
fn assert_nearly_same(total: &Agreement, least_pairs: usize) {
    assert!(total.both.len() >= least_pairs, "only {} pairs", total.both.len());
    assert!(total.share() >= 0.99, "{}: {:#?} {:#?}", total.share(), total.only_ours, total.only_kicad);
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn real_boards_load_lose_nothing_and_get_kicads_verdict() {
    let mut compared = 0;
    for path in real_boards().into_iter().chain(["sampler_v5", "sampler_v6"].map(fixture)) {
        let board = kicad::load(&path).unwrap();
        assert!(kicad::write(&board).board == std::fs::read_to_string(&path).unwrap(), "{path:?}");
        if opens_in_kicad_6(&path) {
            assert_same(&Agreement::of_file(&path).unwrap(), &name(&path));
            compared += 1;
        }
    }
    assert!(compared >= 21, "{compared}");
}

#[test]
#[ignore = "outside: KiCad's demos and ../shared"]
fn later_versions_of_a_design_read_like_the_earlier() {
    let load = |stem| kicad::load(&real_board(stem)).unwrap();
    let [old, new] = ["glasgow_v6", "glasgow_v8"].map(load);
    assert_eq!(item_count(&old), item_count(&new));
    assert_eq!(drc::check(&old).counts(), drc::check(&new).counts());
    let pads = |stem| load(stem).footprints().map(|(_, it)| it.pads.len()).sum::<usize>();
    assert_eq!(pads("splitflap_driver"), pads("splitflap_driver_v10"));
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn violations_agree_with_clearances_raised() {
    let mut total = Agreement::default();
    for stem in CHANGED {
        let board = kicad::load(&real_board(stem)).unwrap();
        for factor in [1.1, 1.5, 2.5] {
            total.add(Agreement::of_board(&with_clearances_raised(&board, factor).unwrap()).unwrap());
        }
    }
    assert_nearly_same(&total, 5_000);
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn violations_agree_with_seeded_faults_of_each_type() {
    let mut total = Agreement::default();
    for stem in CHANGED {
        let board = kicad::load(&real_board(stem)).unwrap();
        for seed in [1, 2] {
            total.add(Agreement::of_board(&with_faults(&board, seed).unwrap()).unwrap());
        }
    }
    assert_nearly_same(&total, 1_000);
    let agreed: BTreeSet<&str> = total.both.iter().map(|it| it.kind.as_str()).collect();
    let expected = "annular_width clearance copper_edge_clearance courtyards_overlap drill_out_of_range \
        hole_clearance hole_near_hole holes_co_located invalid_outline items_not_allowed track_dangling \
        track_width via_dangling via_diameter";
    assert_eq!(agreed, expected.split(' ').collect());
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn our_pours_satisfy_kicad() {
    for stem in ["StickHub", "pic_programmer", "complex_hierarchy", "splitflap_sensor"] {
        let mut checker = Checker::new(kicad::load(&real_board(stem)).unwrap());
        checker.refill_all().unwrap();
        let agreement = Agreement::of_board(checker.board()).unwrap();
        assert_same(&agreement, stem);
        assert_eq!((agreement.both, agreement.unconnected), (Vec::new(), [0, 0]), "{stem}");
    }
}
