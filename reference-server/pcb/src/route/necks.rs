//! Gives a lattice its widths: those that custom rules ask for by layer and place, and the necks
//! through which a net leaves its pads.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::grid::GridNode;
use super::groups::Group;
use super::lattice::{Cell, Lattice, Neck};
use super::measure::PreparedShape;
use super::net_rules::NetRules;
use super::obstacles::{NOBODY, Obstacles, Owner};
use super::terminal::Anchor;
use crate::board::{Layer, Layers, PadForm};
use crate::drc::object::Object;
use crate::drc::{Checker, ConstraintKind};
use crate::geometry::{Nm, Rect, Shape};

/// A neck reaches two and a half track spacings from its pad, and out of a ball grid, but within these limits.
const NECK_LENGTHS: [Nm; 2] = [1_000_000, 3_000_000];

/// A pad of a net that is being routed.
pub(super) struct PadExit<'a> {
    pub pad: &'a Object,
    pub owner: Owner,
    pub rules: &'a NetRules,
    /// The layers that are open to its net.
    pub layers: Layers,
    /// Whether a close neighbour gives it a neck, even if the full width fits on the pad.
    pub is_crowded: bool,
}

impl Lattice {
    /// Sets each node's width by the custom rules, and closes the nodes where they disallow tracks.
    pub fn apply_track_rules(&mut self, group: &Group) {
        let kinds = [ConstraintKind::TrackWidth, ConstraintKind::Disallow];
        let Some(first) = group.examples(None).next() else { return };
        if !kinds.iter().any(|&kind| first.rulebook.custom.has(kind)) {
            return;
        }
        let varies = kinds.iter().any(|&kind| first.varies_by_place(kind));
        let grid = self.grid.clone();
        let width_at = |node: GridNode| {
            let layer = grid.layers[usize::from(node.layer)];
            group.examples(None).try_fold(0, |widest, rules| {
                Some(rules.widths_near(layer, grid.point(node), 5 * grid.pitch / 2)?.full.max(widest))
            })
        };
        for layer in 0..grid.layers.len() as u8 {
            let nodes: Vec<GridNode> = grid.whole().nodes(layer).collect();
            let widths: Vec<Option<Nm>> = if varies {
                nodes.par_iter().map(|&node| width_at(node)).collect()
            } else {
                vec![width_at(nodes[0]); nodes.len()]
            };
            self.widest = widths.iter().flatten().copied().fold(self.widest, Nm::max);
            for (node, width) in nodes.into_iter().zip(widths) {
                match width {
                    Some(width) => self.shapes_mut()[grid.index(node)].width = width as u32,
                    None => self.cells[grid.index(node)].owner = [NOBODY; 4],
                }
            }
        }
    }

    /// Closes the sites where custom rules disallow the group's via. Sites must not move afterwards.
    pub fn apply_via_rules(&mut self, group: &Group, checker: &Checker) {
        use ConstraintKind::{AnnularWidth, Disallow, HoleSize, ViaDiameter};
        let Some(first) = group.examples(None).next() else { return };
        let is_allowed = |node: GridNode| {
            group.examples(None).all(|rules| rules.admits_via(checker, self.via_position(node)))
        };
        let closed: Vec<bool> = if [Disallow, HoleSize, ViaDiameter, AnnularWidth]
            .iter()
            .any(|&kind| first.varies_by_place(kind))
        {
            let nodes: Vec<GridNode> = self.grid.whole().nodes(0).collect();
            nodes.par_iter().map(|&node| !is_allowed(node)).collect()
        } else {
            vec![!is_allowed(GridNode::default()); self.sites.len()]
        };
        for (site, is_closed) in self.sites.iter_mut().zip(closed) {
            if is_closed {
                site.owner = NOBODY;
            }
        }
    }

    pub fn add_necks(&mut self, exits: &[PadExit], obstacles: &Obstacles) {
        // By node and net: the width, and bits for the edges.
        let mut necks: BTreeMap<(usize, Owner), (u32, u8)> = BTreeMap::new();
        let of_pads: Vec<_> = exits.par_iter().map(|exit| self.necks_of(exit, obstacles)).collect();
        for (index, neck) in of_pads.into_iter().flatten() {
            let (width, edges) = necks.entry((index, neck.net)).or_insert((neck.width, 0));
            *width = neck.width.min(*width);
            *edges |= neck.edges;
        }
        self.cells.reserve_exact(necks.len());
        for ((index, net), (width, edges)) in necks {
            self.necks.push(Neck { net, edges, width, next: self.cells[index].neck });
            self.cells[index].neck = self.necks.len() as u32;
            self.cells.push(Cell { owner: self.cells[index].owner, ..Cell::default() });
        }
    }

    /// The necks that one pad needs, each with the index of its node.
    fn necks_of(&self, exit: &PadExit, obstacles: &Obstacles) -> Vec<(usize, Neck)> {
        let mut necks = Vec::new();
        let Some(anchor) = Anchor::of(exit.pad) else { return necks };
        for layer in self.grid.layers_in(anchor.layers) {
            let on = self.grid.layers[usize::from(layer)];
            let is_open = exit.layers.contains(on);
            // A pad that is on an open layer too can be left there.
            if !is_open && anchor.layers.meets(exit.layers) {
                continue;
            }
            let full = Nm::from(self.shapes[self.grid.index(self.grid.nearest(anchor.center, layer))].width);
            let width = neck_width(exit, &anchor, on, full, obstacles);
            if width >= full && is_open {
                continue;
            }
            let reach = (5 * (full + self.sizes.clearance) / 2).max(NECK_LENGTHS[0]);
            let reach = (reach + depth_in_array(exit.pad)).min(NECK_LENGTHS[1]);
            let outline = PreparedShape::new(exit.pad.shape.clone());
            let is_near = |node: GridNode| outline.is_within(self.grid.point(node), reach);
            for node in
                self.grid.window(exit.pad.shape.bounds().inflated(reach + self.grid.pitch)).nodes(layer)
            {
                let edges = if is_near(node) {
                    0b1111
                } else {
                    (0..4).map(|edge| u8::from(is_near(node.step(edge))) << edge).sum()
                };
                let index = self.grid.index(node);
                if edges != 0
                    && let Some(widths) =
                        exit.rules.widths_near(on, self.grid.point(node), 2 * self.grid.pitch)
                {
                    let width = (width.max(widths.least) as u32).min(self.shapes[index].width);
                    if width < self.shapes[index].width || !is_open {
                        necks.push((index, Neck { net: exit.owner, edges, width, next: 0 }));
                    }
                }
            }
        }
        necks
    }
}

/// The width at which a track should leave a pad, whatever the board's minimum is.
fn neck_width(exit: &PadExit, anchor: &Anchor, layer: Layer, full: Nm, obstacles: &Obstacles) -> Nm {
    let mut room = full;
    obstacles.near(Rect::new(anchor.center, anchor.center).inflated(full), layer.into(), |obstacle| {
        if obstacle.owner != exit.owner
            && let Some(gap) = obstacle.to_track
            && let Some(found) =
                Shape::circle(anchor.center, 0).gap_below(&obstacle.outline.shape, gap + full)
        {
            room = room.min(2 * (found.width - gap) - 400);
        }
    });
    let mut has_neighbour = false;
    if exit.is_crowded {
        obstacles.near(exit.pad.shape.bounds().inflated(2 * full), layer.into(), |obstacle| {
            let gap = obstacle.to_track.filter(|_| !has_neighbour && obstacle.owner != exit.owner);
            has_neighbour |= gap.is_some_and(|gap| {
                exit.pad.shape.gap_below(&obstacle.outline.shape, 2 * (gap + full)).is_some()
            });
        });
    }
    let width = if room < full { room.min(anchor.breadth) / 1_000 * 1_000 } else { full };
    if has_neighbour { width.min(exit.rules.rulebook.rules.default_class.track_width / 2) } else { width }
}

/// How far a round surface pad lies inside the box round all pads of its part.
fn depth_in_array(object: &Object) -> Nm {
    let Some((pad, footprint)) = object.pad().zip(object.footprint()) else { return 0 };
    if pad.drill.is_some() || pad.land.form != PadForm::Circle {
        return 0;
    }
    let Rect { min, max } = Rect::around(footprint.pads.iter().map(|it| it.at));
    (pad.at.x - min.x).min(max.x - pad.at.x).min(pad.at.y - min.y).min(max.y - pad.at.y)
}
