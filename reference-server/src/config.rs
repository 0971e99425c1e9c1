//! How a server is set up, and why it could not start.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::defects::Defect;

/// The default is an in-memory server on stdio, with writes on and the sample design.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// Serve Streamable HTTP on this loopback port instead of stdio; 0 picks a free one.
    pub port: Option<u16>,
    /// Serve the operator's API and page on a port of their own.
    pub operator_port: Option<u16>,
    /// Answer HTTP requests as plain JSON, with no sessions.
    pub plain_json: bool,
    /// Written once the server is ready.
    pub port_file: Option<PathBuf>,
    /// A file with the bearer token that HTTP clients must present.
    pub token_file: Option<PathBuf>,
    /// The URL of an authorization server, whose tokens HTTP clients must present.
    pub issuer: Option<String>,
    /// The folder of the database. Without one, nothing outlives the process.
    pub data: Option<PathBuf>,
    /// A folder for a self-contained test set-up, instead of `data`.
    pub scratch: Option<PathBuf>,
    /// Whether the `scratch` set-up also gets a board that is slow to route and too large for one result.
    pub large_board: bool,
    /// Whether writes start switched on. They do by default unless there is `data`.
    pub writes: Option<bool>,
    /// The only folder that boards may be imported from.
    pub boards: Option<PathBuf>,
    /// A folder of Markdown notes.
    pub notes: Option<PathBuf>,
    /// The base URL of a supplier's API.
    pub supplier: Option<String>,
    /// Read if `MCPROVE_SUPPLIER_KEY` is not set.
    pub supplier_key_file: Option<PathBuf>,
    /// Load the part library only after this time, to show a client the `not_ready` state.
    pub library_delay: Duration,
    pub profile: Profile,
    pub defects: Vec<Defect>,
}

/// Which tools, resources and prompts are on offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Those for board design.
    #[default]
    Design,
    /// Also the fixtures that the official conformance suite expects.
    Conformance,
}

/// What could not be done, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl From<crate::outcome::Refusal> for Error {
    fn from(refusal: crate::outcome::Refusal) -> Self {
        Self(refusal.message)
    }
}

/// Turns a cause into "cannot VERB PATH: CAUSE".
pub(crate) fn cannot<'a, Cause: Display>(verb: &'a str, path: &'a Path) -> impl Fn(Cause) -> Error + 'a {
    move |cause| Error(format!("cannot {verb} {}: {cause}", path.display()))
}
