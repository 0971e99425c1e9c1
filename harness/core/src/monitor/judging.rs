//! Shows each frame, message and exchange to the rules that are in force for it, and adds the evidence.

use std::collections::HashMap;
use std::sync::Arc;

use super::conversation::Conversation;
use super::exchange::Exchange;
use super::party::SentRequest;
use super::rule::{CheckKind, RuleResult, WireRule};
use super::seen::Seen;
use crate::catalogue::{Family, Level};
use crate::ledger::{Ledger, RuleKey};
use crate::transcript::Entry;
use crate::violation::Violation;
use crate::wire::message::items;
use crate::wire::{Frame, Kind, Message, Revision, Side, Transport};

pub(super) struct ActiveRules {
    all: Vec<WireRule>,
    in_force: HashMap<(Revision, Transport, Side), Vec<ActiveRule>>,
    ledger: Ledger,
}

struct ActiveRule {
    key: RuleKey,
    kind: CheckKind,
    side: Side,
    /// Spares the ledger a look-up for every further pass.
    has_passed: bool,
    ledger: Ledger,
}

impl ActiveRule {
    /// Returns whether the rule was broken at the level of a MUST.
    fn note(&mut self, result: RuleResult, add_evidence: impl FnOnce(&mut Violation)) -> bool {
        match result {
            Some(Ok(())) if !self.has_passed => {
                self.has_passed = true;
                self.ledger.observe(self.key, Ok(()));
                false
            }
            Some(Err(mut violation)) => {
                violation.by = Some(self.side);
                add_evidence(&mut violation);
                let is_grave = self.key.rule.rule().level == Level::Must && violation.at_most.is_none();
                self.ledger.observe(self.key, Err(violation.into()));
                is_grave
            }
            _ => false,
        }
    }
}

impl ActiveRules {
    pub fn new(mut all: Vec<WireRule>, ledger: Ledger) -> Self {
        all.sort_by_key(|rule| matches!(rule.kind, CheckKind::Unexplained(_)));
        Self { all, in_force: HashMap::new(), ledger }
    }

    fn in_force(&mut self, link: &Conversation, side: Side) -> &mut [ActiveRule] {
        let Some(revision) = link.revision else { return &mut [] };
        let transport = link.transport;
        self.in_force.entry((revision, transport, side)).or_insert_with(|| {
            let applies = |wire: &&WireRule| {
                wire.id.rule().applies(revision, transport) && wire.id.rule().is_binding_on(side)
            };
            let activate = |wire: &WireRule| ActiveRule {
                key: RuleKey { revision, transport, rule: wire.id },
                kind: wire.kind,
                side,
                has_passed: false,
                ledger: self.ledger.clone(),
            };
            self.all.iter().filter(applies).map(activate).collect()
        })
    }

    pub fn judge_frame(&mut self, link: &Conversation, entry: &Arc<Entry>, frame: &Frame) {
        let exchange = link.exchange_of(entry);
        for rule in self.in_force(link, frame.from) {
            if let CheckKind::Frame(judge) = rule.kind {
                rule.note(judge(frame, exchange, link), |violation| {
                    violation
                        .evidence
                        .extend(exchange.into_iter().flat_map(Exchange::evidence).chain([entry.clone()]));
                });
            }
        }
    }

    pub fn judge_message(
        &mut self,
        link: &Conversation,
        entry: &Arc<Entry>,
        frame: &Frame,
        message: &Message,
    ) {
        let Some(revision) = link.revision else { return };
        let meant = if message.kind == Kind::Response {
            link.request_meant_by(entry, frame.from, message)
        } else {
            None
        };
        let asked = meant.and_then(|id| link.party(frame.from.other()).requests.get(&id));
        let seen = Seen { entry, frame, message, revision, link, exchange: link.exchange_of(entry), asked };
        if !is_protocol(&seen) {
            return;
        }
        let add_evidence = |violation: &mut Violation| {
            violation.subject =
                violation.subject.take().or_else(|| Some(seen.request()?.subject()?.to_owned()));
            match seen.exchange {
                Some(exchange) if link.transport == Transport::Http => {
                    violation.evidence.extend(exchange.evidence())
                }
                _ => violation.evidence.extend(asked.into_iter().flat_map(SentRequest::evidence)),
            }
            violation.is_only_warning = message.kind == Kind::Response
                && seen.receiver().has_sent_malformed
                && asked.map_or(message.id.as_ref().is_none_or(|id| !id.is_legal()), |asked| !asked.is_sound);
            violation.evidence.push(entry.clone());
            violation.symptom.method = seen.request().unwrap_or(message).method().map(str::to_owned);
        };
        let is_other_era = is_of_other_era(&seen);
        let mut is_explained = is_other_era;
        for rule in self.in_force(link, frame.from) {
            match rule.kind {
                _ if is_other_era && rule.key.rule.family() != Family::Jsonrpc => {}
                CheckKind::Message(judge) => is_explained |= rule.note(judge(&seen), add_evidence),
                CheckKind::Unexplained(judge) if !is_explained => _ = rule.note(judge(&seen), add_evidence),
                CheckKind::Listed(list, judge) => {
                    for item in seen.result_of(list.method()).map_or(&[][..], |page| items(&page[list.key()]))
                    {
                        let result = judge(item)
                            .map(|result| result.map_err(|broken| broken.about(list.name_of(item))));
                        is_explained |= rule.note(result, add_evidence);
                    }
                }
                _ => {}
            }
        }
    }

    pub fn judge_exchange(&mut self, link: &Conversation, side: Side, entry: &Arc<Entry>) {
        let Some(exchange) = link.exchange_of(entry) else { return };
        let is_over = exchange.ending.is_some();
        for rule in self.in_force(link, side) {
            let result = match rule.kind {
                CheckKind::Head(judge) if !is_over => judge(exchange, link),
                CheckKind::Ended(judge) if is_over => judge(exchange, link),
                _ => None,
            };
            rule.note(result, |violation| {
                violation.evidence.extend(exchange.evidence().chain(exchange.first_frame.clone()));
                if is_over {
                    violation.evidence.push(entry.clone());
                }
            });
        }
    }

    pub fn judge_silences(&mut self, link: &Conversation, sides: &[Side]) {
        for &side in sides {
            for rule in self.in_force(link, side) {
                if let CheckKind::Close(judge) = rule.kind {
                    rule.note(judge(link, side), |_| ());
                }
            }
        }
    }
}

/// The body of an HTTP error may be any JSON, and a log line on stdout has a rule of its own.
fn is_protocol(seen: &Seen<'_>) -> bool {
    match seen.server_exchange() {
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
    let request = seen.request().or_else(|| seen.server_exchange()?.posted());
    let is_probe_refused = request.is_some_and(|request| request.is("server/discover"))
        && seen.message.error().is_some()
        && seen.link.party(Side::Server).capabilities.is_none();
    let is_unmarked =
        request.is_some_and(|request| request.kind == Kind::Request && request.stated_revision().is_none());
    let is_bodiless = seen.server_exchange().is_some_and(|exchange| exchange.posted().is_none());
    seen.revision.is_modern() && (is_unmarked || is_probe_refused || is_bodiless)
}
