//! The rules of each promise: a workload, and a pure checker of its history.

mod allowance;
mod budget;
mod dry_run;
mod idempotency;
mod isolation;
mod lost_writes;
mod proposals;
mod undo;

use super::{
    Contract, Promises,
    controls::Control,
    history::{History, Ruling},
    plan::Plan,
};

pub struct Rule {
    pub id: &'static str,
    /// Whether the contract makes this promise, with the roles to try it.
    pub(super) is_promised: fn(&Contract) -> bool,
    pub(super) needs: Needs,
    pub(super) controls: &'static [&'static Control],
    pub(super) workload: fn(&mut Plan<'_>),
    pub check: for<'a> fn(&'a History, &Promises) -> Ruling<'a>,
}

/// What the target has to offer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Needs {
    Nothing,
    /// Two actors that the server can tell apart.
    TwoActors,
    Restarts,
}

/// Proposals come last, since an applied one may remove what the others need, and an allowance lasts.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    let writes = [lost_writes::RULES, idempotency::RULES, dry_run::RULES, undo::RULES, budget::RULES];
    writes.into_iter().chain([isolation::RULES, proposals::RULES, allowance::RULES]).flatten()
}

/// The contract's rule of that id, or all rules of its promise of that name.
pub fn named<'a>(contract: &'a Contract, name: &'a str) -> impl Iterator<Item = &'static Rule> + 'a {
    let is_named = move |rule: &&Rule| rule.id == name || rule.id.split('.').next() == Some(name);
    all().filter(is_named).filter(|rule| (rule.is_promised)(contract))
}
