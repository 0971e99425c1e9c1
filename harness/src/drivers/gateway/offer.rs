//! What the server behind a gateway offers. A gateway may rename it all, so each thing is known by its description too.

use mcprove_core::wire::{Message, Revision};
use serde_json::{Value, json};

/// A write, whose calls the cases answer.
pub const TOOL: &str = "write_note";
pub const TOOL_ON_SECOND_PAGE: &str = "count_notes";
pub const RESOURCE: &str = "first_note";
pub const PROMPT: &str = "review_note";
const SECOND_PAGE: &str = "page-2";
const RESOURCE_URI: &str = "notes://shelf/first";
/// The bytes 0, 251, 255 and 254, which are no UTF-8 and need both of Base64's signs.
pub const BASE64: &str = "APv//g==";
/// Characters of two, three and four bytes, and those that end a line in some language.
pub const AWKWARD_TEXT: &str = " é€😀 \"quoted\" \\ \n\r\n\t\u{2028}\u{85} data: end ";

fn description_of(name: &str) -> String {
    format!("The {} of mcprove's scripted server.", name.replace('_', " "))
}

/// Whether an item of a gateway's list is the one that the server calls `name`.
pub fn is_listing_of(name: &str, item: &Value) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    item["description"].as_str().is_some_and(|text| text.contains(&description_of(name)))
        || item["name"].as_str().is_some_and(|listed| letters(listed).contains(&letters(name)))
}

pub fn capabilities() -> Value {
    json!({ "tools": { "listChanged": true }, "resources": {}, "prompts": {} })
}

pub fn tool(name: &str, revision: Revision) -> Value {
    let key = json!({ "type": "string", "description": "Tells one call from another.", "minLength": 1 });
    let mut tool = json!({
        "name": name,
        "description": description_of(name),
        "inputSchema": { "type": "object", "properties": { "key": key, "note": { "type": "object" } }, "required": ["key"] },
    });
    if revision >= Revision::V2025_03_26 {
        let is_write = name == TOOL;
        tool["annotations"] = json!({ "readOnlyHint": !is_write, "destructiveHint": is_write, "idempotentHint": !is_write, "openWorldHint": false });
    }
    if revision >= Revision::V2025_06_18 {
        tool["title"] = "Notes".into();
        if name == TOOL_ON_SECOND_PAGE {
            tool["outputSchema"] =
                json!({ "type": "object", "properties": { "count": { "type": "integer" } } });
        }
    }
    tool
}

pub fn resource_contents() -> Value {
    json!([
        { "uri": RESOURCE_URI, "mimeType": "text/plain", "text": AWKWARD_TEXT },
        { "uri": RESOURCE_URI, "mimeType": "application/octet-stream", "blob": BASE64 },
    ])
}

pub fn prompt_messages(topic: &Value) -> Value {
    json!([
        { "role": "user", "content": { "type": "text", "text": topic } },
        { "role": "assistant", "content": { "type": "image", "mimeType": "image/png", "data": BASE64 } },
    ])
}

/// The result of a request for a list, a resource or a prompt. `None` for anything else.
pub fn result_for(request: &Message, revision: Revision) -> Option<Value> {
    let params = request.params();
    Some(match request.method()? {
        "tools/list" if params["cursor"] == SECOND_PAGE => {
            json!({ "tools": [tool(TOOL_ON_SECOND_PAGE, revision)] })
        }
        "tools/list" => json!({ "tools": [tool(TOOL, revision)], "nextCursor": SECOND_PAGE }),
        "resources/list" => {
            json!({ "resources": [{ "uri": RESOURCE_URI, "name": RESOURCE, "description": description_of(RESOURCE) }] })
        }
        "resources/templates/list" => json!({ "resourceTemplates": [] }),
        "resources/read" if params["uri"] == RESOURCE_URI => json!({ "contents": resource_contents() }),
        "prompts/list" => {
            let arguments = json!([{ "name": "topic", "required": true }]);
            json!({ "prompts": [{ "name": PROMPT, "description": description_of(PROMPT), "arguments": arguments }] })
        }
        "prompts/get" if params["name"] == PROMPT => {
            json!({ "messages": prompt_messages(&params["arguments"]["topic"]) })
        }
        _ => return None,
    })
}
