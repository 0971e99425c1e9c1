//! Reading and answering the operator's comments.

use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{Call, Tier, Tool};
use super::views;
use crate::model::{Effect, Plan};
use crate::outcome::{Outcome, Result};
use crate::store::threads::RESOLVED;
use crate::text::quoted;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::reads("review_comments", comments).on_design().about(
            "Read review threads",
            "Lists the operator's comments on places of the board, each with its replies and with the parts, traces, vias and violations that are there now.",
        ),
        Tool::plans("review_reply", Tier::Adds, reply).on_design()
            .about("Reply to a thread", "Adds your reply to a thread, and can mark it addressed. Only the operator resolves a thread."),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Comments {
    include_resolved: Option<bool>,
}

fn comments(call: &Call<'_>, input: Comments) -> Result<Outcome> {
    views::threads(call.service, &*call.design()?, input.include_resolved == Some(true))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Reply {
    thread_id: String,
    #[schemars(length(min = 1, max = 4_000))]
    text: String,
    /// Whether you have done what it asks
    addressed: Option<bool>,
}

fn reply(call: &Call<'_>, input: Reply) -> Result<Plan> {
    let thread = call.service.thread(&*call.design()?, &input.thread_id)?;
    let resolved = (thread.status == RESOLVED)
        .then(|| "The operator has resolved this thread, and it stays so.".to_owned());
    let summary = format!("Reply {} in thread {}", quoted(&input.text), thread.id);
    let effect =
        Effect::Reply { thread: thread.id, text: input.text, addressed: input.addressed == Some(true) };
    Ok(Plan { warnings: resolved.into_iter().collect(), ..Plan::new(summary, effect) })
}
