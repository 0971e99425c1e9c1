//! Review threads and their messages.

use mcprove_pcb::geometry::Point;
use rusqlite::{Row, params};
use serde::Serialize;

use super::db::Db;
use crate::outcome::Result;
use crate::text::unix_millis;

pub(crate) const OPEN: &str = "open";
pub(crate) const ADDRESSED: &str = "addressed";
pub(crate) const RESOLVED: &str = "resolved";

pub(crate) struct Thread {
    pub id: String,
    pub design: String,
    pub at: Point,
    pub status: String,
}

#[derive(Serialize)]
pub(crate) struct Message {
    author: String,
    text: String,
    at: i64,
}

fn thread(row: &Row<'_>) -> rusqlite::Result<Thread> {
    Ok(Thread {
        id: row.get(0)?,
        design: row.get(1)?,
        at: Point::new(row.get(2)?, row.get(3)?),
        status: row.get(4)?,
    })
}

pub(crate) fn insert(db: Db<'_>, thread: &Thread) -> Result<()> {
    let Thread { id, design, at, status } = thread;
    db.run("INSERT INTO threads VALUES (?1, ?2, ?3, ?4, ?5)", params![id, design, at.x, at.y, status])?;
    Ok(())
}

pub(crate) fn find(db: Db<'_>, id: &str) -> Result<Option<Thread>> {
    db.first("SELECT id, design, x, y, status FROM threads WHERE id = ?1", [id], thread)
}

pub(crate) fn of_design(db: Db<'_>, design: &str) -> Result<Vec<Thread>> {
    db.all("SELECT id, design, x, y, status FROM threads WHERE design = ?1 ORDER BY rowid", [design], thread)
}

pub(crate) fn set_status(db: Db<'_>, id: &str, status: &str) -> Result<()> {
    db.run("UPDATE threads SET status = ?2 WHERE id = ?1", [id, status])?;
    Ok(())
}

pub(crate) fn add_message(db: Db<'_>, thread: &str, author: &str, text: &str) -> Result<()> {
    db.run("INSERT INTO messages VALUES (?1, ?2, ?3, ?4)", params![thread, author, text, unix_millis()])?;
    Ok(())
}

pub(crate) fn messages(db: Db<'_>, thread: &str) -> Result<Vec<Message>> {
    let sql = "SELECT author, text, at FROM messages WHERE thread = ?1 ORDER BY rowid";
    db.all(sql, [thread], |row| Ok(Message { author: row.get(0)?, text: row.get(1)?, at: row.get(2)? }))
}
