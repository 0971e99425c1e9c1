//! Files that hold secrets, or that another process may read at any moment.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;

use crate::platform;

/// Replaces `path` in one step with a file that only its owner can read.
pub(crate) fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
    file.write_all(text.as_bytes())?;
    // Without this, a power cut could leave the name with an empty file.
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Opens a file that only its owner can read, to read it and to add to its end.
pub(crate) fn append_private(path: &Path) -> io::Result<File> {
    platform::private_file(&mut File::options()).create(true).read(true).append(true).open(path)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// Creates a folder that only its owner can enter.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    platform::private_folder(&mut fs::DirBuilder::new()).recursive(true).create(path)
}

/// Locks a file until the result is dropped or the process ends. `None` if another process holds it.
pub(crate) fn lock(path: &Path) -> io::Result<Option<File>> {
    create_private_folder(folder_of(path))?;
    let file = File::create(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Reads text as editors save it, with or without a byte order mark.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned())
}

/// Reads a secret, and refuses a file that other users can read.
pub(crate) fn read_secret(path: &Path) -> io::Result<String> {
    if platform::is_open_to_others(&fs::metadata(path)?) {
        return Err(io::Error::other("other users can read it; run chmod 600"));
    }
    let secret = read_text(path)?.trim().to_owned();
    if secret.is_empty() {
        return Err(io::Error::other("it is empty"));
    }
    Ok(secret)
}
