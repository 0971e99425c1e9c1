//! Takes entries from every task, hands each to the monitor and the transcript file, and keeps the latest.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use mcprove_core::monitor::Monitor;
use mcprove_core::sync::{Locked, unique_number};
use mcprove_core::transcript::file::{RawBytes, Writer};
use mcprove_core::transcript::{Entry, Event, Origin, Place};
use mcprove_core::wire::{Frame, Side, Transport};
use tokio::time::Instant;

use crate::settings::Settings;

/// The weight of the entries that are kept as evidence. Older ones have been judged, and are dropped.
const KEPT_WEIGHT: usize = 4 << 20;
const EVIDENCE_LINES: usize = 6;

/// Clones share one transcript.
#[derive(Clone)]
pub struct Recorder(Arc<Mutex<RecorderState>>);

type Observer = Box<dyn FnMut(&Entry) + Send>;

struct RecorderState {
    observer: Option<Observer>,
    start: Instant,
    count: u64,
    monitor: Option<Monitor>,
    file: Option<Writer>,
    kept: VecDeque<Arc<Entry>>,
    kept_weight: usize,
}

impl Recorder {
    pub fn new(monitor: Option<Monitor>, settings: &Settings) -> Self {
        Self::with(settings.started, monitor, settings.transcript.clone())
    }

    /// For traffic that no rule judges and no file gets.
    pub fn unjudged() -> Self {
        Self::with(Instant::now(), None, None)
    }

    fn with(start: Instant, monitor: Option<Monitor>, file: Option<Writer>) -> Self {
        Self(Arc::new(Mutex::new(RecorderState {
            start,
            count: 0,
            observer: None,
            monitor,
            file,
            kept: VecDeque::new(),
            kept_weight: 0,
        })))
    }

    /// Shows each later entry to `observer`, once it has been judged and written. The observer must not record.
    pub fn observe(&self, observer: impl FnMut(&Entry) + Send + 'static) {
        self.0.locked().observer = Some(Box::new(observer));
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

    pub fn record_raw(&self, place: Place, frame: Frame, raw: &RawBytes) {
        self.record_at(Instant::now(), place, Event::Frame(frame), Some(raw));
    }

    pub fn record_at(&self, at: Instant, place: Place, event: Event, raw: Option<&RawBytes>) -> Arc<Entry> {
        let state = &mut *self.0.locked();
        state.count += 1;
        let entry = Arc::new(Entry {
            sequence: state.count,
            at: at.saturating_duration_since(state.start),
            place,
            event,
        });
        if let Some(monitor) = &mut state.monitor {
            monitor.observe(&entry);
        }
        if let Some(file) = &state.file {
            file.write(&entry, raw);
        }
        if let Some(observer) = &mut state.observer {
            observer(&entry);
        }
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
        let own =
            state.kept.iter().rev().filter(|entry| entry.place.origin == origin && entry.is_significant());
        let mut found = Vec::new();
        for entry in own.take(EVIDENCE_LINES) {
            found.insert(0, entry.clone());
            let starts_request = match &entry.event {
                Event::Frame(frame) => frame.from == Side::Client && entry.place.exchange.is_none(),
                event => matches!(event, Event::Request { .. }),
            };
            if starts_request {
                break;
            }
        }
        found
    }

    /// See [`Monitor::judge_silences`].
    pub fn judge_silences(&self) {
        if let Some(monitor) = &mut self.0.locked().monitor {
            monitor.judge_silences();
        }
    }
}
