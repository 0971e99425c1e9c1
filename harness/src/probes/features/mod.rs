//! What a server offers: tools, resources, prompts, completion and logging.

pub mod apps;
pub mod completion;
pub mod logging;
pub mod prompts;
pub mod resources;
pub mod slow_tools;
pub mod tool_headers;
pub mod tools;

use super::probe::Probe;

pub const PROBES: &[&[Probe]] = &[
    tools::PROBES,
    slow_tools::PROBES,
    apps::PROBES,
    tool_headers::PROBES,
    resources::PROBES,
    prompts::PROBES,
    completion::PROBES,
    logging::PROBES,
];
