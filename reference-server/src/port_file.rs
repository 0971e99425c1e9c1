//! The file through which others find a running server.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::{Error, cannot};
use crate::files;

pub(crate) const FORMAT: u32 = 1;

/// The right to write a port file. The system releases the lock however the process ends, so a
/// dead server's file never blocks the next, and a live one's is never replaced.
pub(crate) struct PortFile {
    path: PathBuf,
    lock: Option<File>,
}

impl PortFile {
    pub fn claim(path: &Path) -> Result<Self, Error> {
        let lock_path = path.with_added_extension("lock");
        let lock = files::lock(&lock_path).map_err(cannot("lock", &lock_path))?;
        let lock =
            lock.ok_or("it belongs to a server that is still running").map_err(cannot("write", path))?;
        Ok(Self { path: path.to_owned(), lock: Some(lock) })
    }

    /// A file that the newest of several servers writes, and that none removes.
    pub fn share(path: &Path) -> Result<Self, Error> {
        let folder = files::folder_of(path);
        files::create_private_folder(folder).map_err(cannot("create", folder))?;
        Ok(Self { path: path.to_owned(), lock: None })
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
        if self.lock.is_some() && ours.is_some_and(|facts| facts["pid"] == std::process::id()) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
