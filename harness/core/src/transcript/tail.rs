//! The latest entries of a run as redacted lines, for the HTML report.

use std::collections::{HashMap, VecDeque};

use super::{Entry, Event, LinkId};
use crate::secrets::Secrets;
use crate::text::sanitize_up_to;
use crate::wire::Side;

const MAX_LINES: usize = 3_000;
const MAX_CHARACTERS: usize = 2_000;

#[derive(Clone, Debug)]
pub struct TailLine {
    pub seconds: f64,
    /// The actor, with its transport and revision.
    pub lane: String,
    /// `None` for what neither side sent.
    pub from: Option<Side>,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Tail {
    lanes: HashMap<LinkId, String>,
    pub lines: VecDeque<TailLine>,
    pub dropped: u64,
}

impl Tail {
    pub fn push(&mut self, entry: &Entry, secrets: &Secrets) {
        let from = match &entry.event {
            Event::Opened { actor, transport, revision } => {
                let revision = revision.map(|revision| format!(" {revision}")).unwrap_or_default();
                let lane =
                    format!("{} · {transport}{revision}", if actor.is_empty() { "client" } else { actor });
                self.lanes.insert(entry.place.link, sanitize_up_to(&lane, secrets, 80));
                return;
            }
            _ if !entry.is_significant() => return,
            Event::Request { .. } => Some(Side::Client),
            Event::Response { .. } => Some(Side::Server),
            _ => entry.frame().map(|frame| frame.from),
        };
        self.lines.push_back(TailLine {
            seconds: entry.at.as_secs_f64(),
            lane: self.lanes.get(&entry.place.link).cloned().unwrap_or_default(),
            from,
            text: sanitize_up_to(&entry.to_string(), secrets, MAX_CHARACTERS),
        });
        if self.lines.len() > MAX_LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }
}
