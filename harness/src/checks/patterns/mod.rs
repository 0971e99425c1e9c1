//! What runs across features: cancellation, progress, subscriptions, input, paging and tasks.

mod cancellation;
mod progress;
mod subscriptions;
mod round_trips;
mod inputs;
mod lists;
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
