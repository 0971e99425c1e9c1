//! The board core on real boards, with KiCad 9 as the judge.

use std::path::PathBuf;
use std::process::Command;

use mcprove_pcb::kicad;
use serde_json::{Value, json};

use crate::BoardFolder;
use crate::common::{MCPROVE, kicad_cli, repository};

fn demos() -> PathBuf {
    let output = Command::new(kicad_cli()).arg("--demos").output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Folders of KiCad's demos, or of the open hardware boards beside the workspace.
fn real(names: &str) -> Vec<PathBuf> {
    let places = [demos(), repository().join("../shared/pcb/boards")];
    let find = |name| places.iter().map(|place| place.join(name)).find(|path| path.exists()).unwrap();
    names.split(',').map(str::trim).map(find).collect()
}

/// The report of a `pcb bench` that KiCad grades, and that must pass.
fn bench(folder: &BoardFolder, paths: &[PathBuf], flags: &[&str]) -> Value {
    let kicad = kicad_cli();
    let mut arguments = vec!["bench", "--json", "report.json", "--kicad-cli", kicad.to_str().unwrap()];
    arguments.extend(paths.iter().map(|path| path.to_str().unwrap()).chain(flags.iter().copied()));
    folder.run_with(0, &arguments);
    folder.json("report.json")
}

#[test]
#[ignore = "outside: KiCad 9, its demos and ../shared"]
fn small_cases_and_real_boards_get_kicads_verdict() {
    let mut paths = real(
        "complex_hierarchy, custom_pads_test, ecc83, interf_u, microwave, multichannel, pic_programmer, \
        royalblue54L_feather, sonde xilinx, stickhub, test_pads_inside_pads, test_xil_95108, tiny_tapeout, \
        ferris, glasgow_v6, mjuart_v9, moteus_c1_v7, splitflap_driver, splitflap_sensor",
    );
    paths.push(repository().join("fixtures/boards/cases"));
    let report = bench(&BoardFolder::new(9), &paths, &["--drc"]);
    assert!(report["same_verdicts"].as_u64() >= Some(49) && report["agreed_errors"].as_u64() > Some(100));
    assert_eq!(report["agreed_errors"], report["reported_errors"], "{report:#}");
}

#[test]
#[ignore = "outside: KiCad 9, its demos and ../shared"]
fn errors_agree_once_faults_are_seeded() {
    let paths = real("stickhub, pic_programmer, interf_u, splitflap_driver, moteus_c1_v7");
    let report = bench(&BoardFolder::new(9), &paths, &["--drc", "--faults", "2"]);
    let [agreed, reported] = ["agreed_errors", "reported_errors"].map(|key| report[key].as_f64().unwrap());
    assert!(agreed > 1_000.0 && agreed >= 0.99 * reported, "{agreed} of {reported}");
}

#[test]
#[ignore = "outside: KiCad's demos and ../shared"]
fn real_boards_come_back_byte_for_byte() {
    let mut count = 0;
    for folder in real("video, royalblue54L_feather, ferris, glasgow_v6, glasgow_v8, splitflap_driver_v10") {
        let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in files.filter(|path| path.extension().is_some_and(|it| it == "kicad_pcb")) {
            assert!(
                kicad::write(&kicad::load(&path).unwrap()).board == std::fs::read_to_string(&path).unwrap()
            );
            count += 1;
        }
    }
    assert_eq!(count, 6);
}

/// Long enough that a busy machine never decides the result.
const PATIENT: [&str; 2] = ["--time", "3600"];

#[test]
#[ignore = "outside: KiCad 9, its demos and ../shared"]
fn stripped_boards_are_routed_clean() {
    let paths = real(
        "ecc83, sonde xilinx, complex_hierarchy, pic_programmer, test_xil_95108, interf_u, splitflap_driver",
    );
    let total = &bench(&BoardFolder::new(9), &paths, &PATIENT)["totals"][0];
    assert_eq!([&total["boards"], &total["clean"]], [&json!(8); 2]);
    assert!(total["vias"].as_u64() <= Some(200) && total["length_mm"].as_f64() <= Some(16_500.0), "{total}");
}

#[test]
#[ignore = "outside: KiCad 9, its demos and ../shared"]
fn our_pours_satisfy_kicad() {
    let paths = real("ecc83, pic_programmer, splitflap_sensor");
    let report = bench(&BoardFolder::new(9), &paths, &[PATIENT[0], PATIENT[1], "--keep-zones"]);
    assert_eq!(report["totals"][0]["clean"], 4, "{report:#}");
}

/// The router is a peer that has KiCad export the design and import the session.
#[test]
#[ignore = "outside: KiCad 9, its demos and ../shared"]
fn a_board_goes_through_a_design_and_a_session_with_no_new_error() {
    let usr = demos().join("../../..");
    let python = format!(
        "LD_LIBRARY_PATH='{usr}/lib/x86_64-linux-gnu' PYTHONPATH='{usr}/lib/python3/dist-packages' \
        KICAD_CONFIG_HOME=. KICAD_STOCK_DATA_HOME='{usr}/share/kicad' timeout 120 /usr/bin/python3 -B '{}'",
        repository().join("harness/cli/tests/pcb/specctra.py").display(),
        usr = usr.display(),
    );
    let round_trip = |design: &str, boards: &str| {
        let peer = format!(
            r#"specctra={python} export "$IN" {design} && '{}' pcb route {design} -o a.ses --time "$TIME" && {python} import "$IN" a.ses "$OUT""#,
            MCPROVE,
        );
        bench(&BoardFolder::new(9), &real(boards), &[PATIENT[0], PATIENT[1], "--peer", &peer])
    };
    let alone = round_trip("a.dsn", "ecc83, splitflap_sensor, mjuart_v9");
    assert_eq!(alone["totals"][1]["clean"], 4, "{alone:#}");
    // These have text on copper, which only the board beside the design shows.
    let beside = round_trip(r#""${IN%kicad_pcb}dsn""#, "sonde xilinx, pic_programmer");
    assert_eq!(beside["totals"][1]["clean"], 2, "{beside:#}");
}
