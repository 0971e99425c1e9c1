//! Takes entries from every task, shows each to the wire rules and keeps the latest.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{Entry, Event, Origin, Place, file::Writer};
use crate::{
    monitor::{Monitor, Tally},
    sync::Locked,
    wire::Side,
};

/// The weight of the entries that are kept as evidence. Older ones have been judged, and are dropped.
const KEPT_WEIGHT: usize = 4 << 20;
const EVIDENCE_LINES: usize = 6;

type Tap = Box<dyn FnMut(&Arc<Entry>) + Send>;

/// Clones share one transcript.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<State>>);

struct State {
    start: Instant,
    count: u64,
    monitor: Monitor,
    kept: VecDeque<Arc<Entry>>,
    kept_weight: usize,
    file: Option<Writer>,
    tap: Option<Tap>,
}

impl Recorder {
    /// `judged` are the sides whose frames the rules hold to account.
    pub fn new(judged: &[Side], file: Option<Writer>) -> Self {
        let monitor = Monitor::new(judged);
        let state = State {
            start: Instant::now(),
            count: 0,
            monitor,
            kept: VecDeque::new(),
            kept_weight: 0,
            file,
            tap: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Shows every later entry to `tap` as well.
    pub fn tap(&self, tap: impl FnMut(&Arc<Entry>) + Send + 'static) {
        self.0.locked().tap = Some(Box::new(tap));
    }

    pub fn record(&self, place: Place, event: Event) -> Arc<Entry> {
        let state = &mut *self.0.locked();
        state.count += 1;
        let entry = Arc::new(Entry { sequence: state.count, at: state.start.elapsed(), place, event });
        state.monitor.observe(&entry);
        state.file.iter().for_each(|file| file.write(&entry, None));
        state.tap.iter_mut().for_each(|tap| tap(&entry));
        state.kept_weight += entry.weight();
        state.kept.push_back(entry.clone());
        while state.kept_weight > KEPT_WEIGHT && state.kept.len() > EVIDENCE_LINES {
            state.kept_weight -= state.kept.pop_front().map_or(0, |old| old.weight());
        }
        entry
    }

    /// The sequence number of the latest entry.
    pub fn position(&self) -> u64 {
        self.0.locked().count
    }

    pub fn kept(&self) -> Vec<Arc<Entry>> {
        self.0.locked().kept.iter().cloned().collect()
    }

    /// The last few entries that `origin` caused, back to the start of a request.
    pub fn evidence(&self, origin: Origin) -> Vec<Arc<Entry>> {
        let state = self.0.locked();
        let own = state.kept.iter().rev().filter(|entry| entry.place.origin == origin && entry.is_telling());
        let mut found: Vec<_> = own.take(EVIDENCE_LINES).cloned().collect();
        let opens = |entry: &Arc<Entry>| match &entry.event {
            Event::Frame(frame) => frame.from == Side::Client && entry.place.exchange.is_none(),
            event => matches!(event, Event::Request { .. }),
        };
        found.truncate(found.iter().position(opens).map_or(EVIDENCE_LINES, |at| at + 1));
        found.reverse();
        found
    }

    /// Judges the silences, and hands over all verdicts so far.
    pub fn close(&self) -> Tally {
        self.0.locked().monitor.close()
    }

    /// Hands over the verdicts so far, and goes on.
    pub fn take_verdicts(&self) -> Tally {
        self.0.locked().monitor.take_verdicts()
    }
}

impl Entry {
    /// False for the routine entries that only clutter evidence.
    pub fn is_telling(&self) -> bool {
        use super::Ending::{ClosedByClient, Complete};
        match &self.event {
            Event::Opened { .. } | Event::Ended(Complete | ClosedByClient) => false,
            Event::Frame(frame) => frame.form != crate::wire::Form::Blank,
            _ => true,
        }
    }
}
