//! Finding arguments with which a server's tools succeed, from what the server itself shows and says.

mod attempt;
mod candidates;
pub mod claims;
mod facts;
pub mod fresh;
mod given;
mod guard;
mod hints;
mod knowledge;
pub mod names;
mod recipe;
mod search;
mod slot;
mod suggestions;
#[cfg(test)]
mod tests;

pub use attempt::Attempt;
pub use given::{GivenArgument, GivenArguments, typed_value};
pub use guard::{Guard, Surroundings, UNUSED_ID};
pub use knowledge::Knowledge;
pub use recipe::{LearnedCall, Recipe};
pub use search::{Search, telling_options};
