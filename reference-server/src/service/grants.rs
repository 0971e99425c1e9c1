//! The tokens that stand for actors, and the config files that hold them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::{CallRecord, DesignService};
use crate::defects::Defect;
use crate::files;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Result};
use crate::store::Db;
use crate::store::actors::{self, Binding};
use crate::text::{new_id, new_secret, sha256};

pub(crate) const MINTED_PREFIX: &str = "mcprove_actor_";

/// Minted tokens, and where their config files go.
pub(crate) struct Grants {
    /// The URL that the files name. Without one, as on stdio, none are written.
    endpoint: OnceLock<String>,
    folder: PathBuf,
    digests: Mutex<Vec<(String, Actor)>>,
}

pub(crate) struct Grant {
    pub token: String,
    pub config_file: Option<String>,
}

impl Grants {
    pub fn new(folder: PathBuf) -> Self {
        Self { endpoint: OnceLock::new(), folder, digests: Mutex::default() }
    }

    pub fn actor_of(&self, token: &str) -> Option<Actor> {
        let digest = sha256(token);
        let known = self.digests.lock();
        let matching = known.iter().filter(|(other, _)| other.as_bytes().ct_eq(digest.as_bytes()).into());
        // `fold` looks at every digest, where `find` would stop at the match.
        matching.fold(None, |_, (_, actor)| Some(actor.clone()))
    }

    /// Makes a token and its file. It counts once it is stored and then passed to `activate`.
    pub(super) fn prepare(&self) -> Result<Grant> {
        let token = new_secret(MINTED_PREFIX);
        let Some(url) = self.endpoint.get() else { return Ok(Grant { token, config_file: None }) };
        let server =
            json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {token}") } });
        let path = self.folder.join(format!("{}.mcp.json", new_id("actor")));
        files::create_private_folder(&self.folder)
            .and_then(|()| {
                files::write_private(
                    &path,
                    &format!("{:#}\n", json!({ "mcpServers": { "mcprove": server } })),
                )
            })
            .map_err(|error| {
                Code::Storage.because(format!("The actor's config file could not be written: {error}."))
            })?;
        Ok(Grant { token, config_file: Some(path.display().to_string()) })
    }

    /// Lets a grant count if it was stored, and otherwise takes its file away again.
    pub(super) fn activate<T>(&self, grant: &Grant, actor: &Actor, stored: Result<T>) -> Result<T> {
        match &stored {
            Ok(_) => self.digests.lock().push((sha256(&grant.token), actor.clone())),
            Err(_) => remove_file(grant.config_file.as_deref()),
        }
        stored
    }
}

impl Grant {
    pub(super) fn store(&self, db: Db<'_>, actor: &Actor, delegated_by: Option<&Actor>) -> Result<()> {
        actors::update(db, actor, |binding| {
            if binding.token_digest.is_some() {
                return Err(Code::Conflict.because("This actor already has a token. End the actor first."));
            }
            binding.token_digest = Some(sha256(&self.token));
            binding.config_file.clone_from(&self.config_file);
            binding.delegated_by =
                binding.delegated_by.take().or(delegated_by.map(|parent| parent.name.clone()));
            Ok(())
        })
    }
}

fn update_url(path: &Path, url: &str) -> std::io::Result<()> {
    let mut config: Value = serde_json::from_str(&files::read_text(path)?)?;
    match config.pointer_mut("/mcpServers/mcprove/url") {
        Some(old) if old != url => *old = url.into(),
        _ => return Ok(()),
    }
    files::write_private(path, &format!("{config:#}\n"))
}

fn remove_file(path: Option<&str>) {
    if let Some(Err(error)) = path.map(std::fs::remove_file) {
        eprintln!("an actor's config file could not be removed: {error}");
    }
}

impl DesignService {
    pub(super) fn load_tokens(&self) -> Result<()> {
        let bindings = self.actors()?.into_iter();
        *self.grants.digests.lock() =
            bindings.filter_map(|one| Some((one.token_digest?, one.actor))).collect();
        Ok(())
    }

    /// Sets the URL for actors' config files, and corrects those that an earlier run wrote for another port.
    pub fn set_endpoint(&self, url: &str) -> Result<()> {
        self.grants.endpoint.get_or_init(|| url.to_owned());
        for path in self.actors()?.into_iter().filter_map(|binding| binding.config_file) {
            if let Err(error) = update_url(Path::new(&path), url) {
                eprintln!("cannot update {path}: {error}");
            }
        }
        Ok(())
    }

    pub fn mint(&self, call: &CallRecord, actor: &Actor) -> Result<Outcome> {
        let grant = self.grants.prepare()?;
        let stored = self.write(call, |db| {
            grant.store(db, actor, None)?;
            Ok(Outcome::new("Minted a token.", json!({ "configFile": grant.config_file })))
        });
        let mut outcome = self.grants.activate(&grant, actor, stored)?;
        // Only now, so that the audit trail never holds it.
        outcome.data["token"] = grant.token.into();
        Ok(outcome)
    }

    pub(super) fn revoke(&self, binding: &Binding) {
        let revoked = self.defects.unless(Defect::TokenOutlivesActor, Some(&binding.actor), None);
        self.grants.digests.lock().retain(|(_, holder)| Some(holder) != revoked);
        remove_file(binding.config_file.as_deref());
    }
}
