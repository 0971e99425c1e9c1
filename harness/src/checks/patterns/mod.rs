//! What runs across features: cancellation, progress, subscriptions, input, paging and tasks.

mod cancellation;
mod inputs;
mod lists;
mod progress;
mod round_trips;
mod subscriptions;
mod tasks;

pub const CHECKS: &[&[super::Check]] = &[
    cancellation::CHECKS,
    progress::CHECKS,
    subscriptions::CHECKS,
    round_trips::CHECKS,
    inputs::CHECKS,
    lists::CHECKS,
    tasks::CHECKS,
];
