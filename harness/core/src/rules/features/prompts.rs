//! Prompts.

use super::content::{decodes, is_base64};
use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{all_of, each, on_message};

pub const RULES: &[WireRule] = &[
    on_message(RuleId::PromptsImageEncoded, |seen| each(seen.prompt_content("image"), decodes)),
    on_message(RuleId::PromptsAudioEncoded, |seen| each(seen.prompt_content("audio"), decodes)),
    on_message(RuleId::PromptsEmbeddedComplete, embedded_complete),
];

/// The schema leaves the MIME type optional, and a URI may only repeat an argument of ours.
fn embedded_complete(seen: &Seen<'_>) -> RuleResult {
    each(seen.prompt_content("resource"), |block| {
        let resource = &block["resource"];
        let is_whole =
            resource["uri"].is_string() && (resource["text"].is_string() || resource["blob"].is_string());
        all_of([judge!(is_whole, "a URI, and text or a blob", "{resource}"), is_base64(&resource["blob"])])
    })
}
