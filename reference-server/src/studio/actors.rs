//! Who is acting, what they may still spend, and the tokens that stand for them.

use std::path::PathBuf;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::{Event, Studio};
use crate::defects::Defect;
use crate::files;
use crate::outcome::{Code, Result};
use crate::store::actors::{self, Binding};
use crate::store::{Db, proposals};
use crate::text::{new_id, new_secret, quoted, sha256};

pub(crate) const MINTED_PREFIX: &str = "mcprove_actor_";
const DEFAULT: &str = "default";
/// No actor can claim it, since theirs all hold a slash.
const OPERATOR: &str = "operator";
const NAME_LIMIT: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Actor {
    pub workspace: String,
    /// `client/instance`.
    #[serde(rename = "actor")]
    pub name: String,
}

impl Actor {
    pub fn new(workspace: Option<&str>, client: Option<&str>, instance: Option<&str>) -> Result<Self> {
        let name = format!("{}/{}", checked(client)?, checked(instance)?);
        Ok(Self { workspace: checked(workspace)?.to_owned(), name })
    }

    pub fn operator(workspace: Option<&str>) -> Self {
        Self { workspace: workspace.unwrap_or(DEFAULT).to_owned(), name: OPERATOR.to_owned() }
    }

    pub fn is_operator(&self) -> bool {
        self.name == OPERATOR
    }

    pub fn client(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

fn checked(name: Option<&str>) -> Result<&str> {
    let name = name.unwrap_or(DEFAULT);
    let fits = (1..=NAME_LIMIT).contains(&name.len()) && !name.contains(|c: char| c == '/' || c.is_control());
    let rule = "1 to 200 bytes without a slash or a control character";
    fits.then_some(name).ok_or_else(|| Code::InvalidInput.because(format!("{} is not {rule}.", quoted(name))))
}

/// The two things of which an actor has a budget.
#[derive(Clone, Copy)]
pub(crate) enum Spending {
    Fork,
    Delegation,
}

/// Minted tokens, and where their config files go.
pub(crate) struct Grants {
    /// The URL that the files name. Without one, as on stdio, none are written.
    pub endpoint: OnceLock<String>,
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
        let (digest, known) = (sha256(token), self.digests.lock());
        let matching = known.iter().filter(|(other, _)| other.as_bytes().ct_eq(digest.as_bytes()).into());
        // `fold` looks at every digest, where `find` would stop at the match.
        matching.fold(None, |_, (_, actor)| Some(actor.clone()))
    }

    /// Makes a token and its file. It counts once it is stored and then passed to `honour`.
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
    pub(super) fn honour<T>(&self, grant: &Grant, actor: &Actor, stored: Result<T>) -> Result<T> {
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

fn remove_file(path: Option<&str>) {
    if let Some(Err(error)) = path.map(std::fs::remove_file) {
        eprintln!("an actor's config file could not be removed: {error}");
    }
}

impl Studio {
    pub(super) fn load_tokens(&self) -> Result<()> {
        let bindings = self.actors()?.into_iter();
        *self.grants.digests.lock() =
            bindings.filter_map(|one| Some((one.token_digest?, one.actor))).collect();
        Ok(())
    }

    pub fn actors(&self) -> Result<Vec<Binding>> {
        self.store.read(actors::all)
    }

    pub fn binding(&self, actor: &Actor) -> Result<Binding> {
        Ok(self.store.read(|db| actors::find(db, actor))?.unwrap_or_default())
    }

    pub fn mint(&self, actor: &Actor) -> Result<Grant> {
        let grant = self.grants.prepare()?;
        self.grants.honour(&grant, actor, self.store.write(|db| grant.store(db, actor, None)))?;
        Ok(grant)
    }

    /// Revokes the actor's token, removes its file and allowances, and rejects what it left pending.
    pub fn end_actor(&self, actor: &Actor) -> Result<()> {
        let binding = self.store.write(|db| {
            let binding =
                actors::find(db, actor)?.ok_or_else(|| Code::NotFound.because("There is no such actor."))?;
            actors::remove(db, actor).map(|()| binding)
        })?;
        let revoked = self.defects.unless(Defect::TokenOutlivesActor, Some(actor), None);
        self.grants.digests.lock().retain(|(_, holder)| Some(holder) != revoked);
        remove_file(binding.config_file.as_deref());
        self.announce(Event::ActorEnded(actor.clone()));
        for proposal in self.store.read(|db| proposals::pending(db, &actor.workspace, Some(&actor.name)))? {
            // It fails only if the operator has just decided it.
            let _ = self.reject(&proposal.id, Some("the actor was ended"));
        }
        Ok(())
    }

    /// Refuses an actor that may not fork or delegate any more.
    pub fn afford(&self, actor: &Actor, spending: Spending) -> Result<()> {
        let mut binding = self.binding(actor)?;
        let delegated = Code::Forbidden.because("A delegated actor can neither fork nor delegate.");
        self.defects.guard(
            Defect::DelegateFansOut,
            binding.delegated_by.as_ref().map_or(Ok(()), |_| Err(delegated)),
        )?;
        self.within_budget(*spent(&mut binding, spending))
    }

    /// Charges inside the work's own transaction, so that a failure refunds it.
    pub(super) fn charge(&self, db: Db<'_>, actor: &Actor, spending: Spending) -> Result<()> {
        actors::update(db, actor, |binding| {
            let spent = spent(binding, spending);
            self.defects.guard(Defect::BudgetRace, self.within_budget(*spent))?;
            *spent += 1;
            Ok(())
        })
    }

    fn within_budget(&self, spent: u32) -> Result<()> {
        let budget = self.budget();
        if spent < budget {
            return Ok(());
        }
        Err(Code::BudgetExhausted.because(format!("You have used all {budget} that an actor may have.")))
    }
}

fn spent(binding: &mut Binding, spending: Spending) -> &mut u32 {
    match spending {
        Spending::Fork => &mut binding.forks,
        Spending::Delegation => &mut binding.delegations,
    }
}
