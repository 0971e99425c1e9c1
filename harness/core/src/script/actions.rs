//! What each action of a step takes. The comments here become the descriptions in the JSON Schema.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reading::is_default;
use crate::catalogue::{Family, RuleId};
use crate::error::Error;
use crate::wire::message::INPUT_KINDS;

pub type Texts = BTreeMap<String, String>;
pub type HeaderEdits = BTreeMap<String, Option<String>>;

/// Calls a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a call, such as `{ tool: NAME, with: { ... } }`")]
pub struct ToolCall {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    pub tool: String,
    /// The arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub with: Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub meta: Map<String, Value>,
    /// HTTP headers for this request; `null` removes one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: HeaderEdits,
}

/// Any request, or under `notify` any notification.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RpcMessage {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    pub method: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub params: Value,
    /// The default is a fresh number.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub meta: Map<String, Value>,
    /// HTTP headers for this request; `null` removes one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: HeaderEdits,
}

/// Sends bytes as one line, or as the body of one POST.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RawInput {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub base64: Option<String>,
    /// The byte offsets at which a new write starts.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts: Vec<usize>,
    /// The pause between two writes. The default is 5.
    #[serde(skip_serializing_if = "is_default")]
    pub pause_ms: Option<u64>,
    /// On stdio, leaves out the line break.
    #[serde(skip_serializing_if = "is_default")]
    pub unterminated: bool,
    /// HTTP headers for this request; `null` removes one.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: HeaderEdits,
}

impl RawInput {
    /// The bytes that `base64` stands for.
    pub fn decoded(&self) -> Result<Vec<u8>, Error> {
        BASE64_STANDARD
            .decode(self.base64.as_deref().unwrap_or_default())
            .map_err(|_| Error::Usage("this is no Base64".into()))
    }
}

/// A plain HTTP request, outside MCP.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HttpRequest {
    /// Sends this actor's headers too.
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub get: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub post: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub put: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub delete: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Texts,
    /// A JSON body.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<Value>,
    /// Any other body.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
}

impl HttpRequest {
    /// The one method that has been given a URL.
    pub fn method_and_url(&self) -> Result<(Method, &str), Error> {
        let all = [
            (Method::GET, &self.get),
            (Method::POST, &self.post),
            (Method::PUT, &self.put),
            (Method::PATCH, &self.patch),
            (Method::DELETE, &self.delete),
        ];
        let mut given = all.into_iter().filter_map(|(method, url)| Some((method, url.as_deref()?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(Error::Usage("give one of get, post, put, patch and delete".into())),
        }
    }
}

/// `stop` and `restart` kill the server, with no chance to tidy up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerAction {
    Restart,
    Stop,
    Start,
    /// Restarts it on a fresh `${scratch}`.
    Reset,
    /// Lets it shut down in good order, and starts it again.
    Relaunch,
}

/// Asks for list changes, and for updates of these resources, in the way of either era.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Subscribe {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<String>,
}

/// Waits for a notification, or a request for input, that no earlier step has taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    pub method: String,
    /// Passes over the messages for which this does not hold.
    #[serde(default, rename = "where", skip_serializing_if = "is_default")]
    pub filter: Map<String, Value>,
}

/// Expects no notification since the step before began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Silence {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    pub seconds: f64,
    /// The default is any method.
    #[serde(skip_serializing_if = "is_default")]
    pub method: Option<String>,
    /// Only the messages for which this holds count.
    #[serde(default, rename = "where", skip_serializing_if = "is_default")]
    pub filter: Map<String, Value>,
}

/// The results that an actor gives from now on when the server asks for input, in either era.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct InputAnswers {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub elicitation: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub sampling: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub roots: Option<Value>,
}

impl InputAnswers {
    /// The capability, method and result of each answer that is given.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, &'static str, &Value)> {
        let all = INPUT_KINDS.into_iter().zip([&self.elicitation, &self.sampling, &self.roots]);
        all.filter_map(|((capability, method), result)| Some((capability, method, result.as_ref()?)))
    }
}

/// Plays a role of the contract. Labels stand for markers and keys that are fresh in each run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Play {
    #[serde(rename = "as", skip_serializing_if = "is_default")]
    pub actor: Option<String>,
    pub role: RoleName,
    #[serde(skip_serializing_if = "is_default")]
    pub marker: Option<u32>,
    /// The default is the marker's label.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<u32>,
    /// The marker of the write or proposal whose handle this uses.
    #[serde(skip_serializing_if = "is_default")]
    pub of: Option<u32>,
    /// Sends this other actor's session id, with its own credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub in_session_of: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoleName {
    Write,
    Observe,
    Fetch,
    Propose,
    Approve,
    Reject,
    Allow,
    Undo,
    Redo,
    Spend,
    FailingSpend,
    DryRun,
    BadWrite,
    BadDryRun,
    Update,
    Delete,
}

impl RoleName {
    pub const ALL: [Self; 16] = [
        Self::Write,
        Self::Observe,
        Self::Fetch,
        Self::Propose,
        Self::Approve,
        Self::Reject,
        Self::Allow,
        Self::Undo,
        Self::Redo,
        Self::Spend,
        Self::FailingSpend,
        Self::DryRun,
        Self::BadWrite,
        Self::BadDryRun,
        Self::Update,
        Self::Delete,
    ];
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A whole promise, or one rule of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum PromiseName {
    Whole(Family),
    Rule(RuleId),
}

impl PromiseName {
    pub fn covers(self, rule: RuleId) -> bool {
        self == Self::Rule(rule) || self == Self::Whole(rule.family())
    }
}

impl TryFrom<String> for PromiseName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        let known = RuleId::named(&name).map(Self::Rule).or(Family::named(&name).map(Self::Whole));
        known.ok_or_else(|| Error::Usage(format!("the contract has no promise `{name}`")))
    }
}

impl From<PromiseName> for &str {
    fn from(name: PromiseName) -> Self {
        match name {
            PromiseName::Whole(family) => family.as_str(),
            PromiseName::Rule(rule) => rule.as_str(),
        }
    }
}

impl fmt::Display for PromiseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}

/// Runs a program, with no shell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProgramRun {
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Texts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdin: String,
}

/// Looks at a file, after writing it if `write` is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileAccess {
    pub path: String,
    #[serde(skip_serializing_if = "is_default")]
    pub write: Option<String>,
}
