//! The data that the store keeps and the service works on.

mod actor;
mod circuit;
mod component;
mod delta;
mod packages;
mod proposal;

pub(crate) use actor::Actor;
pub(crate) use circuit::{Circuit, CircuitNet, Part};
pub(crate) use component::{Alternate, Component};
pub(crate) use delta::Delta;
pub(crate) use proposal::{Approval, Effect, Plan, Proposal};
