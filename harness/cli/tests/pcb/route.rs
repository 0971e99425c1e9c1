//! The exit status of `mcprove pcb route`, which is 0 only for a complete board with no new error.

use serde_json::json;

use crate::BoardFolder;
use crate::common::repository;

/// A folder whose `in.kicad_pcb` is one of the boards in `fixtures/boards/routing`, with these items added.
fn folder_with(name: &str, items: &str) -> BoardFolder {
    let folder = BoardFolder::new(9);
    let fixture = repository().join("fixtures/boards/routing").join(name);
    let board = std::fs::read_to_string(fixture.with_extension("kicad_pcb")).unwrap();
    let board = format!("{}{items})", board.trim_end().strip_suffix(')').unwrap());
    std::fs::write(folder.path("in.kicad_pcb"), board).unwrap();
    std::fs::copy(fixture.with_extension("kicad_pro"), folder.path("in.kicad_pro")).unwrap();
    folder
}

const ROUTE: &str = "route in.kicad_pcb -o out.kicad_pcb --json route.json";

#[test]
fn a_new_error_is_named_and_fails_a_complete_board() {
    let pour = r#"(zone (net 4) (net_name "HV") (layer "F.Cu") (connect_pads (clearance 0.2)) (min_thickness 0.2)
        (fill yes (thermal_gap 0.3) (thermal_bridge_width 0.3)) (polygon (pts (xy 0 7) (xy 6 7) (xy 6 13) (xy 0 13))))"#;
    let folder = folder_with("dru_mains", pour);
    folder.run(0, ROUTE);
    assert_eq!(folder.json("route.json")["errors"], json!([]));
    std::fs::write(folder.path("in.kicad_dru"), "(version 1) (rule r (constraint min_resolved_spokes 20))")
        .unwrap();
    assert!(folder.run(1, ROUTE).starts_with("error[starved_thermal]: "));
    let result = folder.json("route.json");
    assert_eq!(json!([result["unconnected"], result["errors"][0]["type"]]), json!([0, "starved_thermal"]));
}

#[test]
fn a_rule_that_cannot_be_applied_stops_the_run() {
    let folder = folder_with("dru_mains", "");
    let rule = r#"(version 1) (rule odd (condition "A.noSuchFunction()") (constraint clearance (min 3mm)))"#;
    std::fs::write(folder.path("in.kicad_dru"), rule).unwrap();
    assert!(folder.run(2, ROUTE).contains("odd") && !folder.path("out.kicad_pcb").exists());
}

#[test]
fn a_copper_shape_on_a_pad_has_that_net_as_in_kicad() {
    let shape =
        r#"(gr_rect (start 1 8) (end 4 12) (stroke (width 0) (type solid)) (fill yes) (layer "F.Cu"))"#;
    let folder = folder_with("dru_mains", shape);
    folder.run(0, ROUTE);
    assert!(folder.read("out.kicad_pcb").contains(shape));
    folder.run(0, "drc out.kicad_pcb");
}

#[test]
fn a_signal_that_only_a_power_layer_could_carry_is_named() {
    let printed = folder_with("power_layers", "").run(1, ROUTE);
    assert!(printed.starts_with("open: no connection between pad A1.1 [A] and pad A2.1 [A]\n"), "{printed}");
    assert!(printed.contains("note: signals are kept off the layers of the type power"), "{printed}");
}
