//! The audit trail.

use serde_json::Value;

use super::Db;
use crate::outcome::Result;

/// How many of the newest calls are kept.
const KEPT: usize = 10_000;

pub(crate) fn append(db: Db<'_>, entries: &[String]) -> Result<()> {
    for entry in entries {
        db.run("INSERT INTO audit (entry) VALUES (?1)", [entry])?;
    }
    db.run("DELETE FROM audit WHERE number <= (SELECT max(number) FROM audit) - ?1", [KEPT])?;
    Ok(())
}

pub(crate) fn newest(db: Db<'_>, limit: usize) -> Result<Vec<Value>> {
    db.documents("SELECT entry FROM audit ORDER BY number DESC LIMIT ?1", [limit.min(KEPT)])
}
