//! The folder behind `${scratch}`, and finding the other folders that a server is given.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use mcprove_core::error::Error;
use tempfile::TempDir;

const MAX_COPIED_FILES: usize = 100_000;
const MAX_COPIED_BYTES: u64 = 1 << 30;
const MAX_SAMPLED_FILES: usize = 40;
const MAX_SAMPLED_FOLDERS: usize = 20;
/// A large file would only make every call slow.
const MAX_SAMPLED_BYTES: u64 = 1 << 20;

pub struct Scratch {
    folder: TempDir,
    /// What it is filled with: each folder and file with its place in the copy.
    originals: Vec<(PathBuf, PathBuf)>,
}

impl Scratch {
    pub fn new(source: Option<&Path>) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("mcprove-").tempdir();
        let originals = source.map(contents_of).transpose()?.unwrap_or_default();
        let folder =
            folder.map_err(|cause| Error::Unavailable(format!("cannot make a scratch folder: {cause}")))?;
        let scratch = Self { folder, originals };
        scratch.refill().map(|()| scratch)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes it as it was at the start.
    pub fn refill(&self) -> Result<(), Error> {
        for old in entries_of(self.path())? {
            let removed = if old.is_dir() { fs::remove_dir_all(&old) } else { fs::remove_file(&old) };
            removed.map_err(|cause| Error::file(&old, &cause))?;
        }
        for (original, place) in &self.originals {
            let copy = self.path().join(place);
            let copied =
                if original.is_dir() { fs::create_dir(copy) } else { fs::copy(original, copy).map(drop) };
            copied.map_err(|cause| Error::file(original, &cause))?;
        }
        Ok(())
    }
}

fn entries_of(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = folder.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|cause| Error::file(folder, &cause))?;
    entries.sort();
    Ok(entries)
}

/// A link to a file becomes a file, and one to a folder stays empty, so that no write reaches the original.
fn contents_of(source: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
    let mut contents = Vec::new();
    let mut bytes = 0;
    let mut pending = vec![(source.to_owned(), PathBuf::new())];
    while let Some((folder, place)) = pending.pop() {
        for path in entries_of(&folder)?.into_iter().filter(|path| path.is_dir() || path.is_file()) {
            let own = place.join(path.file_name().unwrap_or_default());
            if path.is_dir() && !path.is_symlink() {
                pending.push((path.clone(), own.clone()));
            }
            bytes += path.metadata().map_or(0, |found| found.len());
            contents.push((path, own));
            if contents.len() > MAX_COPIED_FILES || bytes > MAX_COPIED_BYTES {
                return Err(Error::file(
                    source,
                    &"it holds more than 100,000 files or 1 GiB, too much to copy for each reset",
                ));
            }
        }
    }
    Ok(contents)
}

/// A few small files in these folders, the topmost first. Hidden ones may hold secrets, and links may lead out.
pub fn sample_files(folders: &[String]) -> Vec<String> {
    let mut files = Vec::new();
    let mut pending: VecDeque<PathBuf> = folders.iter().map(PathBuf::from).collect();
    for _ in 0..MAX_SAMPLED_FOLDERS {
        let Some(folder) = pending.pop_front() else { break };
        for path in entries_of(&folder).unwrap_or_default() {
            let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
            match path.symlink_metadata() {
                Ok(found) if !is_hidden && found.is_dir() => pending.push_back(path),
                Ok(found) if !is_hidden && found.is_file() && found.len() <= MAX_SAMPLED_BYTES => {
                    files.push(path.display().to_string())
                }
                _ => {}
            }
        }
    }
    files.truncate(MAX_SAMPLED_FILES);
    files
}
