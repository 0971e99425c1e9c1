//! What one side of a link has sent, and what has become of its requests.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use crate::transcript::Entry;
use crate::wire::{Id, Message};

/// How many settled requests are remembered.
const RECENT_REQUESTS: usize = 256;

/// A request, and what has become of it.
pub struct SentRequest {
    pub entry: Arc<Entry>,
    pub head: Option<Arc<Entry>>,
    pub(super) index: usize,
    /// Well-formed and with an id of its own, so that an answer is owed.
    pub is_sound: bool,
    pub is_answered: bool,
    pub cancelled: Option<Arc<Entry>>,
    /// The entry that shows that no answer came: a timeout, or the end of the request's stream.
    pub abandoned: Option<Arc<Entry>>,
    pub last_progress: Option<Arc<Entry>>,
    /// Progress notifications that came well after the cancellation.
    pub late_progress: usize,
    /// The filter that a subscription was granted.
    pub granted: Option<Value>,
}

impl SentRequest {
    pub fn message(&self) -> Option<&Message> {
        self.entry.frame()?.messages.get(self.index)
    }

    pub fn is(&self, method: &str) -> bool {
        self.message().is_some_and(|message| message.is(method))
    }

    pub fn is_running(&self) -> bool {
        !self.is_answered && self.cancelled.is_none()
    }

    pub fn evidence(&self) -> impl Iterator<Item = Arc<Entry>> {
        self.head.iter().chain([&self.entry]).cloned()
    }
}

/// What one side has sent.
#[derive(Default)]
pub struct Party {
    pub requests: HashMap<Id, SentRequest>,
    settled: VecDeque<Id>,
    pub used_ids: HashSet<Id>,
    /// Progress tokens, with the request that gave each.
    pub tokens: HashMap<Id, Id>,
    /// `None` until the handshake or discovery has shown them.
    pub capabilities: Option<Value>,
    pub has_sent_malformed: bool,
    /// The sequence numbers of its latest notification, and of its latest request that was answered.
    pub last_notification: Option<u64>,
    pub last_answered: u64,
}

impl Party {
    pub fn by_token(&self, token: &Value) -> Option<&SentRequest> {
        self.requests.get(self.tokens.get(&Id::of(token))?)
    }

    /// Whether some of its requests are no longer remembered.
    pub fn has_forgotten(&self) -> bool {
        self.settled.len() >= RECENT_REQUESTS
    }

    pub(super) fn settle(&mut self, id: Id) {
        self.settled.push_back(id);
        if self.settled.len() > RECENT_REQUESTS
            && let Some(old) = self.settled.pop_front()
            && self.requests.get(&old).is_some_and(|asked| !asked.is_running() || !asked.is_sound)
            && let Some(asked) = self.requests.remove(&old)
            && let Some(token) = asked.message().and_then(|message| message.meta().get("progressToken"))
            && self.tokens.get(&Id::of(token)) == Some(&old)
        {
            self.tokens.remove(&Id::of(token));
        }
    }
}
