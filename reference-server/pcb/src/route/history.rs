//! The history of clashes, which makes places cost more to every net where clashes persist.

use super::grid::GridNode;
use super::router::Router;

const MAX_HISTORY: u16 = 4_000;

impl Router {
    /// Makes the places of these steps cost more.
    pub fn raise_history(&mut self, steps: &[[GridNode; 2]], rise: u16) {
        for &[a, b] in steps {
            let grid = &self.problem.grid;
            // A search may take the step in either direction.
            let places = [a, b]
                .map(|node| if a.layer == b.layer { grid.index(node) } else { grid.len() + grid.site(node) });
            for place in places {
                if self.update_history(place, |history| (history + rise).min(MAX_HISTORY)) == 0 {
                    self.places_with_history.push(place);
                }
            }
        }
    }

    /// Leaves this percentage of what past clashes add to costs.
    pub fn scale_history(&mut self, percent: u16) {
        let scaled = |history: u16| (u32::from(history) * u32::from(percent) / 100) as u16;
        let mut places = std::mem::take(&mut self.places_with_history);
        places.retain(|&place| scaled(self.update_history(place, scaled)) > 0);
        self.places_with_history = places;
    }

    /// Changes a place's history on all lattices, and returns what it was.
    fn update_history(&mut self, place: usize, change: impl Fn(u16) -> u16) -> u16 {
        let mut before = 0;
        for lattice in &mut self.lattices {
            let history = match place.checked_sub(lattice.shapes.len()) {
                Some(site) => &mut lattice.sites[site].history,
                None => &mut lattice.cells[place].history,
            };
            before = std::mem::replace(history, change(*history));
        }
        before
    }
}
