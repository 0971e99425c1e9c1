//! A change to a design. Deltas are what the database stores.

use mcprove_pcb::board::{Board, Edit};
use mcprove_pcb::kicad::Original;
use serde::{Deserialize, Serialize};

use super::circuit::Circuit;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub board: Edit,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub circuit: Option<Circuit>,
    /// The imported files, to which `board` then applies. Only a design's first delta has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<Box<Original>>,
    /// What the check cannot see of an import in format 1, which did not keep the files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

impl From<Edit> for Delta {
    fn from(board: Edit) -> Self {
        Self { board, circuit: None, original: None, caveats: Vec::new() }
    }
}

impl Default for Delta {
    fn default() -> Self {
        Edit::Batch(Vec::new()).into()
    }
}

impl From<&Board> for Delta {
    /// The first delta of a design that is this board, with the same ids.
    fn from(board: &Board) -> Self {
        let original = Original::of(board);
        let layers = u8::try_from(board.layers().len()).unwrap_or(u8::MAX);
        let mut edits = vec![Edit::SetLayerCount(layers), Edit::SetRules(Box::new(board.rules().clone()))];
        for (id, _) in original.iter().flat_map(Original::items) {
            if board.item(id).is_none() {
                edits.push(Edit::Remove(id));
            }
        }
        for (id, item) in board.items() {
            if original.as_ref().and_then(|original| original.item(id)) != Some(item) {
                edits.push(Edit::Put(id, item.clone()));
            }
        }
        for (violation, reason) in board.waivers() {
            edits.push(Edit::Waive { violation: violation.clone(), reason: Some(reason.clone()) });
        }
        Self { original: original.map(Box::new), ..Edit::Batch(edits).into() }
    }
}
