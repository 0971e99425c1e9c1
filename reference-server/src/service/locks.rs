//! The locks under which writes take turns, and the designs that are kept in memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::Design;
use crate::model::Actor;
use crate::outcome::{Code, Result};

/// How many idle designs stay in memory.
const CACHED: usize = 128;
/// How many calls may hold a thread for one design, so that others always find one.
const QUEUE_LIMIT: usize = 200;

/// Where the writes of one scope take turns, and where its design is kept.
#[derive(Default)]
pub(super) struct DesignLock {
    writes: Mutex<()>,
    pub design: Mutex<Option<Arc<Design>>>,
}

impl DesignLock {
    pub fn lock_writes(self: &Arc<Self>) -> Result<MutexGuard<'_, ()>> {
        if Arc::strong_count(self) > QUEUE_LIMIT {
            return Err(
                Code::RateLimit.because("200 calls are already waiting for this design. Try again soon.")
            );
        }
        Ok(self.writes.lock())
    }
}

#[derive(Default)]
pub(super) struct DesignLocks(Mutex<HashMap<String, (Arc<DesignLock>, Instant)>>);

impl DesignLocks {
    fn get(&self, scope: &str) -> Arc<DesignLock> {
        let mut locks = self.0.lock();
        if let Some((lock, last_used)) = locks.get_mut(scope) {
            *last_used = Instant::now();
            return lock.clone();
        }
        if locks.len() >= CACHED {
            let idle = locks.iter().filter(|(_, (lock, _))| Arc::strong_count(lock) == 1);
            let oldest = idle.min_by_key(|(_, (_, last_used))| *last_used).map(|(scope, _)| scope.clone());
            if let Some(scope) = oldest {
                locks.remove(&scope);
            }
        }
        let lock = Arc::<DesignLock>::default();
        locks.insert(scope.to_owned(), (lock.clone(), Instant::now()));
        lock
    }

    /// The lock of a design, or of the actor's workspace for a write that is on none.
    pub fn of(&self, design: Option<&str>, actor: &Actor) -> Arc<DesignLock> {
        design.map_or_else(|| self.get(&format!("workspace {}", actor.workspace)), |id| self.of_design(id))
    }

    pub fn of_design(&self, id: &str) -> Arc<DesignLock> {
        self.get(&format!("design {id}"))
    }

    /// Swaps in a design if `store` succeeds. No reader can see the one without the other.
    pub fn replace(
        &self,
        id: &str,
        design: Option<Design>,
        store: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let lock = self.of_design(id);
        let mut kept = lock.design.lock();
        store()?;
        *kept = design.map(Arc::new);
        Ok(())
    }
}
