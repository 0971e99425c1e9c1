//! What a design holds, and how deltas change it.

use std::sync::Arc;

use mcprove_pcb::board::{Board, Edit, EditError, Item, ItemId};
use mcprove_pcb::drc::{Checker, Report};
use serde_json::{Value, json};

use crate::defects::{Defect, Defects};
use crate::model::{Circuit, Delta};
use crate::outcome::{Code, Refusal, Result};
use crate::store::damaged;

impl From<EditError> for Refusal {
    fn from(error: EditError) -> Self {
        Code::InvalidInput.because(format!("The board cannot take this: {error}."))
    }
}

/// A board with its current check, and the circuit that it was asked to be. It never changes.
#[derive(Clone)]
pub(crate) struct Document {
    pub checker: Arc<Checker>,
    pub report: Arc<Report>,
    pub circuit: Arc<Circuit>,
    caveats: Arc<[String]>,
    defects: Defects,
}

impl Document {
    pub fn replay(deltas: impl IntoIterator<Item = Delta>, defects: Defects) -> Result<Self> {
        let mut board = Board::default();
        let mut circuit = Circuit::default();
        let mut caveats = Vec::new();
        for delta in deltas {
            if let Some(original) = delta.original {
                board = original.into_board().map_err(damaged)?;
            }
            board.apply(delta.board)?;

            circuit = delta.circuit.unwrap_or(circuit);
            caveats.extend(delta.caveats);
        }
        let checker = Arc::new(Checker::new(board));
        Ok(Self {
            report: checker.report().into(),
            checker,
            circuit: circuit.into(),
            caveats: caveats.into(),
            defects,
        })
    }

    pub fn board(&self) -> &Board {
        self.checker.board()
    }

    /// The document after a delta, and the delta that leads back.
    pub fn changed(&self, delta: Delta) -> Result<(Self, Delta)> {
        let mut checker = Checker::clone(&self.checker);
        let mut reverse = Delta::from(checker.apply(delta.board)?);
        let mut next = Self { report: checker.report().into(), checker: checker.into(), ..self.clone() };
        if let Some(circuit) = delta.circuit {
            reverse.circuit = Some(Circuit::clone(&self.circuit));
            next.circuit = circuit.into();
        }
        Ok((next, reverse))
    }

    /// The delta that makes a copy of this document.
    pub fn as_delta(&self) -> Delta {
        Delta {
            circuit: Some(Circuit::clone(&self.circuit)),
            caveats: self.caveats.to_vec(),
            ..self.board().into()
        }
    }

    /// The edit, followed by fresh pours for the zones that it leaves stale.
    pub fn with_refill(&self, edit: Edit) -> Result<Edit> {
        let mut board = self.board().clone();
        board.apply(edit.clone())?;
        if board.zones().next().is_none() {
            return Ok(edit);
        }
        let mut checker = Checker::clone(&self.checker);
        checker.apply(edit.clone())?;
        let stale = checker.stale_zones();
        checker.refill(&stale)?;
        let poured = |id: &ItemId| checker.board().item(*id).map(|zone: &Item| Edit::Put(*id, zone.clone()));
        Ok([edit].into_iter().chain(stale.iter().filter_map(poured)).collect())
    }

    /// What was not checked, or only approximated.
    pub fn caveats(&self) -> Vec<String> {
        let new = self.report.notes.iter().filter(|note| !self.caveats.contains(note));
        let unapplied = self.report.unapplied.iter().map(|rule| &rule.message);
        self.caveats.iter().chain(new).chain(unapplied).cloned().collect()
    }

    pub fn is_clean(&self) -> bool {
        let counts = self.report.counts();
        self.defects.unless(Defect::SuppressedCountsAsClean, counts.raw, counts.active) == 0
            && self.report.unapplied.is_empty()
    }

    pub fn counts(&self) -> Value {
        let mut counts = json!(self.report.counts());
        counts["unconnected"] = self.report.unconnected.len().into();
        counts["clean"] = self.is_clean().into();
        counts
    }

    /// The counts, as a sentence for summaries.
    pub fn verdict(&self) -> String {
        let counts = self.report.counts();
        let opening = if self.is_clean() {
            "DRC is clean"
        } else if self.report.unapplied.is_empty() {
            "DRC violations"
        } else {
            "DRC could not apply every rule"
        };
        format!(
            "{opening}: {} active, {} waived, {} hidden, {} raw.",
            counts.active, counts.waived, counts.hidden, counts.raw
        )
    }
}
