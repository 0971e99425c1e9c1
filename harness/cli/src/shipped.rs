//! The scenarios and contracts that the binary carries, for use outside the checkout.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use tempfile::TempDir;

static SCENARIOS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/$MCPROVE_SCENARIOS");

/// A copy on disk, made at its first use.
#[derive(Default)]
pub struct Shipped(Option<TempDir>);

impl Shipped {
    /// The path itself, unless it is missing and names something below the shipped `scenarios`.
    pub fn resolve(&mut self, path: &Path) -> std::io::Result<PathBuf> {
        let is_shipped = |inner: &Path| inner.as_os_str().is_empty() || SCENARIOS.contains(inner);
        let inner = match path.strip_prefix("scenarios") {
            Ok(inner) if is_shipped(inner) && !path.exists() => inner,
            _ => return Ok(path.to_owned()),
        };
        let copy = match self.0.take() {
            Some(copy) => copy,
            None => tempfile::tempdir().and_then(|copy| SCENARIOS.extract(&copy).map(|()| copy))?,
        };
        Ok(self.0.insert(copy).path().join(inner))
    }
}
