//! `mcprove verify --draft`: a first contract, of roles that have been seen to work.

use std::sync::Arc;
use std::time::Duration;

use mcprove_core::arguments::names::{has_any, stems};
use mcprove_core::arguments::{LearnedCall, fresh};
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::json::map_texts;
use mcprove_core::script::{Action, Contract, to_yaml};
use mcprove_core::state::experiments::{Effect, Operation, Reader};
use mcprove_core::template;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;
use serde_json::{Value, json};

use super::contract::try_once;
use super::guess;
use super::state::survey::Survey;
use crate::driver::in_newest_revision;
use crate::engine::Engine;

const SURVEY_TIME: Duration = Duration::from_secs(30);
/// How many pairs of a write and a read are tried.
const MAX_PAIRS: usize = 12;

pub async fn draft(target: &Target, settings: &Settings) -> Result<String, Error> {
    let write_text = async |engine: &Engine| {
        if !settings.permissions.allows_some_write() {
            let guessed = guess::of_tools(&engine.tools().await?, &settings.secrets);
            return guessed.ok_or_else(|| Error::Usage("no tool looks like a write that takes text".into()));
        }
        let contract = working_contract(engine, &Survey::take(engine, SURVEY_TIME).await?).await;
        let contract = contract.ok_or_else(|| {
            Error::Usage("no write that takes text shows in a read; --arg can help with its arguments".into())
        })?;
        Ok(format!(
            "# Each role has been run. verify calls these tools for real, so use scratch data.\n{}\
             # With two `actors`, you can add `isolation: {{ private: [write] }}` and `ownership: {{}}`.\n",
            to_yaml(&settings.secrets.redact_script(&contract))
        ))
    };
    Box::pin(in_newest_revision(target, settings, write_text)).await
}

/// The call as a role, with `${marker}` in place of the names that it brings in.
fn role(call: &LearnedCall, is_marked: bool, later: &[&LearnedCall]) -> Value {
    let step = call.step(later.iter().copied());
    let Action::Call(written) = step.action else { return Value::Null };
    let rename = |nonce: &str, label| {
        if is_marked && call.own_labels.contains(&label) {
            "${marker}".into()
        } else {
            fresh::name(nonce, label)
        }
    };
    let mut role = json!({ "call": written.tool });
    if !written.with.is_null() {
        role["with"] = map_texts(&written.with, &|text| fresh::renamed(text, rename));
    }
    if !step.save.is_empty() {
        role["save"] = json!(step.save);
    }
    role
}

/// `None` if the read needs more than the write's own set-up, and so cannot show all writes.
fn first_roles(write: &Operation, reader: &Reader) -> Option<Value> {
    let setup = &write.recipe.setup;
    let read = match reader {
        Reader::Tool(recipe) => {
            let fitted = recipe.fitted_to(setup, None, 1);
            if !fitted.setup.is_empty() {
                return None;
            }
            Some(fitted.call)
        }
        Reader::Resource(_) => None,
        Reader::ResourceList => return None,
    };
    let users: Vec<&LearnedCall> = write.recipe.calls().chain(&read).collect();
    let mut roles = json!({});
    if !setup.is_empty() {
        let shared_role = |call| {
            let mut shared = role(call, false, &users);
            shared["shared"] = true.into();
            shared
        };
        roles["setup"] = setup.iter().map(shared_role).collect();
    }
    roles["write"] = role(write.call(), true, &[]);
    roles["observe"] = read.map_or_else(
        || json!({ "read": template::literal_text(reader.name()) }),
        |read| role(&read, false, &[]),
    );
    Some(roles)
}

/// The contract with a role on the handle of its write, if the operation works on what that write makes.
fn with_role_on_handle(
    contract: &Value,
    name: &str,
    write: &Operation,
    operation: &Operation,
) -> Option<Value> {
    let made: Vec<LearnedCall> = write.recipe.calls().cloned().collect();
    let fitted = operation.recipe.fitted_to(&made, Some(write.call()), 1);
    if !fitted.setup.is_empty() {
        return None;
    }
    let mut contract = contract.clone();
    let mut role = role(&fitted.call, true, &[]);
    for link in fitted.call.links.iter().filter(|link| link.source == write.call().number) {
        let variable =
            if has_any(&stems(&link.pointer), "version revision rev etag") { "version" } else { "handle" };
        *role["with"].pointer_mut(&link.pointer)? = format!("${{{variable}}}").into();
        contract["roles"]["write"][variable] = json!(link.save);
    }
    contract["roles"][name] = role;
    contract["roles"]["write"].get("handle").is_some().then_some(contract)
}

async fn passes(engine: &Engine, contract: &Value, rule: RuleId) -> Option<bool> {
    try_once(engine, &Arc::new(Contract::of(contract, &Default::default()).ok()?), rule).await
}

fn with_promise(contract: &Value, promise: &str) -> Value {
    let mut more = contract.clone();
    more["promises"][promise] = json!({});
    more
}

async fn working_contract(engine: &Engine, survey: &Survey) -> Option<Value> {
    let mut writes: Vec<&Operation> = survey
        .operations
        .iter()
        .filter(|write| write.effect == Effect::Creates && write.limit.is_none())
        .collect();
    writes.sort_by_key(|write| write.recipe.setup.len());
    let pairs = writes.iter().flat_map(|write| {
        write.seen_by.iter().filter_map(move |reader| Some((*write, first_roles(write, reader)?)))
    });
    for (write, roles) in pairs.take(MAX_PAIRS) {
        let contract = json!({ "contract": 1, "roles": roles, "promises": { "no-lost-writes": {} } });
        if passes(engine, &contract, RuleId::NoLostWritesAcknowledged).await.is_some() {
            return Some(with_further_promises(engine, survey, write, contract).await);
        }
    }
    None
}

/// Adds what the server is seen to keep to when calls come one after the other.
async fn with_further_promises(
    engine: &Engine,
    survey: &Survey,
    write: &Operation,
    mut contract: Value,
) -> Value {
    let mut candidates = vec![(with_promise(&contract, "uniqueness"), RuleId::UniquenessRepeat)];
    if let Some(argument) = write.key_argument() {
        let mut keyed = with_promise(&contract, "idempotency");
        keyed["roles"]["write"]["with"][argument] = "${key}".into();
        candidates.push((keyed, RuleId::IdempotencyRetry));
    }
    for (candidate, rule) in candidates {
        if passes(engine, &candidate, rule).await == Some(true) {
            contract = candidate;
        }
    }
    for update in survey.operations.iter().filter(|update| update.effect == Effect::Replaces) {
        if let Some(candidate) = with_role_on_handle(&contract, "update", write, update)
            .map(|more| with_promise(&more, "versions"))
            && passes(engine, &candidate, RuleId::VersionsStale).await == Some(true)
        {
            contract = candidate;
            break;
        }
    }
    let mut stored = contract.clone();
    stored["storage"] = json!({ "persistent": true });
    if survey.can_kill() && passes(engine, &stored, RuleId::NoLostWritesAfterRestart).await == Some(true) {
        contract = stored;
    }
    contract
}
