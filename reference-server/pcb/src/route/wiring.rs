//! A net's route: a forest of branches between its terminals.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::branch_copper::BranchCopper;
use super::grid::GridNode;
use crate::sets::Sets;

/// What the end of a branch is attached to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum End {
    Terminal(usize),
    /// Other branches, which all end there too.
    Joint(GridNode),
}

/// A path with no joint on the way. Neighbours on different layers make a via.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    path: Arc<SharedPath>,
    pub ends: [End; 2],
}

/// Most branches of a net outlast a change to its wiring, so they are neither copied nor measured again.
#[derive(Debug)]
struct SharedPath {
    nodes: Vec<GridNode>,
    copper: OnceLock<BranchCopper>,
}

impl Branch {
    pub fn new(nodes: Vec<GridNode>, ends: [End; 2]) -> Self {
        Self { path: Arc::new(SharedPath { nodes, copper: OnceLock::new() }), ends }
    }

    pub fn nodes(&self) -> &[GridNode] {
        &self.path.nodes
    }

    /// `measure` is called only the first time.
    pub fn copper(&self, measure: impl FnOnce() -> BranchCopper) -> &BranchCopper {
        self.path.copper.get_or_init(measure)
    }

    pub fn steps(&self) -> impl Iterator<Item = [GridNode; 2]> + '_ {
        self.nodes().array_windows().copied()
    }

    pub fn vias(&self) -> impl Iterator<Item = GridNode> + '_ {
        self.steps().filter(|[a, b]| a.layer != b.layer).map(|[a, _]| a)
    }

    /// Its nodes from one of its ends on, and its other end.
    fn seen_from(&self, start: End) -> (Vec<GridNode>, End) {
        if self.ends[0] == start {
            (self.nodes().to_vec(), self.ends[1])
        } else {
            (self.nodes().iter().rev().copied().collect(), self.ends[0])
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Wiring {
    pub branches: Vec<Branch>,
}

impl Wiring {
    /// For each terminal and then each branch, the first terminal that it is connected to.
    pub fn components(&self, terminals: usize) -> Vec<usize> {
        let count = terminals + self.branches.len();
        let mut sets = Sets::new(count);
        let mut joints = FxHashMap::default();
        for (member, branch) in (terminals..).zip(&self.branches) {
            for end in branch.ends {
                let other = match end {
                    End::Terminal(terminal) => terminal,
                    End::Joint(node) => *joints.entry(node).or_insert(member),
                };
                sets.join(member, other);
            }
        }
        (0..count).map(|member| sets.find(member)).collect()
    }

    /// Makes a joint at a node of a branch, or on another layer of one of its vias.
    pub fn tap(&mut self, branch: usize, at: GridNode) -> (End, GridNode) {
        let nodes = self.branches[branch].nodes();
        let ends = self.branches[branch].ends;
        let exact = nodes.iter().position(|&node| node == at);
        let place = exact
            .or_else(|| nodes.array_windows().position(|[a, b]| a.on(at.layer) == at && b.on(at.layer) == at))
            .unwrap_or(0);
        let node = nodes[place];
        if place == 0 || place + 1 == nodes.len() {
            return (ends[usize::from(place > 0)], node);
        }
        let tail = Branch::new(nodes[place..].to_vec(), [End::Joint(node), ends[1]]);
        self.branches[branch] = Branch::new(nodes[..=place].to_vec(), [ends[0], End::Joint(node)]);
        self.branches.push(tail);
        (End::Joint(node), node)
    }

    /// Takes the steps from node `first` to node `last` out of a branch. What is left on either side
    /// leads nowhere until it is joined again or pruned.
    pub fn cut_out(&mut self, branch: usize, first: usize, last: usize) {
        let whole = self.branches.remove(branch);
        let nodes = whole.nodes();
        if first > 0 {
            self.branches
                .push(Branch::new(nodes[..=first].to_vec(), [whole.ends[0], End::Joint(nodes[first])]));
        }
        if last + 1 < nodes.len() {
            self.branches.push(Branch::new(nodes[last..].to_vec(), [End::Joint(nodes[last]), whole.ends[1]]));
        }
    }

    /// Removes branches, given in rising order, and then those that lead nowhere.
    pub fn rip(&mut self, branches: &[usize]) {
        for &branch in branches.iter().rev() {
            self.branches.remove(branch);
        }
        self.prune();
    }

    /// How many connections it lacks between so many terminals.
    pub fn open(&self, terminals: usize) -> usize {
        let components = self.components(terminals);
        (0..terminals).filter(|&terminal| components[terminal] == terminal).count().saturating_sub(1)
    }

    /// Removes branches that lead nowhere, and merges those that no longer have a fork between them.
    pub fn prune(&mut self) {
        loop {
            let mut degrees: FxHashMap<End, usize> = FxHashMap::default();
            let joints = || {
                self.branches.iter().flat_map(|branch| branch.ends).filter(|end| matches!(end, End::Joint(_)))
            };
            for end in joints() {
                *degrees.entry(end).or_default() += 1;
            }
            let Some(joint) = joints().find(|end| degrees[end] < 3) else { return };
            let meeting: Vec<Branch> =
                self.branches.extract_if(.., |branch| branch.ends.contains(&joint)).collect();
            if let [first, second] = &meeting[..] {
                let (mut nodes, start) = first.seen_from(joint);
                let (onward, end) = second.seen_from(joint);
                nodes.reverse();
                nodes.extend(&onward[1..]);
                self.branches.push(Branch::new(nodes, [start, end]));
            }
        }
    }
}
