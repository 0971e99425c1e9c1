//! Why a command could not run.

use std::{fmt, path::Path};

/// Why mcprove could not run at all: bad usage, an unreadable file, or a target that never answered.
/// A fault in the target is no error but a failed result.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) message: String,
    /// Set where the server answers, but in none of the wanted revisions.
    pub(crate) unspoken_over: Option<crate::transport::Transport>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), unspoken_over: None }
    }

    pub(crate) fn file(path: &Path, cause: &dyn fmt::Display) -> Self {
        Self::new(format!("{}: {cause}", path.display()))
    }
}
