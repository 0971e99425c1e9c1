//! A server script: a scenario whose steps say how the server behaves, and what the client must then do.

use std::collections::BTreeMap;
use std::path::Path;

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::expect;
use super::oauth::OAuthScript;
use super::reading::is_default;
use super::scenario::FindingLabel;
use crate::catalogue::RuleId;
use crate::error::Error;
use crate::seconds::duration;
use crate::wire::{Revision, Transport};
use crate::yaml::Span;
use crate::{template, typo, yaml};

/// What the scripted server fills in.
const VARIABLES: [&str; 10] =
    ["marker", "id", "arguments", "token", "revision", "message", "pretty", "long", "longish", "tool"];

/// How the scripted server of `mcprove client` departs from a plain one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerScript {
    /// The format version.
    pub scenario: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revisions: Vec<Revision>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub transports: Vec<Transport>,
    /// Reports the result under this rule instead of `scenario.steps`.
    #[serde(skip_serializing_if = "is_default")]
    pub finding: Option<FindingLabel>,
    pub steps: Vec<ServerStep>,
    /// The file, or nothing for a built-in case.
    #[serde(skip)]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerStep {
    #[serde(skip_serializing_if = "is_default")]
    pub oauth: Option<OAuthScript>,
    #[serde(skip_serializing_if = "is_default")]
    pub serve: Option<Serve>,
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<Demands>,
}

/// The answer to some requests. The first step that fits a request answers it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Serve {
    /// A JSON-RPC method, `GET`, `DELETE`, `POST` for one that carries no JSON-RPC, or `*` for anything. The default is every request.
    #[serde(skip_serializing_if = "is_default")]
    pub on: Option<String>,
    /// Assertions on the message, to which `text`, `path`, `form`, `headers` and `endpoint` are added.
    #[serde(rename = "where", skip_serializing_if = "is_default")]
    pub filter: Map<String, Value>,
    /// How many requests it answers. The default is all.
    #[serde(skip_serializing_if = "is_default")]
    pub times: Option<u32>,
    /// Members that replace those of the plain result; `null` removes one.
    #[serde(skip_serializing_if = "is_default")]
    pub result: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<Value>,
    /// Messages that come before the response. After a request, the server waits for the client's answer.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Vec<Value>,
    /// Answers with an event stream, in which each message is spelled like this.
    #[serde(skip_serializing_if = "is_default")]
    pub sse: Option<String>,
    /// Spells the body, or on stdio each message, like this.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// `null` removes one.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, Option<String>>,
    /// Starts a new write after each of these, or inside it if it is one character of several bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_at: Vec<String>,
    /// Writes this many bytes at a time.
    #[serde(skip_serializing_if = "is_default")]
    pub chunk: Option<std::num::NonZeroUsize>,
    /// Waits this many seconds first.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: Option<f64>,
    /// What follows the last byte.
    #[serde(skip_serializing_if = "is_default")]
    pub then: Then,
    /// Sends nothing at all, not even a status, before `then`.
    #[serde(skip_serializing_if = "is_default")]
    pub mute: bool,
    /// This request, and all that follows in its session, is answered with 404.
    #[serde(skip_serializing_if = "is_default")]
    pub expire: bool,
    /// From now on every connection is cut.
    #[serde(skip_serializing_if = "is_default")]
    pub down: bool,
    /// A line that a stdio server prints on stderr when it starts.
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Demands {
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: ClientOutcome,
    /// Unless these hold, the case is skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub given: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Map<String, Value>,
    /// What `expect` means, for the report.
    #[serde(skip_serializing_if = "is_default")]
    pub says: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientOutcome {
    /// The input is legal, so the client prints the marker and no new error.
    #[default]
    Ok,
    /// The server failed: the client recovers or says so, and does not hang.
    Any,
    /// The server is silent, so the client may wait for as long as it likes.
    Patient,
    /// The server is not to be trusted, so the client may end in any way, and only `expect` counts.
    Stops,
}

impl ServerScript {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let (value, span) = yaml::read(path)?;
        let mut script = Self::of(&value, &span)?;
        if script.name.is_empty() {
            script.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(Self { file: Some(path.display().to_string()), ..script })
    }

    pub fn of(value: &Value, span: &Span) -> Result<Self, Error> {
        span.require_version(value, "scenario")?;
        let script: Self = span.typed(value)?;

        for (at, step) in script.steps.iter().enumerate() {
            step.validate().map_err(|why| span.inner("steps").inner(at).error(&why))?;
        }
        Ok(script)
    }

    pub fn serves(&self) -> impl Iterator<Item = &Serve> {
        self.steps.iter().filter_map(|step| step.serve.as_ref())
    }

    pub fn oauth(&self) -> Option<&OAuthScript> {
        self.steps.iter().find_map(|step| step.oauth.as_ref())
    }

    pub fn demands(&self) -> Demands {
        self.steps.iter().find_map(|step| step.client.clone()).unwrap_or_default()
    }

    pub fn rule(&self) -> RuleId {
        self.finding.as_ref().map_or(RuleId::ScenarioSteps, |finding| finding.id)
    }
}

impl ServerStep {
    fn validate(&self) -> Result<(), Error> {
        let mut assertions: Vec<_> =
            self.client.iter().flat_map(|demands| demands.given.iter().chain(&demands.expect)).collect();
        self.oauth.as_ref().and_then(|oauth| oauth.refresh_delay).map(duration).transpose()?;
        if let Some(serve) = &self.serve {
            assertions.extend(&serve.filter);
            serve.delay.map(duration).transpose()?;
            if serve.status.is_some_and(|status| StatusCode::from_u16(status).is_err()) {
                return Err(Error::Usage("that is no HTTP status".into()));
            }
            let known = |name: &str| {
                if VARIABLES.contains(&name) {
                    return Ok(Value::Null);
                }
                Err(Error::Usage(format!(
                    "there is no variable `{name}`{}",
                    typo::suggestion(name, VARIABLES)
                )))
            };
            template::expand(
                &serde_json::json!([
                    serve.result,
                    serve.error,
                    serve.before,
                    serve.sse,
                    serve.text,
                    serve.stderr
                ]),
                &known,
            )?;
        }
        assertions.into_iter().try_for_each(|(path, wanted)| expect::validate(path, wanted))
    }
}
