//! Grows a net's tree, by searches from its smallest piece to the nearest copper of the rest.

use super::grid::{Grid, GridNode, Window};
use super::lattice::Load;
use super::router::Router;
use super::search::{Costs, Request};
use super::wiring::{Branch, End, Wiring};

/// The nodes that a path may start from, and the terminal or branch that each is on.
#[derive(Default)]
struct SearchSeeds {
    seeds: Vec<(GridNode, u32)>,
    members: Vec<usize>,
}

/// A net whose wiring is being completed.
struct Growth<'a> {
    router: &'a mut Router,
    net: usize,
    wiring: &'a mut Wiring,
    costs: &'a Costs,
    /// What the remaining paths may cost together.
    limit: u32,
}

impl Router {
    /// Connects what it can of a net at a total cost below `limit`. Nothing is laid.
    pub fn connect(
        &mut self,
        net: usize,
        wiring: &mut Wiring,
        costs: &Costs,
        limit: u32,
        go_on: impl Fn() -> bool,
    ) {
        let mut growth = Growth { router: self, net, wiring, costs, limit };
        let mut is_stuck = vec![false; growth.router.tasks[net].terminals.len()];
        while go_on() {
            let terminals = &growth.router.tasks[net].terminals;
            let components = growth.wiring.components(terminals.len());
            let mut sizes = vec![0; components.len()];
            let lengths = terminals.iter().map(|it| it.nodes.len());
            let lengths = lengths.chain(growth.wiring.branches.iter().map(|it| it.nodes().len()));
            for (length, &component) in lengths.zip(&components) {
                sizes[component] += length;
            }
            let is_live = |component: usize| is_stuck.get(component) == Some(&false) && sizes[component] > 0;
            let mut live: Vec<usize> = (0..terminals.len()).filter(|&it| is_live(it)).collect();
            if live.len() < 2 {
                break;
            }
            live.select_nth_unstable_by_key(0, |&it| (sizes[it], it));
            let members = (0..components.len()).filter(|&it| is_live(components[it]));
            let (own, others): (Vec<usize>, Vec<usize>) = members.partition(|&it| components[it] == live[0]);
            if growth.link(&own, &others).is_none() {
                is_stuck[live[0]] = true;
            } else if live.len() == 2 {
                break;
            }
        }
    }
}

impl Growth<'_> {
    /// Adds a branch from one set of terminals and branches to another.
    fn link(&mut self, own: &[usize], others: &[usize]) -> Option<()> {
        let source = self.seeds(own, GridNode::default(), None);
        let extent = Window::around(source.seeds.iter().map(|seed| seed.0));
        let middle = GridNode {
            x: extent.min.x.midpoint(extent.max.x),
            y: extent.min.y.midpoint(extent.max.y),
            layer: 0,
        };
        let mut radius = 24 + i32::from((extent.max.x - extent.min.x).max(extent.max.y - extent.min.y));
        while radius <= 2 * Grid::MAX_SIDE as i32 && self.seeds(others, middle, Some(radius)).seeds.is_empty()
        {
            radius *= 2;
        }
        // Twice as far as the nearest copper takes in all that is worth trying first.
        let mut target = self.seeds(others, middle, Some(2 * radius));
        let mut found = self.search([&source, &target], extent);
        if found.is_none() && self.limit > u32::MAX / 2 {
            let everything = self.seeds(others, middle, None);
            if everything.seeds.len() > target.seeds.len() {
                target = everything;
                found = self.search([&source, &target], extent);
            }
        }
        let (mut nodes, cost) = found?;
        self.limit -= cost;
        let start = self.attach(&mut nodes, &source);
        nodes.reverse();
        let end = self.attach(&mut nodes, &target);
        self.wiring.branches.push(Branch::new(nodes, [end, start]));
        Some(())
    }

    /// Joins the first node of a path to the terminal or branch that it is a seed of.
    fn attach(&mut self, path: &mut Vec<GridNode>, seeds: &SearchSeeds) -> End {
        let tip = path[0];
        let member = seeds.members[seeds.seeds.iter().position(|seed| seed.0 == tip).unwrap_or(0)];
        let Some(branch) = member.checked_sub(self.router.tasks[self.net].terminals.len()) else {
            return End::Terminal(member);
        };
        let (end, joint) = self.wiring.tap(branch, tip);
        if joint != tip {
            path.insert(0, joint);
        }
        end
    }

    fn search(&mut self, ends: [&SearchSeeds; 2], source: Window) -> Option<(Vec<GridNode>, u32)> {
        let nearest = |end: usize, distance: &dyn Fn(GridNode) -> u32| {
            Some(ends[end].seeds.iter().min_by_key(|(node, cost)| distance(*node) + cost)?.0)
        };
        let there = nearest(1, &|node| source.distance(node))?;
        let here = nearest(0, &|node| node.distance(there))?;
        let there = nearest(1, &|node| node.distance(here))?;
        let task = &self.router.tasks[self.net];
        self.router.searcher.find(&Request {
            lattice: &self.router.lattices[task.group],
            costs: self.costs,
            via_cost: self.costs.via * task.via_factor,
            corridor: &self.router.corridor,
            owner: task.owner,
            tag: Load::tag(task.owner),
            open_layers: task.open_layers,
            seeds: ends.map(|end| &end.seeds[..]),
            targets: [here, there],
            limit: self.limit,
        })
    }

    /// The nodes of these members, all or those within a radius of `middle`.
    fn seeds(&self, members: &[usize], middle: GridNode, radius: Option<i32>) -> SearchSeeds {
        let task = &self.router.tasks[self.net];
        let lattice = &self.router.lattices[task.group];
        let radius = radius.unwrap_or(i32::from(i16::MAX));
        let is_near =
            |node: &GridNode| i32::from(node.x.abs_diff(middle.x).max(node.y.abs_diff(middle.y))) <= radius;
        let mut found = SearchSeeds::default();
        for &member in members {
            if let Some(terminal) = task.terminals.get(member) {
                found.seeds.extend(terminal.band(middle.y, radius).iter().filter(|seed| is_near(&seed.0)));
            } else {
                let branch = &self.wiring.branches[member - task.terminals.len()];
                found.seeds.extend(branch.nodes().iter().copied().filter(is_near).map(|node| (node, 0)));
                for via in branch.vias().filter(is_near) {
                    let joined = task.open_layers & !lattice.site(via).detached;
                    let layers =
                        (0..lattice.grid.layers.len() as u8).filter(|layer| joined >> layer & 1 == 1);
                    found.seeds.extend(layers.map(|layer| (via.on(layer), 0)));
                }
            }
            found.members.resize(found.seeds.len(), member);
        }
        found
    }
}
