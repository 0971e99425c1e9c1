//! A component of the part library.

use mcprove_pcb::board::Footprint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::packages::Package;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Component {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub manufacturer: Option<String>,
    pub mpn: Option<String>,
    pub datasheet: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub alternates: Vec<Alternate>,
    pub package: Package,
    pub pins: Vec<Pin>,
    #[serde(default = "first_revision")]
    pub source_rev: u64,
}

fn first_revision() -> u64 {
    1
}

/// A part that can be bought instead.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Alternate {
    #[schemars(length(max = 200))]
    pub manufacturer: Option<String>,
    #[schemars(length(max = 200))]
    pub mpn: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub number: String,
    pub name: String,
    pub kind: PinKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PinKind {
    Passive,
    Input,
    Output,
    PowerIn,
    PowerOut,
    /// May be left unconnected.
    Optional,
}

impl Component {
    pub fn footprint(&self, reference: &str) -> Footprint {
        Footprint { name: self.id.clone(), ..self.package.footprint(reference) }
    }
}
