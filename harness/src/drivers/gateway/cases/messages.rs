//! Ids, and the messages that go with a call: progress, cancellation and the server's own requests.

use mcprove_core::catalogue::Level;
use mcprove_core::sync::unique_number;
use mcprove_core::violation::{Cause, CheckResult, NotPassed, Violation, skip};
use mcprove_core::wire::message::members;
use mcprove_core::wire::{Id, Message, Revision, message};
use mcprove_net::session::BRIEFLY;
use serde_json::{Value, json};

use crate::drivers::gateway::comparing::{Additions, require_same};
use crate::drivers::gateway::open_request::OpenRequest;
use crate::drivers::gateway::running::{RunningGateway, SentCall, poll_until, received};
use crate::probes::at_most;

/// Names the id or token that a failure was about.
fn about(result: CheckResult, what: String) -> CheckResult {
    match result {
        Err(NotPassed::Fail(violation)) => {
            Err(Violation { actual: format!("with {what}, {}", violation.actual), ..violation }.into())
        }
        other => other,
    }
}

pub async fn ids(gateway: &RunningGateway) -> CheckResult {
    for id in [
        json!(0),
        json!(-1),
        json!(9_007_199_254_740_991_u64),
        json!("4000000000"),
        json!("a:b/é"),
        json!(""),
    ] {
        let result = about(call_with_id(gateway, &id).await, format!("the id {id}"));
        // It is legal, but no client sends it.
        if id == "" { at_most(Level::Should, result)? } else { result? }
    }
    Ok(())
}

async fn call_with_id(gateway: &RunningGateway, id: &Value) -> CheckResult {
    let mut request = gateway.request(&gateway.client);
    request["id"] = id.clone();
    let sent = gateway.send(&gateway.client, request);
    gateway.finish_call(&sent, &gateway.arrival(&sent).await?).await?;
    match &gateway.reply(&sent).await?.json()["id"] {
        got if Id::of(got) == Id::of(id) => Ok(()),
        got => {
            Err(Violation::new("a response under the same id", format!("the response has the id {got}"))
                .into())
        }
    }
}

pub async fn progress(gateway: &RunningGateway) -> CheckResult {
    for token in [json!("progress-of-call"), json!(0)] {
        about(progress_with_token(gateway, &token).await, format!("the token {token}"))?;
    }
    Ok(())
}

async fn progress_with_token(gateway: &RunningGateway, token: &Value) -> CheckResult {
    const PROGRESS: u64 = 40;
    let mut request = gateway.request(&gateway.client);
    request["params"]["_meta"]["progressToken"] = token.clone();
    let sent = gateway.send(&gateway.client, request);
    let arrived = gateway.arrival(&sent).await?;
    let find = || {
        received(&gateway.client, |got| {
            got.is("notifications/progress") && got.params()["progressToken"] == *token
        })
    };
    let has_token = arrived.send_progress(PROGRESS);
    let in_time = if has_token { gateway.passed_on(find).await } else { None };
    gateway.finish_call(&sent, &arrived).await?;
    let actual = match in_time {
        Some(got) => {
            return require_same(
                "params",
                &json!({ "progress": PROGRESS, "total": 100 }),
                got.params(),
                Additions::Allowed,
            );
        }
        None if !has_token => "the call reached the server with no `progressToken`",
        None if find().is_some() => "it came only with the result",
        None => "none came",
    };
    Err(Violation::new("the server's progress while the call is running", actual).into())
}

pub async fn cancellation(gateway: &RunningGateway) -> CheckResult {
    for id in [json!(unique_number()), json!("call-to-cancel")] {
        let mut request = gateway.request(&gateway.client);
        request["id"] = id.clone();
        let sent = gateway.send(&gateway.client, request);
        let arrived = gateway.arrival(&sent).await?;
        arrived.open_stream();
        gateway.client.cancel(&sent.pending).await;
        let is_passed_on =
            gateway.passed_on(|| gateway.backend().is_cancelled(&arrived).then_some(())).await.is_some();
        sent.pending.hang_up();
        if !is_passed_on {
            let expected = format!("the server's request {} to be cancelled", arrived.id());
            return Err(Violation::new(
                expected,
                format!("the client cancelled its request {id}, and the server's went on"),
            )
            .into());
        }
    }
    Ok(())
}

pub async fn list_change(gateway: &RunningGateway) -> CheckResult {
    let client = &gateway.client;
    if client.capabilities()["tools"]["listChanged"] != true {
        return skip("the gateway does not declare `listChanged`");
    } else if gateway.stream.as_ref().is_some_and(|stream| stream.so_far().is_http_error()) {
        return skip("the gateway offers no stream for unprompted messages");
    }
    let mut subscription = None;
    if client.revision().is_modern() {
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        subscription = Some(client.send(client.request("subscriptions/listen", filter)));
        let acknowledged = || received(client, |got| got.is("notifications/subscriptions/acknowledged"));
        gateway.passed_on(acknowledged).await;
    }
    let is_heard = poll_until(BRIEFLY, || gateway.backend().announce_change()).await;
    let told = || received(client, |got| got.is("notifications/tools/list_changed"));
    let result = if !is_heard {
        skip("the gateway does not listen for its server's changes")
    } else if gateway.passed_on(told).await.is_none() {
        Err(Violation::new("`notifications/tools/list_changed`, as the server sent it", "none came").into())
    } else {
        Ok(())
    };
    if let Some(subscription) = subscription {
        client.cancel(&subscription).await;
    }
    result
}

/// Something that a server asks of a client.
struct Question {
    capability: &'static str,
    method: &'static str,
    since: Revision,
    params: Value,
    answer: Value,
}

pub async fn elicitation(gateway: &RunningGateway) -> CheckResult {
    let schema = json!({ "type": "object", "properties": { "shelf": { "type": "string" }, "lock": { "type": "boolean" } } });
    let question = Question {
        capability: "elicitation",
        method: "elicitation/create",
        since: Revision::V2025_06_18,
        params: json!({ "message": "Which shelf?", "requestedSchema": schema }),
        answer: json!({ "action": "accept", "content": { "shelf": "é", "lock": false } }),
    };
    ask(gateway, &question).await
}

pub async fn sampling(gateway: &RunningGateway) -> CheckResult {
    let content = |text| json!({ "type": "text", "text": text });
    let question = Question {
        capability: "sampling",
        method: "sampling/createMessage",
        since: Revision::V2024_11_05,
        params: json!({ "messages": [{ "role": "user", "content": content("Name the note.") }], "maxTokens": 9 }),
        answer: json!({ "role": "assistant", "content": content("Minutes"), "model": "mcprove" }),
    };
    ask(gateway, &question).await
}

async fn ask(gateway: &RunningGateway, question: &Question) -> CheckResult {
    let client = &gateway.client;
    client.link().set_answer(question.method, question.answer.clone());
    let request = gateway.request(client);
    let params = request["params"].clone();
    let mut sent = gateway.send(client, request);
    let mut arrived = gateway.arrival(&sent).await?;
    if arrived.revision.min(client.revision()) < question.since {
        gateway.finish_call(&sent, &arrived).await?;
        return skip(&format!("the revision has no {}", question.capability));
    } else if arrived.capabilities.get(question.capability).is_none() {
        gateway.finish_call(&sent, &arrived).await?;
        let expected =
            format!("the client's capability `{}` to be declared to the server", question.capability);
        return Err(Violation::new(expected, format!("the gateway declares {}", arrived.capabilities))
            .at_most(Level::Should)
            .into());
    }
    let state = format!("state-{}", sent.key);
    put_question(&arrived, question, &state);
    let mut asked = None;
    let answer = loop {
        let answer = || answer_at_server(gateway, &sent, &arrived, &state);
        poll_until(gateway.timeout(), || answer().is_some() || sent.is_settled()).await;
        if let Some((answer, call)) = answer() {
            arrived = call;
            break answer;
        }
        // A modern client is asked in a result, and calls again with the answer.
        let reply = sent.pending.so_far();
        let result = reply.result().filter(|_| client.revision().is_modern() && asked.is_none());
        let Some((result, retry)) =
            result.and_then(|result| Some((result, client.retry_params(&params, result)?)))
        else {
            return Err(unanswered(gateway, question, &sent).into());
        };
        asked = members(&result["inputRequests"])
            .map(|(_, input)| input["params"].clone())
            .next()
            .or(Some(Value::Null));
        sent = gateway.send(client, client.message("tools/call", retry));
    };
    gateway.finish_call(&sent, &arrived).await?;
    let asked =
        asked.or_else(|| received(client, |got| got.is(question.method)).map(|got| got.params().clone()));
    let Some(asked) = asked else {
        let expected = format!("`{}` to reach the client", question.method);
        return Err(Violation::new(expected, format!("the gateway itself answered {answer}"))
            .at_most(Level::Should)
            .into());
    };
    require_same("params", &question.params, &asked, Additions::Allowed)?;
    require_same("answer", &question.answer, &answer, Additions::Allowed)
}

/// A legacy server's request has the id of the open call, as is legal: each side has ids of its own.
fn put_question(call: &OpenRequest, question: &Question, state: &str) {
    if call.revision.is_modern() {
        let input = json!({ "method": question.method, "params": question.params });
        call.reply(json!({ "resultType": "input_required", "inputRequests": { "question": input }, "requestState": state }));
    } else {
        let mut request = message::notification(question.method, question.params.clone());
        request["id"] = call.id().clone();
        call.send(request);
    }
}

/// The result or error that the server has got, with the call that is then open.
fn answer_at_server(
    gateway: &RunningGateway,
    sent: &SentCall,
    call: &OpenRequest,
    state: &str,
) -> Option<(Value, OpenRequest)> {
    if call.revision.is_modern() {
        let calls = gateway.backend().calls_with(&sent.key);
        let retry = calls.into_iter().find(|retry| retry.request.params()["requestState"] == state)?;
        return Some((retry.request.params()["inputResponses"]["question"].clone(), retry));
    }
    let response: Message = gateway.backend().response_to(call, call.id())?;
    Some((response.result().or(response.error())?.clone(), call.clone()))
}

/// An error to the client is milder than leaving both sides waiting.
fn unanswered(gateway: &RunningGateway, question: &Question, sent: &SentCall) -> Violation {
    let expected = format!("the client's answer to `{}` to reach the server", question.method);
    let reply = sent.pending.so_far();
    if reply.is_refusal() {
        Violation::new(expected, format!("the client got {reply}")).at_most(Level::Should)
    } else if reply.is_settled() {
        Violation::new(expected, format!("the client got {reply}"))
    } else {
        Violation::new(
            expected,
            format!("both were still waiting after {} s", gateway.timeout().as_secs_f64()),
        )
        .caused_by(Cause::Hang)
    }
}
