//! The only way that a board changes.

use std::mem::replace;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Board, Figure, Graphic, Item, ItemId, Layers, Placement, Rules, Surface, validate};

/// A change to a board. It can be stored, and applying it yields the edit that undoes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Edit {
    /// Adds an item under [`Board::next_id`].
    Add(Item),
    /// Replaces an item, or brings back one that was removed.
    Put(ItemId, Item),
    Remove(ItemId),
    /// Moves, turns or flips a footprint.
    Place(ItemId, Placement),
    /// Replaces the outline and its cut-outs, except any that belong to footprints.
    SetOutline(Vec<Figure>),
    SetLayerCount(u8),
    SetRules(Box<Rules>),
    /// Waives the violation with this id for a reason, or with `None` takes the waiver back.
    Waive {
        violation: String,
        reason: Option<String>,
    },
    /// All of them, in order, or none.
    Batch(Vec<Edit>),
}

/// Why an edit was refused. The board is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    #[error("the board has no item {0}")]
    NoSuchItem(ItemId),
    #[error("item {0} is not a footprint")]
    NotAFootprint(ItemId),
    #[error("{0}")]
    Invalid(String),
}

impl Edit {
    pub fn add(item: impl Into<Item>) -> Self {
        Self::Add(item.into())
    }

    /// Whether it changes nothing whatever the board.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Batch(edits) if edits.iter().all(Self::is_empty))
    }
}

impl FromIterator<Edit> for Edit {
    fn from_iter<I: IntoIterator<Item = Edit>>(edits: I) -> Self {
        Self::Batch(edits.into_iter().collect())
    }
}

impl Board {
    /// Adds an item and returns its id.
    pub fn add(&mut self, item: impl Into<Item>) -> Result<ItemId, EditError> {
        let id = self.next_id;
        self.apply(Edit::add(item)).map(|_| id)
    }

    /// Applies the edit whole or not at all, and returns the edit that undoes it.
    pub fn apply(&mut self, edit: Edit) -> Result<Edit, EditError> {
        match edit {
            Edit::Add(item) => self.put(self.next_id, item),
            Edit::Put(id, item) => self.put(id, item),
            Edit::Remove(id) => {
                let item = self.items.remove(&id).ok_or(EditError::NoSuchItem(id))?;
                Ok(Edit::Put(id, Arc::unwrap_or_clone(item)))
            }
            Edit::Place(id, placement) => match self.item(id).ok_or(EditError::NoSuchItem(id))? {
                Item::Footprint(footprint) => self.put(id, footprint.clone().placed(placement).into()),
                _ => Err(EditError::NotAFootprint(id)),
            },
            Edit::SetOutline(figures) => {
                let old = self.graphics().filter(|(_, graphic)| graphic.surface == Surface::Edge);
                let new = figures.into_iter().map(|figure| Edit::add(Graphic::new(figure, Surface::Edge)));
                self.apply(old.map(|(id, _)| Edit::Remove(id)).chain(new).collect())
            }
            Edit::SetLayerCount(count) => self.set_layer_count(count),
            Edit::SetRules(rules) => {
                validate::rules(&rules).map_err(EditError::Invalid)?;
                Ok(Edit::SetRules(Box::new(Arc::unwrap_or_clone(replace(&mut self.rules, rules.into())))))
            }
            Edit::Waive { violation, reason } => {
                let reason = match reason {
                    Some(reason) => self.waivers.insert(violation.clone(), reason),
                    None => self.waivers.remove(&violation),
                };
                Ok(Edit::Waive { violation, reason })
            }
            Edit::Batch(edits) => self.apply_all(edits),
        }
    }

    /// Whether the item could be added.
    pub(crate) fn admits(&self, item: &Item) -> Result<(), EditError> {
        validate::item(item, self.layers).map_err(EditError::Invalid)
    }

    fn put(&mut self, id: ItemId, item: Item) -> Result<Edit, EditError> {
        self.admits(&item)?;
        let after = id.0.checked_add(1).ok_or(EditError::NoSuchItem(id))?;
        self.next_id = self.next_id.max(ItemId(after));
        Ok(match self.items.insert(id, Arc::new(item)) {
            Some(old) => Edit::Put(id, Arc::unwrap_or_clone(old)),
            None => Edit::Remove(id),
        })
    }

    fn set_layer_count(&mut self, count: u8) -> Result<Edit, EditError> {
        if !(2..=32).contains(&count) || count % 2 == 1 {
            return Err(EditError::Invalid(format!(
                "a board has an even number of copper layers from 2 to 32, not {count}"
            )));
        }
        let layers = Layers::stack(count);
        self.items().try_for_each(|(_, item)| validate::item(item, layers)).map_err(EditError::Invalid)?;
        Ok(Edit::SetLayerCount(replace(&mut self.layers, layers).len() as u8))
    }

    fn apply_all(&mut self, edits: Vec<Edit>) -> Result<Edit, EditError> {
        let next_id = self.next_id;
        let mut undo = Vec::with_capacity(edits.len());
        let outcome =
            edits.into_iter().try_for_each(|edit| self.apply(edit).map(|inverse| undo.push(inverse)));
        undo.reverse();
        if let Err(error) = outcome {
            self.apply_all(undo)?;
            self.next_id = next_id;
            return Err(error);
        }
        Ok(Edit::Batch(undo))
    }
}
