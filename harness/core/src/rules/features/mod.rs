//! What a server offers: tools, resources, prompts, completion and logging.

pub mod apps;
pub mod completion;
pub mod content;
pub mod logging;
pub mod prompts;
pub mod resources;
pub mod tool_headers;
pub mod tools;

use crate::monitor::WireRule;

pub const RULES: &[&[WireRule]] = &[
    tools::RULES,
    apps::RULES,
    tool_headers::RULES,
    resources::RULES,
    prompts::RULES,
    completion::RULES,
    logging::RULES,
];
