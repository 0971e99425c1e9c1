//! MCP Apps: tools that come with a view in HTML.

use serde_json::Value;

use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{on_message, on_tool};
use crate::wire::keys;
use crate::wire::message::items;

pub const RULES: &[WireRule] = &[
    on_tool(RuleId::AppsToolMeta, tool_meta),
    on_message(RuleId::AppsResultFallback, fallback),
    on_message(RuleId::AppsClientTypes, client_types),
];

pub const MEDIA_TYPE: &str = "text/html;profile=mcp-app";

/// The URI of a tool's app, under its present key or the deprecated flat one.
pub fn app_of(tool: &Value) -> Option<&Value> {
    tool["_meta"]["ui"].get("resourceUri").or(tool["_meta"].get("ui/resourceUri"))
}

fn tool_meta(tool: &Value) -> RuleResult {
    let visibility = tool["_meta"]["ui"].get("visibility");
    if let Some(odd) = visibility
        .filter(|all| !all.is_array() || items(all).iter().any(|who| who != "model" && who != "app"))
    {
        return judge!(false, "a list of `model` and `app`", "the visibility {odd}");
    }
    let uri = app_of(tool)?;
    judge!(uri.as_str().is_some_and(|uri| uri.starts_with("ui://")), "a ui:// URI", "{uri}")
}

fn fallback(seen: &Seen<'_>) -> RuleResult {
    seen.result_of("tools/call")?;
    let tool = &seen.link.tools.get(seen.request()?.subject()?)?.json;
    app_of(tool)?;
    judge!(!seen.tool_content().is_empty(), "content beside the app", "none")
}

fn client_types(seen: &Seen<'_>) -> RuleResult {
    let declared = seen
        .params_of("initialize")
        .map_or(&seen.message.meta()[keys::CLIENT_CAPABILITIES], |params| &params["capabilities"]);
    let settings = declared["extensions"].get(keys::APPS_EXTENSION)?;
    judge!(
        !items(&settings["mimeTypes"]).is_empty(),
        format!("mimeTypes, such as {MEDIA_TYPE}"),
        "{settings}"
    )
}
