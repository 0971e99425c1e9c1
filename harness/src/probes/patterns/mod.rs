//! What runs across features: cancellation, progress, subscriptions, input, paging and tasks.

pub mod cancellation;
pub mod inputs;
pub mod lists;
pub mod round_trips;
pub mod subscriptions;
pub mod task_client;
pub mod tasks;

use super::probe::Probe;

pub const PROBES: &[&[Probe]] = &[
    cancellation::PROBES,
    subscriptions::PROBES,
    round_trips::PROBES,
    inputs::PROBES,
    lists::PROBES,
    tasks::PROBES,
];
