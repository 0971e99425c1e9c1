//! Binary content, which tools, prompts and resources share.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine as _, alphabet};
use serde_json::Value;

use crate::monitor::RuleResult;
use crate::rules::forms::all_of;
use crate::secrets::has_stand_in;

/// As lenient as the decoders of browsers and SDKs.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub fn is_base64(data: &Value) -> RuleResult {
    let text = data.as_str()?;
    judge!(BASE64.decode(text.replace(['\r', '\n'], "")).is_ok(), "Base64", "{data}")
}

pub fn is_uri(uri: &Value) -> RuleResult {
    // A recording no longer has the characters of a hidden secret.
    let text = uri.as_str().filter(|text| !has_stand_in(text))?;
    judge!(iri_string::types::UriStr::new(text).is_ok(), "a URI as RFC 3986 defines it", "{uri}")
}

fn is_media_type(mime: &Value) -> RuleResult {
    let is_token = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "!#$&^_.+-".contains(c))
    };
    let parts = mime.as_str()?.split(';').next()?.trim().split_once('/');
    judge!(parts.is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype)), "a MIME type", "{mime}")
}

/// Judges an image, audio or embedded resource block.
pub fn decodes(block: &Value) -> RuleResult {
    let blob = is_base64(&block["resource"]["blob"]);
    match block["type"].as_str()? {
        "image" | "audio" => all_of([is_base64(&block["data"]), is_media_type(&block["mimeType"]), blob]),
        _ => blob,
    }
}
