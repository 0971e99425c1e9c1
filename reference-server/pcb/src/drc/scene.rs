//! All the objects of a board, indexed by place.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::object::{Object, Origin};
use super::parts::take_apart;
use super::rulebook::Rulebook;
use crate::board::{Board, Item, ItemId, Layers, Net, Rules};
use crate::geometry::{Nm, Rect, Tree};

/// Objects added since the tree was packed are searched one by one, up to this many.
const MAX_LOOSE: usize = 256;
/// Up to this many items are taken apart faster than other threads could start and hand them back.
const FEW_ITEMS: usize = 16_384;

#[derive(Clone, Debug)]
pub(crate) struct Scene {
    pub rulebook: Rulebook,
    /// Removed objects stay, so that numbers keep their meaning.
    pub objects: Vec<Object>,
    /// For each object, its box with its margin, and its layers, which are none once it is removed.
    boxes: Vec<(Rect, u32)>,
    tree: Tree,
    packed: usize,
    by_item: FxHashMap<ItemId, Range<usize>>,
    pub nets: Nets,
}

/// Numbers for nets, and their class clearances.
#[derive(Clone, Debug)]
pub(crate) struct Nets {
    numbers: FxHashMap<Net, u32>,
    known: Vec<(Net, Nm)>,
}

impl Nets {
    fn new(rules: &Rules) -> Self {
        Self {
            numbers: [(Net::default(), 0)].into_iter().collect(),
            known: vec![(Net::default(), rules.default_class.clearance)],
        }
    }

    pub fn count(&self) -> usize {
        self.known.len()
    }

    pub fn name(&self, number: u32) -> &Net {
        &self.known[number as usize].0
    }

    pub fn number(&self, net: &Net) -> Option<u32> {
        self.numbers.get(net).copied()
    }

    fn enrol(&mut self, net: &Net, rules: &Rules) -> (u32, Nm) {
        let number = self.number(net).unwrap_or_else(|| {
            self.numbers.insert(net.clone(), self.known.len() as u32);
            self.known.push((net.clone(), rules.class_of(net).clearance));
            self.known.len() as u32 - 1
        });
        (number, self.known[number as usize].1)
    }
}

fn set_net(object: &mut Object, (net, class): (u32, Nm)) {
    let own = object.pad().and_then(|pad| pad.overrides.clearance).filter(|&own| own > 0);
    object.clearance = match object.origin() {
        Origin::Zone(zone) => zone.clearance.max(class),
        _ if !object.has_net() => 0,
        _ => own.unwrap_or(class),
    };
    object.overrides = own.is_some();
    object.net = net;
}

impl Scene {
    pub fn new(board: &Board) -> Self {
        let mut scene = Self {
            rulebook: Rulebook::new(board),
            objects: Vec::new(),
            boxes: Vec::new(),
            tree: Tree::default(),
            packed: 0,
            by_item: FxHashMap::default(),
            nets: Nets::new(board.rules()),
        };
        scene.add(board, &board.shared_items().iter().map(|(&id, item)| (id, item)).collect::<Vec<_>>());
        scene
    }

    /// Returns the numbers of the new objects.
    pub fn add(&mut self, board: &Board, items: &[(ItemId, &Arc<Item>)]) -> Range<usize> {
        let first = self.objects.len();
        let append = |items: &[(ItemId, &Arc<Item>)], mut objects: Vec<Object>| {
            objects.reserve(2 * items.len());
            for &(id, item) in items {
                take_apart(id, item, board, &mut objects);
            }
            objects
        };
        if items.len() <= FEW_ITEMS {
            self.objects = append(items, std::mem::take(&mut self.objects));
        } else {
            let chunks: Vec<Vec<Object>> =
                items.par_chunks(64).map(|chunk| append(chunk, Vec::new())).collect();
            self.objects.reserve(chunks.iter().map(Vec::len).sum());
            self.objects.extend(chunks.into_iter().flatten());
        }
        self.boxes.reserve(self.objects.len() - first);
        self.by_item.reserve(items.len());
        for (number, object) in self.objects.iter_mut().enumerate().skip(first) {
            if let Some(net) = object.net_name().map(|net| self.nets.enrol(net, board.rules())) {
                set_net(object, net);
            }
            self.by_item.entry(object.id).or_insert(number..number).end += 1;
            self.boxes.push((object.shape.bounds().inflated(self.rulebook.margin(object)), object.layers.0));
        }
        if self.objects.len() - self.packed > MAX_LOOSE || first == 0 {
            self.tree = Tree::new(&self.boxes);
            self.packed = self.boxes.len();
        }
        first..self.objects.len()
    }

    /// Returns the numbers of the objects that are gone.
    pub fn remove(&mut self, id: ItemId) -> Range<usize> {
        let gone = self.by_item.remove(&id).unwrap_or_default();
        for entry in &mut self.boxes[gone.clone()] {
            entry.1 = 0;
        }
        gone
    }

    /// The objects that an item would have, without adding them.
    pub fn propose(&self, board: &Board, id: ItemId, item: Item, unknown_nets: &mut Vec<Net>) -> Vec<Object> {
        let mut objects = Vec::new();
        take_apart(id, &Arc::new(item), board, &mut objects);
        for object in &mut objects {
            let Some(net) = object.net_name().cloned() else { continue };
            let number = self.nets.number(&net).unwrap_or_else(|| {
                let place = unknown_nets.iter().position(|known| *known == net).unwrap_or(unknown_nets.len());
                unknown_nets.push(net.clone());
                (self.nets.count() + place) as u32
            });
            set_net(object, (number, board.rules().class_of(&net).clearance));
        }
        objects
    }

    pub fn is_live(&self, number: usize) -> bool {
        self.boxes[number].1 != 0
    }

    pub fn live(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.objects.iter().enumerate().filter(|&(number, _)| self.is_live(number))
    }

    pub fn of_item(&self, id: ItemId) -> Range<usize> {
        self.by_item.get(&id).cloned().unwrap_or_default()
    }

    /// Two objects that have a rule to break have reaches that meet.
    pub fn reach(&self, object: &Object) -> Rect {
        object.shape.bounds().inflated(self.rulebook.margin(object))
    }

    /// The index, which holds all the objects of a scene that was not edited.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Visits the objects whose reach meets that of object `number`, itself among them.
    #[inline]
    pub fn around(&self, number: usize, visit: impl FnMut(usize)) {
        let (area, layers) = self.boxes[number];
        self.near(area, Layers(layers), visit);
    }

    /// Visits the objects whose reach meets `area` on `layers`.
    #[inline]
    pub fn near(&self, area: Rect, layers: Layers, mut visit: impl FnMut(usize)) {
        self.tree.each(area, layers.0, |number| {
            if self.is_live(number) {
                visit(number);
            }
        });
        for (number, &(bounds, on)) in (self.packed..).zip(&self.boxes[self.packed..]) {
            if on & layers.0 != 0 && bounds.intersects(area) {
                visit(number);
            }
        }
    }
}
