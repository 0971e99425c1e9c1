//! Cutting bytes into frames while remembering how each was spelled and chunked.

use http::HeaderMap;
use mcprove_core::transcript::file::RawBytes;
use mcprove_core::wire::body::BodyDecoder;
use mcprove_core::wire::lines::LineDecoder;
use mcprove_core::wire::{Frame, MAX_MESSAGE, Side};
use tokio::time::Instant;

/// More would only make a recording large.
const MAX_CUTS: usize = 4_096;

enum Decoder {
    Lines(LineDecoder),
    Body(BodyDecoder),
}

pub struct RawFrameSplitter {
    decoder: Decoder,
    pending: RawBytes,
    last_read: Option<Instant>,
}

impl RawFrameSplitter {
    pub fn of_lines(from: Side) -> Self {
        Self {
            decoder: Decoder::Lines(LineDecoder::new(from)),
            pending: RawBytes::default(),
            last_read: None,
        }
    }

    pub fn of_response(headers: &HeaderMap) -> Self {
        Self { decoder: Decoder::Body(BodyDecoder::for_response(headers)), ..Self::of_lines(Side::Server) }
    }

    /// The frames that end in this read.
    pub fn push(&mut self, mut input: &[u8], at: Instant) -> Vec<(Frame, RawBytes)> {
        let pending = &mut self.pending;
        let earlier = self.last_read.replace(at);
        if let Some(earlier) = earlier
            && !pending.bytes.is_empty()
            && pending.cuts.len() < MAX_CUTS
        {
            pending.cuts.push((pending.bytes.len(), (at - earlier).as_millis() as u64));
        }
        let mut spelled = Vec::new();
        let mut frames = Vec::new();
        while !input.is_empty() {
            let whole = input;
            match &mut self.decoder {
                Decoder::Lines(lines) => {
                    input = &whole[memchr::memchr(b'\n', whole).map_or(whole.len(), |end| end + 1)..];
                    lines.push(&whole[..whole.len() - input.len()], &mut frames);
                }
                Decoder::Body(body) => match body.next(&mut input) {
                    Ok(frame) => frames.extend(frame),
                    Err(_) => input = &[],
                },
            }
            if pending.bytes.len() <= MAX_MESSAGE {
                pending.bytes.extend(&whole[..whole.len() - input.len()]);
            }
            spelled.extend(frames.drain(..).map(|frame| (frame, std::mem::take(pending))));
        }
        spelled
    }

    /// What is left at the end. Bytes that make no frame, such as half an event, come as a blank one.
    pub fn finish(&mut self) -> Vec<(Frame, RawBytes)> {
        let mut frames = Vec::new();
        match std::mem::replace(&mut self.decoder, Decoder::Body(BodyDecoder::Whole(Vec::new()))) {
            Decoder::Lines(mut lines) => lines.finish(&mut frames),
            Decoder::Body(body) => frames.extend(body.finish()),
        }
        if frames.is_empty() && !self.pending.bytes.is_empty() {
            frames.push(Frame::parse(Side::Server, Vec::new()));
        }
        frames.into_iter().map(|frame| (frame, std::mem::take(&mut self.pending))).collect()
    }

    pub fn is_inside_event(&self) -> bool {
        matches!(&self.decoder, Decoder::Body(body) if body.is_inside_event())
    }
}
