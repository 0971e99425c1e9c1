//! `mcprove verify`: the promises of a contract, or with no contract the `state.` rules.

mod contract;
mod draft;
mod guess;
mod obstacle;
mod state;

pub use contract::{Search, verify, verify_step};
pub use draft::draft;
pub use state::{StateSearch, verify_state};
