//! Whether what one side says reaches the other unchanged.

use mcprove_core::catalogue::Level;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::message::{items, members};
use mcprove_core::wire::{List, Message, Revision};
use mcprove_net::transport::Outgoing;
use serde_json::{Value, json};

use crate::drivers::gateway::comparing::{Additions, require_same};
use crate::drivers::gateway::offer;
use crate::drivers::gateway::offer::{AWKWARD_TEXT, BASE64};
use crate::drivers::gateway::open_request::inside_characters;
use crate::drivers::gateway::running::RunningGateway;
use crate::drivers::plain_replies::text_result;
use crate::probes::at_most;

const SPLIT_TEXT: &str = "é € 😀 ü 語 🙂 ñ 한";
const META_KEY: &str = "dev.mcprove/trace";

/// The values that a careless copy drops or changes.
fn awkward_values() -> Value {
    json!({
        "null": null, "false": false, "zero": 0, "empty": "", "list": [], "object": {}, "digits": "007",
        "json": "{\"a\":1}", "fraction": 0.1, "safe": -9_007_199_254_740_991_i64, "text": AWKWARD_TEXT,
        "nested": [[null, { "camelCase": 1, "snake_case": 2, "_meta": null, "id": 0, "é": true }]],
    })
}

pub async fn tools_listed(gateway: &RunningGateway) -> CheckResult {
    if gateway.tools.items().any(|tool| offer::is_listing_of(offer::TOOL_ON_SECOND_PAGE, tool)) {
        return Ok(());
    }
    let expected = format!("`{}` too, from the second page of the server's list", offer::TOOL_ON_SECOND_PAGE);
    let actual =
        gateway.tools.shortfall().unwrap_or_else(|| format!("only {}", gateway.tools.names().join(", ")));
    Err(Violation::new(expected, actual).into())
}

pub async fn tools_whole(gateway: &RunningGateway) -> CheckResult {
    let front = gateway.client.revision();
    let revision = gateway.backend().listed_in().map_or(front, |back| back.min(front));
    for name in [offer::TOOL, offer::TOOL_ON_SECOND_PAGE] {
        let Some(listed) = gateway.tools.items().find(|tool| offer::is_listing_of(name, tool)) else {
            continue;
        };
        for (key, sent) in members(&offer::tool(name, revision)) {
            // A gateway may put the server's name into these.
            let is_extended =
                listed[key].as_str().zip(sent.as_str()).is_some_and(|(got, sent)| got.contains(sent));
            if key != "name" && !is_extended {
                require_same(&format!("{name}.{key}"), sent, &listed[key], Additions::Allowed)?;
            }
        }
    }
    Ok(())
}

/// Makes a whole call with this request, and gives the request as the server got it.
async fn passed_through(gateway: &RunningGateway, request: Outgoing) -> Result<Message, NotPassed> {
    let sent = gateway.send_outgoing(&gateway.client, request);
    let arrived = gateway.arrival(&sent).await?;
    gateway.finish_call(&sent, &arrived).await?;
    Ok(arrived.request)
}

fn with_note(gateway: &RunningGateway, note: &Value) -> Outgoing {
    let mut request = gateway.request(&gateway.client);
    request["params"]["arguments"]["note"] = note.clone();
    Outgoing::json(request)
}

pub async fn arguments(gateway: &RunningGateway) -> CheckResult {
    let note = awkward_values();
    let arrived = passed_through(gateway, with_note(gateway, &note)).await?;
    require_same("arguments.note", &note, &arrived.params()["arguments"]["note"], Additions::Forbidden)
}

/// Every kind of content that the revision has.
fn rich_result(revision: Revision) -> Value {
    let mut content = vec![
        json!({ "type": "text", "text": AWKWARD_TEXT, "annotations": { "audience": ["user"], "priority": 0.5 } }),
        json!({ "type": "text", "text": "" }),
        json!({ "type": "image", "mimeType": "image/png", "data": BASE64 }),
    ];
    for resource in items(&offer::resource_contents()) {
        content.push(json!({ "type": "resource", "resource": resource }));
    }
    if revision >= Revision::V2025_03_26 {
        content.push(json!({ "type": "audio", "mimeType": "audio/wav", "data": BASE64 }));
    }
    if revision < Revision::V2025_06_18 {
        return json!({ "content": content });
    }
    content.push(json!({ "type": "resource_link", "uri": "notes://shelf/first", "name": offer::RESOURCE }));
    content.push(json!({ "type": "text", "text": awkward_values().to_string() }));
    json!({ "content": content, "structuredContent": awkward_values() })
}

/// A gateway that joins several servers gives their resources URIs of its own.
fn without_uris(value: &Value) -> Value {
    match value {
        Value::Array(all) => all.iter().map(without_uris).collect(),
        Value::Object(all) => all
            .iter()
            .filter(|(key, _)| *key != "uri")
            .map(|(key, member)| (key, without_uris(member)))
            .collect(),
        other => other.clone(),
    }
}

pub async fn result(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    let given = rich_result(arrived.revision.min(gateway.client.revision()));
    arrived.reply(given.clone());
    let got = gateway.result(&sent).await?;
    require_same("content", &without_uris(&given["content"]), &got["content"], Additions::Allowed)?;
    match given.get("structuredContent") {
        Some(structured) => {
            require_same("structuredContent", structured, &got["structuredContent"], Additions::Forbidden)
        }
        None => Ok(()),
    }
}

pub async fn large_result(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    let given = text_result(&(0..1 << 17).map(|number| format!("{number:07} ")).collect::<String>());
    arrived.reply(given.clone());
    let reply = gateway.reply(&sent).await?;
    match reply.result() {
        Some(got) if !reply.is_refusal() => {
            require_same("content", &given["content"], &got["content"], Additions::Allowed)
        }
        _ => Err(Violation::new("the result", reply.to_string()).at_most(Level::Should).into()),
    }
}

pub async fn large_integer(gateway: &RunningGateway) -> CheckResult {
    const ODD_BEYOND_DOUBLES: u64 = (1 << 53) + 1;
    let note = json!({ "number": ODD_BEYOND_DOUBLES });
    let arrived = passed_through(gateway, with_note(gateway, &note)).await?;
    match &arrived.params()["arguments"]["note"]["number"] {
        got if *got == ODD_BEYOND_DOUBLES => Ok(()),
        got => {
            Err(Violation::new(format!("the argument {ODD_BEYOND_DOUBLES}"), format!("{got} at the server"))
                .into())
        }
    }
}

pub async fn request_meta(gateway: &RunningGateway) -> CheckResult {
    let meta = json!({ META_KEY: { "span": 7 } });
    let mut request = gateway.request(&gateway.client);
    request["params"]["_meta"][META_KEY] = meta[META_KEY].clone();
    let arrived = passed_through(gateway, Outgoing::json(request)).await?;
    require_same("params._meta", &meta, arrived.meta(), Additions::Allowed)
}

pub async fn result_meta(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    let mut given = text_result(&sent.key);
    given["_meta"] = json!({ META_KEY: { "span": 7 } });
    arrived.reply(given.clone());
    require_same("result._meta", &given["_meta"], &gateway.result(&sent).await?["_meta"], Additions::Allowed)
}

pub async fn tool_error(gateway: &RunningGateway) -> CheckResult {
    const CAUSE: &str = "The shelf is full";
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    let mut given = text_result(CAUSE);
    given["isError"] = true.into();
    arrived.reply(given);
    let reply = gateway.reply(&sent).await?;
    let violation =
        Violation::new(format!("a result with `isError` that says \"{CAUSE}\""), reply.to_string());
    if !reply.is_refusal() {
        Err(violation.into())
    } else if reply.result().is_none() || !reply.text().contains(CAUSE) {
        Err(violation.at_most(Level::Should).into())
    } else {
        Ok(())
    }
}

pub async fn protocol_error(gateway: &RunningGateway) -> CheckResult {
    const CAUSE: &str = "The shelf is locked";
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    let given = json!({ "code": 4711, "message": CAUSE, "data": { "until": "noon", "tries": 0 } });
    arrived.refuse(&given);
    let reply = gateway.reply(&sent).await?;
    let violation = Violation::new(format!("the server's error {given}"), reply.to_string());
    match reply.response().and_then(|response| response.error()) {
        // SDKs put the code before the message.
        Some(got) if got["message"].as_str().is_some_and(|text| text.contains(CAUSE)) => {
            let kept = json!({ "code": given["code"], "data": given["data"] });
            at_most(Level::Should, require_same("error", &kept, got, Additions::Allowed))
        }
        _ if reply.is_refusal() => Err(violation.at_most(Level::Should).into()),
        _ => Err(violation.into()),
    }
}

pub async fn split_request(gateway: &RunningGateway) -> CheckResult {
    let note = json!({ "text": SPLIT_TEXT });
    let whole = with_note(gateway, &note);
    let arrived =
        passed_through(gateway, Outgoing { chunking: inside_characters(whole.bytes()), ..whole }).await?;
    require_same("arguments.note", &note, &arrived.params()["arguments"]["note"], Additions::Allowed)
}

/// On HTTP, a JSON body and an event stream have a reader each.
pub async fn split_result(gateway: &RunningGateway) -> CheckResult {
    for is_stream in [false, true] {
        let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
        if is_stream {
            arrived.open_stream();
        }
        let given = text_result(SPLIT_TEXT);
        arrived.reply_split(given.clone());
        require_same(
            "content[0]",
            &given["content"][0],
            &gateway.result(&sent).await?["content"][0],
            Additions::Allowed,
        )?;
    }
    Ok(())
}

/// The gateway's entry for something of the server's, if it offers that kind.
async fn listed(gateway: &RunningGateway, list: List, name: &str) -> Result<Value, NotPassed> {
    if !gateway.client.declares(list.capability()) {
        return skip(&format!("the gateway offers no {}", list.capability()));
    }
    let listing = gateway.client.list(list).await;
    let found = listing.items().find(|item| offer::is_listing_of(name, item)).cloned();
    found.ok_or_else(|| {
        let actual =
            listing.shortfall().unwrap_or_else(|| format!("it lists [{}]", listing.names().join(", ")));
        // A gateway may offer some of its own, and none of its server's.
        Violation::new(format!("the server's `{name}` among the {}", list.capability()), actual)
            .at_most(Level::Should)
            .into()
    })
}

async fn result_of(gateway: &RunningGateway, method: &str, params: Value) -> Result<Value, NotPassed> {
    let outcome = gateway.client.ask(method, params).await;
    let result = outcome.reply().and_then(|reply| reply.result().cloned());
    result.ok_or_else(|| {
        Violation::new(format!("the server's result for `{method}`"), outcome.to_string()).into()
    })
}

pub async fn resource(gateway: &RunningGateway) -> CheckResult {
    let resource = listed(gateway, List::Resources, offer::RESOURCE).await?;
    let got = result_of(gateway, "resources/read", json!({ "uri": resource["uri"] })).await?;
    require_same("contents", &without_uris(&offer::resource_contents()), &got["contents"], Additions::Allowed)
}

pub async fn prompt(gateway: &RunningGateway) -> CheckResult {
    let prompt = listed(gateway, List::Prompts, offer::PROMPT).await?;
    let params = json!({ "name": prompt["name"], "arguments": { "topic": AWKWARD_TEXT } });
    let got = result_of(gateway, "prompts/get", params).await?;
    require_same(
        "messages",
        &offer::prompt_messages(&AWKWARD_TEXT.into()),
        &got["messages"],
        Additions::Allowed,
    )
}
