//! Notes which tools are listed, and what comes of the calls to them.

use serde_json::Value;

use super::conversation::Conversation;
use super::exchange::Exchange;
use crate::complaint::may_be_failure;
use crate::ledger::{Ledger, ToolReach};
use crate::transcript::Entry;
use crate::wire::message::{items, texts};
use crate::wire::{Kind, Message, Side, headers};

const MAX_CHARACTERS: usize = 8_192;

fn note(ledger: &Ledger, link: &Conversation, tool: &str, reach: &ToolReach) {
    if let Some(revision) = link.revision
        && (link.tools.contains_key(tool) || *reach == ToolReach::Listed)
    {
        ledger.add_reach(revision, link.transport, tool, reach);
    }
}

pub(super) fn note_message(
    ledger: &Ledger,
    link: &Conversation,
    entry: &Entry,
    from: Side,
    message: &Message,
) {
    if message.is("tools/call")
        && let Some(tool) = message.subject()
    {
        note(ledger, link, tool, &ToolReach::Failed(String::new()));
    }
    if from != Side::Server || message.kind != Kind::Response {
        return;
    }
    let id = link.request_meant_by(entry, from, message);
    let Some(request) = id.and_then(|id| link.party(Side::Client).requests.get(&id)?.message()) else {
        return;
    };
    let is_success =
        |result: &&Value| message.error().is_none() && result["isError"] != true && !may_be_failure(result);
    let success = message.result().filter(is_success);
    match (request.method(), request.subject(), success) {
        (Some("tools/list"), _, Some(page)) => {
            for name in items(&page["tools"]).iter().filter_map(|tool| tool["name"].as_str()) {
                note(ledger, link, name, &ToolReach::Listed);
            }
        }
        (Some("tools/call"), Some(tool), Some(_)) if message.fully_parsed => {
            note(ledger, link, tool, &ToolReach::Succeeded)
        }
        (Some("tools/call"), Some(tool), None) => {
            let words = message.result().and_then(|result| texts(result).next());
            let words =
                words.or(message.error().and_then(|error| error["message"].as_str())).unwrap_or_default();
            note(ledger, link, tool, &ToolReach::Failed(words.chars().take(MAX_CHARACTERS).collect()));
        }
        _ => {}
    }
}

pub(super) fn note_status(ledger: &Ledger, link: &Conversation, entry: &Entry) {
    if let Some(status) = entry.status().filter(|status| headers::may_turn_away(*status))
        && let Some(call) =
            link.exchange_of(entry).and_then(Exchange::posted).filter(|posted| posted.is("tools/call"))
        && let Some(tool) = call.subject()
    {
        note(ledger, link, tool, &ToolReach::TurnedAway(status.as_u16()));
    }
}
