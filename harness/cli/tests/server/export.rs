//! All that was imported comes out again.

use std::path::Path;

use serde_json::{Value, json};

use crate::common::repository;
use crate::support::{Api, Server, text};

const STORED: [&str; 6] = ["--data", "data", "--writes", "on", "--boards", "."];
const RULES: &str = "(version 1)\n# Nothing yet.\n";
/// What the model does not know: on the board, in a part, and in a zone.
const UNKNOWN: [(&str, &str); 3] = [
    ("(zone ", "(gr_text \"Rev B\" (at 3 3) (layer F.SilkS) (effects (font (size 1 1))))\n  "),
    ("(pad ", "(model \"parts/resistor.step\") "),
    ("(thermal_gap ", "(smoothing fillet) (radius 0.3) "),
];

/// Writes the sampler of a KiCad version as `a.kicad_pcb`, and gives its text.
fn write_board(folder: &Path, version: u8) -> String {
    let sampler = repository().join(format!("fixtures/boards/sampler_v{version}.kicad_pcb"));
    let mut board = std::fs::read_to_string(&sampler).unwrap();
    for (before, addition) in UNKNOWN {
        board.insert_str(board.find(before).unwrap(), addition);
    }
    board = board.replace("(net_class Default \"\"", "(net_class Default \"The usual\" (uvia_dia 0.3)");
    std::fs::write(folder.join("a.kicad_pcb"), &board).unwrap();
    std::fs::write(folder.join("a.kicad_dru"), RULES).unwrap();
    if version > 5 {
        std::fs::copy(sampler.with_extension("kicad_pro"), folder.join("a.kicad_pro")).unwrap();
    }
    board
}

async fn export(api: &Api, design: &Value, extension: &str) -> String {
    let request = api.operator_get(&format!("designs/{}/board.{extension}", text(design)));
    request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap()
}

/// Makes three edits as the operator, who needs no approval.
async fn edit(api: &Api, design: &Value) {
    let state = api.operator_post("tools/designer_get_pcb_state", json!({ "designId": design })).await;
    let zone = json!({ "id": state["data"]["zones"][0]["id"], "clearanceMm": 0.35, "connection": "thermal", "priority": 2 });
    let edits = [
        ("pcb_place_footprints", json!({ "moves": [{ "ref": "R1", "xMm": 24, "yMm": 8, "side": "back" }] })),
        ("pcb_update_zone", zone),
        ("pcb_set_design_rules", json!({ "minTrackWidthMm": 0.11 })),
    ];
    for (tool, mut arguments) in edits {
        arguments["designId"] = design.clone();
        let outcome = api.operator_post(&format!("tools/{tool}"), arguments).await;
        assert_eq!(outcome["status"], "applied", "{outcome}");
    }
}

#[tokio::test]
async fn through_edits_forks_undo_and_a_restart_in_every_version() {
    for version in 5..=10 {
        let folder = tempfile::tempdir().unwrap();
        let board = write_board(folder.path(), version);
        let mut server = Server::start(folder.path(), &STORED).await;
        let api = &server.api;
        let imported = api.call("ana", "designer_import_board", json!({ "path": "a.kicad_pcb" })).await;
        let design = &imported["data"]["designId"];
        assert_eq!(export(api, design, "kicad_pcb").await, board);
        edit(api, design).await;
        let fork = api.call("ana", "designer_fork_design", json!({ "name": "Fork" })).await["data"].take();
        let edited = export(api, design, "kicad_pcb").await;
        let kept = UNKNOWN.map(|(_, addition)| addition.trim());
        for words in kept.into_iter().chain(["uuid", "tstamp", "\"The usual\" (uvia_dia 0.3)"]) {
            assert_eq!(edited.matches(words).count(), board.matches(words).count(), "{version}: {words}");
        }
        assert!(
            edited.contains("(connect_pads (clearance 0.35))") && edited.contains("(priority 2)"),
            "{edited}"
        );
        let project = export(api, design, "kicad_pro").await;
        if version > 5 {
            let imported = std::fs::read(folder.path().join("a.kicad_pro")).unwrap();
            let mut expected: Value = serde_json::from_slice(&imported).unwrap();
            expected["board"]["design_settings"]["rules"]["min_track_width"] = json!(0.11);
            assert_eq!(serde_json::from_str::<Value>(&project).unwrap(), expected);
        }
        server.process.kill().await.unwrap();

        std::fs::remove_file(folder.path().join("a.kicad_pcb")).unwrap();
        let Server { api, process: _process } = Server::start(folder.path(), &STORED).await;
        for design in [design, &fork["designId"]] {
            assert_eq!(export(&api, design, "kicad_pcb").await, edited);
            assert_eq!(export(&api, design, "kicad_pro").await, project);
            assert_eq!(export(&api, design, "kicad_dru").await, RULES);
        }
        for _ in 0..3 {
            api.operator_post("tools/designer_undo", json!({ "designId": design })).await;
        }
        assert_eq!(export(&api, design, "kicad_pcb").await, board);
    }
}
