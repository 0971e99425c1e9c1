//! The audit trail.

use rusqlite::params;
use serde_json::Value;

use super::db::{Db, decode};
use crate::outcome::Result;

/// For how many calls an entry that is not permanent is kept, and the most that one page holds.
pub(crate) const KEPT: usize = 10_000;

/// A call and its outcome as JSON text. Numbers give the order of the calls.
pub(crate) struct Entry {
    pub number: usize,
    pub json: String,
}

pub(crate) fn last_number(db: Db<'_>) -> Result<usize> {
    db.number("SELECT coalesce(max(number), 0) FROM audit", [])
}

pub(crate) fn insert_permanent(db: Db<'_>, entry: &Entry) -> Result<()> {
    db.run("INSERT INTO audit VALUES (?1, ?2, 1)", params![entry.number, entry.json])?;
    Ok(())
}

/// After a crash some of the entries may be there already.
pub(crate) fn insert_temporary(db: Db<'_>, entries: &[Entry]) -> Result<()> {
    for entry in entries {
        db.run("INSERT OR IGNORE INTO audit VALUES (?1, ?2, 0)", params![entry.number, entry.json])?;
    }
    let sql = "DELETE FROM audit INDEXED BY audit_temporary \
        WHERE NOT permanent AND number <= (SELECT max(number) FROM audit) - ?1";
    db.run(sql, [KEPT])?;
    Ok(())
}

/// The entries below a number, newest first.
pub(crate) fn page(db: Db<'_>, before: i64, limit: usize) -> Result<Vec<Value>> {
    let sql = "SELECT number, entry FROM audit WHERE number < ?1 ORDER BY number DESC LIMIT ?2";
    let rows: Vec<(i64, String)> =
        db.all(sql, params![before, limit.min(KEPT)], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut entries = Vec::new();
    for (number, json) in rows {
        let mut entry: serde_json::Map<String, Value> = decode(&json)?;
        entry.insert("number".to_owned(), number.into());
        entries.push(entry.into());
    }
    Ok(entries)
}
