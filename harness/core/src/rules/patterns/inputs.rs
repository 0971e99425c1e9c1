//! What a server asks of a client, in either era: elicitation and sampling.

use serde_json::{Value, json};

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message};
use crate::violation::Violation;
use crate::wire::message::{INPUT_KINDS, items};
use crate::wire::{Message, Revision, code, shape};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::ElicitationModeDeclared, mode_declared),
    on_message(RuleId::ElicitationFormFields, form_fields),
    on_message(RuleId::ElicitationUrlFields, url_fields),
    on_message(RuleId::ElicitationUrlHttps, url_is_https),
    on_message(RuleId::ElicitationRequiredErrorShape, required_error),
    on_message(RuleId::SamplingToolsDeclared, sampling_tools_declared),
    on_message(RuleId::SamplingIncludeContext, context_declared),
    on_message(RuleId::SamplingMessageShape, message_shape),
    on_message(RuleId::SamplingToolResultsAlone, tool_results_alone),
    on_message(RuleId::SamplingToolResultsMatched, tool_results_matched),
];

pub const ELICIT: &str = "elicitation/create";

pub const SAMPLE: &str = "sampling/createMessage";

pub fn capability_for(input: &Value) -> Option<&'static str> {
    INPUT_KINDS.into_iter().find(|(_, method)| input["method"] == *method).map(|(capability, _)| capability)
}

fn mode_declared(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(ELICIT), |params| {
        let mode = params["mode"].as_str().unwrap_or("form");
        let declared = seen.client_capabilities()?.get("elicitation")?;
        let is_declared = declared.get(mode).is_some() || mode == "form" && *declared == json!({});
        judge!(is_declared, "a mode that the client declared", "the mode {mode}")
    })
}

fn fits_revision(seen: &Seen<'_>, params: &Value) -> RuleResult {
    // 2026-07-28 embeds the same form, without `elicitationId`.
    let mut params = params.as_object()?.clone();
    if seen.revision.is_modern() {
        params.insert("elicitationId".into(), "".into());
    }
    let request = Message::new(json!({ "method": ELICIT, "params": params }));
    let checked = shape::check_message(seen.revision.min(Revision::NEWEST_LEGACY), &request)?;
    Some(checked.map_err(|problem| Violation::new(problem.expected.clone(), problem.to_string())))
}

fn form_fields(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(ELICIT).filter(|params| params["mode"] != "url"), |params| {
        fits_revision(seen, params)
    })
}

fn url_fields(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(ELICIT).filter(|params| params["mode"] == "url"), |params| {
        let is_url = params["url"].as_str().is_some_and(|url| url::Url::parse(url).is_ok());
        Some(fits_revision(seen, params)?.and(judge!(is_url, "a valid URL", "{}", params["url"])?))
    })
}

fn url_is_https(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(ELICIT), |params| {
        let url = url::Url::parse(params["url"].as_str()?).ok()?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        judge!(url.scheme() == "https" || is_local, "an https URL", "{url}")
    })
}

fn required_error(seen: &Seen<'_>) -> RuleResult {
    let error = seen.message.error().filter(|error| error["code"] == code::URL_ELICITATION_REQUIRED)?;
    let needed = items(&error["data"]["elicitations"]);
    let is_whole = !needed.is_empty()
        && needed.iter().all(|one| one["mode"] == "url" && one["elicitationId"].is_string());
    judge!(is_whole, "data.elicitations, each in url mode with an elicitationId", "{error}")
}

fn sampling_tools_declared(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(SAMPLE), |params| {
        let has_tools = params.get("tools").or(params.get("toolChoice")).is_some();
        judge!(
            !has_tools || seen.client_declares(&["sampling", "tools"])?,
            "no tools",
            "tools, without `sampling.tools`"
        )
    })
}

fn context_declared(seen: &Seen<'_>) -> RuleResult {
    each(seen.inputs_of(SAMPLE), |params| {
        let context = params["includeContext"].as_str().unwrap_or("none");
        judge!(
            context == "none" || seen.client_declares(&["sampling", "context"])?,
            "no context",
            "{context}, without `sampling.context`"
        )
    })
}

fn messages<'a>(seen: &Seen<'a>) -> impl Iterator<Item = &'a [Value]> {
    seen.inputs_of(SAMPLE).map(|params| items(&params["messages"]))
}

fn blocks_of<'a>(message: &'a Value, kind: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
    let blocks =
        message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
    blocks.iter().filter(move |block| kind.is_none_or(|kind| block["type"] == kind))
}

fn message_shape(seen: &Seen<'_>) -> RuleResult {
    each(messages(seen).flatten(), |message| {
        let is_whole =
            (message["role"] == "user" || message["role"] == "assistant") && !message["content"].is_null();
        judge!(is_whole, "content, and the role user or assistant", "{message}")
    })
}

fn tool_results_alone(seen: &Seen<'_>) -> RuleResult {
    each(messages(seen).flatten(), |message| {
        let results = blocks_of(message, Some("tool_result")).count();
        if results == 0 {
            return None;
        }
        judge!(results == blocks_of(message, None).count(), "only tool results in their message", "{message}")
    })
}

fn tool_results_matched(seen: &Seen<'_>) -> RuleResult {
    each(messages(seen), |messages| {
        each(messages.iter().zip(1..), |(message, next)| {
            each(blocks_of(message, Some("tool_use")), |used| {
                let mut results =
                    messages.get(next).into_iter().flat_map(|next| blocks_of(next, Some("tool_result")));
                judge!(
                    results.any(|result| result["toolUseId"] == used["id"]),
                    "a result in the next message",
                    "none for {}",
                    used["id"]
                )
            })
        })
    })
}
