//! What runs across features: cancellation, progress, subscriptions, input, paging and tasks.

pub mod cancellation;
pub mod inputs;
pub mod lists;
pub mod progress;
pub mod round_trips;
pub mod subscriptions;
pub mod tasks;

use crate::monitor::WireRule;

pub const RULES: &[&[WireRule]] = &[
    cancellation::RULES,
    progress::RULES,
    subscriptions::RULES,
    round_trips::RULES,
    inputs::RULES,
    lists::RULES,
    tasks::RULES,
];
