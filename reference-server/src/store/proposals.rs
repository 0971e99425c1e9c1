//! Proposals. An action's key is one unique column, so the look-up and the constraint cannot differ.

use rusqlite::params;

use super::db::{Db, encode};
use crate::model::{Actor, Proposal};
use crate::outcome::{Result, Status};

pub(crate) fn insert(db: Db<'_>, proposal: &Proposal, action_key: Option<&str>) -> Result<()> {
    let Proposal { id, actor, .. } = proposal;
    let pending = proposal.outcome.status == Status::Pending;
    let sql = "INSERT INTO proposals VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6)";
    db.run(sql, params![id, action_key, actor.workspace, actor.name, pending, encode(proposal)?])?;
    Ok(())
}

/// Stores the outcome of a proposal that was pending.
pub(crate) fn settle(db: Db<'_>, proposal: &Proposal) -> Result<()> {
    db.run("UPDATE proposals SET pending = 0, body = ?2 WHERE id = ?1", [&proposal.id, &encode(proposal)?])?;
    Ok(())
}

pub(crate) fn find(db: Db<'_>, id: &str) -> Result<Option<Proposal>> {
    Ok(db.documents("SELECT body FROM proposals WHERE id = ?1", [id])?.pop())
}

pub(crate) fn of_action(db: Db<'_>, key: &str) -> Result<Option<Proposal>> {
    Ok(db.documents("SELECT body FROM proposals WHERE action_key = ?1", [key])?.pop())
}

pub(crate) fn release_action(db: Db<'_>, key: &str) -> Result<()> {
    db.run("UPDATE proposals SET action_key = NULL WHERE action_key = ?1", [key])?;
    Ok(())
}

/// Those pending in a workspace, oldest first: of one actor, or of all.
pub(crate) fn pending(db: Db<'_>, workspace: &str, actor: Option<&str>) -> Result<Vec<Proposal>> {
    let sql = "SELECT body FROM proposals WHERE asked AND pending = 1 AND workspace = ?1 \
        AND actor = coalesce(?2, actor) ORDER BY rowid";
    db.documents(sql, params![workspace, actor])
}

pub(crate) fn count_pending(db: Db<'_>, actor: &Actor) -> Result<usize> {
    let sql = "SELECT count(*) FROM proposals WHERE asked AND pending = 1 AND workspace = ?1 AND actor = ?2";
    db.number(sql, [&actor.workspace, &actor.name])
}

/// Those that the operator was asked about: decided ones newest first, and pending ones oldest first,
/// so that a new card never takes the place of the one that is about to be approved.
pub(crate) fn asked(db: Db<'_>, pending: bool, limit: usize) -> Result<Vec<Proposal>> {
    let order = if pending { "ASC" } else { "DESC" };
    let sql =
        format!("SELECT body FROM proposals WHERE asked AND pending = ?1 ORDER BY rowid {order} LIMIT ?2");
    db.documents(&sql, params![pending, limit])
}
