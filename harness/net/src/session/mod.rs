//! One actor talking to a server in one revision.

mod connection;
mod detect;
mod listing;
mod opening;
mod outcome;
mod policy;
mod retry;

pub use connection::{Session, offer};
pub use detect::{Profile, detect};
pub use listing::{Listing, ListingEnd};
pub use outcome::{CallOutcome, Liveness};
pub use policy::{BRIEFLY, GRACE};
