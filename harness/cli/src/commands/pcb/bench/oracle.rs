//! The errors of a board, as KiCad or our own check finds them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use mcprove_pcb::board::Board;
use mcprove_pcb::drc::{Checker, Violation, ViolationType};
use mcprove_pcb::geometry::{Point, to_mm};
use serde::{Deserialize, Serialize};

use super::process::{self, Cost};

/// Items of old boards can share this UUID. KiCad lists one of them for all, and for "no item" too.
const NO_UUID: &str = "00000000-0000-0000-0000-000000000000";

/// An error, known by its type and the anchors of its items.
#[derive(Clone, Serialize)]
pub(super) struct BoardError {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    /// In millimetres.
    pub anchors: Vec<[f64; 2]>,
    /// It may have another item, which KiCad could not name.
    #[serde(skip)]
    lacks_anchor: bool,
}

impl BoardError {
    fn new(violation: &Violation) -> Self {
        let mut anchors: Vec<Point> = violation.subjects.iter().take(2).map(|item| item.anchor).collect();
        // A text on a layer that is not read is no item, and is known by the place of its fault.
        if anchors.is_empty() {
            anchors.push(violation.at);
        }
        Self {
            kind: violation.kind.kicad_name().to_owned(),
            message: violation.message.clone(),
            anchors: anchors.iter().map(|anchor| [anchor.x, anchor.y].map(to_mm)).collect(),
            lacks_anchor: false,
        }
    }

    /// KiCad calls a short `clearance` or `shorting_items` by the order of its items' UUIDs.
    fn family(&self) -> &str {
        if self.kind == "shorting_items" { "clearance" } else { &self.kind }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        // The two round the centres of arcs differently.
        let is_near = |a: &[f64; 2], b: &[f64; 2]| (a[0] - b[0]).hypot(a[1] - b[1]) < 0.003;
        let covers = |a: &Self, b: &Self| {
            let unmatched = a.anchors.iter().filter(|a| !b.anchors.iter().any(|b| is_near(a, b)));
            unmatched.count()
                <= if b.lacks_anchor { a.anchors.len().saturating_sub(b.anchors.len()) } else { 0 }
        };
        // They also name different pieces of a broken outline.
        self.family() == other.family()
            && (self.kind == "invalid_outline" || (covers(self, other) && covers(other, self)))
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.anchors.iter().map(|&[x, y]| Point::mm(x, y))
    }
}

pub(super) struct Judgement {
    /// Without the open connections.
    pub errors: Vec<BoardError>,
    /// The open connections, whatever their severity.
    pub open: usize,
    pub passes: bool,
}

impl Judgement {
    pub fn by_our_check(board: Board) -> anyhow::Result<Self> {
        let report = Checker::as_opened(board)?.0.report();
        let errors =
            report.errors().filter(|it| it.kind != ViolationType::UnconnectedItems).map(BoardError::new);
        Ok(Self { errors: errors.collect(), open: report.unconnected.len(), passes: report.passes() })
    }

    pub fn count(&self, kind: &str) -> usize {
        self.errors.iter().filter(|error| error.kind == kind).count()
    }

    /// Whether KiCad may have stopped looking for this type, as it does after 499 clearances or 199 of another.
    pub fn may_be_cut_short(&self, kind: &str) -> bool {
        let is_found_with_clearances =
            matches!(kind, "clearance" | "shorting_items" | "tracks_crossing" | "hole_clearance");
        (kind != "clearance" && self.count(kind) >= 199)
            || (is_found_with_clearances && self.count("clearance") >= 499)
    }
}

pub(super) struct Kicad {
    program: PathBuf,
    pub version: String,
}

#[derive(Deserialize)]
struct KicadReport {
    violations: Vec<KicadViolation>,
    unconnected_items: Vec<KicadViolation>,
}

#[derive(Deserialize)]
struct KicadViolation {
    #[serde(rename = "type")]
    kind: String,
    severity: String,
    #[serde(default)]
    excluded: bool,
    description: String,
    items: Vec<KicadItem>,
}

#[derive(Deserialize)]
struct KicadItem {
    description: String,
    #[serde(default)]
    uuid: String,
    pos: KicadPlace,
}

#[derive(Deserialize)]
struct KicadPlace {
    x: f64,
    y: f64,
}

impl KicadViolation {
    /// What KiCad says of libraries depends on the machine, and not on the board.
    fn is_error(&self) -> bool {
        self.severity == "error" && !self.excluded && !self.kind.starts_with("lib_")
    }

    fn into_error(mut self) -> BoardError {
        let listed = self.items.len();
        self.items.retain(|item| item.uuid != NO_UUID);
        let names: Vec<&str> = self.items.iter().map(|item| item.description.as_str()).collect();
        BoardError {
            message: format!("{}: {}", self.description, names.join(" and ")),
            anchors: self.items.iter().map(|item| [item.pos.x, item.pos.y]).collect(),
            lacks_anchor: self.items.len() < listed,
            kind: self.kind,
        }
    }
}

impl Kicad {
    /// The program that was named, or else `kicad-cli` if one is installed that can check boards.
    pub fn find(named: Option<&Path>) -> anyhow::Result<Option<Self>> {
        let program = named.unwrap_or(Path::new("kicad-cli")).to_owned();
        let output = Command::new(&program).arg("--version").output();
        let version = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
        let can_check =
            |version: &str| version.split('.').next().and_then(|major| major.parse().ok()) >= Some(9_u32);
        match version {
            Ok(version) if can_check(&version) => Ok(Some(Self { program, version })),
            _ if named.is_none() => Ok(None),
            Ok(_) => anyhow::bail!("{} is no kicad-cli of KiCad 9 or later", program.display()),
            Err(error) => Err(error).with_context(|| format!("cannot run {}", program.display())),
        }
    }

    /// KiCad writes a file beside the board, so give it a copy.
    pub fn judge(&self, board: &Path) -> anyhow::Result<(Judgement, Cost)> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("report.json");
        let mut command = Command::new(&self.program);
        command.args([
            "pcb",
            "drc",
            "--format",
            "json",
            "--units",
            "mm",
            "--severity-all",
            "--all-track-errors",
            "-o",
        ]);
        let finished = process::measure(command.arg(&path).arg(board))?;
        let text = std::fs::read(&path)
            .ok()
            .with_context(|| format!("KiCad cannot check it: {}", finished.last_error))?;
        let report: KicadReport = serde_json::from_slice(&text).context("KiCad's report cannot be read")?;
        let judgement = Judgement {
            passes: !report.violations.iter().chain(&report.unconnected_items).any(KicadViolation::is_error),
            open: report.unconnected_items.len(),
            errors: report
                .violations
                .into_iter()
                .filter(KicadViolation::is_error)
                .map(KicadViolation::into_error)
                .collect(),
        };
        Ok((judgement, finished.cost))
    }
}
