//! Takes entries from every task, shows each to the wire rules and keeps the latest.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{
    Entry, Event, Origin, Place,
    file::{Spelling, Writer},
};
use crate::{
    monitor::{Monitor, Tally},
    sync::{Locked, unique_number},
    transport::Transport,
    wire::{Frame, Side},
};

/// The weight of the entries that are kept as evidence. Older ones have been judged, and are dropped.
const KEPT_WEIGHT: usize = 4 << 20;
const EVIDENCE_LINES: usize = 6;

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
}

impl Recorder {
    /// `judged` are the sides whose frames the rules hold to account.
    pub fn new(judged: &[Side], file: Option<Writer>) -> Self {
        let monitor = Monitor::new(judged);
        let state =
            State { start: Instant::now(), count: 0, monitor, kept: VecDeque::new(), kept_weight: 0, file };
        Self(Arc::new(Mutex::new(state)))
    }

    /// A link on which a client of any revision may talk.
    pub fn open_link(&self, transport: Transport) -> Place {
        let place = Place { link: unique_number(), ..Place::default() };
        self.record(place, Event::Opened { actor: "client".into(), transport, revision: None });
        place
    }

    pub fn record(&self, place: Place, event: Event) -> Arc<Entry> {
        self.record_at(Instant::now(), place, event, None)
    }

    pub fn record_spelled(&self, place: Place, frame: Frame, spelling: &Spelling) {
        self.record_at(Instant::now(), place, Event::Frame(frame), Some(spelling));
    }

    pub fn record_at(
        &self,
        at: Instant,
        place: Place,
        event: Event,
        spelling: Option<&Spelling>,
    ) -> Arc<Entry> {
        let state = &mut *self.0.locked();
        state.count += 1;
        let entry = Arc::new(Entry {
            sequence: state.count,
            at: at.saturating_duration_since(state.start),
            place,
            event,
        });
        state.monitor.observe(&entry);
        state.file.iter().for_each(|file| file.write(&entry, spelling, at));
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
        // A server is found down by a following request, and the one before that is the cause.
        let following = usize::from(found.first().is_some_and(|last| matches!(last.event, Event::Down(_))));
        let start = found.iter().enumerate().filter(|(_, entry)| opens(entry)).take(1 + following).last();
        found.truncate(start.map_or(EVIDENCE_LINES, |(at, _)| at + 1));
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
