//! The built-in cases, which are server scripts in `data/client-cases`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::script::Script;
use crate::{Error, typo, yaml};

const FILES: [&str; 4] = [
    include_str!("../../data/client-cases/framing.yaml"),
    include_str!("../../data/client-cases/content.yaml"),
    include_str!("../../data/client-cases/protocol.yaml"),
    include_str!("../../data/client-cases/faults.yaml"),
];

/// A case whose id is not among the specification's rules brings its own text, level and reach.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: String,
    pub says: Option<String>,
    pub level: Option<String>,
    /// Its first and last revision, if not all.
    pub from: Option<crate::Revision>,
    pub until: Option<crate::Revision>,
    pub over: Option<String>,
    /// A simpler case, whose failure explains this one's.
    pub needs: Option<String>,
    #[serde(default)]
    serve: Vec<Value>,
    client: Option<Value>,
}

pub fn all() -> &'static [Case] {
    static ALL: LazyLock<Vec<Case>> = LazyLock::new(|| {
        let read = |text| yaml::parse("", text).and_then(|(value, spot)| spot.typed::<Vec<Case>>(&value));
        FILES.into_iter().flat_map(|text| read(text).unwrap_or_default()).collect()
    });
    &ALL
}

pub fn named(id: &str) -> Result<&'static Case, Error> {
    let ids = all().iter().map(|case| case.id.as_str());
    let unknown = || Error::new(format!("there is no case `{id}`{}", typo::suggestion(id, ids)));
    all().iter().find(|case| case.id == id).ok_or_else(unknown)
}

impl Case {
    /// As a file would have it.
    pub fn document(&self) -> Value {
        let steps = self.serve.iter().map(|serve| json!({ "serve": serve }));
        let steps: Value =
            steps.chain(self.client.iter().map(|demands| json!({ "client": demands }))).collect();
        json!({ "scenario": 1, "name": self.id, "finding": { "id": self.id }, "steps": steps })
    }

    pub fn script(&self) -> Result<Script, Error> {
        Script::of(&self.document(), &Default::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_is_a_valid_script() {
        for text in FILES {
            let (value, spot) = yaml::parse("cases", text).unwrap();
            spot.typed::<Vec<Case>>(&value).unwrap();
        }
        for case in all() {
            assert_eq!(case.script().unwrap().id(), case.id);
            case.needs.iter().for_each(|needed| _ = named(needed).unwrap());
        }
        assert!(all().len() >= 60);
    }
}
