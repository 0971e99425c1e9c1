//! Server-sent events, as the HTML standard defines their parsing.

use serde::{Deserialize, Serialize};

use super::MAX_MESSAGE;

/// The fields of one event, apart from its data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Only an id given in this very event, not the one that the stream last had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<u64>,
    /// Whether the event had no `data` line at all, which no client dispatches.
    #[serde(skip)]
    pub lacks_data: bool,
}

impl Fields {
    /// The event in its most usual spelling.
    pub fn spell(&self, data: &[u8]) -> Vec<u8> {
        let fields = [
            ("event", self.name.clone()),
            ("id", self.id.clone()),
            ("retry", self.retry.map(|ms| ms.to_string())),
        ];
        let head: String =
            fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?))).collect();
        let lines = data.split(|byte| *byte == b'\n').flat_map(|line| [b"data: ", line, b"\n"].concat());
        head.bytes().chain(lines).chain([b'\n']).collect()
    }

    pub fn is_message(&self) -> bool {
        self.name.as_deref().is_none_or(|name| name.is_empty() || name == "message")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SseEvent {
    pub fields: Fields,
    /// `None` for a block with no `data` line, which a browser would not dispatch.
    pub data: Option<Vec<u8>>,
}

/// An event was longer than [`MAX_MESSAGE`].
#[derive(Debug, PartialEq, Eq)]
pub struct Oversized;

/// Cuts a byte stream into events, whatever the chunks and line endings.
#[derive(Default)]
pub struct Parser {
    line: Vec<u8>,
    event: SseEvent,
    after_cr: bool,
    past_first_line: bool,
}

impl Parser {
    /// Takes bytes from the front of `input` up to the end of the next event, or all of them.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<SseEvent>, Oversized> {
        while let Some(&first) = input.first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                *input = &input[1..];
                continue;
            }
            let (content, rest) = input.split_at(memchr::memchr2(b'\r', b'\n', input).unwrap_or(input.len()));
            if self.line.len() + content.len() + self.event.data.as_ref().map_or(0, Vec::len) > MAX_MESSAGE {
                return Err(Oversized);
            }
            self.line.extend_from_slice(content);
            self.after_cr = rest.starts_with(b"\r") && !rest.starts_with(b"\r\n");
            *input = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
            if !rest.is_empty()
                && let Some(event) = self.end_line()
            {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Whether the stream stops inside an event with data, which the standard then discards.
    pub fn is_inside_event(&self) -> bool {
        self.event.data.is_some() || self.line.starts_with(b"data")
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        let whole = std::mem::take(&mut self.line);
        let is_first = !std::mem::replace(&mut self.past_first_line, true);
        let line = whole.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_first).unwrap_or(&whole);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.event)).filter(|event| *event != SseEvent::default());
        }
        let (name, rest) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = rest.strip_prefix(b": ").or(rest.get(1..)).unwrap_or_default();
        let text = || String::from_utf8_lossy(value).into_owned();
        let SseEvent { fields, data } = &mut self.event;
        match (name, data) {
            (b"data", Some(data)) => {
                data.push(b'\n');
                data.extend_from_slice(value);
            }
            (b"data", data) => *data = Some(value.to_vec()),
            (b"event", _) => fields.name = Some(text()),
            (b"id", _) if !value.contains(&0) => fields.id = Some(text()),
            (b"retry", _) if value.iter().all(u8::is_ascii_digit) => {
                fields.retry = text().parse().ok().or(fields.retry);
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use eventsource_stream::Eventsource;
    use futures_util::{FutureExt, StreamExt, stream};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn events(stream: &[u8], sizes: &[usize]) -> Vec<SseEvent> {
        let mut parser = Parser::default();
        let mut found = Vec::new();
        let mut rest = stream;
        for &size in sizes.iter().cycle() {
            let (mut chunk, after) = rest.split_at(size.min(rest.len()));
            found.extend(std::iter::from_fn(|| parser.next(&mut chunk).unwrap()));
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        found
    }

    fn lines() -> impl Strategy<Value = Vec<String>> {
        let line = "(data|data|event|id|retry|other|)(:| :|: |:  )[a1€\u{2028}😀: ]{0,4}|data|id|||";
        prop::collection::vec(line, 0..20)
    }

    fn spelled(lines: &[String], ending: &str) -> Vec<u8> {
        lines.iter().flat_map(|line| format!("{line}{ending}").into_bytes()).collect()
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn any_chunking_and_line_ending_gives_the_same_events(
            lines in lines(),
            ending in prop::sample::select(vec!["\n", "\r", "\r\n"]),
            mark in prop::sample::select(vec!["", "\u{feff}"]),
            sizes in prop::collection::vec(1..9usize, 1..6),
        ) {
            let varied = [mark.as_bytes(), &spelled(&lines, ending)].concat();
            prop_assert_eq!(events(&varied, &sizes), events(&spelled(&lines, "\n"), &[usize::MAX]));
        }

        #[test]
        fn agrees_with_an_independent_parser(lines in lines()) {
            let bytes = spelled(&lines, "\r\n");
            let source = stream::iter([Ok::<_, ()>(bytes.clone())]).eventsource();
            let theirs: Vec<_> = source.map(Result::unwrap).collect().now_or_never().unwrap();
            let theirs: Vec<_> = theirs.into_iter().map(|e| (e.event == "message", e.data.into_bytes())).collect();
            let ours = events(&bytes, &[3]).into_iter().filter_map(|e| Some((e.fields.is_message(), e.data?)));
            prop_assert_eq!(ours.collect::<Vec<_>>(), theirs);
        }
    }

    #[test]
    fn a_last_event_without_its_blank_line_is_not_delivered() {
        let mut parser = Parser::default();
        assert_eq!(parser.next(&mut &b"data: {}\n"[..]), Ok(None));
        assert!(parser.is_inside_event());
    }

    #[test]
    fn an_endless_event_is_refused() {
        let mut parser = Parser::default();
        let line = format!("data: {}\n", "x".repeat(1 << 20));
        assert!((0..17).any(|_| parser.next(&mut line.as_bytes()).is_err()));
    }
}
