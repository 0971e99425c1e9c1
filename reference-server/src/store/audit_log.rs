//! The audit entries of calls that wrote nothing, on their way to the database.
//!
//! A read must not wait for the disk, so these go there in batches. Until then each is also in a plain
//! file, unsynced, which outlives the process. Two files alternate, so that one can be emptied while
//! the other is written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::audit::{Entry, KEPT};
use crate::files;
use crate::outcome::Result;

const FILE_NAMES: [&str; 2] = ["audit-a.log", "audit-b.log"];

#[derive(Default)]
pub(crate) struct AuditLog {
    /// None for a database in memory.
    files: Vec<(PathBuf, File)>,
    unstored: Mutex<Unstored>,
    flushing: Mutex<()>,
}

#[derive(Default)]
struct Unstored {
    entries: Vec<Entry>,
    last_number: usize,
    /// The index of the file that new entries go to.
    file: usize,
}

impl AuditLog {
    /// Opens the files beside a database, with whatever a crash left in them.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut log = Self::default();
        for name in FILE_NAMES {
            let path = folder.join(name);
            let file = files::append_private(&path)?;
            for line in BufReader::new(&file).split(b'\n') {
                log.unstored.get_mut().entries.extend(parse(&line?));
            }
            log.files.push((path, file));
        }
        Ok(log)
    }

    /// Numbers new entries after this one, and after all that were recovered.
    pub fn continue_after(&self, stored: usize) {
        let mut unstored = self.unstored.lock();
        unstored.last_number = unstored.entries.iter().map(|entry| entry.number).fold(stored, usize::max);
    }

    pub fn number(&self, json: String) -> Entry {
        let mut unstored = self.unstored.lock();
        unstored.last_number += 1;
        Entry { number: unstored.last_number, json }
    }

    pub fn push(&self, json: String) {
        let entry = self.number(json);
        let mut unstored = self.unstored.lock();
        if let Some(mut file) = self.files.get(unstored.file).map(|(_, file)| file) {
            // The line break comes first, to end a line that a full disk cut off. Reads go on
            // in spite of such a disk, since the entry is in memory too.
            let _ = file.write_all(format!("\n{} {}", entry.number, entry.json).as_bytes());
        }
        unstored.entries.push(entry);
    }

    /// Hands the entries to `store`, and keeps them if that fails. False if there were none.
    pub fn flush(&self, store: impl FnOnce(&[Entry]) -> Result<()>) -> Result<bool> {
        let _flushing = self.flushing.lock();
        let mut unstored = self.unstored.lock();
        if unstored.entries.is_empty() {
            return Ok(false);
        }
        let mut entries = std::mem::take(&mut unstored.entries);
        let finished = unstored.file;
        unstored.file = 1 - finished;
        drop(unstored);
        if let Err(refusal) = store(&entries) {
            entries.drain(..entries.len().saturating_sub(KEPT));
            self.unstored.lock().entries.splice(..0, entries);
            return Err(refusal);
        }
        if let Some((path, _)) = self.files.get(finished) {
            // Windows does not let a handle that appends shorten its file.
            // Entries that stay in the file are recognised by their numbers.
            let _ = File::options().write(true).truncate(true).open(path);
        }
        Ok(true)
    }
}

/// `None` for a line that was cut off.
fn parse(line: &[u8]) -> Option<Entry> {
    let (number, json) = std::str::from_utf8(line).ok()?.split_once(' ')?;
    serde_json::from_str::<IgnoredAny>(json).ok()?;
    Some(Entry { number: number.parse().ok()?, json: json.to_owned() })
}
