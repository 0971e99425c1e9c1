//! The board as an MCP App: a view of `designer_render`'s result, for hosts that show those.

use serde_json::{Value, json};

use crate::defects::{Defect, Defects};

pub(super) const TOOL: &str = "designer_render";
pub(super) const URI: &str = "ui://mcprove/board";

const SCRIPT: &str = include_str!("board_app.js");

/// `None` for any other URI.
pub(super) fn read(uri: &str, defects: Defects) -> Option<Value> {
    if uri != defects.unless(Defect::AppMissing, URI, "ui://mcprove/old-board") {
        return None;
    }
    let html = format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>Board</title>\
         <body style=\"margin:0;font-family:sans-serif\"><p id=\"summary\">Drawing the board…</p>\
         <img id=\"board\" alt=\"\" style=\"max-width:100%\"><script>{SCRIPT}</script></body></html>"
    );
    let media_type = defects.unless(Defect::AppPlainHtml, "text/html;profile=mcp-app", "text/html");
    Some(json!({ "uri": uri, "mimeType": media_type, "text": html }))
}
