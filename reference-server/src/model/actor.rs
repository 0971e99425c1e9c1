//! Who is acting.

use serde::{Deserialize, Serialize};

use crate::outcome::{Code, Result};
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
