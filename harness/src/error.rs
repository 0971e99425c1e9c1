//! Why a command could not run.

use std::{fmt, path::Path};

/// Why mcprove could not run at all: bad usage, an unreadable file, or a target that never answered.
/// A fault in the target is no error but a failed result.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub(crate) fn file(path: &Path, cause: &dyn fmt::Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}
