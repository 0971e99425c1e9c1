//! What a server offers: tools, resources, prompts, completion and logging.

mod content;
mod tools;
mod tool_headers;
mod resources;
mod prompts;
mod completion;
mod logging;

pub const CHECKS: &[&[super::Check]] = &[
    tools::CHECKS,
    tool_headers::CHECKS,
    resources::CHECKS,
    prompts::CHECKS,
    completion::CHECKS,
    logging::CHECKS,
];
