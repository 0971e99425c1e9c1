//! What a rule of a promise consists of.

use super::controls::Control;
use super::history::{History, PromiseResult};
use super::plan::Plan;
use crate::catalogue::RuleId;
use crate::script::{Contract, Promises};

pub struct PromiseRule {
    pub id: RuleId,
    /// Whether the contract makes this promise, with the roles to try it.
    pub is_promised: fn(&Contract) -> bool,
    pub needs: Needs,
    pub controls: &'static [&'static Control],
    pub workload: fn(&mut Plan<'_>),
    pub check: for<'a> fn(&'a History, &Promises) -> PromiseResult<'a>,
}

/// What the target has to offer.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// Two actors that the server can tell apart.
    TwoActors,
    /// Two actors with their own credentials, on a transport with session ids.
    TwoLogins,
    Restarts,
}
