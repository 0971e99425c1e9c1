//! The body of an HTTP response as frames: one for a plain body, one for each event of a stream.

use http::HeaderMap;

use super::frame::{Frame, Side};
use super::{MAX_MESSAGE, headers, sse};

pub enum BodyDecoder {
    Whole(Vec<u8>),
    Events(sse::Parser),
}

impl BodyDecoder {
    pub fn for_response(response: &HeaderMap) -> Self {
        if headers::is_event_stream(response) {
            Self::Events(sse::Parser::default())
        } else {
            Self::Whole(Vec::new())
        }
    }

    /// Takes bytes from the front of `input` up to the end of the next frame, or all of them.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<Frame>, sse::Oversized> {
        match self {
            Self::Whole(body) if body.len() + input.len() > MAX_MESSAGE => Err(sse::Oversized),
            Self::Whole(body) => {
                body.extend_from_slice(std::mem::take(input));
                Ok(None)
            }
            Self::Events(parser) => Ok(parser.next(input)?.map(|event| {
                let fields = sse::Fields { lacks_data: event.data.is_none(), ..event.fields };
                Frame::of_event(fields, event.data.unwrap_or_default())
            })),
        }
    }

    pub fn is_inside_event(&self) -> bool {
        matches!(self, Self::Events(parser) if parser.is_inside_event())
    }

    /// The plain body, unless it is empty.
    pub fn finish(self) -> Option<Frame> {
        match self {
            Self::Whole(body) if !body.is_empty() => Some(Frame::parse(Side::Server, body)),
            _ => None,
        }
    }
}
