//! The stdio framing: one message on each line.

use super::MAX_MESSAGE;
use super::frame::{Form, Frame, Side};
use super::message::Kind;

/// How many lines a pretty-printed message may have before they count as stray output.
const MAX_HELD_LINES: usize = 2_000;

/// Cuts a byte stream into frames, whatever the sizes of the reads.
pub struct LineDecoder {
    from: Side,
    line: Vec<u8>,
    /// Inside a line that was already reported as oversized.
    discarding: bool,
    /// Lines that may turn out to be one pretty-printed message.
    held: Vec<Frame>,
}

impl LineDecoder {
    pub fn new(from: Side) -> Self {
        Self { from, line: Vec::new(), discarding: false, held: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<Frame>) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let content = piece.strip_suffix(b"\n");
            if !self.discarding {
                self.line.extend_from_slice(content.unwrap_or(piece));
                if self.line.len() > MAX_MESSAGE {
                    self.line = Vec::new();
                    self.discarding = true;
                    out.append(&mut self.held);
                    out.push(Frame::oversized(self.from));
                }
            }
            if content.is_some() && !std::mem::take(&mut self.discarding) {
                self.end_line(out);
            }
        }
    }

    /// The stream has ended, perhaps in the middle of a line.
    pub fn finish(&mut self, out: &mut Vec<Frame>) {
        self.end_line(out);
        out.append(&mut self.held);
    }

    fn end_line(&mut self, out: &mut Vec<Frame>) {
        let mut line = std::mem::take(&mut self.line);
        line.pop_if(|last| *last == b'\r');
        let frame = Frame::parse(self.from, line);
        if frame.form == Form::Blank {
            return;
        }
        let opens = self.held.is_empty() && frame.form == Form::NotJson && frame.bytes.starts_with(b"{");
        let continues = !self.held.is_empty() && frame.messages.iter().all(|m| m.kind == Kind::Foreign);
        if (opens || continues) && self.held.len() < MAX_HELD_LINES && frame.bytes.len() < 4_096 {
            self.held.push(frame);
            self.join_held(out);
        } else {
            out.append(&mut self.held);
            out.push(frame);
        }
    }

    fn join_held(&mut self, out: &mut Vec<Frame>) {
        let closes = |last: &Frame| last.bytes.ends_with(b"}") && !last.bytes.starts_with(b" ");
        if self.held.last().is_some_and(closes) {
            let lines: Vec<&[u8]> = self.held.iter().map(|line| line.bytes.as_slice()).collect();
            let joined = Frame::parse(self.from, lines.join(&b'\n'));
            if joined.form == Form::Single {
                self.held.clear();
                out.push(joined);
            } else {
                out.append(&mut self.held);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(stream: &[u8], step: usize) -> Vec<String> {
        let mut decoder = LineDecoder::new(Side::Server);
        let mut frames = Vec::new();
        for chunk in stream.chunks(step) {
            decoder.push(chunk, &mut frames);
        }
        decoder.finish(&mut frames);
        frames.iter().map(|frame| frame.text().into()).collect()
    }

    #[test]
    fn reads_of_any_size_give_the_same_lines() {
        for step in 1..20 {
            assert_eq!(
                texts("{\"a\":\"€\"}\r\n\nnoise\n[1]".as_bytes(), step),
                ["{\"a\":\"€\"}", "noise", "[1]"]
            );
        }
    }

    #[test]
    fn a_pretty_printed_message_is_one_frame() {
        let message = "{\n  \"jsonrpc\": \"2.0\",\n  \"id\": 1,\n  \"result\": {\n  }\n}";
        assert_eq!(texts(format!("{message}\n").as_bytes(), 7), [message]);
    }

    #[test]
    fn a_stray_brace_does_not_swallow_the_next_message() {
        let message = r#"{"jsonrpc":"2.0","method":"x"}"#;
        assert_eq!(texts(format!("{{ oops\n{message}\n").as_bytes(), 99), ["{ oops", message]);
    }

    #[test]
    fn an_endless_line_is_reported_once_and_not_kept() {
        let stream = [vec![b'x'; MAX_MESSAGE * 2], b"\n1\n".to_vec()].concat();
        assert_eq!(texts(&stream, 1 << 20), ["", "1"]);
    }
}
