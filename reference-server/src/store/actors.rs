//! Actors' bindings, budgets, tokens and allowances.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::db::Db;
use crate::model::Actor;
use crate::outcome::{Code, Result};

const ACTOR_LIMIT: usize = 10_000;
const SELECT: &str =
    "SELECT workspace, name, pinned, delegated_by, token_digest, config_file, forks, delegations FROM actors";

/// What the server keeps for an actor that has written, pinned a design or been given a token.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Binding {
    #[serde(flatten)]
    pub actor: Actor,
    pub pinned: Option<String>,
    pub delegated_by: Option<String>,
    #[serde(skip)]
    pub token_digest: Option<String>,
    pub config_file: Option<String>,
    pub forks: u32,
    pub delegations: u32,
}

fn binding(row: &Row<'_>) -> rusqlite::Result<Binding> {
    Ok(Binding {
        actor: Actor { workspace: row.get(0)?, name: row.get(1)? },
        pinned: row.get(2)?,
        delegated_by: row.get(3)?,
        token_digest: row.get(4)?,
        config_file: row.get(5)?,
        forks: row.get(6)?,
        delegations: row.get(7)?,
    })
}

pub(crate) fn find(db: Db<'_>, actor: &Actor) -> Result<Option<Binding>> {
    let sql = format!("{SELECT} WHERE workspace = ?1 AND name = ?2");
    db.first(&sql, [&actor.workspace, &actor.name], binding)
}

pub(crate) fn all(db: Db<'_>) -> Result<Vec<Binding>> {
    db.all(&format!("{SELECT} ORDER BY workspace, name"), [], binding)
}

/// Changes the actor's one binding, which is made first if there is none.
pub(crate) fn update(
    db: Db<'_>,
    actor: &Actor,
    change: impl FnOnce(&mut Binding) -> Result<()>,
) -> Result<()> {
    let mut binding = match find(db, actor)? {
        Some(binding) => binding,
        None if db.number("SELECT count(*) FROM actors", [])? < ACTOR_LIMIT => Binding::default(),
        None => {
            return Err(
                Code::LimitReached.because("The server has 10,000 actors; the operator must end some.")
            );
        }
    };
    change(&mut binding)?;
    let Binding { pinned, delegated_by, token_digest, config_file, forks, delegations, .. } = binding;
    let sql = "INSERT INTO actors VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET \
        pinned = ?3, delegated_by = ?4, token_digest = ?5, config_file = ?6, forks = ?7, delegations = ?8";
    let Actor { workspace, name } = actor;
    db.run(
        sql,
        params![workspace, name, pinned, delegated_by, token_digest, config_file, forks, delegations],
    )?;
    Ok(())
}

pub(crate) fn bind(db: Db<'_>, actor: &Actor) -> Result<()> {
    if find(db, actor)?.is_none() { update(db, actor, |_| Ok(())) } else { Ok(()) }
}

pub(crate) fn pin(db: Db<'_>, actor: &Actor, design: &str) -> Result<()> {
    update(db, actor, |binding| {
        binding.pinned = Some(design.to_owned());
        Ok(())
    })
}

pub(crate) fn remove(db: Db<'_>, actor: &Actor) -> Result<()> {
    db.run("DELETE FROM actors WHERE workspace = ?1 AND name = ?2", [&actor.workspace, &actor.name])?;
    Ok(())
}

pub(crate) fn allow(db: Db<'_>, actor: &Actor, tool: &str) -> Result<()> {
    db.run("INSERT OR IGNORE INTO allowances VALUES (?1, ?2, ?3)", [&actor.workspace, &actor.name, tool])?;
    Ok(())
}

/// The names of the workspace's actors who may use a tool without asking.
pub(crate) fn allowed(db: Db<'_>, workspace: &str, tool: &str) -> Result<Vec<String>> {
    db.all("SELECT actor FROM allowances WHERE workspace = ?1 AND tool = ?2", [workspace, tool], |row| {
        row.get(0)
    })
}

/// A tool that an actor may use without asking.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Allowance {
    pub workspace: String,
    pub actor: String,
    pub tool: String,
}

pub(crate) fn allowances(db: Db<'_>) -> Result<Vec<Allowance>> {
    db.all("SELECT workspace, actor, tool FROM allowances ORDER BY rowid", [], |row| {
        Ok(Allowance { workspace: row.get(0)?, actor: row.get(1)?, tool: row.get(2)? })
    })
}

/// False if there was no such allowance.
pub(crate) fn withdraw(db: Db<'_>, allowance: &Allowance) -> Result<bool> {
    let sql = "DELETE FROM allowances WHERE workspace = ?1 AND actor = ?2 AND tool = ?3";
    Ok(db.run(sql, [&allowance.workspace, &allowance.actor, &allowance.tool])? > 0)
}
