//! Who is acting, and what they may still spend.

use serde::{Deserialize, Serialize};

use super::{Event, Studio};
use crate::defects::Defect;
use crate::outcome::{Code, Result};
use crate::store::actors::{self, Binding};
use crate::store::{Db, proposals};
use crate::text::quoted;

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

impl Studio {
    pub fn actors(&self) -> Result<Vec<Binding>> {
        self.store.read(actors::all)
    }

    pub fn binding(&self, actor: &Actor) -> Result<Binding> {
        Ok(self.store.read(|db| actors::find(db, actor))?.unwrap_or_default())
    }

    /// Revokes the actor's token, removes its file and allowances, and rejects what it left pending.
    pub fn end_actor(&self, actor: &Actor) -> Result<()> {
        let binding = self.store.write(|db| {
            let binding =
                actors::find(db, actor)?.ok_or_else(|| Code::NotFound.because("There is no such actor."))?;
            actors::remove(db, actor).map(|()| binding)
        })?;
        self.revoke(&binding);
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
