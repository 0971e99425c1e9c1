//! Tools: how they are described, and what calls return.

use serde_json::Value;

use super::content::decodes;
use crate::catalogue::RuleId;
use crate::monitor::{RuleResult, Seen, WireRule};
use crate::rules::forms::{each, on_message, on_tool};
use crate::violation::Violation;
use crate::wire::message::texts;

pub const RULES: &[WireRule] = &[
    on_tool(RuleId::ToolsInputSchemaObject, input_is_object),
    on_tool(RuleId::ToolsNameLength, name_length),
    on_tool(RuleId::ToolsNameCharset, name_charset),
    on_message(RuleId::ToolsOutputConforms, output_conforms),
    on_message(RuleId::ToolsOutputTextCopy, text_copy),
    on_message(RuleId::ToolsEmbeddedCapability, embedded_capability),
    on_message(RuleId::ToolsContentDecodes, |seen| each(seen.tool_content(), decodes)),
];

fn input_is_object(tool: &Value) -> RuleResult {
    let schema = &tool["inputSchema"];
    judge!(schema["type"] == "object", r#"a schema with "type": "object""#, "{schema}")
}

fn name_length(tool: &Value) -> RuleResult {
    let length = tool["name"].as_str()?.chars().count();
    judge!((1..=128).contains(&length), "1 to 128 characters", "{length}")
}

fn name_charset(tool: &Value) -> RuleResult {
    let odd = tool["name"].as_str()?.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-.".contains(*c));
    judge!(odd.is_none(), "letters, digits, `_`, `-` and `.`", "the character {:?}", odd?)
}

/// SDKs exempt `isError` results, and so does this.
fn output_conforms(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result_of("tools/call").filter(|result| result["isError"] != true)?;
    let validator = seen.link.tools.get(seen.request()?.subject()?)?.output()?;
    const EXPECTED: &str = "structuredContent that satisfies the outputSchema";
    if result.get("structuredContent").is_none() {
        return judge!(false, EXPECTED, "no structuredContent");
    }
    let mut problems = Vec::new();
    let mut is_decided = true;
    seen.for_each_piece(&mut |message| match validator.problems(&message["result"]["structuredContent"]) {
        Some(found) if problems.is_empty() => {
            problems.extend(
                found.into_iter().filter(|problem| !(seen.message.is_abridged && problem.needs_whole)),
            );
        }
        Some(_) => {}
        None => is_decided = false,
    });
    let Some(first) = problems.first() else { return is_decided.then_some(Ok(())) };
    let violation = Violation::new(EXPECTED, first.text.clone());
    Some(Err(violation.at_places(problems.into_iter().map(|problem| problem.place))))
}

/// The specification's own example gives a summary in prose, so any text will do.
fn text_copy(seen: &Seen<'_>) -> RuleResult {
    let result = seen.result_of("tools/call").filter(|result| !result["structuredContent"].is_null())?;
    judge!(texts(result).next().is_some(), "a text block beside structuredContent", "none")
}

fn embedded_capability(seen: &Seen<'_>) -> RuleResult {
    seen.tool_content().iter().find(|block| block["type"] == "resource")?;
    judge!(
        seen.link.server_declares(&["resources"])?,
        "the `resources` capability",
        "an embedded resource without it"
    )
}
