//! The copper that a branch stands for, and the edges and sites of the lattice that it takes.

use super::grid::GridNode;
use super::lattice::Lattice;
use super::router::Task;
use super::sizes::{CrossSection, Piece};
use super::wiring::Branch;

/// Straight runs are cut at every so many rows and columns. That keeps the windows round diagonals small,
/// and gives a new route the same pieces as the old one wherever the two agree.
const PIECE_STEPS: i16 = 12;

/// What one step of a branch takes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// Four times the index of its cell, plus its direction.
    Edge(u32),
    Site(u32),
}

#[derive(Debug)]
pub(super) struct BranchCopper {
    /// Its vias and straight runs.
    pub pieces: Vec<Piece>,
    /// By step.
    pub places: Vec<Place>,
}

impl BranchCopper {
    pub fn new(branch: &Branch, task: &Task, lattice: &Lattice) -> Self {
        let mut pieces: Vec<Piece> = Vec::new();
        let mut places = Vec::with_capacity(branch.nodes().len());
        let mut run = 0;
        for [a, b] in branch.steps() {
            let Some(direction) = a.direction_to(b) else {
                let section = lattice.sizes.via(task.group);
                pieces.push(Piece { layer: None, ends: [lattice.via_position(a); 2], section });
                places.push(Place::Site(lattice.grid.site(a) as u32));
                continue;
            };
            let cell = lattice.cell_towards(a, direction, task.owner);
            places.push(Place::Edge((4 * cell + direction % 4) as u32));
            let from = lattice.position(a);
            let to = lattice.position(b);
            let layer = Some(lattice.grid.layers[usize::from(a.layer)]);
            let section = CrossSection::track(lattice.width_of(cell), task.group);
            match pieces.last_mut() {
                Some(last)
                    if !starts_piece(a, b)
                        && (last.layer, last.section, last.ends[1]) == (layer, section, from)
                        && (to - from) * run == from - last.ends[0] =>
                {
                    last.ends[1] = to;
                    run += 1;
                }
                _ => {
                    pieces.push(Piece { layer, ends: [from, to], section });
                    run = 1;
                }
            }
        }
        for piece in &mut pieces {
            piece.ends.sort_unstable();
        }
        Self { pieces, places }
    }
}

fn starts_piece(from: GridNode, to: GridNode) -> bool {
    let along = if from.x == to.x { from.y } else { from.x };
    along % PIECE_STEPS == 0
}
