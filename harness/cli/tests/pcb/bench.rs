//! `mcprove pcb bench`, graded by our own check or by whatever KiCad is installed.

use serde_json::{Value, json};

use crate::BoardFolder;
use crate::common::{MCPROVE, repository};

/// A folder `boards` with copies of a small routed board under these names.
fn folder_with(names: &[&str]) -> BoardFolder {
    let folder = BoardFolder::new(9);
    std::fs::create_dir(folder.path("boards")).unwrap();
    let case = repository().join("fixtures/boards/cases/control_clean");
    for name in names {
        for extension in ["kicad_pcb", "kicad_pro"] {
            std::fs::copy(case.with_extension(extension), folder.path(&format!("boards/{name}.{extension}")))
                .unwrap();
        }
    }
    folder
}

fn column(report: &Value, list: &str, key: &str) -> Value {
    report[list].as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[cfg(unix)]
#[test]
fn routers_are_graded_side_by_side() {
    let folder = folder_with(&["<b>"]);
    let before = folder.read("boards/<b>.kicad_pcb");
    std::fs::write(folder.path("wide.kicad_pcb"), before.replace("(width 0.2)", "(width 12)")).unwrap();
    let peers =
        [r#"idle=cp "$IN" "$OUT""#, r#"wide=cp wide.kicad_pcb "$OUT""#, "broken=echo no luck >&2; exit 3"];
    let mut arguments = vec!["bench", "boards", "--json", "out.json", "--html", "out.html"];
    arguments.extend(peers.iter().flat_map(|peer| ["--peer", peer]));
    let printed = folder.run_with(0, &arguments);
    assert!(
        printed.contains("| <b> | mcprove | 2 | 0 | 0 | 0 | 40 |")
            && printed.contains("| no output no luck |"),
        "{printed}"
    );
    let report = folder.json("out.json");
    assert_eq!(column(&report, "totals", "router"), json!(["mcprove", "idle", "wide", "broken"]));
    assert_eq!(column(&report, "totals", "complete"), json!([1, 0, 1, 0]));
    assert_eq!(column(&report, "totals", "clean"), json!([1, 0, 0, 0]));
    assert_eq!(column(&report, "totals", "false_successes"), json!([0, 1, 1, 0]));
    let page = folder.read("out.html");
    assert!(
        page.matches("data:image/png").count() == 3 && page.contains("&lt;b&gt;") && !page.contains("<b>")
    );
    assert_eq!(
        (folder.path("boards").read_dir().unwrap().count(), folder.read("boards/<b>.kicad_pcb")),
        (2, before)
    );
}

#[test]
fn a_regression_from_an_earlier_release_fails() {
    let folder = folder_with(&["a"]);
    let printed = folder.run_with(0, &["bench", "boards", "--json", "old.json", "--against", MCPROVE]);
    assert!(printed.contains("| a | earlier | 2 | 0 |"), "{printed}");
    folder.run(0, "bench boards --against old.json");
    assert!(folder.run(2, "bench boards --against old.json --time 5").contains("another --time"));
    let mut shorter = folder.json("old.json");
    shorter["attempts"][0]["length_mm"] = json!(30.0);
    std::fs::write(folder.path("shorter.json"), shorter.to_string()).unwrap();
    assert!(folder.run(1, "bench boards --against shorter.json").contains("rose from 30 to 40"));
    std::fs::write(folder.path("boards/a.kicad_dru"), "(version 1) (rule none (constraint disallow track))")
        .unwrap();
    assert!(
        folder
            .run(1, "bench boards --against old.json")
            .contains("failure: a: it was clean, and now has 2 open")
    );
}

#[test]
fn shards_divide_the_boards() {
    let folder = folder_with(&["a", "b", "c", "d"]);
    let shard = |index| {
        folder.run(0, &format!("bench boards --shard {index}/2 --json out.json"));
        serde_json::from_value::<Vec<String>>(column(&folder.json("out.json"), "attempts", "board")).unwrap()
    };
    let mut names = [shard(1), shard(2)].concat();
    names.sort();
    assert_eq!(names, ["a", "b", "c", "d"]);
}

#[test]
fn what_cannot_be_measured_is_named_and_never_passes() {
    let folder = folder_with(&["a"]);
    std::fs::write(folder.path("boards/cut.kicad_pcb"), "(kicad_pcb").unwrap();
    let printed = folder.run(2, "bench boards");
    assert!(
        printed.contains("| a | mcprove |")
            && printed.contains("skipped cut: ")
            && printed.contains("1 of 2 boards")
    );
    assert!(folder.run(2, "bench in.kicad_pro").contains("found no .kicad_pcb file"));
    assert!(folder.run(2, "bench boards --kicad-cli ./none").contains("cannot run ./none"));
    assert!(folder.run(2, "bench boards --json boards/a.kicad_pro").contains("is an input"));
}
