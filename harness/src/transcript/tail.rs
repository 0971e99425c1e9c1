//! The latest entries of a run as redacted lines, for the HTML report.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use super::{Entry, Event, LinkId, Secrets};
use crate::{report::text::shown_up_to, wire::Side};

const MAX_LINES: usize = 3_000;
const MAX_CHARACTERS: usize = 2_000;

#[derive(Clone, Debug)]
pub struct Line {
    pub seconds: f64,
    /// The actor, with its transport and revision.
    pub lane: String,
    /// `None` for what neither side sent.
    pub from: Option<Side>,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Tail {
    start: Instant,
    lanes: HashMap<LinkId, String>,
    pub lines: VecDeque<Line>,
    pub dropped: u64,
}

impl Default for Tail {
    fn default() -> Self {
        Self { start: Instant::now(), lanes: HashMap::new(), lines: VecDeque::new(), dropped: 0 }
    }
}

impl Tail {
    pub fn push(&mut self, entry: &Entry, at: Instant, secrets: &Secrets) {
        let from = match &entry.event {
            Event::Opened { actor, transport, revision } => {
                let revision = revision.map(|revision| format!(" {revision}")).unwrap_or_default();
                let lane =
                    format!("{} · {transport}{revision}", if actor.is_empty() { "client" } else { actor });
                self.lanes.insert(entry.place.link, shown_up_to(&lane, secrets, 80));
                return;
            }
            _ if !entry.is_telling() => return,
            Event::Request { .. } => Some(Side::Client),
            Event::Response { .. } => Some(Side::Server),
            _ => entry.frame().map(|frame| frame.from),
        };
        self.lines.push_back(Line {
            seconds: at.saturating_duration_since(self.start).as_secs_f64(),
            lane: self.lanes.get(&entry.place.link).cloned().unwrap_or_default(),
            from,
            text: shown_up_to(&entry.to_string(), secrets, MAX_CHARACTERS),
        });
        if self.lines.len() > MAX_LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
    }
}
