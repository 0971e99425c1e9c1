//! The SQLite database. Each module holds the statements for one subject.

pub(crate) mod actors;
pub(crate) mod audit;
pub(crate) mod audit_log;
mod db;
pub(crate) mod designs;
pub(crate) mod library;
pub(crate) mod proposals;
pub(crate) mod threads;

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::defects::{Defect, Defects};
use crate::outcome::{Code, Result};
pub(crate) use db::{Db, damaged, decode, encode};

/// Applied in order; `user_version` counts those done. A released one never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
/// "MCPR", which tells our files from other programs'.
const APPLICATION_ID: i32 = 0x4d43_5052;
/// 1 GiB, in pages of 4 KiB.
const MEMORY_PAGES: u32 = 1 << 18;

pub(crate) enum Location<'a> {
    Memory,
    /// Survives a power cut.
    Synced(&'a Path),
    /// Survives the death of the process, but not of the machine.
    Unsynced(&'a Path),
}

pub(crate) struct Store(Mutex<Connection>);

impl Store {
    pub fn open(location: &Location<'_>, defects: Defects) -> Result<Self> {
        let mut connection = match location {
            Location::Memory => in_memory()?,
            Location::Synced(path) => on_disk(path, "FULL")?,
            Location::Unsynced(path) => on_disk(path, "OFF")?,
        };
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(None, "foreign_keys", true)?;
        migrate(&mut connection)?;
        connection.execute_batch(defects.unless(Defect::AckBeforeCommit, "", "BEGIN"))?;
        Ok(Self(Mutex::new(connection)))
    }

    pub fn read<T>(&self, query: impl FnOnce(Db<'_>) -> Result<T>) -> Result<T> {
        query(Db(&self.0.lock()))
    }

    /// `None` if it would have to wait, perhaps for the disk.
    pub fn read_if_free<T>(&self, query: impl FnOnce(Db<'_>) -> Result<T>) -> Option<Result<T>> {
        self.0.try_lock().map(|connection| query(Db(&connection)))
    }

    /// Does all of `change` and commits it, or does none of it.
    pub fn write<T>(&self, change: impl FnOnce(Db<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.0.lock();
        let transaction = connection.savepoint()?;
        let value = change(Db(&transaction))?;
        transaction.commit()?;
        Ok(value)
    }

    /// Leaves everything in the one database file.
    pub fn close(&self) -> Result<()> {
        let connection = self.0.lock();
        if !connection.is_autocommit() {
            connection.execute_batch("COMMIT")?;
        }
        Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

fn in_memory() -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.pragma_update(None, "max_page_count", MEMORY_PAGES)?;
    Ok(connection)
}

fn on_disk(path: &Path, synchronous: &str) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    // Designs are cached in memory, so a second server must not share the file.
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(damaged(verdict));
    }
    check_origin(&connection)?;
    connection.pragma_update(None, "synchronous", synchronous)?;
    // On macOS a plain sync leaves the data in the drive's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    Ok(connection)
}

fn version(connection: &Connection) -> Result<usize> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Refuses a file that is not ours to change, before anything is written to it.
fn check_origin(connection: &Connection) -> Result<()> {
    let application: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
    let has_tables = Db(connection).number("SELECT count(*) FROM sqlite_schema", [])? > 0;
    if has_tables && application != APPLICATION_ID {
        return Err(Code::Storage.because("The database belongs to another program."));
    }
    let found = version(connection)?;
    let known = MIGRATIONS.len();
    if found > known {
        let message =
            format!("The database has format {found}, and this mcprove reads up to {known}. Upgrade it.");
        return Err(Code::Storage.because(message));
    }
    Ok(())
}

fn migrate(connection: &mut Connection) -> Result<()> {
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(version(connection)?) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", done + 1)?;
        transaction.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_database_syncs_through_the_drives_cache() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Location::Synced(&folder.path().join("db")), Defects::default()).unwrap();
        let setting = |name: &str| store.read(|db| db.number(&format!("PRAGMA {name}"), [])).unwrap();
        assert_eq!((setting("synchronous"), setting("fullfsync")), (2, 1));
    }
}
