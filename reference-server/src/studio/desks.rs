//! The locks under which writes take turns, and the designs that are kept in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::{Actor, Design};
use crate::outcome::{Code, Result};

/// How many idle designs stay in memory.
const CACHED: usize = 128;
/// How many calls may hold a thread for one design, so that others always find one.
const QUEUE_LIMIT: usize = 200;

/// Where the writes of one scope take turns, and where its design is kept.
#[derive(Default)]
pub(super) struct Desk {
    turn: Mutex<()>,
    pub design: Mutex<Option<Arc<Design>>>,
}

impl Desk {
    pub fn take_turn(self: &Arc<Self>) -> Result<MutexGuard<'_, ()>> {
        if Arc::strong_count(self) > QUEUE_LIMIT {
            return Err(
                Code::RateLimit.because("200 calls are already waiting for this design. Try again soon.")
            );
        }
        Ok(self.turn.lock())
    }
}

#[derive(Default)]
pub(super) struct Desks(Mutex<HashMap<String, (Arc<Desk>, Instant)>>);

impl Desks {
    fn get(&self, scope: &str) -> Arc<Desk> {
        let mut desks = self.0.lock();
        if let Some((desk, last_used)) = desks.get_mut(scope) {
            *last_used = Instant::now();
            return desk.clone();
        }
        if desks.len() >= CACHED {
            let idle = desks.iter().filter(|(_, (desk, _))| Arc::strong_count(desk) == 1);
            let oldest = idle.min_by_key(|(_, (_, last_used))| *last_used).map(|(scope, _)| scope.clone());
            oldest.and_then(|scope| desks.remove(&scope));
        }
        let desk = Arc::<Desk>::default();
        desks.insert(scope.to_owned(), (desk.clone(), Instant::now()));
        desk
    }

    /// The desk of a design, or of the actor's workspace for a write that is on none.
    pub fn of(&self, design: Option<&str>, actor: &Actor) -> Arc<Desk> {
        design.map_or_else(|| self.get(&format!("workspace {}", actor.workspace)), |id| self.of_design(id))
    }

    pub fn of_design(&self, id: &str) -> Arc<Desk> {
        self.get(&format!("design {id}"))
    }

    /// Swaps in a design if `store` succeeds. No reader can see the one without the other.
    pub fn replace(
        &self,
        id: &str,
        design: Option<Design>,
        store: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let desk = self.of_design(id);
        let mut kept = desk.design.lock();
        store()?;
        *kept = design.map(Arc::new);
        Ok(())
    }
}
