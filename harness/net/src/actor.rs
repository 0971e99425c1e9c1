//! The identity behind a session.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

/// Who is talking, with all variables expanded.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    pub name: String,
    /// Whom it logs in as, where the target has OAuth. `None` for the command's own user.
    pub user: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Added to the `_meta` of every request.
    pub meta: Map<String, Value>,
    pub env: BTreeMap<String, String>,
    /// A stdio program that it talks to instead of the target.
    pub command: Vec<String>,
    pub capabilities: Map<String, Value>,
}
