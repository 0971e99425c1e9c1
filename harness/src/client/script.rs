//! A server script: a scenario whose steps say how the server behaves, and what the client must then do.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Error, catalogue,
    scenario::{expect, format::Finding},
    target::duration,
    transport::Transport,
    wire::Revision,
    yaml::{self, Spot},
};

/// How the scripted server of `mcprove client` departs from a plain one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// The format version.
    pub scenario: u64,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub revisions: Vec<Revision>,
    #[serde(default)]
    pub transports: Vec<Transport>,
    /// Reports the result under this rule instead of `scenario.steps`.
    pub finding: Option<Finding>,
    pub steps: Vec<Step>,
    /// The file, or nothing for a built-in case.
    #[serde(skip)]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub serve: Option<Serve>,
    pub client: Option<Demands>,
}

/// The answer to some requests. The first step that fits a request answers it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Serve {
    /// A JSON-RPC method, `GET`, `DELETE`, or `*` for anything. The default is every request.
    pub on: Option<String>,
    /// Assertions on the message, to which `text`, `path` and `headers` are added.
    #[serde(rename = "where")]
    pub filter: Map<String, Value>,
    /// How many requests it answers. The default is all.
    pub times: Option<u32>,
    /// Members that replace those of the plain result; `null` removes one.
    pub result: Map<String, Value>,
    pub error: Option<Value>,
    /// Messages that come before the response. After a request, the server waits for the client's answer.
    pub before: Vec<Value>,
    /// Answers with an event stream, in which each message is spelled like this.
    pub sse: Option<String>,
    /// Spells the body, or on stdio each message, like this.
    pub text: Option<String>,
    pub status: Option<u16>,
    /// `null` removes one.
    pub headers: BTreeMap<String, Option<String>>,
    /// Starts a new write after each of these, or inside it if it is one character of several bytes.
    pub cut_at: Vec<String>,
    /// Writes this many bytes at a time.
    pub chunk: Option<std::num::NonZeroUsize>,
    /// Waits this many seconds first.
    pub delay: Option<f64>,
    /// What follows the last byte.
    pub then: Then,
    /// Sends nothing at all, not even a status, before `then`.
    pub mute: bool,
    /// This request, and all that follows in its session, is answered with 404.
    pub expire: bool,
    /// From now on every connection is cut.
    pub down: bool,
    /// A line that a stdio server prints on stderr when it starts.
    pub stderr: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Then {
    /// The response ends in good order.
    #[default]
    End,
    /// The connection drops; on stdio the server exits.
    Cut,
    /// The connection stays open and silent.
    Hang,
}

/// What must hold once the client has run. `$` is `{status, output, calls, requests, input_closed}`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Demands {
    pub outcome: Wanted,
    /// Unless these hold, the case is skipped.
    pub given: Map<String, Value>,
    pub expect: Map<String, Value>,
    /// What `expect` means, for the report.
    pub says: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Wanted {
    /// The input is legal, so the client prints the marker and no new error.
    #[default]
    Ok,
    /// The server failed: the client recovers or says so, and does not hang.
    Any,
    /// The server is silent, so the client may wait for as long as it likes.
    Patient,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (value, spot) = yaml::read(path)?;
        let mut script = Self::of(&value, &spot)?;
        if script.name.is_empty() {
            script.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(Self { file: Some(path.display().to_string()), ..script })
    }

    pub fn of(value: &Value, spot: &Spot) -> Result<Self, Error> {
        spot.require_version(value, "scenario")?;
        let script: Self = spot.typed(value)?;
        if script.finding.as_ref().is_some_and(|finding| catalogue::rule(&finding.id).is_none()) {
            return Err(spot.inner("finding").refusal("there is no such rule; see `mcprove list`"));
        }
        for (at, step) in script.steps.iter().enumerate() {
            step.validate().map_err(|why| spot.inner("steps").inner(at).refusal(&why))?;
        }
        Ok(script)
    }

    pub fn serves(&self) -> impl Iterator<Item = &Serve> {
        self.steps.iter().filter_map(|step| step.serve.as_ref())
    }

    pub fn demands(&self) -> Demands {
        self.steps.iter().find_map(|step| step.client.clone()).unwrap_or_default()
    }

    pub fn id(&self) -> &'static str {
        self.finding
            .as_ref()
            .and_then(|finding| catalogue::rule(&finding.id))
            .map_or("scenario.steps", |rule| rule.id)
    }
}

impl Step {
    fn validate(&self) -> Result<(), String> {
        let mut assertions: Vec<_> =
            self.client.iter().flat_map(|demands| demands.given.iter().chain(&demands.expect)).collect();
        if let Some(serve) = &self.serve {
            assertions.extend(&serve.filter);
            serve.delay.map(duration).transpose()?;
            serve.status.map(http::StatusCode::from_u16).transpose().map_err(|_| "that is no HTTP status")?;
            let known = |name: &str| match super::scripted::VARIABLES.contains(&name) {
                true => Ok(Value::Null),
                false => Err(format!(
                    "there is no variable `{name}`{}",
                    crate::typo::suggestion(name, super::scripted::VARIABLES)
                )),
            };
            crate::template::expand(
                &serde_json::json!([serve.result, serve.error, serve.before, serve.sse, serve.text]),
                &known,
            )?;
        }
        assertions.into_iter().try_for_each(|(path, wanted)| expect::validate(path, wanted))
    }
}
