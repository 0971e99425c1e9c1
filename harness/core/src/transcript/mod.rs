//! What happened on the wire, in order. Drivers write it and judges read it.

pub mod file;
mod render;
pub mod tail;

use std::time::Duration;

use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Serialize};

use crate::catalogue::RuleId;
use crate::wire::{Form, Frame, Id, Revision, Side, Transport};

/// One client's conversation with a server: a process on stdio, any number of requests on HTTP.
pub type LinkId = u64;
/// One HTTP request with its response.
pub type ExchangeId = u64;

/// What caused an entry, so that a finding can say how to see it again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Opening,
    /// A request that only shows whether the server is alive.
    Control,
    Check(RuleId),
    /// A step of a scenario, by its number.
    Step(u64),
    /// An operation of a generated workload.
    Operation(u64),
}

/// Where in the transcript an entry belongs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub link: LinkId,
    pub exchange: Option<ExchangeId>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub sequence: u64,
    pub at: Duration,
    pub place: Place,
    pub event: Event,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// With no revision, the judges work it out from the traffic.
    Opened {
        actor: String,
        transport: Transport,
        revision: Option<Revision>,
    },
    Request {
        method: Method,
        target: String,
        headers: HeaderMap,
    },
    Response {
        status: StatusCode,
        headers: HeaderMap,
    },
    Frame(Frame),
    /// An exchange is over.
    Ended(Ending),
    /// The sender has waited its whole timeout for this request.
    GaveUp {
        from: Side,
        id: Id,
    },
    /// The peer is gone or hangs, which explains all that it left unanswered.
    Down(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Complete,
    /// The stream stopped inside an event.
    InsideEvent,
    /// The server cut the connection.
    Broken(String),
    /// The request may not have arrived, so nothing follows from the missing answer.
    Undelivered(String),
    Oversized,
    ClosedByClient,
    /// The stream was still open long after its response.
    Lingered,
}

impl Ending {
    /// Whether it was the server that stopped the response.
    pub fn is_by_server(&self) -> bool {
        matches!(self, Self::Complete | Self::InsideEvent | Self::Broken(_))
    }
}

impl Entry {
    pub fn frame(&self) -> Option<&Frame> {
        match &self.event {
            Event::Frame(frame) => Some(frame),
            _ => None,
        }
    }

    pub fn headers(&self) -> Option<&HeaderMap> {
        match &self.event {
            Event::Request { headers, .. } | Event::Response { headers, .. } => Some(headers),
            _ => None,
        }
    }

    pub fn status(&self) -> Option<StatusCode> {
        match &self.event {
            Event::Response { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// False for the routine entries that only clutter evidence.
    pub fn is_significant(&self) -> bool {
        match &self.event {
            Event::Opened { .. } | Event::Ended(Ending::Complete | Ending::ClosedByClient) => false,
            Event::Frame(frame) => frame.form != Form::Blank,
            _ => true,
        }
    }

    /// Roughly the memory that keeping the entry costs, parsed messages included.
    pub fn weight(&self) -> usize {
        512 + self.frame().map_or(0, |frame| frame.bytes.len() * 4)
    }
}
