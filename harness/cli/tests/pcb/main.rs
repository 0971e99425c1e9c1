//! `mcprove pcb`, as a user runs it.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod bench;
#[path = "../common/mod.rs"]
mod common;
mod kicad;
mod route;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{MCPROVE, repository};

/// A folder that holds the sampler as `in.kicad_pcb`, with its project.
struct BoardFolder(tempfile::TempDir);

impl BoardFolder {
    fn new(version: u8) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let fixture = repository().join(format!("fixtures/boards/sampler_v{version}"));
        for extension in ["kicad_pcb", "kicad_pro"] {
            std::fs::copy(fixture.with_extension(extension), folder.path("in").with_extension(extension))
                .unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn replace(&self, name: &str, old: &str, new: &str) {
        std::fs::write(self.path(name), self.read(name).replace(old, new)).unwrap();
    }

    /// All that `mcprove pcb` prints, once it has ended with this status.
    #[track_caller]
    fn run(&self, status: i32, arguments: &str) -> String {
        self.run_with(status, &arguments.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    fn run_with(&self, status: i32, arguments: &[&str]) -> String {
        let mut command = Command::new(MCPROVE);
        let output = command.current_dir(&self.0).arg("pcb").args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{text}");
        text
    }
}

#[test]
fn drc_prints_each_violation_and_a_summary() {
    insta::assert_snapshot!(BoardFolder::new(8).run(1, "drc in.kicad_pcb"), @r"
    error[clearance]: clearance between track [SIG] on F.Cu and track [VCC] on F.Cu: 0.3500 mm, needs 0.5000 mm
      at (12.400, 9.300) mm, id clearance-17e63ab382cb
    error[clearance]: clearance between track [SIG] on F.Cu and track [VCC] on F.Cu: 0.3500 mm, needs 0.5000 mm
      at (12.400, 9.300) mm, id clearance-d6aaee65e3cc
    error[unconnected_items]: no connection between pad C1.1 [OUT] and pad J1.4 [OUT]
      at (6.000, 15.000) mm, id unconnected_items-852a9f0d113c
    errors: 2, warnings: 0, open connections: 1, hidden by the project: 0
    ");
}

#[test]
fn drc_writes_json_with_kicads_anchors() {
    let folder = BoardFolder::new(6);
    folder.run(1, "drc in.kicad_pcb --json report.json");
    let report = folder.json("report.json");
    assert_eq!((&report["format"], &report["unconnected"]), (&json!(1), &json!(1)));
    assert!(report["seconds_load"].as_f64() > Some(0.0) && report["seconds_drc"].as_f64() > Some(0.0));
    let first = &report["violations"][0];
    assert_eq!(
        json!([first["id"], first["type"], first["severity"], first["at"]]),
        json!(["clearance-17e63ab382cb", "clearance", "error", { "x_mm": 12.4, "y_mm": 9.3 }])
    );
    let item = &first["items"][0];
    assert_eq!(json!([item["kind"], item["x_mm"], item["y_mm"]]), json!(["track", 8.0, 9.0]));
}

#[test]
fn warnings_fail_only_a_strict_check() {
    let folder = BoardFolder::new(6);
    let severities =
        r#""rule_severities": {"clearance": "warning", "unconnected_items": "ignore"}, "rules":"#;
    folder.replace("in.kicad_pro", r#""rules":"#, severities);
    let summary = "errors: 0, warnings: 2, open connections: 0, hidden by the project: 1\n";
    assert!(folder.run(0, "drc in.kicad_pcb").ends_with(summary));
    folder.run(1, "drc in.kicad_pcb --strict");
}

#[test]
fn a_custom_rule_applies_or_else_is_named_with_status_2() {
    let folder = BoardFolder::new(9);
    let rule = |constraint| {
        let text = format!("(version 1) (rule mine (constraint {constraint}))");
        std::fs::write(folder.path("in.kicad_dru"), text).unwrap();
    };
    rule("clearance (min 0.1mm)");
    assert!(folder.run(1, "drc in.kicad_pcb").contains("errors: 0, warnings: 0, open connections: 1"));
    for constraint in ["creepage (min 6mm)", "connection_width (min 1mm)"] {
        rule(constraint);
        assert!(
            folder
                .run(2, "drc in.kicad_pcb")
                .contains(r#"cannot be judged: the custom rule "mine" on line 1"#)
        );
    }
}

#[test]
fn a_design_is_routed_into_a_session() {
    let folder = BoardFolder::new(9);
    std::fs::write(folder.path("in.dsn"), include_str!("../../../../fixtures/boards/sampler.dsn")).unwrap();
    let project = folder.read("in.kicad_pro");
    assert!(
        folder
            .run(1, "drc in.dsn")
            .ends_with("errors: 0, warnings: 0, open connections: 2, hidden by the project: 0\n")
    );
    assert!(folder.run(0, "route in.dsn -o in.ses").contains("routed 2 of 2 connections"));
    assert!(folder.read("in.ses").starts_with("(session ") && folder.read("in.kicad_pro") == project);
    folder.run(0, "route in.dsn -o out.kicad_pcb");
    folder.run(0, "drc out.kicad_pcb");
    assert!(folder.run(2, "route in.dsn -o in.kicad_pcb").contains("is an input"));
    assert!(folder.run(2, "route in.kicad_pcb -o out.ses").contains("only for a .dsn file"));
    folder.replace("in.dsn", "(unit um)", "(unit ell)");
    assert!(folder.run(2, "route in.dsn -o in.ses").contains(r#"in.dsn:8: "ell" is no unit"#));
}

#[test]
fn a_design_of_kicad_is_completed_from_its_board_only_while_the_two_match() {
    let folder = BoardFolder::new(9);
    let design = include_str!("../../../../fixtures/boards/sampler.dsn").replace("by hand", "KiCad's Pcbnew");
    std::fs::write(folder.path("a.dsn"), design).unwrap();
    assert!(folder.run(1, "drc a.dsn").contains("cannot be taken from a.kicad_pcb: there is no such file"));
    folder.run(1, "route a.dsn -o b.kicad_pcb --time 0");
    for extension in ["kicad_pcb", "kicad_pro"] {
        std::fs::rename(
            folder.path("b").with_extension(extension),
            folder.path("a").with_extension(extension),
        )
        .unwrap();
    }
    std::fs::write(folder.path("a.kicad_dru"), "(version 1) (rule none (constraint disallow track))")
        .unwrap();
    let printed = folder.run(1, "route a.dsn -o a.ses");
    assert!(printed.contains("using a.kicad_pcb") && printed.contains("routed 0 of"), "{printed}");
    assert!(folder.run(2, "drc a.dsn --json a.kicad_pro").contains("is an input"));
    std::fs::copy(folder.path("in.kicad_pcb"), folder.path("a.kicad_pcb")).unwrap();
    assert!(
        folder
            .run(0, "route a.dsn -o a.ses")
            .contains("cannot be taken from a.kicad_pcb: it has other layers")
    );
}

#[test]
fn a_boards_text_cannot_steer_the_terminal() {
    let folder = BoardFolder::new(6);
    folder.replace("in.kicad_pcb", "\"OUT\"", "\"\u{1b}[2J\"");
    assert!(folder.run(1, "drc in.kicad_pcb").contains("pad C1.1 [\\u{1b}[2J]"));
}

#[test]
fn what_cannot_be_read_ends_with_status_2_and_the_cause() {
    let folder = BoardFolder::new(6);
    assert!(folder.run(2, "drc none.kicad_pcb").contains("none.kicad_pcb: "));
    assert!(folder.run(2, "drc in.kicad_pro").contains("in.kicad_pro:1: this is not a KiCad board"));
    folder.replace("in.kicad_pcb", "20211014", "20990101");
    assert!(
        folder
            .run(2, "route in.kicad_pcb -o out.kicad_pcb")
            .contains("in.kicad_pcb:1: file version 20990101")
    );
    assert!(!folder.path("out.kicad_pcb").exists());
}

#[test]
fn a_check_that_fails_to_start_leaves_no_old_verdict() {
    let folder = BoardFolder::new(6);
    folder.run(1, "drc in.kicad_pcb --json old.json --html old.html");
    folder.replace("in.kicad_pcb", "(kicad_pcb", "(kicad_sch");
    folder.run(2, "drc in.kicad_pcb --json old.json --html old.html");
    assert!(folder.json("old.json")["no_verdict"].as_str().unwrap().contains("schematic"));
    assert!(folder.read("old.html").contains("No verdict") && !folder.read("old.html").contains("clearance"));
}

#[cfg(unix)]
#[test]
fn a_report_can_go_to_a_pipe() {
    assert!(BoardFolder::new(6).run(1, "drc in.kicad_pcb --json /dev/stdout").contains(r#""format": 1"#));
}

#[test]
fn route_adds_copper_to_a_copy_with_the_rules_beside_it() {
    for version in [6, 10] {
        let folder = BoardFolder::new(version);
        let before = folder.read("in.kicad_pcb");
        let printed = folder.run(0, "route in.kicad_pcb -o out.kicad_pcb --seed 3 --json route.json");
        assert!(printed.starts_with("routed 1 of 1 connections with 0 vias"), "{printed}");
        let result = folder.json("route.json");
        assert_eq!(
            json!([result["unconnected"], result["ending"], result["seed"]]),
            json!([0, "finished", 3])
        );
        assert_eq!(folder.read("in.kicad_pcb"), before);
        assert_eq!(folder.read("out.kicad_pro"), folder.read("in.kicad_pro"));
        assert!(folder.read("out.kicad_pcb").starts_with(before.split_once("(zone").unwrap().0));
        assert!(folder.run(1, "drc out.kicad_pcb").contains("errors: 2, warnings: 0, open connections: 0"));
    }
}

#[test]
fn route_names_what_is_left_and_ends_with_status_1() {
    let folder = BoardFolder::new(7);
    let printed = folder.run(1, "route in.kicad_pcb -o out.kicad_pcb --time 0");
    assert!(
        printed.starts_with("open: no connection between pad C1.1 [OUT] and pad J1.4 [OUT]\n"),
        "{printed}"
    );
    assert!(printed.ends_with("(out of time)\n") && folder.path("out.kicad_pcb").exists());
}

#[test]
fn route_refuses_a_pattern_that_fits_no_net() {
    let folder = BoardFolder::new(9);
    assert!(
        folder
            .run(2, "route in.kicad_pcb -o out.kicad_pcb --nets CLK*")
            .contains("no net of the board matches")
    );
    folder.run(0, "route in.kicad_pcb -o out.kicad_pcb --nets O*");
}

#[test]
fn no_command_writes_over_its_input() {
    let folder = BoardFolder::new(6);
    let inputs = || ["in.kicad_pcb", "in.kicad_pro"].map(|name| folder.read(name));
    let before = inputs();
    for arguments in [
        "route in.kicad_pcb -o ./in.kicad_pcb",
        "route in.kicad_pcb -o in.copy",
        "route in.kicad_pcb -o out.kicad_pcb --json in.kicad_pro",
        "drc in.kicad_pcb --json in.kicad_pcb",
    ] {
        assert!(folder.run(2, arguments).contains("is an input, and is never changed"), "{arguments}");
    }
    assert_eq!(inputs(), before);
}

#[test]
fn route_refuses_outputs_that_would_replace_each_other() {
    let folder = BoardFolder::new(6);
    for outputs in
        ["-o out.kicad_pro", "-o out.kicad_pcb --json ./out.kicad_pcb", "-o out.x --json out.kicad_pro"]
    {
        assert!(folder.run(2, &format!("route in.kicad_pcb {outputs}")).contains("would be written twice"));
    }
}

#[test]
fn render_writes_the_format_that_the_name_asks_for() {
    let folder = BoardFolder::new(6);
    folder.run(0, "render in.kicad_pcb -o a.svg");
    assert_eq!(folder.read("a.svg").matches("data-violation=\"clearance-").count(), 2);
    folder.run(0, "render in.kicad_pcb -o a.PNG --pixels 64 --layers F.Cu,In1.Cu");
    assert!(std::fs::read(folder.path("a.PNG")).unwrap().starts_with(b"\x89PNG"));
    assert!(folder.run(2, "render in.kicad_pcb -o a.jpg").contains("must end in .svg, .png or .html"));
    assert!(folder.run(2, "render in.kicad_pcb -o a.svg --layers In5.Cu").contains("no layer In5.Cu"));
}
