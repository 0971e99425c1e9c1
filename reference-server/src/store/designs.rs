//! Designs, their changes and their undo steps.

use rusqlite::{Row, params};
use serde::Serialize;

use super::db::Db;
use crate::outcome::Result;

/// How many changes of a design can be undone.
const UNDO_DEPTH: usize = 200;

#[derive(Clone, Serialize)]
pub(crate) struct DesignInfo {
    pub id: String,
    pub workspace: String,
    pub name: String,
    pub revision: u64,
}

#[derive(Serialize)]
pub(crate) struct Change {
    pub revision: u64,
    pub actor: String,
    pub tool: String,
    pub summary: String,
    pub at: i64,
}

fn design_info(row: &Row<'_>) -> rusqlite::Result<DesignInfo> {
    Ok(DesignInfo { id: row.get(0)?, workspace: row.get(1)?, name: row.get(2)?, revision: row.get(3)? })
}

fn change(row: &Row<'_>) -> rusqlite::Result<Change> {
    Ok(Change {
        revision: row.get(0)?,
        actor: row.get(1)?,
        tool: row.get(2)?,
        summary: row.get(3)?,
        at: row.get(4)?,
    })
}

pub(crate) fn find(db: Db<'_>, id: &str) -> Result<Option<DesignInfo>> {
    db.first("SELECT id, workspace, name, revision FROM designs WHERE id = ?1", [id], design_info)
}

pub(crate) fn of_workspace(db: Db<'_>, workspace: &str) -> Result<Vec<DesignInfo>> {
    let sql = "SELECT id, workspace, name, revision FROM designs WHERE workspace = ?1 ORDER BY rowid";
    db.all(sql, [workspace], design_info)
}

pub(crate) fn all(db: Db<'_>) -> Result<Vec<DesignInfo>> {
    db.all("SELECT id, workspace, name, revision FROM designs ORDER BY rowid", [], design_info)
}

pub(crate) fn count(db: Db<'_>, workspace: &str) -> Result<usize> {
    db.number("SELECT count(*) FROM designs WHERE workspace = ?1", [workspace])
}

/// Stores a design's new info together with the change that led to it.
pub(crate) fn advance(db: Db<'_>, info: &DesignInfo, change: &Change, delta: Option<&str>) -> Result<()> {
    let DesignInfo { id, workspace, name, revision } = info;
    let sql =
        "INSERT INTO designs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET name = ?3, revision = ?4";
    db.run(sql, params![id, workspace, name, revision])?;
    let Change { revision, actor, tool, summary, at } = change;
    let sql = "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    db.run(sql, params![id, revision, actor, tool, summary, at, delta])?;
    Ok(())
}

/// Gives the name of one design to all in its workspace. Only a defect does that.
pub(crate) fn rename_all(db: Db<'_>, info: &DesignInfo) -> Result<()> {
    db.run("UPDATE designs SET name = ?2 WHERE workspace = ?1", [&info.workspace, &info.name])?;
    Ok(())
}

pub(crate) fn remove(db: Db<'_>, id: &str) -> Result<()> {
    db.run("DELETE FROM designs WHERE id = ?1", [id])?;
    Ok(())
}

/// The deltas up to a revision, oldest first.
pub(crate) fn deltas(db: Db<'_>, id: &str, through: u64) -> Result<Vec<String>> {
    let sql = "SELECT delta FROM changes WHERE design = ?1 AND revision <= ?2 AND delta IS NOT NULL ORDER BY revision";
    db.all(sql, params![id, through], |row| row.get(0))
}

/// The changes up to a revision, newest first.
pub(crate) fn history(db: Db<'_>, id: &str, through: u64, limit: usize) -> Result<Vec<Change>> {
    let sql = "SELECT revision, actor, tool, summary, at FROM changes \
        WHERE design = ?1 AND revision <= ?2 ORDER BY revision DESC LIMIT ?3";
    db.all(sql, params![id, through, limit], change)
}

/// The change that an undo would take back, or with `undone` the one that a redo would bring back,
/// and the delta that does so.
pub(crate) fn next_step(db: Db<'_>, id: &str, undone: bool) -> Result<Option<(Change, String)>> {
    let sql = "SELECT revision, actor, tool, summary, at, reverse \
        FROM undo_steps JOIN changes USING (design, revision) WHERE design = ?1 AND undone = ?2 \
        ORDER BY iif(undone, revision, -revision) LIMIT 1";
    db.first(sql, params![id, undone], |row| Ok((change(row)?, row.get(5)?)))
}

/// Makes a new change the one to undo next. Whatever could have been redone no longer can.
pub(crate) fn push_step(db: Db<'_>, id: &str, revision: u64, reverse: &str) -> Result<()> {
    db.run("DELETE FROM undo_steps WHERE design = ?1 AND undone = 1", [id])?;
    db.run("INSERT INTO undo_steps VALUES (?1, 0, ?2, ?3)", params![id, revision, reverse])?;
    let sql = "DELETE FROM undo_steps WHERE design = ?1 AND undone = 0 AND revision <= \
        (SELECT revision FROM undo_steps WHERE design = ?1 AND undone = 0 ORDER BY revision DESC LIMIT 1 OFFSET ?2)";
    db.run(sql, params![id, UNDO_DEPTH])?;
    Ok(())
}

pub(crate) fn toggle_step(db: Db<'_>, id: &str, revision: u64, reverse: &str) -> Result<()> {
    let sql = "UPDATE undo_steps SET undone = NOT undone, reverse = ?3 WHERE design = ?1 AND revision = ?2";
    db.run(sql, params![id, revision, reverse])?;
    Ok(())
}
