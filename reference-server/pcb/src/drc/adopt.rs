//! KiCad's repair of tracks and vias that carry the wrong net.

use std::collections::BTreeMap;

use super::Checker;
use super::object::{Object, Origin, Role};
use crate::board::{Edit, Item, Track, Via};
use crate::sets::Sets;

fn can_adopt(object: &Object) -> bool {
    match object.origin() {
        Origin::Track(_) => true,
        Origin::Via(via) => !via.free && object.role == Role::Via,
        _ => false,
    }
}

impl Checker {
    /// When KiCad opens a board, tracks and vias that lead to pads of one net alone take that net.
    /// This is the edit that does the same; it is empty for nearly every board.
    pub fn adoption(&self) -> Edit {
        let scene = &self.state.scene;
        let pair = |objects: [u32; 2]| objects.map(|number| &scene.objects[number as usize]);
        if !self.state.findings().any(|finding| finding.is_short()) {
            return Edit::Batch(Vec::new());
        }
        let mut sets = Sets::new(scene.objects.len());
        for contact in self.state.contacts() {
            let [a, b] = pair(contact.objects);
            if a.net == b.net || can_adopt(a) || can_adopt(b) {
                sets.join(contact.objects[0] as usize, contact.objects[1] as usize);
            }
        }
        // `None` where pads disagree.
        let mut pad_nets: BTreeMap<usize, Option<u32>> = BTreeMap::new();
        for (number, pad) in scene.live().filter(|(_, object)| object.role == Role::Pad && object.net != 0) {
            pad_nets.entry(sets.find(number)).or_insert(Some(pad.net)).take_if(|net| *net != pad.net);
        }
        let wiring = scene.live().filter(|(_, object)| can_adopt(object) && object.rank == 0);
        wiring
            .filter_map(|(number, object)| {
                let adopted = (*pad_nets.get(&sets.find(number))?).filter(|&net| net != object.net)?;
                let mut item = (*object.item).clone();
                if let Item::Track(Track { net, .. }) | Item::Via(Via { net, .. }) = &mut item {
                    net.clone_from(scene.nets.name(adopted));
                }
                Some(Edit::Put(object.id, item))
            })
            .collect()
    }
}
