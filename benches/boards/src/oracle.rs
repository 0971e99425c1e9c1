//! Runs KiCad 6 through its Python module.

use std::path::Path;
use std::process::Command;

use anyhow::Context;
use serde::Deserialize;

/// KiCad's check of one board.
#[derive(Debug, Deserialize)]
pub struct Verdict {
    pub violations: Vec<Violation>,
    pub unconnected: usize,
    /// CPU time over all threads.
    pub seconds_drc: f64,
    pub wall_drc: f64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Violation {
    #[serde(rename = "type")]
    pub kind: String,
    pub severity: String,
    pub message: String,
    pub items: Vec<Subject>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Subject {
    pub desc: String,
    pub x_mm: f64,
    pub y_mm: f64,
}

impl Verdict {
    /// Its errors that `before` does not have.
    pub fn errors_since(&self, before: &Self) -> Vec<&Violation> {
        let errors = self.violations.iter().filter(|violation| violation.severity == "error");
        errors.filter(|error| !before.violations.iter().any(|known| known.is_same(error))).collect()
    }
}

impl Violation {
    /// Whether it has the same type and its items have the same anchors, in either order.
    pub fn is_same(&self, other: &Self) -> bool {
        // KiCad prints four decimals, and rounds the centres of arcs.
        let is_near = |a: &Subject, b: &Subject| (a.x_mm - b.x_mm).hypot(a.y_mm - b.y_mm) < 0.002;
        let covers = |a: &Self, b: &Self| a.items.iter().all(|a| b.items.iter().any(|b| is_near(a, b)));
        covers(self, other) && covers(other, self) && self.kind == other.kind
    }
}

pub fn drc(board: &Path) -> anyhow::Result<Verdict> {
    let output = python(include_str!("../kicad/kicad_drc.py"), &[board])?;
    serde_json::from_slice(&output).context("KiCad's report is not JSON")
}

/// Copies a board without its tracks and vias, and with its pours emptied or removed.
pub fn unroute(board: &Path, copy: &Path, keep_zones: bool) -> anyhow::Result<()> {
    let arguments = [board, copy, Path::new("--zones")];
    python(include_str!("../kicad/kicad_unroute.py"), &arguments[..3 - usize::from(keep_zones)]).map(drop)
}

fn python(script: &str, arguments: &[&Path]) -> anyhow::Result<Vec<u8>> {
    let python = std::env::var("KICAD_PYTHON").unwrap_or_else(|_| "/usr/bin/python3".to_owned());
    let output = Command::new(&python).args(["-c", script]).args(arguments).output();
    let output = output.with_context(|| format!("cannot run {python}; KICAD_PYTHON names another"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "KiCad 6: {}", stderr.lines().last().unwrap_or("no message"));
    Ok(output.stdout)
}
