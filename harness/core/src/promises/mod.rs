//! The rules of each promise: a workload, and a pure checker of its history.

mod allowance;
mod budget;
mod conflicts;
pub mod controls;
mod dry_run;
pub mod history;
mod idempotency;
mod isolation;
mod lost_writes;
mod ownership;
pub mod plan;
mod proposals;
mod rule;
#[cfg(test)]
mod tests;
mod undo;

pub use rule::{Needs, PromiseRule};

use crate::script::{Contract, PromiseName};

/// Workloads for each rule that can race, in each revision, unless the user asks for more.
pub const ROUNDS: u64 = 3;

/// Proposals come last, since an applied one may remove what the others need, and an allowance lasts.
pub fn all() -> impl Iterator<Item = &'static PromiseRule> {
    let writes = [lost_writes::RULES, idempotency::RULES, dry_run::RULES, undo::RULES, budget::RULES];
    writes
        .into_iter()
        .chain([conflicts::RULES, ownership::RULES, isolation::RULES, proposals::RULES, allowance::RULES])
        .flatten()
}

/// The contract's rule of that id, or all rules of its promise of that name.
pub fn named(contract: &Contract, name: PromiseName) -> impl Iterator<Item = &'static PromiseRule> {
    all().filter(move |rule| name.covers(rule.id)).filter(|rule| (rule.is_promised)(contract))
}
