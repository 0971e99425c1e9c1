//! What a wire rule is: a pure function, and the part of the traffic that it is shown.

use serde_json::Value;

use super::conversation::Conversation;
use super::exchange::Exchange;
use super::seen::Seen;
use crate::catalogue::RuleId;
use crate::violation::Violation;
use crate::wire::{Frame, List, Side};

/// `None` where the rule does not apply to what it was shown.
pub type RuleResult = Option<Result<(), Violation>>;

#[derive(Clone, Copy)]
pub struct WireRule {
    pub id: RuleId,
    pub kind: CheckKind,
}

#[derive(Clone, Copy)]
pub enum CheckKind {
    Frame(fn(&Frame, Option<&Exchange>, &Conversation) -> RuleResult),
    Message(fn(&Seen<'_>) -> RuleResult),
    /// Sees only the messages that no more specific rule has failed, so that one fault is one finding.
    Unexplained(fn(&Seen<'_>) -> RuleResult),
    /// Sees each item of each page of a list.
    Listed(List, fn(&Value) -> RuleResult),
    /// Sees an HTTP exchange when the bound side has sent its headers.
    Head(fn(&Exchange, &Conversation) -> RuleResult),
    Ended(fn(&Exchange, &Conversation) -> RuleResult),
    /// Sees a whole conversation when its silences count.
    Close(fn(&Conversation, Side) -> RuleResult),
}
