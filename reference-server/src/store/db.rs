//! The connection as the statements use it, and its errors.

use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::outcome::{Code, Refusal, Result};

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
pub(crate) struct Db<'a>(pub(super) &'a Connection);

type ReadRow<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

impl Db<'_> {
    /// Returns how many rows changed.
    pub(super) fn run(self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn first<T>(self, sql: &str, params: impl Params, read: ReadRow<T>) -> Result<Option<T>> {
        Ok(self.0.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T>(self, sql: &str, params: impl Params, read: ReadRow<T>) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn number(self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.first(sql, params, |row| row.get(0))?.unwrap_or(0))
    }

    /// Rows whose only column is JSON.
    pub(super) fn documents<T: DeserializeOwned>(self, sql: &str, params: impl Params) -> Result<Vec<T>> {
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
