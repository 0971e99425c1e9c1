//! Calls and clients that overlap.

use mcprove_core::catalogue::Level;
use mcprove_core::sync::unique_number;
use mcprove_core::violation::{CheckResult, NotPassed, Violation, inconclusive, skip};
use mcprove_core::wire::{Message, Transport};
use mcprove_net::session::{BRIEFLY, Session};

use crate::drivers::gateway::open_request::OpenRequest;
use crate::drivers::gateway::running::{RunningGateway, SentCall, poll, poll_until, received};
use crate::drivers::plain_replies::text_result;

/// How many clients come and go. A pool or a shared connection stays smaller.
const VISITORS: usize = 4;

/// The second of two calls as the server gets it. `None` if the gateway sends one at a time; both are then finished.
async fn second_arrival(
    gateway: &RunningGateway,
    first: (&SentCall, &OpenRequest),
    second: &SentCall,
) -> Result<Option<OpenRequest>, NotPassed> {
    match gateway.arrival(second).await {
        Err(_) if !second.is_settled() => {
            gateway.finish_call(first.0, first.1).await?;
            gateway.finish_call(second, &gateway.arrival(second).await?).await?;
            Ok(None)
        }
        arrived => arrived.map(Some),
    }
}

pub async fn calls(gateway: &RunningGateway) -> CheckResult {
    let client = &gateway.client;
    let (first, first_arrived) = gateway.begin_call(client).await?;
    let second = gateway.send(client, gateway.request(client));
    let Some(second_arrived) = second_arrival(gateway, (&first, &first_arrived), &second).await? else {
        let violation = Violation::new(
            "a second call to reach the server while the first is running",
            "it came only after the first was answered",
        );
        return Err(violation.at_most(Level::Should).into());
    };
    second_arrived.reply(text_result(&second.key));
    poll_until(gateway.timeout(), || first.is_settled() || second.is_settled()).await;
    gateway.finish_call(&first, &first_arrived).await?;
    gateway.require_own_result(&second).await
}

pub async fn clients(gateway: &RunningGateway) -> CheckResult {
    const FIRSTS_PROGRESS: u64 = 17;
    let id = unique_number();
    let send_alike = |client: &Session| {
        let mut request = gateway.request(client);
        request["id"] = id.into();
        request["params"]["_meta"]["progressToken"] = id.into();
        gateway.send(client, request)
    };
    let other = gateway.another_client().await?;
    let result = async {
        let first = send_alike(&gateway.client);
        let first_arrived = gateway.arrival(&first).await?;
        let is_firsts = |got: &Message| {
            got.params()["progress"] == FIRSTS_PROGRESS || got.json.to_string().contains(&first.key)
        };
        let second = send_alike(&other);
        if let Some(second_arrived) = second_arrival(gateway, (&first, &first_arrived), &second).await? {
            if first_arrived.send_progress(FIRSTS_PROGRESS) {
                // It may travel on another stream than the result, which must not overtake it.
                poll(BRIEFLY, || {
                    received(&gateway.client, is_firsts).or_else(|| received(&other, is_firsts))
                })
                .await;
            }
            first_arrived.reply(text_result(&first.key));
            poll_until(gateway.timeout(), || first.is_settled() || second.is_settled()).await;
            gateway.finish_call(&second, &second_arrived).await?;
            gateway.require_own_result(&first).await?;
        }

        match received(&other, is_firsts) {
            Some(leaked) => Err(Violation::new(
                "only its own messages for each client",
                format!("one got the other's {}", leaked.json),
            )
            .into()),
            None => Ok(()),
        }
    };
    let result = result.await;
    other.close().await;
    result
}

pub async fn leaving(gateway: &RunningGateway) -> CheckResult {
    let other = gateway.another_client().await?;
    let (sent, arrived) = gateway.begin_call(&gateway.client).await?;
    other.close().await;
    // Gives the gateway time to act on the end of the other session.
    let later = gateway.send(&gateway.client, gateway.request(&gateway.client));
    if let Some(later_arrived) = second_arrival(gateway, (&sent, &arrived), &later).await? {
        gateway.finish_call(&later, &later_arrived).await?;
        gateway.finish_call(&sent, &arrived).await?;
    }
    Ok(())
}

pub async fn released(gateway: &RunningGateway) -> CheckResult {
    let backend = gateway.backend();
    if backend.transport == Transport::Http
        && backend.listed_in().is_some_and(|revision| revision.is_modern())
    {
        return skip("the gateway holds no sessions with its server");
    }
    let before = backend.held();
    for _ in 0..VISITORS {
        let visitor = gateway.another_client().await?;
        let called = gateway.plain_call(&visitor).await;
        visitor.close().await;
        called.map_err(|cause| inconclusive(format!("a further client's call failed: {cause}")))?;
    }
    if poll_until(gateway.timeout(), || backend.held() < before + VISITORS).await {
        return Ok(());
    }
    let things = if backend.transport == Transport::Stdio { "server processes" } else { "sessions" };
    let actual = format!(
        "{VISITORS} clients came and left, and the {things} went from {before} to {}",
        backend.held()
    );
    Err(Violation::new("what was opened for a client to end with it", actual).into())
}
