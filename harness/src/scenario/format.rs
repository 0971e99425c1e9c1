//! The scenario file. The comments here become the descriptions in its JSON Schema.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    contract::{Contract, RoleName},
    transport::Transport,
    wire::{Revision, message::INPUT_KINDS},
    yaml::Spot,
};

pub type Texts = BTreeMap<String, String>;

/// A script of steps for `mcprove run`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The format version.
    pub scenario: u64,
    /// The subject of its result. The default is the file's name.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub tags: Vec<String>,
    /// It is skipped in any other revision.
    #[serde(default)]
    pub revisions: Vec<Revision>,
    /// It is skipped on any other transport.
    #[serde(default)]
    pub transports: Vec<Transport>,
    /// A scenario file whose actors, variables, server options and steps come first.
    pub setup: Option<String>,
    #[serde(default)]
    pub server: ServerOptions,
    #[serde(default)]
    pub vars: Map<String, Value>,
    #[serde(default)]
    pub actors: BTreeMap<String, Actor>,
    /// The contract for `play` and `judge` steps: a file, or written in place.
    #[serde(rename = "contract")]
    pub contract_source: Option<Value>,
    /// Runs the steps up to this often, until they fail: for a race.
    pub repeat: Option<u32>,
    /// Reports a failure under this rule instead of `scenario.steps`.
    pub finding: Option<Finding>,
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub contract: Option<Arc<Contract>>,
    /// The variables that only the target or the environment can supply.
    #[serde(skip)]
    pub unbound: Vec<(String, Spot)>,
    #[serde(skip)]
    pub spot: Spot,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub id: String,
    pub subject: Option<String>,
}

/// Changes to the command of a server that mcprove starts.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ServerOptions {
    /// Added to the command.
    pub args: Vec<String>,
    pub env: Texts,
}

/// One identity, with a connection of its own where the transport allows.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Actor {
    /// Sent with each of its HTTP requests.
    pub headers: Texts,
    /// Added to the `_meta` of each of its requests.
    pub meta: Map<String, Value>,
    /// On stdio, gives it a server process of its own with these variables.
    pub env: Texts,
    /// It talks to this stdio program instead of the target, such as a bridge to it.
    pub command: Vec<String>,
    /// The client capabilities that it declares, beside those that its `answer` steps need.
    pub capabilities: Map<String, Value>,
    /// Variables for its own steps.
    pub vars: Map<String, Value>,
}

/// One action, and what must hold for its outcome.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Step {
    pub call: Option<Call>,
    pub request: Option<Request>,
    pub notify: Option<Request>,
    pub raw: Option<Raw>,
    pub http: Option<Http>,
    /// Steps that start at the same moment.
    pub parallel: Option<Vec<Step>>,
    /// Waits for the step that was started under this name.
    #[serde(rename = "await")]
    pub wait: Option<String>,
    /// Cancels the step that was started under this name.
    pub cancel: Option<String>,
    /// Drops this actor's connection. Its next step opens a new one.
    pub disconnect: Option<String>,
    pub server: Option<ServerAction>,
    pub subscribe: Option<Subscribe>,
    pub receive: Option<Receive>,
    pub silence: Option<Silence>,
    pub answer: Option<Answer>,
    /// Runs the catalogue's check of this id.
    pub check: Option<String>,
    pub play: Option<Play>,
    /// Applies the contract's promise, or one rule of it, to the `play` steps above.
    pub judge: Option<String>,
    /// Runs `mcprove verify` with this contract file.
    pub verify: Option<String>,
    pub run: Option<Run>,
    pub file: Option<File>,
    /// Waits this many seconds.
    pub pause: Option<f64>,

    /// Goes on at once; `await` or `cancel` takes this name.
    pub start: Option<String>,
    /// Sends the request and loses its reply.
    pub drop: bool,
    /// The default is `ok`, or with `expect` any answer.
    pub outcome: Option<Wanted>,
    /// For each JSONPath, a value or matchers.
    pub expect: Map<String, Value>,
    /// For each variable, the JSONPath of its value.
    pub save: Texts,
    /// A latency budget.
    pub within_ms: Option<f64>,
    pub snapshot: Option<Snapshot>,

    /// Its place among all steps, those inside `parallel` included.
    #[serde(skip)]
    pub number: u64,
    /// What a baseline knows it by: its action, and how many equal ones come before it.
    #[serde(skip)]
    pub identity: String,
    #[serde(skip)]
    pub spot: Spot,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wanted {
    Ok,
    /// A JSON-RPC error, `isError`, an HTTP error or a command's failure.
    Refused,
    /// Anything, even silence, as long as the server lives on.
    Any,
}

/// Calls a tool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub tool: String,
    /// The arguments.
    #[serde(default)]
    pub with: Value,
    #[serde(default)]
    pub meta: Map<String, Value>,
    /// HTTP headers for this request; `null` removes one.
    #[serde(default)]
    pub headers: BTreeMap<String, Option<String>>,
}

/// Any request, or under `notify` any notification.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub method: String,
    #[serde(default)]
    pub params: Value,
    /// The default is a fresh number.
    pub id: Option<Value>,
    #[serde(default)]
    pub meta: Map<String, Value>,
    /// HTTP headers for this request; `null` removes one.
    #[serde(default)]
    pub headers: BTreeMap<String, Option<String>>,
}

/// Sends bytes as one line, or as the body of one POST.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Raw {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub text: Option<String>,
    pub base64: Option<String>,
    /// The byte offsets at which a new write starts.
    pub cuts: Vec<usize>,
    /// The pause between two writes. The default is 5.
    pub pause_ms: Option<u64>,
    /// On stdio, leaves out the line break.
    pub unterminated: bool,
    /// HTTP headers for this request; `null` removes one.
    pub headers: BTreeMap<String, Option<String>>,
}

/// A plain HTTP request, outside MCP.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Http {
    /// Sends this actor's headers too.
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub get: Option<String>,
    pub post: Option<String>,
    pub put: Option<String>,
    pub patch: Option<String>,
    pub delete: Option<String>,
    pub headers: Texts,
    /// A JSON body.
    pub json: Option<Value>,
    /// Any other body.
    pub body: Option<String>,
}

/// `stop` and `restart` kill the server, with no chance to tidy up.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerAction {
    Restart,
    Stop,
    Start,
}

/// Asks for list changes, and for updates of these resources, in the way of either era.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Subscribe {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub resources: Vec<String>,
}

/// Waits for a notification, or a request for input, that no earlier step has taken.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub method: String,
    /// Passes over the messages for which this does not hold.
    #[serde(default, rename = "where")]
    pub filter: Map<String, Value>,
}

/// Expects no notification since the step before began.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Silence {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub seconds: f64,
    /// The default is any method.
    pub method: Option<String>,
    /// Only the messages for which this holds count.
    #[serde(default, rename = "where")]
    pub filter: Map<String, Value>,
}

/// The results that an actor gives from now on when the server asks for input, in either era.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Answer {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub elicitation: Option<Value>,
    pub sampling: Option<Value>,
    pub roots: Option<Value>,
}

/// Plays a role of the contract. Labels stand for markers and keys that are fresh in each run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Play {
    #[serde(rename = "as")]
    pub actor: Option<String>,
    pub role: RoleName,
    pub marker: Option<u32>,
    /// The default is the marker's label.
    pub key: Option<u32>,
    /// The marker of the write or proposal whose handle this uses.
    pub of: Option<u32>,
}

/// Runs a program, with no shell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub command: Vec<String>,
    #[serde(default)]
    pub env: Texts,
    #[serde(default)]
    pub stdin: String,
}

/// Looks at a file, after writing it if `write` is given.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub path: String,
    pub write: Option<String>,
}

/// Compares the outcome with the one that `--update` saved beside the scenario.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub name: String,
    /// The JSONPath of the part to compare. The default is all of it.
    pub of: Option<String>,
    /// The JSONPaths of volatile values, beside UUIDs, times and saved variables.
    #[serde(default)]
    pub redact: Vec<String>,
}

impl Scenario {
    /// Every step, those inside `parallel` included.
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(|step| [step].into_iter().chain(step.parallel.iter().flatten()))
    }

    /// The actor of a step that names none: the only one, or else an anonymous one.
    pub fn actor_or_default<'a>(&'a self, named: Option<&'a str>) -> &'a str {
        let only = self.actors.keys().next().filter(|_| self.actors.len() == 1);
        named.or(only.map(String::as_str)).unwrap_or("client")
    }
}

impl Step {
    /// Whether it looks at more of a reply than whether that is a refusal.
    pub fn reads_content(&self) -> bool {
        let is_about_content =
            |path: &String| !["$.isError", "$.error", "$.http"].iter().any(|start| path.starts_with(start));
        self.snapshot.is_some() || self.expect.keys().chain(self.save.values()).any(is_about_content)
    }

    /// `None` for a step that no actor takes, and `Some(None)` for one that names none.
    pub fn actor(&self) -> Option<Option<&str>> {
        let named = [
            self.call.as_ref().map(|verb| &verb.actor),
            self.request.as_ref().or(self.notify.as_ref()).map(|verb| &verb.actor),
            self.raw.as_ref().map(|verb| &verb.actor),
            self.subscribe.as_ref().map(|verb| &verb.actor),
            self.receive.as_ref().map(|verb| &verb.actor),
            self.silence.as_ref().map(|verb| &verb.actor),
            self.answer.as_ref().map(|verb| &verb.actor),
            self.play.as_ref().map(|verb| &verb.actor),
            self.check.as_ref().map(|_| &None),
        ];
        named.into_iter().flatten().next().map(Option::as_deref)
    }
}

impl Http {
    /// Each method that has been given a URL.
    pub fn methods(&self) -> impl Iterator<Item = (http::Method, &str)> {
        use http::Method;
        let all = [(Method::GET, &self.get), (Method::POST, &self.post), (Method::PUT, &self.put)];
        let all = all.into_iter().chain([(Method::PATCH, &self.patch), (Method::DELETE, &self.delete)]);
        all.filter_map(|(method, url)| Some((method, url.as_deref()?)))
    }
}

impl Answer {
    /// The capability, method and result of each answer that is given.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, &'static str, &Value)> {
        let all = INPUT_KINDS.into_iter().zip([&self.elicitation, &self.sampling, &self.roots]);
        all.filter_map(|((capability, method), result)| Some((capability, method, result.as_ref()?)))
    }
}
