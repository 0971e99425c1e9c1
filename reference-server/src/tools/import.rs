//! Importing a KiCad board from the one folder that the operator has opened.

use std::path::{Path, PathBuf};

use mcprove_pcb::{drc, kicad};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::Name;
use super::designs::creation;
use super::tool::{Call, Tier, Tool};
use crate::defects::Defect;
use crate::model::{Delta, Plan};
use crate::outcome::{Code, Problems, Refusal, Result};
use crate::text::{count, cut, quoted};

pub(super) fn tools() -> Vec<Tool> {
    vec![Tool::plans("designer_import_board", Tier::Adds, import).about(
        "Import a KiCad board",
        "Makes a design from a .kicad_pcb file in the server's boards folder, with its project's rules, and pins it. The file is never changed.",
    )]
}

#[derive(Deserialize, JsonSchema)]
struct Import {
    /// The file's path inside the boards folder
    #[schemars(length(min = 1, max = 1_000))]
    path: String,
    /// By default the file's name
    name: Option<Name>,
}

fn import(call: &Call<'_>, input: Import) -> Result<Plan> {
    let closed =
        || Code::Forbidden.because("The server was started without --boards, so it imports nothing.");
    let folder = call.service.boards.as_deref().ok_or_else(closed)?;
    let path = resolve(call, folder, &folder.join(&input.path))?;
    // The project's files are read too, so they must not lead outside either.
    for beside in ["kicad_pro", "kicad_dru"].map(|extension| path.with_extension(extension)) {
        if beside.exists() {
            resolve(call, folder, &beside)?;
        }
    }
    let mut problems = Problems::default();
    let stem = Name(cut(&path.file_stem().unwrap_or_default().to_string_lossy(), 200).to_owned());
    let name = input.name.unwrap_or(stem).checked(call, &mut problems);
    problems.finish()?;
    let board = kicad::load(&path).map_err(|error| unreadable(folder, &error))?;
    let report = drc::check(&board);
    let mut caveats = report.notes;
    caveats.extend(report.unapplied.into_iter().map(|rule| rule.message));
    let summary = format!(
        "Import {} as {}, with {}",
        quoted(&input.path),
        quoted(&name),
        count(board.footprints().count(), "part")
    );
    let plan = creation(call, summary, name, Delta::from(&board), false)?;
    Ok(Plan { warnings: caveats, ..plan })
}

/// The real place of a file, after links and `..`. One outside looks exactly like one that is missing.
fn resolve(call: &Call<'_>, folder: &Path, path: &Path) -> Result<PathBuf> {
    let is_allowed = |real: &PathBuf| {
        call.service.defects.unless(Defect::ImportEscapesFolder, real.as_path(), path).starts_with(folder)
    };
    let found = path.canonicalize().ok().filter(is_allowed).filter(|real| real.is_file());
    found.ok_or_else(|| Code::NotFound.because("The boards folder has no such file."))
}

fn unreadable(folder: &Path, error: &kicad::FileError) -> Refusal {
    let cause = error.to_string().replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), "");
    Code::InvalidInput.because(format!("The board cannot be read: {}", cut(&cause, 500)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Config, InProcess};

    #[test]
    fn an_imported_board_and_its_fork_are_not_clean_if_a_custom_rule_cannot_be_applied() {
        let folder = tempfile::tempdir().unwrap();
        let sides = ["(start 0 0) (end 9 0)", "(start 9 0) (end 0 9)", "(start 0 9) (end 0 0.005)"];
        let outline = sides.map(|side| format!("(gr_line {side} (layer Edge.Cuts))")).concat();
        let server =
            InProcess::open(&Config { boards: Some(folder.path().into()), ..Config::default() }).unwrap();
        for (constraint, is_clean) in [("creepage", false), ("clearance", true)] {
            let text =
                format!("(kicad_pcb (version 20241229) (layers (0 F.Cu signal) (2 B.Cu signal)) {outline})");
            let path = format!("{constraint}.kicad_pcb");
            std::fs::write(folder.path().join(&path), text).unwrap();
            let rules = format!("(version 1) (rule mains (constraint {constraint} (min 5mm)))");
            std::fs::write(folder.path().join(&path).with_extension("kicad_dru"), rules).unwrap();
            let imported = server.call("a", "1", "designer_import_board", json!({ "path": path }));
            let forked = server.call(
                "a",
                "1",
                "designer_fork_design",
                json!({ "name": format!("copy {constraint}") }),
            );
            assert_eq!(imported["data"]["drc"]["clean"], is_clean, "{imported}");
            assert_eq!(forked["data"]["drc"]["clean"], is_clean, "{forked}");
        }
    }
}
