//! The autorouter, graded by KiCad.

use std::path::Path;
use std::time::Duration;

use mcprove_board_bench::oracle;
use mcprove_pcb::generate::{self, Recipe};
use mcprove_pcb::kicad;
use mcprove_pcb::route::{Options, Routed, autoroute};

use crate::real_board;

/// Routes a board, and has KiCad confirm that nothing is open and no error is new.
fn completed(path: &Path) -> Routed {
    let (mut board, output) = (kicad::load(path).unwrap(), path.with_file_name("routed.kicad_pcb"));
    // Long enough that a busy machine never decides the result.
    let routed =
        autoroute(&board, &Options { time: Duration::from_secs(3_600), ..Options::default() }).unwrap();
    board.apply(routed.edit.clone()).unwrap();
    kicad::save(&board, &output).unwrap();
    let [before, after] = [path, &output].map(|path| oracle::drc(path).unwrap());
    assert_eq!(after.errors_since(&before), [] as [&oracle::Violation; 0], "{path:?}");
    assert!(before.unconnected > 0);
    assert_eq!((routed.open.len(), after.unconnected), (0, 0), "{path:?}: {:#?}", routed.open);
    routed
}

fn stripped_and_completed(stem: &str, keep_zones: bool) -> Routed {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("{stem}.kicad_pcb"));
    oracle::unroute(&real_board(stem), &path, keep_zones).unwrap();
    completed(&path)
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn five_small_demos_are_completed_with_few_vias_and_little_track() {
    let stems = ["ecc83-pp", "sonde xilinx", "complex_hierarchy", "pic_programmer", "carte_test"];
    let all = stems.map(|stem| stripped_and_completed(stem, false));
    let vias: usize = all.iter().map(|routed| routed.vias).sum();
    let millimetres: f64 = all.iter().map(|routed| routed.length / 1e6).sum();
    assert!(vias <= 40 && millimetres <= 7_750.0, "{vias} vias, {millimetres} mm");
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn dense_boards_are_completed() {
    for stem in ["splitflap_driver", "interf_u", "StickHub", "castor_pollux"] {
        stripped_and_completed(stem, false);
    }
}

#[test]
#[ignore = "outside: KiCad 6, its demos and ../shared"]
fn boards_that_keep_their_zones_are_completed() {
    for stem in ["pic_programmer", "splitflap_sensor"] {
        stripped_and_completed(stem, true);
    }
}

#[test]
#[ignore = "outside: KiCad 6"]
fn generated_boards_are_completed() {
    for (seed, layers, pour) in [(1, 2, false), (2, 2, true), (3, 4, true), (4, 6, false)] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(format!("seed-{seed}.kicad_pcb"));
        kicad::save(&generate::board(&Recipe { seed, slots: 6, layers, pour }).unwrap(), &path).unwrap();
        completed(&path);
    }
}
