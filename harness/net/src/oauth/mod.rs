//! Logging in to a server behind OAuth, as a correct client would.

mod authorization;
mod challenge;
pub mod discovery;
pub mod grants;
pub mod jwt;
mod login;
mod options;
pub mod registration;
mod store;
mod web;

pub use authorization::{AuthorizationRequest, Consent};
pub use challenge::BearerChallenge;
pub use login::{Authorizer, UserCredentials};
pub use options::{Grant, OAuthOptions};
pub use web::{WebClient, is_loopback};
