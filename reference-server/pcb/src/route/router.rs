//! The routes of all nets on one grid, and where they clash.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::branch_copper::{BranchCopper, Place};
use super::corridor::{Corridor, Falloff};
use super::coverage::Coverage;
use super::grid::{Grid, STEP};
use super::groups::Groups;
use super::lattice::{Lattice, Load};
use super::net_rules::NetRules;
use super::obstacles::{Obstacles, Owner};
use super::roles::NetRole;
use super::search::{Costs, Heuristic, Searcher};
use super::sizes::Piece;
use super::terminal::Terminal;
use super::wiring::{Branch, Wiring};
use crate::board::Layer;
use crate::geometry::{Nm, Point, Rect};

/// What a step of a differential pair's net costs extra away from its partner.
const UNCOUPLED_COST: u8 = 60;

/// A net's wiring with the copper that it stands for. It never changes, so threads share it.
#[derive(Debug)]
pub(super) struct Route {
    pub wiring: Wiring,
    /// Sorted, so vias come first.
    pub pieces: Vec<Piece>,
    /// By piece.
    coverages: Vec<Arc<Coverage>>,
    /// The connections that it lacks.
    pub open: usize,
    /// Round the centre lines.
    pub bounds: Rect,
}

impl Route {
    pub fn empty(open: usize) -> Arc<Self> {
        Arc::new(Self {
            wiring: Wiring::default(),
            pieces: Vec::new(),
            coverages: Vec::new(),
            open,
            bounds: Rect::around([]),
        })
    }

    pub fn vias(&self) -> &[Piece] {
        &self.pieces[..self.pieces.partition_point(|piece| piece.layer.is_none())]
    }
}

/// One net to be routed.
#[derive(Clone)]
pub(super) struct Task {
    pub owner: Owner,
    /// The index of its lattice and its obstacles.
    pub group: usize,
    pub role: NetRole,
    /// Bits for the layers of the grid that are in its role's.
    pub open_layers: u32,
    /// Vias cost it this many times the usual.
    pub via_factor: u32,
    pub terminals: Arc<[Terminal]>,
    /// What the lattices are loaded with.
    pub route: Arc<Route>,
}

/// What does not change while nets are routed on one grid.
pub(super) struct Problem {
    pub grid: Grid,
    pub nets: Vec<NetRules>,
    pub groups: Groups,
    /// By group.
    pub obstacles: Vec<Obstacles>,
    /// For each layer, whether a plane covers it that tracks should keep off.
    pub planes: Vec<bool>,
    /// For each net of a differential pair and each layer, the gap to its partner.
    pub pair_gaps: BTreeMap<(usize, Layer), Nm>,
}

#[derive(Clone)]
pub(super) struct Router {
    pub problem: Arc<Problem>,
    /// By group.
    pub lattices: Vec<Lattice>,
    pub tasks: Vec<Task>,
    /// The connections that all nets lack.
    pub open: usize,
    pub searcher: Searcher,
    pub corridor: Corridor,
    /// Each is the index of a node, or the number of nodes plus that of a site.
    pub places_with_history: Vec<usize>,
}

impl Router {
    /// Measures a net's new wiring, without laying it.
    pub fn route_of(&self, net: usize, wiring: Wiring) -> Arc<Route> {
        let task = &self.tasks[net];
        let mut pieces = Vec::with_capacity(task.route.pieces.len());
        for branch in &wiring.branches {
            pieces.extend(&self.copper_of(net, branch).pieces);
        }
        pieces.sort_unstable();
        pieces.dedup();
        let mut known = task.route.pieces.iter().zip(&task.route.coverages).peekable();
        let mut coverages = Vec::with_capacity(pieces.len());
        for piece in &pieces {
            while known.next_if(|(old, _)| *old < piece).is_some() {}
            coverages.push(match known.next_if(|(old, _)| *old == piece) {
                Some((_, coverage)) => Arc::clone(coverage),
                None => Arc::new(Coverage::new(piece, &self.lattices, &self.problem.groups)),
            });
        }
        let bounds = Rect::around(pieces.iter().flat_map(|piece| piece.ends));
        let open = wiring.open(task.terminals.len());
        Arc::new(Route { wiring, pieces, coverages, open, bounds })
    }

    fn copper_of<'a>(&self, net: usize, branch: &'a Branch) -> &'a BranchCopper {
        let task = &self.tasks[net];
        branch.copper(|| BranchCopper::new(branch, task, &self.lattices[task.group]))
    }

    /// Lays a route in place of the net's present one, and returns that.
    pub fn install(&mut self, net: usize, route: &Arc<Route>) -> Arc<Route> {
        let task = &mut self.tasks[net];
        let old = std::mem::replace(&mut task.route, Arc::clone(route));
        if Arc::ptr_eq(&old, route) {
            return old;
        }
        let tag = Load::tag(task.owner);
        for (these, those, tag) in [(&old, route, tag.wrapping_neg()), (route, &old, tag)] {
            let mut shared = those.pieces.iter().peekable();
            for (piece, coverage) in these.pieces.iter().zip(&these.coverages) {
                while shared.next_if(|other| *other < piece).is_some() {}
                if shared.peek() != Some(&piece) {
                    coverage.load(&mut self.lattices, tag);
                }
            }
        }
        self.open = self.open + route.open - old.open;
        old
    }

    pub fn routes(&self) -> Vec<Arc<Route>> {
        self.tasks.iter().map(|task| Arc::clone(&task.route)).collect()
    }

    /// The numbers of the steps of a branch that come too close to another net, or whose hole is too
    /// close to one of its own.
    pub fn clashes<'a>(&'a self, net: usize, branch: &'a Branch) -> impl Iterator<Item = usize> + 'a {
        let task = &self.tasks[net];
        let lattice = &self.lattices[task.group];
        let tag = Load::tag(task.owner);
        let places = &self.copper_of(net, branch).places;
        (0..places.len()).filter(move |&step| match places[step] {
            Place::Edge(edge) => lattice.cells[edge as usize / 4].load[edge as usize % 4].conflicts(tag) > 0,
            Place::Site(site) => {
                lattice.sites[site as usize].load.conflicts(tag) > 0
                    || self.is_near_hole(net, lattice.via_position(branch.nodes()[step]), task.route.vias())
            }
        })
    }

    /// Whether a net's via would be too close to another of these, which are sorted.
    fn is_near_hole(&self, net: usize, at: Point, vias: &[Piece]) -> bool {
        let group = self.tasks[net].group;
        let section = self.lattices[group].sizes.via(group);
        let spacing = self.problem.groups.holes_apart(section, section);
        let first = vias.partition_point(|via| at.x - via.ends[0].x >= spacing);
        let mut near =
            vias[first..].iter().map(|via| via.ends[0]).take_while(|other| other.x - at.x < spacing);
        near.any(|other| other != at && other.distance(at) < spacing as f64)
    }

    /// The numbers of a net's branches that clash.
    pub fn clashing(&self, net: usize) -> impl Iterator<Item = usize> {
        let branches = self.tasks[net].route.wiring.branches.iter().enumerate();
        branches.filter(move |(_, branch)| self.clashes(net, branch).next().is_some()).map(|(index, _)| index)
    }

    pub fn has_clash(&self, net: usize) -> bool {
        self.clashing(net).next().is_some()
    }

    /// A net's wiring without the branches that clash.
    pub fn without_clashes(&self, net: usize) -> Wiring {
        let mut wiring = self.tasks[net].route.wiring.clone();
        wiring.rip(&self.clashing(net).collect::<Vec<_>>());
        wiring
    }

    /// Draws the coming searches to the net's partner, if it has one, and else to nothing.
    pub fn follow_partner(&mut self, net: usize) {
        let Some(partner) = self.tasks[net].role.partner else { return self.corridor.clear() };
        let Problem { grid, nets, .. } = &*self.problem;
        let apart = nets[net].sizes.width + self.problem.pair_gaps[&(net, grid.layers[0])];
        let free = apart + grid.pitch / 2;
        let falloff = Falloff { free, end: free + 3 * grid.pitch / 2, outside: UNCOUPLED_COST };
        self.corridor.follow(&self.tasks[partner].route.pieces, grid, falloff);
    }

    /// `via` is in track spacings. `wrong_way` is the extra percentage for running across a layer's
    /// preferred direction.
    pub fn costs(
        &self,
        via: Nm,
        wrong_way: u32,
        congestion_cost: Option<u32>,
        heuristic: Heuristic,
    ) -> Costs {
        let power = self.problem.nets.first().map(|it| it.rulebook.rules.stackup.power).unwrap_or_default();
        let mut steps = Vec::new();
        let mut runs_along_x = true;
        for (&layer, &is_plane) in self.problem.grid.layers.iter().zip(&self.problem.planes) {
            let [along_x, along_y] = if runs_along_x { [0, wrong_way] } else { [wrong_way, 0] };
            let extra = [along_x, wrong_way / 2, along_y, wrong_way / 2];
            let base = if is_plane { 250 } else { 100 };
            steps.push(std::array::from_fn(|axis| Costs::PLAIN_STEPS[axis] * (base + extra[axis]) / 100));
            if !power.contains(layer) {
                runs_along_x = !runs_along_x;
            }
        }
        let via =
            (via * self.problem.groups.track_spacing() * Nm::from(STEP) / self.problem.grid.pitch) as u32;
        Costs { steps, via, congestion_cost, rival: None, heuristic }
    }
}
