//! Authorization. The rules hold only where a server advertises OAuth; a static token gets one note.

mod challenge;
mod issuer;
mod metadata;
mod passthrough;
mod scopes;
mod tokens;
mod users;

use super::probe::Probe;

/// The probes that need no token.
pub const WITHOUT_LOGIN: &[&[Probe]] = &[metadata::PROBES, issuer::PROBES];

pub const WITH_LOGIN: &[&[Probe]] = &[tokens::PROBES, users::PROBES, scopes::PROBES, passthrough::PROBES];
