//! Reads the JSON-RPC messages in an HTTP reply, whether it is JSON or a stream of events.

use serde_json::Value;

/// The most bytes in one JSON body or one event.
const MESSAGE_LIMIT: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("the reply is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("a message is larger than 64 MiB")]
    TooLarge,
}

/// Takes a body in any chunking.
pub(crate) enum ReplyReader {
    Json(Vec<u8>),
    EventParser(EventParser),
}

impl ReplyReader {
    pub fn new(headers: &axum::http::HeaderMap) -> Self {
        let media_type = headers.get("content-type").and_then(|value| value.to_str().ok());
        match media_type.map(str::to_ascii_lowercase) {
            Some(name) if name.starts_with("text/event-stream") => Self::EventParser(EventParser::default()),
            _ => Self::Json(Vec::new()),
        }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Value>, Unreadable> {
        let (messages, held) = match self {
            Self::Json(body) => {
                body.extend_from_slice(chunk);
                (Vec::new(), body.len())
            }
            Self::EventParser(events) => (events.push(chunk), events.line.len() + events.data.len()),
        };
        if held > MESSAGE_LIMIT { Err(Unreadable::TooLarge) } else { Ok(messages) }
    }

    /// Ends the body. A last event counts even without its blank line.
    pub fn finish(self) -> Result<Vec<Value>, Unreadable> {
        match self {
            Self::Json(body) => Ok(vec![serde_json::from_slice(&body)?]),
            Self::EventParser(mut events) => Ok(events.push(b"\n\n\n")),
        }
    }
}

#[derive(Default)]
pub(crate) struct EventParser {
    line: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl EventParser {
    fn push(&mut self, chunk: &[u8]) -> Vec<Value> {
        let mut messages = Vec::new();
        for &byte in chunk {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\n' | b'\r' => messages.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
        messages
    }

    fn end_line(&mut self) -> Option<Value> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        }
        if line.is_empty() { self.end_event() } else { None }
    }

    fn end_event(&mut self) -> Option<Value> {
        let data = std::mem::take(&mut self.data);
        if data.trim_ascii().is_empty() {
            return None;
        }
        serde_json::from_slice(&data)
            .inspect_err(|error| eprintln!("skipped a malformed event: {error}"))
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const STREAM: &str = "\u{feff}data: 1\n\n: note\nid: 0\ndata:\n\ndata: {broken\n\n\
        event: message\ndata: [\"é\u{2028}\",\ndata: 2]\n\ndata:3";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_chunking_and_line_ending_gives_the_same_messages(
            ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
            size in 1..40_usize,
        ) {
            let mut reader = ReplyReader::EventParser(EventParser::default());
            let mut messages = Vec::new();
            for chunk in STREAM.replace('\n', ending).as_bytes().chunks(size) {
                messages.extend(reader.push(chunk).unwrap());
            }
            messages.extend(reader.finish().unwrap());
            prop_assert_eq!(messages, [json!(1), json!(["é\u{2028}", 2]), json!(3)]);
        }
    }
}
