//! What a gateway does when its server fails.

use http::StatusCode;
use mcprove_core::catalogue::Level;
use mcprove_core::transcript::Ending;
use mcprove_core::violation::{Cause, CheckResult, Violation, inconclusive, skip};
use mcprove_core::wire::Transport;
use mcprove_net::session::BRIEFLY;
use mcprove_net::transport::NoReply;

use crate::drivers::gateway::running::{RunningGateway, SentCall, poll, poll_until};

/// The client has to learn that a call has failed: by an error, or by the loss of its connection.
async fn require_failure(gateway: &RunningGateway, sent: &SentCall, cause: &str) -> CheckResult {
    let violation = |actual: String| Violation::new(format!("an error for {cause}"), actual);
    match sent.pending.within(gateway.timeout()).await {
        Ok(reply) if reply.is_refusal() => Ok(()),
        Ok(reply) => Err(violation(reply.to_string()).into()),
        Err(silence @ NoReply::TimedOut(_)) => {
            Err(violation(silence.to_string()).caused_by(Cause::Hang).into())
        }
        // A client cannot tell this from a pause, and some wait on.
        Err(silence @ NoReply::Ended(Ending::Complete)) => {
            Err(violation(silence.to_string()).at_most(Level::Should).into())
        }
        Err(_) => Ok(()),
    }
}

pub async fn death(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    arrived.open_stream();
    gateway.backend().die();
    let running = require_failure(gateway, &sent, "a call during which the server died").await;
    if !sent.is_settled() {
        return running;
    }
    let later = gateway.send(&gateway.client, gateway.request(&gateway.client));
    require_failure(gateway, &later, "a call after the server died").await.and(running)
}

pub async fn http_error(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    arrived.reply_with_status(StatusCode::INTERNAL_SERVER_ERROR);
    // A repeat is for `gateway.write.once` to judge, and fails too.
    let repeats_fail = async {
        for nth in 1.. {
            let Some(repeat) =
                poll(gateway.timeout() * 2, || gateway.backend().calls_with(&sent.key).into_iter().nth(nth))
                    .await
            else {
                break;
            };
            repeat.reply_with_status(StatusCode::INTERNAL_SERVER_ERROR);
        }
        std::future::pending().await
    };
    tokio::select! {
        result = require_failure(gateway, &sent, "a call that the server answered with status 500") => result,
        never = repeats_fail => never,
    }
}

/// Watches for a second arrival until the client has its answer, and a little longer.
async fn require_no_repeat(gateway: &RunningGateway, sent: &SentCall, cause: &str) -> Result<(), Violation> {
    let repeat = || gateway.backend().calls_with(&sent.key).into_iter().nth(1);
    poll_until(gateway.timeout(), || repeat().is_some() || sent.is_settled()).await;
    match poll(BRIEFLY, repeat).await {
        Some(_) => {
            Err(Violation::new("the write to reach the server once", format!("it came again after {cause}")))
        }
        None => Ok(()),
    }
}

pub async fn lost_reply(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    arrived.drop_connection();
    let is_asked_for = arrived.revision.is_modern() && gateway.backend().transport == Transport::Http;
    let level = if is_asked_for { Level::Note } else { Level::Must };
    Ok(require_no_repeat(gateway, &sent, "its connection broke")
        .await
        .map_err(|violation| violation.at_most(level))?)
}

pub async fn bad_gateway(gateway: &RunningGateway) -> CheckResult {
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    arrived.reply_with_status(StatusCode::BAD_GATEWAY);
    Ok(require_no_repeat(gateway, &sent, "status 502").await?)
}

pub async fn ended_session(gateway: &RunningGateway) -> CheckResult {
    const EXPECTED: &str = "a new session with the server, or the end of the client's";
    let client = &gateway.client;
    let (sent, arrived) = gateway.begin_call(client).await?;
    gateway.finish_call(&sent, &arrived).await?;
    if arrived.revision.is_modern() {
        return skip("the gateway holds no session with its server");
    }
    // The call that meets the 404 may fail, as long as a later one does not.
    let mut last_reply = String::new();
    for is_first in [true, false, false] {
        let request = gateway.request(client);
        if is_first {
            gateway
                .backend()
                .end_sessions_at(request["params"]["arguments"]["key"].as_str().unwrap_or_default());
        }
        let sent = gateway.send(client, request);
        if let Ok(arrived) = gateway.arrival(&sent).await {
            return gateway.finish_call(&sent, &arrived).await;
        } else if !gateway.backend().has_ended_session() {
            return Err(inconclusive("the call did not reach the server"));
        }
        let reply = sent.pending.so_far();
        if !reply.is_settled() {
            let actual =
                format!("after the server's 404, no response within {} s", gateway.timeout().as_secs_f64());
            return Err(Violation::new(EXPECTED, actual).caused_by(Cause::Hang).into());
        } else if reply.has_status(404) || !client.is_up() {
            return Ok(());
        }
        last_reply = reply.to_string();
        tokio::time::sleep(BRIEFLY / 2).await;
    }
    Err(Violation::new(EXPECTED, format!("after the server's 404, every call gets {last_reply}")).into())
}
