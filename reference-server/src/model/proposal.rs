//! What a write would do, and the stored record of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actor::Actor;
use super::component::Component;
use super::delta::Delta;
use crate::outcome::Outcome;
use crate::text::quoted_whole;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Approval {
    Never,
    UnlessAllowed,
    Always,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Effect {
    Edit(Delta),
    /// Undoes or redoes the change of that revision.
    Toggle {
        revision: u64,
        delta: Delta,
    },
    Rename(String),
    Delete,
    Create {
        id: String,
        name: String,
        delta: Delta,
        is_fork: bool,
    },
    Delegate,
    PutComponent(Box<Component>),
    DeleteComponent {
        id: String,
        source_rev: u64,
    },
    Reply {
        thread: String,
        text: String,
        addressed: bool,
    },
}

/// A planner's answer. A dry run shows it, a card describes it, and a commit carries it out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// In the imperative, with no full stop. Every actor of the design can read it in the history.
    pub summary: String,
    /// The actor's own words to the operator.
    pub reason: Option<String>,
    pub effect: Effect,
    pub data: Value,
    pub warnings: Vec<String>,
    /// It only takes a risk away, so it needs no approval whatever its tool.
    pub harmless: bool,
}

impl Plan {
    pub fn new(summary: impl Into<String>, effect: Effect) -> Self {
        Self {
            summary: summary.into(),
            reason: None,
            effect,
            data: json!({}),
            warnings: Vec::new(),
            harmless: false,
        }
    }

    pub fn edit(summary: impl Into<String>, delta: impl Into<Delta>) -> Self {
        Self::new(summary, Effect::Edit(delta.into()))
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data, ..self }
    }

    pub fn because(self, reason: Option<impl Into<String>>) -> Self {
        Self { reason: reason.map(Into::into), ..self }
    }

    pub fn card(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{}. Reason: {}", self.summary, quoted_whole(reason)),
            None => format!("{}.", self.summary),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub id: String,
    pub actor: Actor,
    pub tool: String,
    pub arguments: Value,
    pub action_id: Option<String>,
    pub design: Option<String>,
    pub base_revision: Option<u64>,
    pub approval: Approval,
    pub card: String,
    pub at: i64,
    /// Kept while it is pending.
    pub plan: Option<Plan>,
    pub outcome: Outcome,
}

impl Proposal {
    pub fn view(&self) -> Value {
        json!({
            "id": self.id,
            "status": self.outcome.status,
            "card": self.card,
            "tool": self.tool,
            "actor": self.actor.name,
            "designId": self.design,
            "baseRevision": self.base_revision,
            "actionId": self.action_id,
        })
    }

    /// What its actor gets back, the first time and every time after.
    pub fn to_outcome(&self) -> Outcome {
        Outcome { proposal: self.view(), ..self.outcome.clone() }
    }
}
