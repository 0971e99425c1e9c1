//! Applies wire rules to every entry of a transcript, and writes what they find into a ledger.

mod conversation;
mod exchange;
mod judging;
mod party;
mod rule;
mod seen;
mod tool_reach;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use conversation::{Conversation, declares, is_long_after};
pub use exchange::Exchange;
pub use party::{Party, SentRequest};
pub use rule::{CheckKind, RuleResult, WireRule};
pub use seen::Seen;

use self::judging::ActiveRules;
use crate::ledger::Ledger;
use crate::transcript::{Entry, Event, LinkId};
use crate::wire::Side;

/// Past this many links, the oldest is judged and forgotten.
const MAX_LINKS: usize = 1_024;

pub struct Monitor {
    judged: Vec<Side>,
    links: BTreeMap<LinkId, Conversation>,
    rules: ActiveRules,
    ledger: Ledger,
}

impl Monitor {
    /// `judged` are the sides that the rules hold to account.
    pub fn new(rules: Vec<WireRule>, judged: &[Side], ledger: &Ledger) -> Self {
        let rules = ActiveRules::new(rules, ledger.clone());
        Self { judged: judged.to_vec(), links: BTreeMap::new(), rules, ledger: ledger.clone() }
    }

    pub fn observe(&mut self, entry: &Arc<Entry>) {
        if let Event::Opened { transport, revision, .. } = entry.event {
            self.links.insert(entry.place.link, Conversation::new(transport, revision));
            if self.links.len() > MAX_LINKS
                && let Some((_, oldest)) = self.links.pop_first()
            {
                self.rules.judge_silences(&oldest, &self.judged);
            }
        }
        let Some(link) = self.links.get_mut(&entry.place.link) else { return };
        match &entry.event {
            Event::Opened { .. } => {}
            Event::Request { .. } | Event::Response { .. } => {
                link.note_head(entry);
                tool_reach::note_status(&self.ledger, link, entry);
                let side = if entry.status().is_some() { Side::Server } else { Side::Client };
                if self.judged.contains(&side) {
                    self.rules.judge_exchange(link, side, entry);
                }
            }
            Event::Frame(frame) => {
                let is_judged = self.judged.contains(&frame.from) && !link.is_beside_protocol(entry, frame);
                for message in &frame.messages {
                    link.follow_revision(message);
                }
                if is_judged {
                    self.rules.judge_frame(link, entry, frame);
                }
                for (index, message) in frame.messages.iter().enumerate() {
                    if is_judged {
                        self.rules.judge_message(link, entry, frame, message);
                    }
                    tool_reach::note_message(&self.ledger, link, entry, frame.from, message);
                    link.note_message(entry, frame.from, index, message);
                }
                link.note_frame(entry, frame);
            }
            Event::Ended(ending) => {
                if let Some(exchange) = entry.place.exchange.and_then(|id| link.exchanges.get_mut(&id)) {
                    exchange.ending = Some(ending.clone());
                }
                if self.judged.contains(&Side::Server) {
                    self.rules.judge_exchange(link, Side::Server, entry);
                }
                link.note_ended(entry);
            }
            Event::GaveUp { from, id } => link.note_gave_up(entry, *from, id),
            Event::Down(_) => {
                link.excuse_last_silences();
                self.rules.judge_silences(link, &self.judged);
                self.links.remove(&entry.place.link);
            }
        }
    }

    /// Judges the requests that were given up, each once. MCP does not order replies, so only now does a silence count.
    pub fn judge_silences(&mut self) {
        for link in self.links.values_mut() {
            self.rules.judge_silences(link, &self.judged);
            link.excuse_all_silences();
        }
    }
}
