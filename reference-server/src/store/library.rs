//! Each workspace's changes to the part library, and which designs use which components.

use rusqlite::{Row, params};
use serde::Serialize;

use super::db::{Db, decode, encode};
use crate::model::Component;
use crate::outcome::Result;

/// A part of a design, and the component that it is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Use {
    pub design_id: String,
    pub design_name: String,
    #[serde(rename = "ref")]
    pub part: String,
    pub component_id: String,
}

fn one_use(row: &Row<'_>) -> rusqlite::Result<Use> {
    Ok(Use { design_id: row.get(0)?, design_name: row.get(1)?, part: row.get(2)?, component_id: row.get(3)? })
}

/// Changed components by id; a deleted one is `None`.
pub(crate) fn changed(db: Db<'_>, workspace: &str) -> Result<Vec<(String, Option<Component>)>> {
    let sql = "SELECT id, body FROM components WHERE workspace = ?1";
    let rows: Vec<(String, Option<String>)> =
        db.all(sql, [workspace], |row| Ok((row.get(0)?, row.get(1)?)))?;
    rows.into_iter().map(|(id, body)| Ok((id, body.as_deref().map(decode).transpose()?))).collect()
}

pub(crate) fn put(db: Db<'_>, workspace: &str, id: &str, component: Option<&Component>) -> Result<()> {
    let body = component.map(encode).transpose()?;
    db.run("INSERT OR REPLACE INTO components VALUES (?1, ?2, ?3)", params![workspace, id, body])?;
    Ok(())
}

pub(crate) fn set_uses<'a>(
    db: Db<'_>,
    design: &str,
    parts: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<()> {
    db.run("DELETE FROM uses WHERE design = ?1", [design])?;
    for (part, component) in parts {
        db.run("INSERT INTO uses VALUES (?1, ?2, ?3)", [design, part, component])?;
    }
    Ok(())
}

pub(crate) fn uses_of(db: Db<'_>, workspace: &str, component: &str) -> Result<Vec<Use>> {
    let sql = "SELECT design, name, part, component FROM uses JOIN designs ON id = design \
        WHERE workspace = ?1 AND component = ?2 ORDER BY designs.rowid, part";
    db.all(sql, [workspace, component], one_use)
}

pub(crate) fn uses_in(db: Db<'_>, design: &str) -> Result<Vec<Use>> {
    let sql = "SELECT design, name, part, component FROM uses JOIN designs ON id = design \
        WHERE design = ?1 ORDER BY part";
    db.all(sql, [design], one_use)
}
