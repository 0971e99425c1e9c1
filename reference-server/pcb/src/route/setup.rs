//! Builds a router for a board.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::corridor::Corridor;
use super::grid::Grid;
use super::groups::Groups;
use super::lattice::Lattice;
use super::necks::PadExit;
use super::net_rules::NetRules;
use super::obstacles::{Obstacles, Owner};
use super::roles::{self, NetRole};
use super::router::{Problem, Route, Router, Task};
use super::search::Searcher;
use super::sizes::Piece;
use super::terminal::{Anchor, Terminal};
use crate::board::{Board, Layer, Layers, Net};
use crate::drc::Checker;
use crate::drc::connect::is_loose_fill;
use crate::drc::object::{Object, Role};
use crate::geometry::{Nm, Rect, signed_area};

/// The grid is made coarser until the lattices fit in this much memory.
const MEMORY: f64 = 600e6;
/// The limits on the pitch of a grid, if memory allows.
const PITCHES: [Nm; 2] = [20_000, 1_000_000];
/// Vias cost this many times the usual to a net for which a rule counts them, or allows none.
const COUNTED_VIA_FACTOR: u32 = 4;
const FORBIDDEN_VIA_FACTOR: u32 = 100;

/// How one attempt goes about a net.
#[derive(Clone, Debug)]
pub(super) struct NetPlan {
    pub rules: NetRules,
    pub role: NetRole,
    /// Whether it has the smallest vias, and necks at all its pads.
    pub is_crowded: bool,
}

/// How one attempt goes about a board.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Grid steps from one track to the next.
    pub fineness: Nm,
    pub nets: Vec<NetPlan>,
    /// Places where new copper was found to break a rule.
    pub avoided: Vec<Piece>,
}

impl Plan {
    pub fn new(checker: &Checker, nets: &[Net]) -> Self {
        let plan = |(net, role): (&Net, NetRole)| NetPlan {
            rules: NetRules::new(checker, net, role.partner.is_some()),
            role,
            is_crowded: false,
        };
        let nets = nets.iter().zip(roles::assign(checker.board(), nets)).map(plan).collect();
        Self { fineness: 1, nets, avoided: Vec::new() }
    }

    /// Gives these nets the smallest vias and necks at all their pads, and says whether that is new.
    pub fn mark_crowded(&mut self, nets: impl IntoIterator<Item = usize>, checker: &Checker) -> bool {
        let mut is_changed = false;
        for net in nets {
            let plan = &mut self.nets[net];
            if !plan.is_crowded {
                plan.is_crowded = true;
                plan.rules = plan.rules.with_smallest_via(checker);
                is_changed = true;
            }
        }
        is_changed
    }

    /// The plan for some of its nets, each on its own.
    pub fn only(&self, nets: &[usize]) -> Self {
        let alone = |&net: &usize| {
            let plan = &self.nets[net];
            NetPlan { role: NetRole { partner: None, ..plan.role }, ..plan.clone() }
        };
        Self {
            fineness: self.fineness,
            nets: nets.iter().map(alone).collect(),
            avoided: self.avoided.clone(),
        }
    }
}

impl Router {
    pub fn new(checker: &Checker, plan: &Plan) -> Self {
        let scene = &checker.state.scene;
        let nets: Vec<NetRules> = plan.nets.iter().map(|net| net.rules.clone()).collect();
        let numbers = nets.iter().map(|rules| scene.nets.number(&rules.net));
        let owners: FxHashMap<u32, Owner> =
            numbers.zip(1..).filter_map(|(number, owner)| Some((number?, owner))).collect();
        let groups = Groups::new(&nets);
        let grid = grid(checker, &groups, plan.fineness);
        let build = |number: usize| {
            let group = &groups.all[number];
            let obstacles = Obstacles::new(checker, group, &owners, &plan.avoided);
            let owned = scene.live().filter_map(|(_, object)| Some((object, *owners.get(&object.net)?)));
            let own: Vec<(&Object, Owner)> =
                owned.filter(|&(_, owner)| groups.of_net[usize::from(owner) - 1] == number).collect();
            let exit = |&(pad, owner): &(_, Owner)| {
                let net = &plan.nets[usize::from(owner) - 1];
                PadExit { pad, owner, rules: &net.rules, layers: net.role.layers, is_crowded: net.is_crowded }
            };
            let exits: Vec<PadExit> =
                own.iter().filter(|(object, _)| object.role == Role::Pad).map(exit).collect();
            let mut anchors: Vec<Anchor> =
                own.iter().flat_map(|(object, _)| Anchor::on_track(object)).collect();
            anchors.extend(own.iter().filter_map(|(object, _)| Anchor::of(object)));
            let mut lattice = Lattice::new(&grid, group.sizes);
            lattice.apply_track_rules(group);
            lattice.add_necks(&exits, &obstacles);
            lattice.fit(&obstacles, &anchors, &exits);
            lattice.apply_via_rules(group, checker);
            lattice.block(&obstacles);
            (lattice, obstacles)
        };
        let (lattices, obstacles) = (0..groups.all.len()).into_par_iter().map(build).unzip();
        let task = |((net, &group), owner): ((&NetPlan, &usize), Owner)| Task {
            owner,
            group,
            role: net.role,
            open_layers: grid.layers_in(net.role.layers).map(|layer| 1 << layer).sum(),
            via_factor: match net.rules.max_vias() {
                None => 1,
                Some(..1) => FORBIDDEN_VIA_FACTOR,
                Some(_) => COUNTED_VIA_FACTOR,
            },
            terminals: Arc::new([]),
            route: Route::empty(0),
        };
        let mut router = Self {
            lattices,
            tasks: plan.nets.iter().zip(&groups.of_net).zip(1..).map(task).collect(),
            open: 0,
            searcher: Searcher::new(&grid),
            corridor: Corridor::default(),
            places_with_history: Vec::new(),
            problem: Arc::new(Problem {
                planes: planes(checker.board(), &grid),
                pair_gaps: pair_gaps(plan, &grid),
                grid,
                nets,
                groups,
                obstacles,
            }),
        };
        router.reset(&(0..plan.nets.len()).collect::<Vec<_>>(), checker);
        router
    }

    /// Drops the routes of these nets, and takes their terminals from the pieces that they have on this board.
    pub fn reset(&mut self, nets: &[usize], checker: &Checker) {
        let terminals: Vec<Arc<[Terminal]>> =
            nets.par_iter().map(|&net| self.terminals(net, checker)).collect();
        for (&net, terminals) in nets.iter().zip(terminals) {
            self.install(net, &Route::empty(terminals.len().saturating_sub(1)));
            self.tasks[net].terminals = terminals;
        }
    }

    fn terminals(&self, net: usize, checker: &Checker) -> Arc<[Terminal]> {
        let scene = &checker.state.scene;
        let task = &self.tasks[net];
        let number = scene.nets.number(&self.problem.nets[net].net);
        let mut islands = number.map(|number| checker.state.islands(number)).unwrap_or_default();
        // Zones have just been poured, so a loose fill of theirs is a plane that is there to be joined.
        islands.retain(|it| !is_loose_fill(it, scene) || scene.objects[it[0]].footprint().is_none());
        if islands.len() < 2 {
            return Arc::new([]);
        }
        let terminal = |island: &Vec<usize>| {
            let objects = island.iter().map(|&number| &scene.objects[number]);
            Terminal::new(objects, &self.lattices[task.group], task.owner, task.role.layers)
        };
        islands.iter().map(terminal).collect()
    }
}

/// The box round the outline. One that is broken, or has a side twice, still bounds the board.
fn area(checker: &Checker) -> Rect {
    let objects = || checker.state.scene.live().map(|(_, object)| object);
    let is_drawn_edge = |object: &&Object| object.role == Role::Edge && object.pad().is_none();
    let edges = Rect::enclosing(objects().filter(is_drawn_edge).map(|object| object.shape.bounds()));
    let pads = || objects().filter(|object| object.role == Role::Pad && object.net != 0);
    if !edges.is_empty()
        && 2 * pads().filter(|pad| edges.intersects(pad.shape.bounds())).count() > pads().count()
    {
        return edges;
    }
    let copper = objects().filter(|object| object.role.is_copper() || object.role == Role::Edge);
    Rect::enclosing(copper.map(|object| object.shape.bounds())).inflated(3_000_000)
}

fn grid(checker: &Checker, groups: &Groups, fineness: Nm) -> Grid {
    let layers = checker.board().layers();
    let area = area(checker);
    let size = area.size();
    let bytes_per_site = layers.len() * (40 * groups.all.len() + 16) + 16 * groups.all.len();
    let affordable = (size.x as f64 * size.y as f64 * bytes_per_site as f64 / MEMORY).sqrt() as Nm;
    let spacing = groups.track_spacing();
    let steps = fineness * (spacing / PITCHES[1] + 1);
    let pitch = (spacing + steps - 1) / steps;
    Grid::new(area, pitch.max(affordable).max(size.x.max(size.y) / Grid::MAX_SIDE).max(PITCHES[0]), layers)
}

fn pair_gaps(plan: &Plan, grid: &Grid) -> BTreeMap<(usize, Layer), Nm> {
    let mut gaps = BTreeMap::new();
    for (number, net) in plan.nets.iter().enumerate() {
        let Some(partner) = net.role.partner else { continue };
        for &layer in &grid.layers {
            gaps.insert((number, layer), net.rules.pair_gap(&plan.nets[partner].rules, layer));
        }
    }
    gaps
}

fn planes(board: &Board, grid: &Grid) -> Vec<bool> {
    let whole = board.outline().iter().map(|ring| signed_area(ring).abs()).fold(0.0, f64::max);
    let is_plane = |&layer| {
        let fills = board.zones().flat_map(|(_, zone)| &zone.fills).filter(|fill| fill.layer == layer);
        !Layers::OUTER.contains(layer)
            && fills.map(|fill| signed_area(&fill.points).abs()).sum::<f64>() > whole / 2.0
    };
    grid.layers.iter().map(is_plane).collect()
}
