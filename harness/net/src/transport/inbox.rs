//! Hands what a server sends to whoever waits for it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcprove_core::sync::Locked;
use mcprove_core::transcript::{Ending, Entry, Origin};
use mcprove_core::wire::{Id, Message};
use tokio::sync::watch;
use tokio::time::timeout;

use super::call::Reply;

/// The weight of the unprompted messages that are kept for look-ups.
const KEPT_WEIGHT: usize = 2 << 20;

pub type Slot = Arc<watch::Sender<Reply>>;

struct Waiter {
    slot: Slot,
    origin: Origin,
}

/// Notifications, requests, and responses that no call claimed.
#[derive(Default)]
struct Unprompted {
    entries: VecDeque<Arc<Entry>>,
    weight: usize,
    ending: Option<Ending>,
}

#[derive(Default)]
pub struct Inbox {
    /// `Id::Null` waits for an error that has no id.
    waiters: Mutex<HashMap<Id, Waiter>>,
    unprompted: watch::Sender<Unprompted>,
}

impl Inbox {
    pub fn expect(&self, id: Id, slot: &Slot, origin: Origin) {
        if let Some(ending) = self.ending() {
            return slot.send_modify(|reply| reply.ending = Some(ending));
        }
        let mut waiters = self.waiters.locked();
        if waiters.len() >= 256 && waiters.len() == waiters.capacity() {
            waiters.retain(|_, waiter| !waiter.slot.is_closed());
        }
        waiters.insert(id, Waiter { slot: slot.clone(), origin });
    }

    /// Finds the call that a response on a shared stream belongs to. A wrong id type still finds it,
    /// so that such a fault costs no timeout as well.
    pub fn claim(&self, response: &Message) -> Option<(Slot, Origin)> {
        let mut waiters = self.waiters.locked();
        let id = response.id.clone().unwrap_or(Id::Null);
        let waiter = waiters.remove(&id).or_else(|| waiters.remove(&id.retyped()?))?;
        Some((waiter.slot, waiter.origin))
    }

    pub fn keep(&self, entry: &Arc<Entry>) {
        self.unprompted.send_modify(|kept| {
            kept.weight += entry.weight();
            kept.entries.push_back(entry.clone());
            while kept.weight > KEPT_WEIGHT && kept.entries.len() > 1 {
                kept.weight -= kept.entries.pop_front().map_or(0, |old| old.weight());
            }
        });
    }

    /// The shared stream is over, so no waiting call can be answered.
    pub fn close(&self, ending: &Ending) {
        self.unprompted.send_modify(|kept| _ = kept.ending.get_or_insert(ending.clone()));
        for (_, waiter) in self.waiters.locked().drain() {
            waiter.slot.send_modify(|reply| reply.ending = Some(ending.clone()));
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.unprompted.borrow().ending.clone()
    }

    /// The kept entries after sequence number `after`.
    pub fn since(&self, after: u64) -> Vec<Arc<Entry>> {
        self.unprompted.borrow().entries.iter().filter(|entry| entry.sequence > after).cloned().collect()
    }

    /// The first wanted entry after sequence number `after`, now or within `patience`.
    pub async fn wait_for(
        &self,
        after: u64,
        patience: Duration,
        wanted: impl Fn(&Entry) -> bool,
    ) -> Option<Arc<Entry>> {
        let mut found = None;
        let mut seen = after;
        let mut kept = self.unprompted.subscribe();
        let search = kept.wait_for(|kept| {
            let new = kept.entries.range(kept.entries.partition_point(|entry| entry.sequence <= seen)..);
            found = new.into_iter().find(|entry| wanted(entry)).cloned();
            seen = kept.entries.back().map_or(seen, |last| last.sequence.max(seen));
            found.is_some() || kept.ending.is_some()
        });
        timeout(patience, search).await.map(drop).ok();
        found
    }
}
