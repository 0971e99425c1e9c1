//! What a server offers: tools, resources, prompts, completion and logging.

mod completion;
mod content;
mod logging;
mod prompts;
mod resources;
mod tool_headers;
mod tools;

pub const CHECKS: &[&[super::Check]] = &[
    tools::CHECKS,
    tool_headers::CHECKS,
    resources::CHECKS,
    prompts::CHECKS,
    completion::CHECKS,
    logging::CHECKS,
];
