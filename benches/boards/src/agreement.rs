//! Compares our violations with KiCad's, pair by pair.

use std::path::Path;

use mcprove_pcb::board::{Board, Edit};
use mcprove_pcb::drc::{self, Checker, Status, ViolationType};
use mcprove_pcb::generate::Fault;
use mcprove_pcb::geometry::to_mm;
use mcprove_pcb::kicad;

use crate::oracle::{self, Subject, Violation};

/// Over the types that both check. A pair of items counts once for each type.
#[derive(Debug, Default)]
pub struct Agreement {
    pub both: Vec<Violation>,
    pub only_ours: Vec<Violation>,
    pub only_kicad: Vec<Violation>,
    /// Our count of open connections, and KiCad's.
    pub unconnected: [usize; 2],
}

impl Agreement {
    pub fn of_file(path: &Path) -> anyhow::Result<Self> {
        let mut checker = Checker::new(kicad::load(path)?);
        checker.apply(checker.adoption())?;
        let (report, verdict) = (checker.report(), oracle::drc(path)?);
        let active = report.violations.iter().filter(|violation| violation.status == Status::Active);
        let is_checked = |it: &Violation| it.kind.parse::<ViolationType>().is_ok() && it.severity != "ignore";
        let ours = distinct(active.map(in_kicad_terms));
        let mut only_kicad = distinct(verdict.violations.into_iter().filter(is_checked));
        let (both, only_ours) = ours.into_iter().partition(|own| {
            only_kicad
                .iter()
                .position(|it| it.is_same(own))
                .map(|place| only_kicad.swap_remove(place))
                .is_some()
        });
        Ok(Self { both, only_ours, only_kicad, unconnected: [report.unconnected.len(), verdict.unconnected] })
    }

    pub fn of_board(board: &Board) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("board.kicad_pcb");
        kicad::save(board, &path)?;
        Self::of_file(&path)
    }

    pub fn add(&mut self, other: Self) {
        self.both.extend(other.both);
        self.only_ours.extend(other.only_ours);
        self.only_kicad.extend(other.only_kicad);
        self.unconnected = [0, 1].map(|side| self.unconnected[side] + other.unconnected[side]);
    }

    /// Of the pairs that either reports, the share that both do.
    pub fn share(&self) -> f64 {
        let differing = self.only_ours.len() + self.only_kicad.len();
        1.0 - differing as f64 / (self.both.len() + differing).max(1) as f64
    }
}

fn in_kicad_terms(violation: &drc::Violation) -> Violation {
    let subject = |it: &drc::Subject| Subject {
        desc: it.label.clone(),
        x_mm: to_mm(it.anchor.x),
        y_mm: to_mm(it.anchor.y),
    };
    Violation {
        kind: violation.kind.to_string(),
        severity: format!("{:?}", violation.severity).to_lowercase(),
        message: violation.message.clone(),
        items: violation.subjects.iter().map(subject).collect(),
    }
}

fn distinct(violations: impl Iterator<Item = Violation>) -> Vec<Violation> {
    let key = |violation: &Violation| {
        let mut anchors: Vec<String> =
            violation.items.iter().map(|it| format!("{:.4} {:.4}", it.x_mm, it.y_mm)).collect();
        anchors.sort();
        (violation.kind.clone(), anchors)
    };
    let mut violations: Vec<Violation> = violations.collect();
    // The two name different figures of a broken outline, so only the fact is compared.
    violations
        .iter_mut()
        .filter(|it| it.kind == ViolationType::InvalidOutline.name())
        .for_each(|it| it.items.clear());
    violations.sort_by_cached_key(key);
    violations.dedup_by_key(|violation| key(violation));
    violations
}

/// The board with every net class's clearance multiplied.
pub fn with_clearances_raised(board: &Board, factor: f64) -> anyhow::Result<Board> {
    let (mut board, mut rules) = (board.clone(), board.rules().clone());
    for class in rules.classes.iter_mut().chain([&mut rules.default_class]) {
        class.clearance = (class.clearance as f64 * factor / 1e3).round() as i64 * 1_000;
    }
    board.apply(Edit::SetRules(Box::new(rules)))?;
    Ok(board)
}

/// The board with each fault made three times, and the outline broken if the seed is even.
pub fn with_faults(board: &Board, seed: u64) -> anyhow::Result<Board> {
    let mut board = board.clone();
    let repeats = |fault| if fault == Fault::BrokenOutline { usize::from(seed.is_multiple_of(2)) } else { 3 };
    let faults = Fault::ALL.into_iter().flat_map(|fault| std::iter::repeat_n(fault, repeats(fault)));
    for (index, fault) in (0..).zip(faults) {
        fault.edit(&board, seed << 16 | index).map(|edit| board.apply(edit)).transpose()?;
    }
    Ok(board)
}
