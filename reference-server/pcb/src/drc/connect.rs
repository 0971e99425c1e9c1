//! What is connected to what, one net at a time.

use super::contact::{Contact, END, START};
use super::finding::Finding;
use super::object::{Object, Role};
use super::scene::Scene;
use super::{ViolationType, thermal};
use crate::board::Layers;
use crate::geometry::{Point, Rect, hilbert};
use crate::sets::Sets;

/// Open connections are looked for between points this close along a Hilbert curve.
const NEIGHBOURS: usize = 24;

/// The copper of one net.
#[derive(Clone, Debug, Default)]
pub(super) struct NetCopper {
    /// Object numbers. `slots` gives each object's place here.
    pub members: Vec<u32>,
    /// Shorts are listed in both nets.
    pub contacts: Vec<Contact>,
    /// Open connections, starved thermals, and copper that leads nowhere.
    pub findings: Vec<Finding>,
    /// The optional rings that nothing connects to, in order.
    pub absent: Vec<u32>,
}

/// What touches one member.
#[derive(Clone, Copy, Default)]
struct Touched {
    ends: u8,
    /// The first layer of each thing that touches a via.
    layers: Layers,
    /// The layers on which its own net touches it.
    used: Layers,
    /// The first thing that touches it, and whether there are others.
    first: Option<u32>,
    by_several: bool,
}

impl NetCopper {
    pub fn analyse(&mut self, net: u32, scene: &Scene, slots: &[u32]) {
        let mut touched = vec![Touched::default(); self.members.len()];
        for contact in &self.contacts {
            for side in [0, 1] {
                let [own, other] =
                    [side, 1 - side].map(|side| &scene.objects[contact.objects[side] as usize]);
                if own.net == net && !own.is_sibling_of(other) {
                    let slot = slots[contact.objects[side] as usize] as usize;
                    touched[slot].ends |= contact.ends[side];
                    if other.net == net {
                        touched[slot].used = touched[slot].used | other.layers;
                    }
                    let first = *touched[slot].first.get_or_insert(contact.objects[1 - side]);
                    let is_same =
                        other.role != Role::Fill && scene.objects[first as usize].is_sibling_of(other);
                    touched[slot].by_several |= first != contact.objects[1 - side] && !is_same;
                    let whole = &mut touched[slot - usize::from(own.rank)].layers;
                    *whole = *whole | other.layers.first();
                }
            }
        }
        self.findings.clear();
        self.absent.clear();
        for (slot, &number) in self.members.iter().enumerate() {
            let object = &scene.objects[number as usize];
            self.findings.extend(dangling(number as usize, object, touched[slot]));
            let at_hole = touched[slot - usize::from(object.rank)].used;
            if object.optional && !(touched[slot].used | at_hole).meets(object.layers) {
                self.absent.push(number);
            }
        }
        if net != 0 {
            let leads_on = |fill: usize| touched[slots[fill] as usize].by_several;
            self.findings.extend(thermal::starved(&self.contacts, scene, leads_on));
            let mut islands = self.islands(scene, slots);
            self.findings.extend(islands.iter().flat_map(|island| isolated_fills(island, scene)));
            islands.retain(|island| !is_loose_fill(island, scene));
            self.findings.extend(open_connections(&islands, scene));
        }
    }

    /// The objects of each connected piece.
    pub fn islands(&self, scene: &Scene, slots: &[u32]) -> Vec<Vec<usize>> {
        let mut sets = Sets::new(self.members.len());
        for contact in &self.contacts {
            let [a, b] = contact.objects.map(|number| number as usize);
            if scene.objects[a].net == scene.objects[b].net {
                sets.join(slots[a] as usize, slots[b] as usize);
            }
        }
        let mut islands: Vec<Vec<usize>> = Vec::new();
        let mut island_of = vec![0; self.members.len()];
        for (slot, &number) in self.members.iter().enumerate() {
            let root = sets.find(slot);
            if root == slot {
                island_of[slot] = islands.len();
                islands.push(Vec::new());
            }
            islands[island_of[root]].push(number as usize);
        }
        islands
    }
}

/// Poured copper that touches nothing needs no connection.
pub(crate) fn is_loose_fill(island: &[usize], scene: &Scene) -> bool {
    matches!(island, &[only] if scene.objects[only].role == Role::Fill)
}

/// The fills of a piece that has no pad.
fn isolated_fills(island: &[usize], scene: &Scene) -> Vec<Finding> {
    let members = || island.iter().map(|&number| (number, &scene.objects[number]));
    if members().any(|(_, object)| object.role == Role::Pad) {
        return Vec::new();
    }
    let fills = members().filter(|(_, object)| object.zone().is_some_and(|zone| !zone.teardrop));
    let finding = |(number, fill): (usize, &Object)| {
        Finding::new(ViolationType::IsolatedCopper, [number; 2], fill.shape.bounds().center())
    };
    fills.map(finding).collect()
}

fn dangling(number: usize, object: &Object, touched: Touched) -> Option<Finding> {
    let (kind, at) = match object.role {
        Role::Track if touched.ends != START | END => {
            (ViolationType::TrackDangling, object.track_ends()?[usize::from(touched.ends == START)])
        }
        Role::Via
            if object.rank == 0
                && touched.layers.len() < 2
                && (object.net != 0 || !touched.layers.is_empty()) =>
        {
            (ViolationType::ViaDangling, object.anchor())
        }
        _ => return None,
    };
    Some(Finding::new(kind, [number; 2], at))
}

/// Short links that would join the islands into one.
fn open_connections(islands: &[Vec<usize>], scene: &Scene) -> Vec<Finding> {
    if islands.len() < 2 {
        return Vec::new();
    }
    let mut points: Vec<(Point, usize, usize)> = Vec::new();
    for (island, members) in islands.iter().enumerate() {
        // Tracks come and go as a net is routed; pads keep an open connection's id steady.
        let standing = |object: &Object| (object.role == Role::Pad, object.role != Role::Fill);
        let best = members.iter().map(|&number| standing(&scene.objects[number])).max();
        let is_terminal = |object: &Object| object.rank == 0 && Some(standing(object)) == best;
        let terminals = members.iter().filter(|&&number| is_terminal(&scene.objects[number]));
        points.extend(terminals.map(|&number| (scene.objects[number].anchor(), island, number)));
    }
    let extent = Rect::around(points.iter().map(|point| point.0));
    points.sort_by_cached_key(|&(at, _, number)| (hilbert(at, extent), scene.objects[number].id, number));
    let mut links = Vec::new();
    for (i, a) in points.iter().enumerate() {
        let later = points.iter().enumerate().skip(i + 1).take(NEIGHBOURS);
        links.extend(later.filter(|(_, b)| a.1 != b.1).map(|(j, b)| (a.0.distance(b.0) as u64, i, j)));
    }
    links.sort_unstable();
    let mut joined = Sets::new(islands.len());
    links
        .into_iter()
        .map(|(_, i, j)| (points[i], points[j]))
        .filter(|(a, b)| joined.join(a.1, b.1))
        .map(|(a, b)| Finding::new(ViolationType::UnconnectedItems, [a.2, b.2], a.0))
        .collect()
}
