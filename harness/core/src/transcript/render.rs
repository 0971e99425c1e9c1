//! An entry as one line for people.

use std::fmt;

use http::HeaderMap;

use super::{Ending, Entry, Event};
use crate::wire::headers::JSON;
use crate::wire::{Form, MAX_MESSAGE, Side};

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.event {
            Event::Opened { actor, transport, .. } => write!(f, "* {actor} connects over {transport}"),
            Event::Request { method, target, headers } => {
                write!(f, "> {method} {target}{}", ProtocolHeaders(headers))
            }
            Event::Response { status, headers } => write!(f, "< {status}{}", ProtocolHeaders(headers)),
            Event::Frame(frame) => {
                f.write_str(if frame.from == Side::Client { "> " } else { "< " })?;
                if let Some(id) = frame.event_id() {
                    write!(f, "(event {id}) ")?;
                }
                match frame.form {
                    Form::Oversized => write!(f, "(more than {} MiB)", MAX_MESSAGE >> 20),
                    _ => f.write_str(&frame.text()),
                }
            }
            Event::Ended(ending) => write!(f, "* {ending}"),
            Event::GaveUp { id, .. } => write!(f, "* no response to request {id} in time"),
            Event::Down(how) => write!(f, "* {how}"),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => f.write_str("the response ended"),
            Self::InsideEvent => f.write_str("the stream ended inside an event, before its blank line"),
            Self::Broken(cause) => write!(f, "the connection broke: {cause}"),
            Self::Undelivered(cause) => f.write_str(cause),
            Self::Oversized => write!(f, "a message passed the limit of {} MiB", MAX_MESSAGE >> 20),
            Self::ClosedByClient => f.write_str("the client closed the stream"),
            Self::Lingered => f.write_str("the stream stayed open after its response"),
        }
    }
}

/// The headers that say something about the protocol.
struct ProtocolHeaders<'a>(&'a HeaderMap);

impl fmt::Display for ProtocolHeaders<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_shown = |name: &str, value: &str| match name {
            "origin" | "last-event-id" | "www-authenticate" | "location" => true,
            "content-type" => value != JSON,
            _ => name.starts_with("mcp-"),
        };
        for (name, value) in self.0 {
            let value = String::from_utf8_lossy(value.as_bytes());
            if is_shown(name.as_str(), &value) {
                write!(f, "  [{name}: {value}]")?;
            }
        }
        Ok(())
    }
}
