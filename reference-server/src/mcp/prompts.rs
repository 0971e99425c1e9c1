//! Prompts for the three usual jobs.

use rmcp::model::GetPromptRequestParams;
use serde_json::json;

use super::conformance::Fixtures;
use super::exchange::Exchange;
use super::prompt::{Argument, Prompt, user_says};
use super::{Answer, invalid_params, paging, text_block};
use crate::text::quoted;

const DESIGN: Argument =
    Argument { name: "designId", description: "The design; by default the pinned one", required: false };

const PROMPTS: [Prompt; 3] = [
    Prompt {
        name: "build_board",
        description: "Design a board from a description of what it should do",
        arguments: &[Argument { name: "goal", description: "What the board is for", required: true }],
        text: "Design a board for the goal below. Choose parts with library_search_components, start \
            with designer_create_design, and state parts and nets with compile_circuit. Place parts \
            that share nets close together, route with pcb_autoroute, and look at designer_render. \
            You are done when designer_run_drc is clean and designer_verify_build passes.",
    },
    Prompt {
        name: "review_board",
        description: "Review a design and answer the operator's comments",
        arguments: &[DESIGN],
        text: "Review the design. Read designer_get_design_summary, designer_run_erc and \
            designer_run_drc, and look at designer_render. For each open thread in review_comments, \
            make the change or explain why not, and answer with review_reply.",
    },
    Prompt {
        name: "triage_drc",
        description: "Work through a design's rule violations",
        arguments: &[DESIGN, Argument { name: "net", description: "Only this net", required: false }],
        text: "Run designer_run_drc and group the violations by cause. Fix shorts first, then \
            clearances, then open connections, by moving parts or routing again. Ask for a waiver \
            only where a violation is intended, and say why.",
    },
];

fn offered(exchange: &Exchange) -> impl Iterator<Item = &'static Prompt> {
    PROMPTS.iter().chain(Fixtures::of(&exchange.app).into_iter().flat_map(|fixtures| fixtures.prompts()))
}

pub(super) fn find(exchange: &Exchange, name: &str) -> Result<&'static Prompt, rmcp::ErrorData> {
    let found = offered(exchange).find(|prompt| prompt.name == name);
    found.ok_or_else(|| invalid_params(format!("no prompt is called {}", quoted(name))))
}

pub(super) async fn list(exchange: Exchange, cursor: Option<String>) -> Answer {
    paging::page("prompts", "name", offered(&exchange).map(Prompt::listing).collect(), cursor)
}

pub(super) async fn get(exchange: Exchange, request: GetPromptRequestParams) -> Answer {
    let prompt = find(&exchange, &request.name)?;
    let given = json!(request.arguments);
    let values = prompt.values(&given)?;
    if let Some(fixtures) = Fixtures::of(&exchange.app)
        && prompt.name.starts_with("test_")
    {
        return fixtures.prompt(&exchange, prompt, &request).await;
    }
    let details = values.iter().map(|(name, value)| format!("\n\n{name}: {}", json!(value)));
    let message = user_says(text_block(&format!("{}{}", prompt.text, details.collect::<String>())));
    Ok(json!({ "description": prompt.description, "messages": [message] }))
}
