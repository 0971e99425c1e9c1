//! Applies the wire rules to every entry of a transcript. It has no socket and no clock.

mod conversation;
mod reach;
mod seen;
mod symptom;
mod tally;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

pub use conversation::{Asked, Conversation, Exchange, Party, declares, is_long_after};
pub use reach::ToolReach;
pub use seen::Seen;
pub use symptom::{Cause, Symptom, general_place};
pub use tally::{Halt, Key, Record, Tally, Violation};

use crate::{
    catalogue::{self, Rule},
    checks::{self, How},
    report::Level,
    transcript::{Entry, Event, LinkId},
    transport::Transport,
    wire::{Frame, Kind, Message, Revision, Side, message::items},
};

/// Past this many links, the oldest is judged and forgotten.
const MAX_LINKS: usize = 1_024;

/// `None` where the rule does not apply to what it was shown.
pub type Judged = Option<Result<(), Violation>>;

struct Active {
    rule: &'static Rule,
    how: How,
    /// Spares the tally a look-up for every further pass.
    has_passed: bool,
}

/// The rules in force, and what they have found.
#[derive(Default)]
struct Rulebook {
    active: HashMap<(Revision, Transport, Side), Vec<Active>>,
    tally: Tally,
}

/// One rule's turn at one entry.
struct Turn<'a> {
    active: &'a mut Active,
    tally: &'a mut Tally,
    key: Key,
    side: Side,
}

impl Turn<'_> {
    /// Returns whether the rule was broken at the level of a MUST.
    fn note(&mut self, judged: Judged, complete: impl FnOnce(&mut Violation)) -> bool {
        match judged {
            Some(Ok(())) if !std::mem::replace(&mut self.active.has_passed, true) => {
                self.tally.add(self.key, Ok(()))
            }
            Some(Err(mut violation)) => {
                violation.by = Some(self.side);
                complete(&mut violation);
                let is_grave = self.active.rule.level == Level::Must && violation.at_most.is_none();
                self.tally.add(self.key, Err(Halt::Fail(violation)));
                return is_grave;
            }
            _ => {}
        }
        false
    }
}

impl Rulebook {
    fn each_rule(&mut self, link: &Conversation, side: Side, mut take_turn: impl FnMut(How, &mut Turn<'_>)) {
        let Some((revision, transport)) = link.revision.zip(Some(link.transport)) else { return };
        let in_force = self.active.entry((revision, transport, side)).or_insert_with(|| {
            let wire = checks::all().iter().filter(|check| check.how.is_wire_rule());
            let all = wire.filter_map(|check| {
                Some(Active { rule: catalogue::rule(check.id)?, how: check.how, has_passed: false })
            });
            let mut all: Vec<_> =
                all.filter(|a| a.rule.applies(revision, transport) && a.rule.is_binding_on(side)).collect();
            all.sort_by_key(|active| matches!(active.how, How::Unexplained(_)));
            all
        });
        for active in in_force {
            let (key, how) = ((revision, transport, active.rule.id), active.how);
            take_turn(how, &mut Turn { active, tally: &mut self.tally, key, side });
        }
    }

    fn judge_frame(&mut self, link: &Conversation, entry: &Arc<Entry>, frame: &Frame) {
        let exchange = link.exchange_of(entry);
        self.each_rule(link, frame.from, |how, turn| {
            if let How::Frame(judge) = how {
                turn.note(judge(frame, exchange, link), |violation| {
                    violation
                        .evidence
                        .extend(exchange.into_iter().flat_map(Exchange::evidence).chain([entry.clone()]));
                });
            }
        });
    }

    fn judge_message(&mut self, link: &Conversation, entry: &Arc<Entry>, frame: &Frame, message: &Message) {
        let Some(revision) = link.revision else { return };
        let meant = (message.kind == Kind::Response)
            .then(|| link.request_meant_by(entry, frame.from, message))
            .flatten();
        let asked = meant.and_then(|id| link.party(frame.from.other()).requests.get(&id));
        let seen = Seen { entry, frame, message, revision, link, exchange: link.exchange_of(entry), asked };
        if !is_protocol(&seen) {
            return;
        }
        let is_other_era = is_of_other_era(&seen);
        let complete = |violation: &mut Violation| {
            violation.subject =
                violation.subject.take().or_else(|| Some(seen.request()?.subject()?.to_owned()));
            match seen.exchange.filter(|_| link.transport == Transport::Http) {
                Some(exchange) => violation.evidence.extend(exchange.evidence()),
                None => violation.evidence.extend(asked.into_iter().flat_map(Asked::evidence)),
            }
            violation.evidence.push(entry.clone());
            violation.symptom.method = seen.request().unwrap_or(message).method().map(str::to_owned);
        };
        let mut is_explained = is_other_era;
        self.each_rule(link, frame.from, |how, turn| match how {
            _ if is_other_era && !turn.active.rule.id.starts_with("jsonrpc.") => {}
            How::Message(judge) => is_explained |= turn.note(judge(&seen), complete),
            How::Unexplained(judge) if !is_explained => drop(turn.note(judge(&seen), complete)),
            How::Listed(list, judge) => {
                for item in seen.result_of(list.method()).map_or(&[][..], |page| items(&page[list.key()])) {
                    let judged =
                        judge(item).map(|outcome| outcome.map_err(|broken| broken.about(list.name_of(item))));
                    is_explained |= turn.note(judged, complete);
                }
            }
            _ => {}
        });
    }

    /// Notes which tools are listed, and what comes of the calls to them.
    fn note_reach(&mut self, link: &Conversation, entry: &Entry, from: Side, message: &Message) {
        let Some(revision) = link.revision else { return };
        let mut note = |tool: &str, reach| {
            if link.tools.contains_key(tool) || reach == ToolReach::Listed {
                self.tally.add_reach((revision, link.transport, tool.to_owned()), reach);
            }
        };
        if message.is("tools/call")
            && let Some(tool) = message.subject()
        {
            note(tool, ToolReach::Failed(String::new()));
        }
        let meant = (from == Side::Server && message.kind == Kind::Response)
            .then(|| link.request_meant_by(entry, from, message));
        let request = meant.flatten().and_then(|id| link.party(Side::Client).requests.get(&id)?.message());
        let result = message.result().filter(|result| message.error().is_none() && result["isError"] != true);
        match (request.and_then(Message::method), request.and_then(Message::subject), result) {
            (Some("tools/list"), _, Some(page)) => {
                for name in items(&page["tools"]).iter().filter_map(|tool| tool["name"].as_str()) {
                    note(name, ToolReach::Listed);
                }
            }
            (Some("tools/call"), Some(tool), Some(_)) if message.whole => note(tool, ToolReach::Succeeded),
            (Some("tools/call"), Some(tool), None) => {
                let words = message.result().and_then(|result| crate::wire::message::texts(result).next());
                let words = words.or(message.error().and_then(|error| error["message"].as_str()));
                note(tool, ToolReach::Failed(words.unwrap_or_default().chars().take(8_192).collect()));
            }
            _ => {}
        }
    }

    fn note_turned_away(&mut self, link: &Conversation, entry: &Entry) {
        let call =
            link.exchange_of(entry).and_then(Exchange::posted).filter(|posted| posted.is("tools/call"));
        if let (Some(revision), Some(tool), Some(status)) =
            (link.revision, call.and_then(Message::subject), entry.status())
            && crate::wire::headers::turns_away(status)
            && link.tools.contains_key(tool)
        {
            self.tally.add_reach(
                (revision, link.transport, tool.to_owned()),
                ToolReach::TurnedAway(status.as_u16()),
            );
        }
    }

    fn judge_exchange(&mut self, link: &Conversation, side: Side, entry: &Arc<Entry>) {
        let Some(exchange) = link.exchange_of(entry) else { return };
        let is_over = exchange.ending.is_some();
        self.each_rule(link, side, |how, turn| {
            let judged = match how {
                How::Head(judge) if !is_over => judge(exchange, link),
                How::Ended(judge) if is_over => judge(exchange, link),
                _ => None,
            };
            turn.note(judged, |violation| {
                let rest = exchange.first_frame.iter().chain(is_over.then_some(entry)).cloned();
                violation.evidence.extend(exchange.evidence().chain(rest));
            });
        });
    }
}

/// The body of an HTTP error may be any JSON, and a log line on stdout has a rule of its own.
fn is_protocol(seen: &Seen<'_>) -> bool {
    match seen.exchange.filter(|_| seen.frame.from == Side::Server) {
        Some(exchange) if !exchange.is_accepted() => seen.message.json["jsonrpc"] == "2.0",
        Some(exchange) if seen.frame.event.is_none() && exchange.stream.request.is_none() => {
            seen.message.kind != Kind::Foreign
        }
        Some(_) => seen.link.transport == Transport::Http || seen.frame.event.is_some(),
        None => seen.message.kind != Kind::Foreign,
    }
}

/// A server may answer in the legacy manner what does not name the modern revision, or what it does not know.
fn is_of_other_era(seen: &Seen<'_>) -> bool {
    let request =
        seen.request().or_else(|| seen.exchange?.posted().filter(|_| seen.frame.from == Side::Server));
    let is_probe_refused = request.is_some_and(|request| request.is("server/discover"))
        && seen.message.error().is_some()
        && seen.link.party(Side::Server).capabilities.is_none();
    let is_unmarked =
        request.is_some_and(|request| request.kind == Kind::Request && request.stated_revision().is_none());
    let is_bodiless =
        seen.exchange.is_some_and(|exchange| exchange.posted().is_none()) && seen.frame.from == Side::Server;
    seen.revision.is_modern() && (is_unmarked || is_probe_refused || is_bodiless)
}

pub struct Monitor {
    judged: Vec<Side>,
    links: BTreeMap<LinkId, Conversation>,
    rulebook: Rulebook,
}

impl Monitor {
    pub fn new(judged: &[Side]) -> Self {
        Self { judged: judged.to_vec(), links: BTreeMap::new(), rulebook: Rulebook::default() }
    }

    pub fn observe(&mut self, entry: &Arc<Entry>) {
        if let Event::Opened { transport, revision, .. } = entry.event {
            self.links.insert(entry.place.link, Conversation::new(transport, revision));
            if self.links.len() > MAX_LINKS {
                self.close_oldest();
            }
        }
        let (Some(link), rulebook) = (self.links.get_mut(&entry.place.link), &mut self.rulebook) else {
            return;
        };
        let is_judged = |side| self.judged.contains(&side);
        match &entry.event {
            Event::Opened { .. } => {}
            Event::Request { .. } | Event::Response { .. } => {
                link.note_head(entry);
                rulebook.note_turned_away(link, entry);
                let side = if entry.status().is_some() { Side::Server } else { Side::Client };
                if is_judged(side) {
                    rulebook.judge_exchange(link, side, entry);
                }
            }
            Event::Frame(frame) => {
                frame.messages.iter().for_each(|message| link.follow_revision(message));
                if is_judged(frame.from) {
                    rulebook.judge_frame(link, entry, frame);
                }
                for (index, message) in frame.messages.iter().enumerate() {
                    if is_judged(frame.from) {
                        rulebook.judge_message(link, entry, frame, message);
                    }
                    rulebook.note_reach(link, entry, frame.from, message);
                    link.note_message(entry, frame.from, index, message);
                }
                link.note_frame(entry, frame);
            }
            Event::Ended(ending) => {
                if let Some(exchange) = entry.place.exchange.and_then(|id| link.exchanges.get_mut(&id)) {
                    exchange.ending = Some(ending.clone());
                }
                if is_judged(Side::Server) {
                    rulebook.judge_exchange(link, Side::Server, entry);
                }
                link.note_ended(entry);
            }
            Event::GaveUp { from, id } => link.note_gave_up(entry, *from, id),
            Event::Down(_) => drop(self.links.remove(&entry.place.link)),
        }
    }

    /// MCP does not order replies, so only now does a silence count.
    pub fn close(&mut self) -> Tally {
        while !self.links.is_empty() {
            self.close_oldest();
        }
        self.take_verdicts()
    }

    pub fn take_verdicts(&mut self) -> Tally {
        std::mem::take(&mut self.rulebook.tally)
    }

    fn close_oldest(&mut self) {
        let Some((_, link)) = self.links.pop_first() else { return };
        for &side in &self.judged {
            self.rulebook.each_rule(&link, side, |how, turn| {
                if let How::Close(judge) = how {
                    turn.note(judge(&link, side), |_| ());
                }
            });
        }
    }
}
