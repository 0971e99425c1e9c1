//! The files that a board was read from, in a form that can be stored.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::read::read_source;
use super::{ParseError, Source};
use crate::board::{Board, Item, ItemId, Rules};

/// A board's files, and what was read from them. Stored together with later edits, it gives a board
/// that is written back with all that the model does not know.
///
/// The items are stored too, so that the edits keep their meaning when a later reader finds more in the text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Original {
    text: String,
    project: Option<String>,
    custom_rules: Option<String>,
    rules: Rules,
    items: Vec<(Range<usize>, Arc<Item>)>,
}

impl Original {
    /// `None` for a board that was built in code.
    pub fn of(board: &Board) -> Option<Self> {
        let source = board.source.as_ref()?;
        Some(Self {
            text: source.text.clone(),
            project: source.project.clone(),
            custom_rules: source.custom_rules.clone(),
            rules: source.rules.clone(),
            items: source.items.clone(),
        })
    }

    pub fn items(&self) -> impl Iterator<Item = (ItemId, &Item)> {
        (0..).map(ItemId).zip(self.items.iter().map(|(_, item)| item.as_ref()))
    }

    pub fn item(&self, id: ItemId) -> Option<&Item> {
        self.items.get(id.0 as usize).map(|(_, item)| item.as_ref())
    }

    /// The board as it was before any edit.
    pub fn into_board(self) -> Result<Board, ParseError> {
        let mut board = read_source(self.text, self.project, self.custom_rules)?;
        let items: Vec<Arc<Item>> = self.items.iter().map(|(_, item)| Arc::clone(item)).collect();
        board.replace_parts(self.rules.clone(), &items);
        let source = board.source.take().and_then(Arc::into_inner);
        board.source =
            source.map(|source| Arc::new(Source { rules: self.rules, items: self.items, ..source }));
        Ok(board)
    }
}
