//! Progress notifications.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{Exchange, RuleResult, Seen, WireRule};
use crate::rules::forms::on_message;
use crate::wire::{Id, Kind, Transport};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::ProgressTokenType, token_type),
    on_message(RuleId::ProgressTokenUnique, token_unique),
    on_message(RuleId::ProgressTokenKnown, token_known),
    on_message(RuleId::ProgressIncreases, increases),
    on_message(RuleId::ProgressStops, stops),
];

fn given_token<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    seen.of_kind(Kind::Request)?.meta().get("progressToken")
}

fn token_type(seen: &Seen<'_>) -> RuleResult {
    let token =
        given_token(seen).or_else(|| seen.params_of("notifications/progress")?.get("progressToken"))?;
    judge!(Id::of(token).is_legal(), "a string or an integer", "the token {token}")
}

fn token_unique(seen: &Seen<'_>) -> RuleResult {
    let token = given_token(seen)?;
    let is_in_use = seen.sender().by_token(token).is_some_and(|asked| asked.is_running() && asked.is_sound);
    judge!(!is_in_use, "a token that no running request has", "the token {token} a second time")
}

/// The params of a progress notification that is not a replay.
fn progress<'a>(seen: &Seen<'a>) -> Option<&'a Value> {
    if seen.exchange.is_some_and(Exchange::is_resumption) {
        return None;
    }
    seen.params_of("notifications/progress")
}

fn token_known(seen: &Seen<'_>) -> RuleResult {
    let token = progress(seen)?.get("progressToken").filter(|token| Id::of(token).is_legal())?;
    let is_known = seen.receiver().by_token(token).is_some();
    if !is_known && seen.receiver().has_forgotten() {
        return None;
    }
    judge!(is_known, "the token of a request", "the token {token}, which no request gave")
}

fn increases(seen: &Seen<'_>) -> RuleResult {
    let params = progress(seen)?;
    let earlier = seen.receiver().by_token(&params["progressToken"])?.last_progress.as_ref()?;
    // Two streams have no order between them.
    if earlier.place.exchange != seen.entry.place.exchange {
        return None;
    }
    let before = earlier.frame()?.message()?.params()["progress"].as_f64()?;
    let now = params["progress"].as_f64()?;
    judge!(now > before, format!("more than {before}"), "{now}")
}

fn stops(seen: &Seen<'_>) -> RuleResult {
    let asked = seen.receiver().by_token(&progress(seen)?["progressToken"])?;
    let is_same_stream =
        asked.entry.place.exchange == seen.entry.place.exchange || seen.link.transport != Transport::Http;
    // A task goes on reporting after the request that created it has been answered.
    if !is_same_stream || asked.message()?.params().get("task").is_some() {
        return None;
    }
    judge!(
        !asked.is_answered,
        "no progress after the response",
        "progress for a request that has been answered"
    )
}
