//! Arguments that several tools take. Their doc comments become descriptions in the schemas.

use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::Call;
use crate::defects::Defect;
use crate::outcome::Problems;

const RESERVED_PREFIXES: [&str; 2] = ["release/", "system/"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    #[schemars(length(max = 200))]
    pub query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Name(#[schemars(length(max = 200))] pub String);

impl Name {
    pub fn checked(&self, call: &Call<'_>, problems: &mut Problems) -> String {
        let name = self.0.trim();
        problems.require(!name.is_empty() && !name.contains(char::is_control), "a name is one line of text");
        // Through upper case, so that letters such as the long s fold too.
        let folded = call.service.defects.unless(
            Defect::ReservedPrefixCase,
            name.to_uppercase().to_lowercase(),
            name.to_owned(),
        );
        for prefix in RESERVED_PREFIXES.iter().filter(|prefix| folded.starts_with(**prefix)) {
            problems.require(
                call.actor.is_operator(),
                format!("names that start with {prefix} are the operator's"),
            );
        }
        name.to_owned()
    }
}

/// Why something is asked for, in the actor's words to the operator.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Reason(#[schemars(length(max = 2_000))] pub String);

impl From<Reason> for String {
    fn from(reason: Reason) -> Self {
        reason.0
    }
}
