//! Why a command could not run.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::location::Location;
use crate::secrets::Secrets;
use crate::wire::{Revision, Transport};

/// Why mcprove could not run at all. A fault in the target is no error but a failed result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in the arguments, a setting or a value of a script.
    #[error("{0}")]
    Usage(String),
    /// A file could not be read or written, or is of no known format.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    /// A mistake at a line of a file.
    #[error("{why}\n{}", location.excerpt())]
    Invalid { why: String, location: Location },
    /// A `${name}` that nothing gives a value.
    #[error("there is no variable `{0}`")]
    UnknownVariable(String),
    /// The target did not start, could not be reached, or did not answer as a peer does.
    #[error("{0}")]
    Unavailable(String),
    /// The server turns away a client with the credentials that were given, or with none.
    #[error("{0}")]
    CredentialsNeeded(String),
    /// The server answered an opening, but not in the revision that was offered. With that answer.
    #[error("the opening was answered with {0}")]
    RevisionNotSpoken(String),
    /// The server answers, but in none of the wanted revisions.
    #[error(
        "the server speaks none of these revisions: {}{}",
        dates("", wanted),
        dates("; it names ", claimed)
    )]
    NoRevisionSpoken { transport: Transport, wanted: Vec<Revision>, claimed: Vec<Revision> },
    /// The user pressed Ctrl-C.
    #[error("it was interrupted")]
    Interrupted,
    /// Another error, with what was being done.
    #[error("{context}: {cause}")]
    Within { context: String, cause: Box<Error> },
}

fn dates(introduction: &str, revisions: &[Revision]) -> String {
    let dates: Vec<&str> = revisions.iter().map(|revision| revision.as_str()).collect();
    if dates.is_empty() { String::new() } else { format!("{introduction}{}", dates.join(", ")) }
}

impl Error {
    #[doc(hidden)]
    pub fn file(path: &Path, cause: &dyn fmt::Display) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }

    #[doc(hidden)]
    pub fn within(self, context: impl Into<String>) -> Self {
        Self::Within { context: context.into(), cause: self.into() }
    }

    /// The same error with no secret in its texts.
    #[doc(hidden)]
    pub fn redacted(mut self, secrets: &Secrets) -> Self {
        match &mut self {
            Self::Usage(text)
            | Self::File { cause: text, .. }
            | Self::Invalid { why: text, .. }
            | Self::Unavailable(text)
            | Self::CredentialsNeeded(text)
            | Self::RevisionNotSpoken(text) => *text = secrets.redact(text),
            Self::Within { cause, .. } => **cause = cause.clone().redacted(secrets),
            Self::UnknownVariable(_) | Self::NoRevisionSpoken { .. } | Self::Interrupted => {}
        }
        self
    }
}
