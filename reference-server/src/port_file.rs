//! The file through which others find a running server.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::{Error, cannot};
use crate::files;

pub(crate) const FORMAT: u32 = 1;

/// The right to write a port file. The system releases the lock however the process ends, so a
/// dead server's file never blocks the next, and a live one's is never replaced.
pub(crate) struct PortFile {
    path: PathBuf,
    _lock: File,
}

impl PortFile {
    pub fn claim(path: &Path) -> Result<Self, Error> {
        let folder = files::folder_of(path);
        files::create_private_folder(folder).map_err(cannot("create", folder))?;
        let lock_path = path.with_added_extension("lock");
        let lock = File::create(&lock_path).map_err(cannot("create", &lock_path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => cannot("write", path)("it belongs to a server that is still running"),
            TryLockError::Error(cause) => cannot("lock", &lock_path)(cause),
        })?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    /// Writes the facts that are not null.
    pub fn publish(&self, facts: Value) -> Result<(), Error> {
        let mut whole = json!({ "format": FORMAT, "pid": std::process::id() });
        for (key, value) in facts.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            whole[key] = value.clone();
        }
        files::write_private(&self.path, &format!("{whole:#}\n")).map_err(cannot("write", &self.path))
    }
}

impl Drop for PortFile {
    fn drop(&mut self) {
        let ours =
            std::fs::read(&self.path).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        if ours.is_some_and(|facts| facts["pid"] == std::process::id()) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
