//! The stdio transport, and framing on any transport.

use crate::catalogue::RuleId;
use crate::monitor::{Conversation, Exchange, RuleResult, WireRule};
use crate::rules::forms::{on_end, on_frame};
use crate::transcript::Ending;
use crate::wire::{Form, Frame, Kind};

pub const RULES: &[WireRule] = &[
    on_frame(RuleId::StdioFraming, one_line),
    on_frame(RuleId::StdioStdoutClean, only_messages),
    on_end(RuleId::FramingEventComplete, event_complete),
];

fn one_line(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> RuleResult {
    frame.messages.first().filter(|message| message.kind != Kind::Foreign)?;
    judge!(!frame.bytes.contains(&b'\n'), "a message on one line", "a message over several lines")
}

pub fn only_messages(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> RuleResult {
    if matches!(frame.form, Form::Blank | Form::Oversized) {
        return None;
    }
    let is_protocol = frame.messages.first().is_some_and(|message| message.kind != Kind::Foreign);
    judge!(
        is_protocol || frame.bytes == b"[]",
        "only MCP messages; logs belong on stderr",
        "{}",
        frame.text()
    )
}

fn event_complete(exchange: &Exchange, _: &Conversation) -> RuleResult {
    let ending = exchange.ending.as_ref().filter(|ending| exchange.is_stream() && ending.is_by_server())?;
    judge!(*ending != Ending::InsideEvent, "a blank line after the last event", "{ending}")
}
