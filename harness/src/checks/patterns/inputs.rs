//! What a server asks of a client, in either era: elicitation and sampling.

use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, each, on_message,
        peer::{Peer, left_to_the_wire},
        skip,
        trial::Trial,
    },
    monitor::{Halt, Judged, Seen, Violation},
    session::{Actor, Session},
    wire::{
        Message, code,
        message::{INPUT_KINDS, items},
        shape,
    },
};

pub const CHECKS: &[Check] = &[
    on_message("elicitation.mode.declared", mode_declared),
    on_message("elicitation.form.fields", form_fields),
    on_message("elicitation.url.fields", url_fields),
    on_message("elicitation.url.https", url_is_https),
    on_message("elicitation.required-error.shape", required_error),
    on_message("sampling.tools.declared", sampling_tools_declared),
    on_message("sampling.include-context", context_declared),
    on_message("sampling.message.shape", message_shape),
    on_message("sampling.tool-results.alone", tool_results_alone),
    on_message("sampling.tool-results.matched", tool_results_matched),
    probe!("sampling.message.shape", supply_input, Calling, "survives.tool-calls"),
];

const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";

pub fn capability_for(input: &Value) -> Option<&'static str> {
    INPUT_KINDS.into_iter().find(|(_, method)| input["method"] == *method).map(|(capability, _)| capability)
}

fn mode_declared(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(ELICIT), |params| {
        let (mode, declared) =
            (params["mode"].as_str().unwrap_or("form"), seen.client_capabilities()?.get("elicitation")?);
        let is_declared = declared.get(mode).is_some() || mode == "form" && *declared == json!({});
        judge!(is_declared, "a mode that the client declared", "the mode {mode}")
    })
}

fn fits_revision(seen: &Seen<'_>, params: &Value) -> Judged {
    // 2026-07-28 embeds the same form, without `elicitationId`.
    let mut params = params.as_object()?.clone();
    if seen.revision.is_modern() {
        params.insert("elicitationId".into(), "".into());
    }
    let request = Message::new(json!({ "method": ELICIT, "params": params }));
    let checked = shape::check_message(seen.revision.min(crate::wire::Revision::NEWEST_LEGACY), &request)?;
    Some(checked.map_err(|problem| Violation::new(problem.expected.clone(), problem.to_string())))
}

fn form_fields(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(ELICIT).filter(|params| params["mode"] != "url"), |params| {
        fits_revision(seen, params)
    })
}

fn url_fields(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(ELICIT).filter(|params| params["mode"] == "url"), |params| {
        let is_url = params["url"].as_str().is_some_and(|url| url::Url::parse(url).is_ok());
        Some(fits_revision(seen, params)?.and(judge!(is_url, "a valid URL", "{}", params["url"])?))
    })
}

fn url_is_https(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(ELICIT), |params| {
        let url = url::Url::parse(params["url"].as_str()?).ok()?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        judge!(url.scheme() == "https" || is_local, "an https URL", "{url}")
    })
}

fn required_error(seen: &Seen<'_>) -> Judged {
    let error = seen.message.error().filter(|error| error["code"] == code::URL_ELICITATION_REQUIRED)?;
    let needed = items(&error["data"]["elicitations"]);
    let is_whole = !needed.is_empty()
        && needed.iter().all(|one| one["mode"] == "url" && one["elicitationId"].is_string());
    judge!(is_whole, "data.elicitations, each in url mode with an elicitationId", "{error}")
}

fn sampling_tools_declared(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(SAMPLE), |params| {
        let has_tools = params.get("tools").or(params.get("toolChoice")).is_some();
        judge!(
            !has_tools || seen.client_declares(&["sampling", "tools"])?,
            "no tools",
            "tools, without `sampling.tools`"
        )
    })
}

fn context_declared(seen: &Seen<'_>) -> Judged {
    each(seen.inputs_of(SAMPLE), |params| {
        let context = params["includeContext"].as_str().unwrap_or("none");
        judge!(
            context == "none" || seen.client_declares(&["sampling", "context"])?,
            "no context",
            "{context}, without `sampling.context`"
        )
    })
}

fn messages<'a>(seen: &Seen<'a>) -> impl Iterator<Item = &'a [Value]> {
    seen.inputs_of(SAMPLE).map(|params| items(&params["messages"]))
}

fn blocks_of<'a>(message: &'a Value, kind: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
    let blocks =
        message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
    blocks.iter().filter(move |block| kind.is_none_or(|kind| block["type"] == kind))
}

fn message_shape(seen: &Seen<'_>) -> Judged {
    each(messages(seen).flatten(), |message| {
        let is_whole =
            (message["role"] == "user" || message["role"] == "assistant") && !message["content"].is_null();
        judge!(is_whole, "content, and the role user or assistant", "{message}")
    })
}

fn tool_results_alone(seen: &Seen<'_>) -> Judged {
    each(messages(seen).flatten(), |message| {
        let results = Some(blocks_of(message, Some("tool_result")).count()).filter(|results| *results > 0)?;
        judge!(results == blocks_of(message, None).count(), "only tool results in their message", "{message}")
    })
}

fn tool_results_matched(seen: &Seen<'_>) -> Judged {
    each(messages(seen), |messages| {
        each(messages.iter().zip(1..), |(message, next)| {
            each(blocks_of(message, Some("tool_use")), |used| {
                let mut results =
                    messages.get(next).into_iter().flat_map(|next| blocks_of(next, Some("tool_result")));
                judge!(
                    results.any(|result| result["toolUseId"] == used["id"]),
                    "a result in the next message",
                    "none for {}",
                    used["id"]
                )
            })
        })
    })
}

/// The tools that refused or asked for input when the client declared nothing.
pub async fn tools_wanting_input(peer: &Peer) -> Result<Vec<&Trial>, Halt> {
    let wants = |trial: &&Trial| {
        trial.reply.as_ref().is_some_and(|reply| {
            let text = reply.text().to_lowercase();
            reply.error_code() == Some(code::MISSING_CAPABILITY)
                || reply.result().is_some_and(|result| result["resultType"] == "input_required")
                || reply.is_refusal()
                    && ["elicit", "sampling", "capabilit", "roots"].iter().any(|word| text.contains(word))
        })
    };
    let wanting: Vec<_> = peer.trials().await?.iter().filter(wants).collect();
    if wanting.is_empty() { skip("no tool that may be called asks for input") } else { Ok(wanting) }
}

/// A client that declares every kind of input, and declines what it can, so that nothing is approved.
pub async fn capable_session(peer: &Peer) -> Result<Session, Halt> {
    tools_wanting_input(peer).await?;
    let capabilities = INPUT_KINDS.map(|(name, _)| (name.to_owned(), json!({})));
    let actor = Actor { capabilities: capabilities.into_iter().collect(), ..Actor::default() };
    let session =
        if peer.revision().is_modern() { peer.session.shared_with(actor) } else { peer.open(actor).await? };
    let sample =
        json!({ "role": "assistant", "model": "mcprove", "content": { "type": "text", "text": "mcprove" } });
    for (method, answer) in
        [(ELICIT, json!({ "action": "decline" })), (SAMPLE, sample), ("roots/list", json!({ "roots": [] }))]
    {
        session.link().set_answer(method, answer);
    }
    Ok(session)
}

async fn supply_input(peer: &Peer) -> Outcome {
    let session = capable_session(peer).await?;
    for trial in tools_wanting_input(peer).await? {
        let params = trial.params(trial.arguments.clone());
        let call = session.send(session.request("tools/call", params.clone()));
        match call.reply(session.timeout).await {
            Ok(reply) => drop(session.supply_input("tools/call", &params, reply, |_| ()).await?),
            Err(_) => session.cancel(&call).await,
        }
    }
    if !peer.revision().is_modern() {
        session.close().await;
    }
    left_to_the_wire()
}
