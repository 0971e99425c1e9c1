//! One HTTP request with its response, as far as they have been seen.

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode};

use crate::transcript::{Ending, Entry, Event, ExchangeId};
use crate::wire::{Id, Message, headers};

/// A stream, under the exchange that first opened it, whichever exchanges have resumed it since.
#[derive(Clone, PartialEq)]
pub struct EventStream {
    pub opened_by: ExchangeId,
    pub request: Option<Id>,
}

pub struct Exchange {
    pub request: Arc<Entry>,
    pub body: Option<Arc<Entry>>,
    pub response: Option<Arc<Entry>>,
    pub stream: EventStream,
    pub first_frame: Option<Arc<Entry>>,
    pub is_answered: bool,
    pub has_event_id: bool,
    /// The id of the latest event that had data.
    pub last_data_id: Option<String>,
    pub has_retry: bool,
    pub ending: Option<Ending>,
}

impl Exchange {
    pub fn is(&self, wanted: &Method) -> bool {
        matches!(&self.request.event, Event::Request { method, .. } if method == wanted)
    }

    pub(super) fn path(&self) -> &str {
        match &self.request.event {
            Event::Request { target, .. } => target.split('?').next().unwrap_or_default(),
            _ => "",
        }
    }

    pub fn sent(&self, name: &str) -> Option<&str> {
        headers::text(self.request.headers()?, name)
    }

    /// The one message that was POSTed.
    pub fn posted(&self) -> Option<&Message> {
        self.body.as_ref()?.frame()?.message()
    }

    pub fn status(&self) -> Option<StatusCode> {
        self.response.as_ref()?.status()
    }

    pub fn received(&self) -> Option<&HeaderMap> {
        self.response.as_ref()?.headers()
    }

    pub fn is_accepted(&self) -> bool {
        self.status().is_some_and(|status| status.is_success())
    }

    pub fn is_stream(&self) -> bool {
        self.is_accepted() && self.received().is_some_and(headers::is_event_stream)
    }

    pub fn is_resumption(&self) -> bool {
        self.is(&Method::GET) && self.sent(headers::LAST_EVENT_ID).is_some()
    }

    pub fn evidence(&self) -> impl Iterator<Item = Arc<Entry>> {
        [&self.request].into_iter().chain(&self.body).chain(&self.response).cloned()
    }
}
