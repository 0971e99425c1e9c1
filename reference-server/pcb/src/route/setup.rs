//! Builds a router for a board.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::fit::Landing;
use super::gauge::Gauge;
use super::grid::Grid;
use super::lattice::Lattice;
use super::negotiate::FIRST_RIVALRY;
use super::obstacles::{Obstacles, Owner};
use super::router::{Router, Task};
use super::search::{History, Searcher};
use super::terminal::Terminal;
use crate::board::{Board, Layers, Net, Rules};
use crate::drc::Checker;
use crate::drc::connect::is_loose_fill;
use crate::geometry::{Nm, Rect, signed_area};

/// The grid is made coarser until the lattices fit in this much memory.
const MEMORY: f64 = 600e6;
/// Net classes beyond this many are routed with the sizes of a larger one.
const MAX_GAUGES: usize = 6;

/// How one attempt goes about a board.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Grid steps from one track to the next.
    pub fineness: Nm,
    /// For each net, the sizes to search with.
    pub gauges: Vec<Gauge>,
}

impl Plan {
    /// Gives these nets the narrowest tracks and smallest vias that the rules allow, and says
    /// whether that changed anything.
    pub fn slim(&mut self, nets: impl Iterator<Item = usize>, rules: &Rules) -> bool {
        let before = self.gauges.clone();
        nets.for_each(|net| self.gauges[net] = self.gauges[net].slimmed(rules));
        self.gauges != before
    }
}

impl Router {
    pub fn new(checker: &Checker, nets: &[Net], plan: &Plan) -> Self {
        let (scene, rules) = (&checker.state.scene, checker.board().rules());
        let numbers: Vec<u32> = nets.iter().map(|net| scene.nets.number(net).unwrap_or(0)).collect();
        let owners: FxHashMap<u32, Owner> = numbers.iter().copied().zip(1..).collect();
        let (gauges, choices) = share_gauges(&plan.gauges);
        let grid = grid(checker, &gauges, plan.fineness);
        let build = |(index, &gauge): (usize, &Gauge)| {
            let obstacles = Obstacles::new(checker, gauge, &owners);
            let own = || {
                let owned = scene.live().filter_map(|(_, object)| Some((object, *owners.get(&object.net)?)));
                owned.filter(|&(_, owner)| choices[usize::from(owner) - 1] == index)
            };
            // Where two share a node, the later one has it.
            let landings = own()
                .flat_map(|(object, owner)| Landing::on_track(object, owner))
                .chain(own().filter_map(|(object, owner)| Landing::of(object, owner)));
            let mut lattice = Lattice::new(&grid, gauge);
            lattice.fit(&obstacles, &landings.collect::<Vec<_>>(), gauge.neck(rules));
            lattice.block(&obstacles);
            (lattice, obstacles)
        };
        let (lattices, obstacles) = gauges.par_iter().enumerate().map(build).unzip();
        let task = |((net, gauge), owner): ((&Net, usize), Owner)| Task {
            net: net.clone(),
            owner,
            gauge,
            terminals: Vec::new(),
            wiring: Default::default(),
            pieces: Vec::new(),
        };
        let mut router = Self {
            rules: rules.clone(),
            lattices,
            obstacles,
            tasks: nets.iter().zip(choices).zip(1..).map(task).collect(),
            history: History { nodes: vec![0; grid.len()], sites: vec![0; grid.sites()] },
            rivalry: FIRST_RIVALRY,
            searcher: Searcher::new(&grid),
            planes: planes(checker.board(), &grid),
            grid,
        };
        (0..nets.len()).for_each(|net| router.reset(net, checker));
        router
    }

    /// Drops a net's route, and takes its terminals from the pieces that it has on this board.
    pub fn reset(&mut self, net: usize, checker: &Checker) {
        let (scene, task) = (&checker.state.scene, &mut self.tasks[net]);
        let mut islands =
            scene.nets.number(&task.net).map(|number| checker.state.islands(number)).unwrap_or_default();
        // Zones have just been poured, so a loose fill of theirs is a plane that is there to be joined.
        islands.retain(|it| !is_loose_fill(it, scene) || scene.objects[it[0]].footprint().is_none());
        let terminal = |island: &Vec<usize>| {
            Terminal::new(
                island.iter().map(|&number| &scene.objects[number]),
                &self.lattices[task.gauge],
                task.owner,
            )
        };
        task.terminals = if islands.len() > 1 { islands.iter().map(terminal).collect() } else { Vec::new() };
        self.restore(net, Default::default());
    }
}

/// The gauges to build lattices for, the most used first, and the index of each net's.
fn share_gauges(wanted: &[Gauge]) -> (Vec<Gauge>, Vec<usize>) {
    let mut uses: BTreeMap<Gauge, usize> = BTreeMap::new();
    wanted.iter().for_each(|&gauge| *uses.entry(gauge).or_default() += 1);
    let mut gauges: Vec<Gauge> = uses.keys().copied().collect();
    gauges.sort_by_key(|gauge| std::cmp::Reverse(uses[gauge]));
    let choices = wanted
        .iter()
        .map(|gauge| gauges.iter().position(|it| it == gauge).unwrap_or(0).min(MAX_GAUGES - 1))
        .collect();
    let largest = gauges.drain(gauges.len().min(MAX_GAUGES - 1)..).reduce(|a, b| Gauge {
        width: a.width.max(b.width),
        clearance: a.clearance.max(b.clearance),
        via_diameter: a.via_diameter.max(b.via_diameter),
        via_drill: a.via_drill.max(b.via_drill),
    });
    gauges.extend(largest);
    (gauges, choices)
}

fn grid(checker: &Checker, gauges: &[Gauge], fineness: Nm) -> Grid {
    let board = checker.board();
    let everything = || {
        Rect::enclosing(checker.state.scene.live().map(|(_, object)| object.shape.bounds()))
            .inflated(3_000_000)
    };
    let area = board.bounds().unwrap_or_else(everything);
    let size = area.size();
    let bytes_per_site = board.layers().len() * (32 * gauges.len() + 24) + 16 * gauges.len();
    let affordable = (size.x as f64 * size.y as f64 * bytes_per_site as f64 / MEMORY).sqrt() as Nm;
    let spacing = gauges.first().map_or(0, Gauge::spacing);
    let pitch = (spacing + fineness - 1) / fineness;
    Grid::new(
        area,
        pitch.max(affordable).max(size.x.max(size.y) / Grid::MAX_SIDE).max(20_000),
        board.layers(),
    )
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
