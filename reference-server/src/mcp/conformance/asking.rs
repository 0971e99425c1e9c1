//! Gets input from the client: by requests in the legacy era, by round trips in the modern one.

use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{
    CreateMessageResult, CustomRequest, ElicitResult, ErrorCode, InputResponses, ListRootsResult,
    RequestStateCodec, SealOptions,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::forms::{self, Question};
use crate::defects::Defect;
use crate::mcp::exchange::Exchange;
use crate::mcp::revision::Revision;
use crate::mcp::{Answer, internal_error, invalid_params};

/// How long the client has for an answer.
const PATIENCE: Duration = Duration::from_secs(300);

/// What a modern client sends back.
pub(super) struct Retry {
    pub responses: Option<InputResponses>,
    pub state: Option<String>,
}

/// The answers so far. It travels sealed, bound to the caller and the request.
#[derive(Default, Serialize, Deserialize)]
struct Answers(Map<String, Value>);

pub(super) struct InputRequester(RequestStateCodec);

impl InputRequester {
    pub fn new() -> Self {
        Self(RequestStateCodec::new_unchecked(rand::random::<[u8; 32]>()))
    }

    /// Asks the fixture's questions, and hands `finish` a sentence with the answers.
    pub async fn ask_all(
        &self,
        exchange: &Exchange,
        fixture: &str,
        arguments: &Value,
        retry: Retry,
        finish: impl Fn(String) -> Value,
    ) -> Answer {
        let rounds = possible_rounds(exchange, fixture, arguments)?;
        if !exchange.revision.is_modern() {
            let mut answers = Answers::default();
            for (key, request) in rounds.iter().flatten() {
                answers.accept(key, request, &ask_now(exchange, request).await?)?;
            }
            return Ok(finish(answers.sentence(false)));
        }
        let owner = exchange.app.defects.unless(Defect::StateAnyUser, Some(&exchange.actor), None);
        let binding = json!([owner, fixture, arguments]).to_string();
        let mut answers = self.open(retry.state.as_deref(), &binding)?;
        let responses = retry.responses.unwrap_or_default();
        for round in rounds {
            for (key, request) in &round {
                if let Some(response) = responses.get(*key) {
                    answers.accept(key, request, response)?;
                }
            }
            let open = round.into_iter().filter(|(key, _)| !answers.0.contains_key(*key));
            let open: Map<_, _> = open.map(|(key, request)| (key.to_owned(), request)).collect();
            if !open.is_empty() {
                let options = SealOptions::new().associated_data(binding.as_bytes()).ttl(PATIENCE);
                let state = self.0.seal_json_with(&answers, &options).map_err(internal_error)?;
                return Ok(
                    json!({ "resultType": "input_required", "inputRequests": open, "requestState": state }),
                );
            }
        }
        Ok(finish(answers.sentence(retry.state.is_some())))
    }

    fn open(&self, state: Option<&str>, binding: &str) -> Result<Answers, ErrorData> {
        let opened = state.map(|state| self.0.open_json_with(state, binding.as_bytes())).transpose();
        Ok(opened
            .map_err(|_| invalid_params("requestState is altered, expired or another request's"))?
            .unwrap_or_default())
    }
}

impl Answers {
    fn accept(&mut self, key: &str, request: &Value, response: &Value) -> Result<(), ErrorData> {
        let fits = match capability(request) {
            "sampling" => CreateMessageResult::deserialize(response).is_ok(),
            "roots" => ListRootsResult::deserialize(response).is_ok(),
            _ => {
                let filled_in =
                    || jsonschema::is_valid(&request["params"]["requestedSchema"], &response["content"]);
                ElicitResult::deserialize(response).is_ok() && (response["action"] != "accept" || filled_in())
            }
        };
        if !fits {
            return Err(invalid_params(format!("the answer for {key} does not fit what was asked")));
        }
        self.0.insert(key.to_owned(), response.clone());
        Ok(())
    }

    fn sentence(&self, had_state: bool) -> String {
        format!("The client answered {}{}", json!(self.0), if had_state { " (state-ok)" } else { "" })
    }
}

fn capability(request: &Value) -> &str {
    request["method"].as_str().and_then(|method| method.split('/').next()).unwrap_or_default()
}

fn can_answer(exchange: &Exchange, fixture: &str, request: &Value) -> bool {
    let declared = &exchange.client_capabilities()[capability(request)];
    let since = if fixture.contains("_sep1") { Revision::V2025_11_25 } else { Revision::V2025_06_18 };
    let has_forms =
        exchange.revision >= since && (declared.get("form").is_some() || declared.get("url").is_none());
    declared.is_object() && (capability(request) != "elicitation" || has_forms)
}

/// The fixture's rounds, or -32021 if the client could not answer them.
fn possible_rounds(
    exchange: &Exchange,
    fixture: &str,
    arguments: &Value,
) -> Result<Vec<Vec<Question>>, ErrorData> {
    let mut rounds = forms::rounds(fixture, arguments);
    if fixture.ends_with("_capabilities") {
        for round in &mut rounds {
            round.retain(|(_, request)| can_answer(exchange, fixture, request));
        }
    }
    let beyond = rounds.iter().flatten().filter(|(_, request)| !can_answer(exchange, fixture, request));
    let missing: Map<_, _> = beyond.map(|(_, request)| (capability(request).to_owned(), json!({}))).collect();
    if missing.is_empty() {
        return Ok(rounds);
    }
    let message = format!("this needs the client capabilities {}", json!(missing));
    Err(ErrorData::new(
        ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
        message,
        Some(json!({ "requiredCapabilities": missing })),
    ))
}

async fn ask_now(exchange: &Exchange, request: &Value) -> Answer {
    let method = request["method"].as_str().unwrap_or_default();
    let asked = exchange
        .context
        .peer
        .send_request(CustomRequest::new(method, Some(request["params"].clone())).into());
    tokio::select! {
        response = asked => Ok(json!(response.map_err(internal_error)?)),
        () = tokio::time::sleep(PATIENCE) => Err(internal_error("the client did not answer")),
        () = exchange.context.ct.cancelled() => Err(internal_error("the request was cancelled")),
        () = exchange.app.closing.cancelled() => Err(internal_error("the server is shutting down")),
    }
}
