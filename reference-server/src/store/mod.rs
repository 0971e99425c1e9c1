//! The SQLite database. Each module holds the statements for one subject.

pub(crate) mod actors;
pub(crate) mod audit;
pub(crate) mod designs;
pub(crate) mod library;
pub(crate) mod proposals;
pub(crate) mod threads;

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::defects::{Defect, Defects};
use crate::outcome::{Code, Refusal, Result};

/// Applied in order; `user_version` counts those done. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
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
    let (found, known) = (version(connection)?, MIGRATIONS.len());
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

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Refusal {
    Code::Storage.because(format!("The database is damaged ({cause}). Restore it from a backup."))
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        let message = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => return damaged(error),
            Some(ErrorCode::DiskFull) => "The disk or the database is full. Nothing was changed.".to_owned(),
            Some(ErrorCode::SystemIoFailure) => {
                format!("The disk is full or failing ({error}). Nothing was changed.")
            }
            Some(ErrorCode::DatabaseBusy) => "Another server is using the database.".to_owned(),
            _ => format!("The database failed ({error}). Nothing was changed."),
        };
        Code::Storage.because(message)
    }
}

/// The connection, inside a read or a write.
#[derive(Clone, Copy)]
pub(crate) struct Db<'a>(&'a Connection);

type Read<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

impl Db<'_> {
    /// Returns how many rows changed.
    fn run(self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    fn first<T>(self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(self, sql: &str, params: impl Params, read: Read<T>) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn number(self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.first(sql, params, |row| row.get(0))?.unwrap_or(0))
    }

    /// Rows whose only column is JSON.
    fn documents<T: DeserializeOwned>(self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let texts: Vec<String> = self.all(sql, params, |row| row.get(0))?;
        texts.iter().map(|text| decode(text)).collect()
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Code::Internal.because(error.to_string()))
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(damaged)
}
