//! KiCad's repair of tracks and vias that carry the wrong net.

use std::collections::{BTreeMap, BTreeSet};

use super::Checker;
use super::object::{Object, Origin, Role};
use crate::board::{Board, Edit, EditError, Graphic, Item, Pad, Track, Via};
use crate::sets::Sets;

fn can_adopt(object: &Object) -> bool {
    match object.origin() {
        Origin::Track(_) | Origin::Graphic(_) => object.conducts(),
        Origin::Via(via) => !via.free && object.role == Role::Via,
        _ => false,
    }
}

impl Checker {
    /// Checks the board as KiCad sees it once it is open, and says whether an item changed its net.
    pub fn as_opened(board: Board) -> Result<(Self, bool), EditError> {
        let mut checker = Self::new(board);
        let adoption = checker.adoption();
        if adoption.is_empty() {
            return Ok((checker, false));
        }
        checker.apply(adoption)?;
        Ok((checker, true))
    }

    /// When KiCad opens a board, tracks, vias and graphics that lead to pads of one net alone take
    /// that net. This is the edit that does the same; it is empty for nearly every board.
    pub fn adoption(&self) -> Edit {
        let scene = &self.state.scene;
        let pair = |objects: [u32; 2]| objects.map(|number| &scene.objects[number as usize]);
        if !self.state.has_shorts() {
            return Edit::Batch(Vec::new());
        }
        let mut sets = Sets::new(scene.objects.len());
        for contact in self.state.contacts() {
            let [a, b] = pair(contact.objects);
            if a.role != Role::Fill
                && b.role != Role::Fill
                && (a.net == b.net || can_adopt(a) || can_adopt(b))
            {
                sets.join(contact.objects[0] as usize, contact.objects[1] as usize);
            }
        }
        // The nets of each piece's pads, or with no pads that of its first item.
        let mut nets: BTreeMap<(usize, bool), BTreeSet<u32>> = BTreeMap::new();
        let mut conductors: Vec<_> =
            scene.live().filter(|(_, object)| object.conducts() && object.net != 0).collect();
        conductors.sort_by_key(|(_, object)| (object.role == Role::Graphic, object.id));
        for (number, object) in conductors {
            if !object.pad().is_some_and(Pad::is_free) {
                let known = nets.entry((sets.find(number), object.role == Role::Pad)).or_default();
                if known.is_empty() || object.role == Role::Pad {
                    known.insert(object.net);
                }
            }
        }
        let wiring = scene.live().filter(|(_, object)| can_adopt(object) && object.rank == 0);
        wiring
            .filter_map(|(number, object)| {
                let piece = sets.find(number);
                let candidates = nets.get(&(piece, true)).or(nets.get(&(piece, false)))?;
                let adopted =
                    candidates.first().filter(|&&net| candidates.len() == 1 && net != object.net)?;
                let mut item = (*object.item).clone();
                if let Item::Track(Track { net, .. })
                | Item::Via(Via { net, .. })
                | Item::Graphic(Graphic { net, .. }) = &mut item
                {
                    net.clone_from(scene.nets.name(*adopted));
                }
                Some(Edit::Put(object.id, item))
            })
            .collect()
    }
}
