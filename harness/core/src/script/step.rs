//! One step of a scenario. The comments here become the descriptions in the JSON Schema.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::actions::{
    FileAccess, HttpRequest, InputAnswers, Play, ProgramRun, PromiseName, RawInput, Receive, RpcMessage,
    ServerAction, Silence, Subscribe, ToolCall,
};
use super::reading::is_default;
use super::save::Save;
use crate::catalogue::{Family, RuleId};
use crate::shard::stable_hash;
use crate::template;
use crate::wire::message::members;
use crate::wire::{Message, keys};
use crate::yaml::Span;

/// One action, and what must hold for its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = with_actor)]
pub struct Step {
    #[serde(flatten)]
    pub action: Action,
    /// Goes on at once; `await` or `cancel` takes this name.
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<String>,
    /// Sends the request and loses its reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drop: bool,
    /// The default is `ok`, or any answer where `expect` looks at `$.error`, `$.isError` or a status.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<ExpectedOutcome>,
    /// For each JSONPath, a value or matchers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expect: Map<String, Value>,
    /// For each variable, where its value is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub save: BTreeMap<String, Save>,
    /// For `parallel`: how many of its steps must succeed, as a number or matchers.
    #[serde(skip_serializing_if = "is_default")]
    pub ok: Option<Value>,
    /// For `judge` with a `state.` rule: the calls and requests that show the state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Vec<Step>,
    /// For the `state.` rules that compare releases: the command line or URL of the previous one.
    #[serde(skip_serializing_if = "is_default")]
    pub against: Option<String>,
    /// A latency budget.
    #[serde(skip_serializing_if = "is_default")]
    pub within_ms: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: Option<SnapshotSpec>,
    /// Its place among all steps, those inside `parallel` included.
    #[serde(skip)]
    pub number: u64,
    /// What a baseline knows it by: its action, and how many equal ones come before it.
    #[serde(skip)]
    pub identity: String,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Call(ToolCall),
    Request(RpcMessage),
    Notify(RpcMessage),
    Raw(RawInput),
    Http(HttpRequest),
    /// Steps that start at the same moment.
    Parallel(Vec<Step>),
    /// Waits for the step that was started under this name.
    Await(String),
    /// Cancels the step that was started under this name.
    Cancel(String),
    /// Drops this actor's connection. Its next step opens a new one.
    Disconnect(String),
    Server(ServerAction),
    Subscribe(Subscribe),
    Receive(Receive),
    Silence(Silence),
    Answer(InputAnswers),
    /// Runs the catalogue's check of this id.
    Check(#[schemars(with = "String")] RuleId),
    Play(Play),
    /// Applies a `state.` rule to the steps above, or the contract's promise, or one rule of it, to the `play` steps above.
    Judge(#[schemars(with = "String")] PromiseName),
    /// Runs `mcprove verify` with this contract file.
    Verify(String),
    Run(ProgramRun),
    File(FileAccess),
    /// Waits this many seconds.
    Pause(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExpectedOutcome {
    Ok,
    /// A JSON-RPC error, `isError`, an HTTP error or a command's failure.
    Refused,
    /// Anything, even silence, as long as the server lives on.
    Any,
}

/// Compares the outcome with the one that `--update` saved beside the scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SnapshotSpec {
    pub name: String,
    /// The JSONPath of the part to compare. The default is all of it.
    #[serde(skip_serializing_if = "is_default")]
    pub of: Option<String>,
    /// The JSONPaths of volatile values, beside UUIDs, times and saved variables.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redact: Vec<String>,
}

/// `as` may stand beside the action as well as inside it.
fn with_actor(schema: &mut schemars::Schema) {
    if let Some(properties) = schema.get_mut("properties") {
        properties["as"] = json!({ "type": "string", "description": "The actor who takes the step." });
    }
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self {
            action,
            start: None,
            drop: false,
            outcome: None,
            expect: Map::new(),
            save: BTreeMap::new(),
            ok: None,
            reads: Vec::new(),
            against: None,
            within_ms: None,
            snapshot: None,
            number: 0,
            identity: String::new(),
            span: Span::default(),
        }
    }
}

impl Step {
    /// A call that may end in any way, as long as the server lives on. Its name and arguments stay text.
    pub fn call(tool: &str, arguments: &Value) -> Self {
        let with = if *arguments == json!({}) { Value::Null } else { template::literal(arguments) };
        let call = ToolCall { tool: template::literal_text(tool), with, ..ToolCall::default() };
        Self { outcome: Some(ExpectedOutcome::Any), ..Action::Call(call).into() }
    }

    /// The step that sends a recorded request again, without what the session adds by itself.
    pub fn repeating(request: &Message) -> Self {
        let mut params = request.params().clone();
        let meta = params.as_object_mut().and_then(|params| params.shift_remove("_meta")).unwrap_or_default();
        let mut meta = template::literal(&meta).as_object().cloned().unwrap_or_default();
        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/") || key == keys::LOG_LEVEL);
        // The same request in two runs is then the same step.
        if let Some(token) = meta.get_mut("progressToken") {
            *token = "progress".into();
        }
        let is_plain_call =
            request.is("tools/call") && members(&params).all(|(key, _)| key == "name" || key == "arguments");
        let mut step = Self::call(request.subject().unwrap_or_default(), &params["arguments"]);
        match &mut step.action {
            Action::Call(call) if is_plain_call && request.subject().is_some() => call.meta = meta,
            action => {
                let method = template::literal_text(request.method().unwrap_or_default());
                let params = if params == json!({}) { Value::Null } else { template::literal(&params) };
                *action = Action::Request(RpcMessage { method, params, meta, ..RpcMessage::default() });
            }
        }
        step
    }

    pub fn parallel_steps(&self) -> &[Self] {
        if let Action::Parallel(steps) = &self.action { steps } else { &[] }
    }

    /// The same action, with no demand on what comes of it.
    pub fn with_any_outcome(&self) -> Self {
        Self { outcome: Some(ExpectedOutcome::Any), save: self.save.clone(), ..self.action.clone().into() }
    }

    /// The `state.` rule that it judges by.
    pub fn state_rule(&self) -> Option<RuleId> {
        match self.action {
            Action::Judge(PromiseName::Rule(rule)) if rule.family() == Family::State => Some(rule),
            _ => None,
        }
    }

    /// Whether it looks at more of a reply than whether that is a refusal.
    pub fn reads_content(&self) -> bool {
        let is_about_content =
            |path: &String| !["$.isError", "$.error", "$.http"].iter().any(|start| path.starts_with(start));
        self.snapshot.is_some()
            || self.expect.keys().chain(self.save.values().map(Save::path)).any(is_about_content)
    }

    /// Whether its assertions look at how the step failed, so that a failure is no surprise.
    pub fn expects_failure(&self) -> bool {
        let is_call = matches!(self.action, Action::Call(_) | Action::Request(_) | Action::Await(_));
        let is_about_failure = |(path, wanted): (&String, &Value)| {
            let names_error =
                path.split(['.', '[', ']', '\'', '"']).any(|key| key == "error" || key == "isError");
            // A failure does not hold a given value in a given field by chance.
            let is_content =
                path == "$.text" || path.starts_with("$.json.") || path.starts_with("$.structuredContent.");
            names_error
                || path == "$"
                || path.starts_with("$.http")
                || is_content && (wanted.is_string() || *wanted == false)
        };
        !self.expect.is_empty() && (!is_call || self.expect.iter().any(is_about_failure))
    }

    /// Whether it asserts on the HTTP status, which it must then get as it came.
    pub fn reads_status(&self) -> bool {
        self.expect.keys().any(|path| path.starts_with("$.http") || path.starts_with("$.status"))
    }

    /// Who takes the step over MCP: `None` if nobody does, and `Some(None)` if it names no actor.
    pub fn actor(&self) -> Option<Option<&str>> {
        match &self.action {
            Action::Call(ToolCall { actor, .. })
            | Action::Request(RpcMessage { actor, .. })
            | Action::Notify(RpcMessage { actor, .. })
            | Action::Raw(RawInput { actor, .. })
            | Action::Subscribe(Subscribe { actor, .. })
            | Action::Receive(Receive { actor, .. })
            | Action::Silence(Silence { actor, .. })
            | Action::Answer(InputAnswers { actor, .. })
            | Action::Play(Play { actor, .. }) => Some(actor.as_deref()),
            Action::Check(_) => Some(None),
            _ => None,
        }
    }

    /// The actor that the step names in any way.
    pub fn named_actor(&self) -> Option<&str> {
        match &self.action {
            Action::Disconnect(actor) => Some(actor),
            Action::Http(request) => request.actor.as_deref(),
            _ => self.actor()?,
        }
    }
}

impl Action {
    fn actor_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::Call(ToolCall { actor, .. })
            | Self::Request(RpcMessage { actor, .. })
            | Self::Notify(RpcMessage { actor, .. })
            | Self::Raw(RawInput { actor, .. })
            | Self::Http(HttpRequest { actor, .. })
            | Self::Subscribe(Subscribe { actor, .. })
            | Self::Receive(Receive { actor, .. })
            | Self::Silence(Silence { actor, .. })
            | Self::Answer(InputAnswers { actor, .. })
            | Self::Play(Play { actor, .. }) => Some(actor),
            _ => None,
        }
    }

    /// Its key in a file, and what stands under that.
    pub fn written(&self) -> (String, Value) {
        let written = serde_json::to_value(self).unwrap_or_default();
        members(&written).next().map(|(verb, value)| (verb.clone(), value.clone())).unwrap_or_default()
    }

    pub(super) fn fingerprint(&self) -> String {
        let (verb, mut value) = self.written();
        value.sort_all_objects();
        format!("{verb} {:08x}", stable_hash(&value.to_string()) as u32)
    }
}

/// By hand, since `flatten` would lose both the place of a mistake and the refusal of an unknown key.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum StepKey {
    Call,
    Request,
    Notify,
    Raw,
    Http,
    Parallel,
    Await,
    Cancel,
    Disconnect,
    Server,
    Subscribe,
    Receive,
    Silence,
    Answer,
    Check,
    Play,
    Judge,
    Verify,
    Run,
    File,
    Pause,
    Start,
    Drop,
    Outcome,
    Expect,
    Save,
    Ok,
    Reads,
    Against,
    As,
    WithinMs,
    Snapshot,
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step, such as `call: { tool: NAME }`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let mut step = Step::from(Action::Pause(0.0));
        let mut actions = Vec::new();
        let mut actor: Option<String> = None;
        while let Some(key) = map.next_key()? {
            match key {
                StepKey::Call => actions.extend(map.next_value::<Option<_>>()?.map(Action::Call)),
                StepKey::Request => actions.extend(map.next_value::<Option<_>>()?.map(Action::Request)),
                StepKey::Notify => actions.extend(map.next_value::<Option<_>>()?.map(Action::Notify)),
                StepKey::Raw => actions.extend(map.next_value::<Option<_>>()?.map(Action::Raw)),
                StepKey::Http => actions.extend(map.next_value::<Option<_>>()?.map(Action::Http)),
                StepKey::Parallel => actions.extend(map.next_value::<Option<_>>()?.map(Action::Parallel)),
                StepKey::Await => actions.extend(map.next_value::<Option<_>>()?.map(Action::Await)),
                StepKey::Cancel => actions.extend(map.next_value::<Option<_>>()?.map(Action::Cancel)),
                StepKey::Disconnect => actions.extend(map.next_value::<Option<_>>()?.map(Action::Disconnect)),
                StepKey::Server => actions.extend(map.next_value::<Option<_>>()?.map(Action::Server)),
                StepKey::Subscribe => actions.extend(map.next_value::<Option<_>>()?.map(Action::Subscribe)),
                StepKey::Receive => actions.extend(map.next_value::<Option<_>>()?.map(Action::Receive)),
                StepKey::Silence => actions.extend(map.next_value::<Option<_>>()?.map(Action::Silence)),
                StepKey::Answer => actions.extend(map.next_value::<Option<_>>()?.map(Action::Answer)),
                StepKey::Check => actions.extend(map.next_value::<Option<_>>()?.map(Action::Check)),
                StepKey::Play => actions.extend(map.next_value::<Option<_>>()?.map(Action::Play)),
                StepKey::Judge => actions.extend(map.next_value::<Option<_>>()?.map(Action::Judge)),
                StepKey::Verify => actions.extend(map.next_value::<Option<_>>()?.map(Action::Verify)),
                StepKey::Run => actions.extend(map.next_value::<Option<_>>()?.map(Action::Run)),
                StepKey::File => actions.extend(map.next_value::<Option<_>>()?.map(Action::File)),
                StepKey::Pause => actions.extend(map.next_value::<Option<_>>()?.map(Action::Pause)),
                StepKey::Start => step.start = map.next_value()?,
                StepKey::Drop => step.drop = map.next_value()?,
                StepKey::Outcome => step.outcome = map.next_value()?,
                StepKey::Expect => step.expect = map.next_value()?,
                StepKey::Save => step.save = map.next_value()?,
                StepKey::Ok => step.ok = map.next_value()?,
                StepKey::Reads => step.reads = map.next_value()?,
                StepKey::Against => step.against = map.next_value()?,
                StepKey::As => actor = map.next_value()?,
                StepKey::WithinMs => step.within_ms = map.next_value()?,
                StepKey::Snapshot => step.snapshot = map.next_value()?,
            }
        }
        match <[Action; 1]>::try_from(actions).map_err(|all| all.first().map(Action::written)) {
            Ok([mut action]) => {
                match (action.actor_mut(), actor) {
                    (_, None) => {}
                    (Some(own @ None), named) => *own = named,
                    (Some(_), _) => return Err(A::Error::custom("this step names its actor twice")),
                    (None, _) => return Err(A::Error::custom("no actor takes this step, so it has no `as`")),
                }
                Ok(Step { action, ..step })
            }
            Err(None) => Err(A::Error::custom("this step has no action, such as `call`")),
            Err(Some((first, _))) => {
                Err(A::Error::custom(format!("a step has one action, and this has `{first}` already")))
            }
        }
    }
}
