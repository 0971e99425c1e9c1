//! The built-in cases, which are server scripts in `data/client-cases`.

use std::sync::LazyLock;

use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::script::{Demands, FindingLabel, OAuthScript, Serve, ServerScript, ServerStep};
use mcprove_core::{typo, yaml};
use serde::Deserialize;

const FILES: [&str; 5] = [
    include_str!("../../../data/client-cases/oauth.yaml"),
    include_str!("../../../data/client-cases/framing.yaml"),
    include_str!("../../../data/client-cases/content.yaml"),
    include_str!("../../../data/client-cases/protocol.yaml"),
    include_str!("../../../data/client-cases/faults.yaml"),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientCase {
    pub id: RuleId,
    /// A simpler case, whose failure explains this one's.
    pub needs: Option<RuleId>,
    /// Whether another case in the same run would change what this one tries.
    #[serde(default)]
    pub alone: bool,
    oauth: Option<OAuthScript>,
    #[serde(default)]
    serve: Vec<Serve>,
    client: Option<Demands>,
}

pub fn all() -> &'static [ClientCase] {
    static ALL: LazyLock<Vec<ClientCase>> = LazyLock::new(|| {
        let read =
            |text| yaml::parse("", text).and_then(|(value, span)| span.typed::<Vec<ClientCase>>(&value));
        FILES.into_iter().flat_map(|text| read(text).unwrap_or_default()).collect()
    });
    &ALL
}

pub fn named(id: &str) -> Result<&'static ClientCase, Error> {
    let ids = all().iter().map(|case| case.id.as_str());
    let unknown = || Error::Usage(format!("there is no case `{id}`{}", typo::suggestion(id, ids)));
    all().iter().find(|case| case.id.as_str() == id).ok_or_else(unknown)
}

impl ClientCase {
    pub fn script(&self) -> ServerScript {
        let oauth =
            self.oauth.iter().map(|oauth| ServerStep { oauth: Some(oauth.clone()), ..ServerStep::default() });
        let serves =
            self.serve.iter().map(|serve| ServerStep { serve: Some(serve.clone()), ..ServerStep::default() });
        let demands = self
            .client
            .iter()
            .map(|demands| ServerStep { client: Some(demands.clone()), ..ServerStep::default() });
        ServerScript {
            scenario: 1,
            name: self.id.to_string(),
            finding: Some(FindingLabel { id: self.id, subject: None }),
            steps: oauth.chain(serves).chain(demands).collect(),
            ..ServerScript::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_case_is_a_valid_script() {
        for text in FILES {
            let (value, span) = yaml::parse("cases", text).unwrap();
            span.typed::<Vec<ClientCase>>(&value).unwrap();
        }
        for case in all() {
            assert_eq!(ServerScript::of(&json!(case.script()), &Default::default()), Ok(case.script()));
            assert!(case.needs.is_none_or(|needed| named(needed.as_str()).is_ok()));
        }
        assert!(all().len() >= 60);
    }
}
