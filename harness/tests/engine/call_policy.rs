//! What comes of a call to a server that is slow, hung, dead, limiting or forgetful.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use http::HeaderMap;
use mcprove_core::wire::Transport::{self, Http, Stdio};
use mcprove_harness::Target;
use mcprove_harness::driver::in_newest_revision;
use mcprove_net::credentials::{Credentials, Refusal};
use mcprove_net::session::CallOutcome;
use serde_json::json;
use tokio::time::Instant;

use crate::server::{settings, target};

/// The outcome of a call to each tool in turn, with the whole seconds that it took.
async fn outcomes(target: &Target, tools: &[&str]) -> String {
    let settings = settings();
    let calls = in_newest_revision(target, &settings, async |engine| {
        let mut outcomes = Vec::new();
        for tool in tools {
            let session = engine.session().await?;
            let start = Instant::now();
            let name = match session.call(session.tool_call(tool, json!({ "text": "" }))).await {
                CallOutcome::Down(outage) => format!("{:?}", outage.kind),
                other => format!("{other:?}").split('(').next().unwrap().to_owned(),
            };
            outcomes.push(format!("{name} {}", start.elapsed().as_secs()));
        }
        Ok(outcomes.join(", "))
    });
    calls.await.unwrap()
}

async fn after(transport: Transport, tool: &str) -> String {
    outcomes(&target(transport, &[]).0, &[tool, "fine"]).await
}

#[tokio::test(start_paused = true)]
async fn slow_hung_and_crashed_are_told_apart_and_the_server_is_restarted() {
    for transport in [Stdio, Http] {
        assert_eq!(after(transport, "slow").await, "Slow 10, Succeeded 0");
        assert_eq!(after(transport, "freeze").await, "Hung 20, Succeeded 0");
        assert_eq!(after(transport, "crash").await, "Crashed 0, Succeeded 0");
    }
}

#[tokio::test(start_paused = true)]
async fn a_gateway_hides_no_crash_and_a_lost_reply_is_none() {
    assert_eq!(after(Http, "crash_behind_gateway").await, "Crashed 0, Succeeded 0");
    assert_eq!(after(Http, "lose_reply").await, "Dropped 0, Succeeded 0");
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out_unless_it_lasts() {
    assert_eq!(after(Http, "limit_briefly").await, "Succeeded 0, Succeeded 31");
    assert_eq!(after(Http, "limit_for_a_day").await, "Succeeded 0, TurnedAway 0");
}

#[tokio::test(start_paused = true)]
async fn an_ended_session_is_renewed_and_no_call_lands_twice() {
    let (target, counts) = target(Http, &[]);
    assert_eq!(outcomes(&target, &["end_session", "fine"]).await, "Succeeded 0, Succeeded 0");
    assert_eq!([&counts.starts, &counts.calls].map(|count| count.load(Ordering::Relaxed)), [1, 2]);
}

#[derive(Debug, Default)]
struct RotatingToken(AtomicBool);

impl Credentials for RotatingToken {
    fn headers(&self) -> HeaderMap {
        let token = if self.0.load(Ordering::Relaxed) { "Bearer second" } else { "Bearer first" };
        HeaderMap::from_iter([(http::header::AUTHORIZATION, token.parse().unwrap())])
    }

    fn renew<'a>(&'a self, _: &'a Refusal<'a>) -> BoxFuture<'a, bool> {
        Box::pin(async { !self.0.swap(true, Ordering::Relaxed) })
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_are_renewed_where_they_can_be() {
    assert_eq!(after(Http, "rotate_token").await, "Succeeded 0, TurnedAway 0");
    let (mut target, _) = target(Http, &[]);
    target.credentials = Some(Arc::new(RotatingToken::default()));
    assert_eq!(outcomes(&target, &["rotate_token", "fine"]).await, "Succeeded 0, Succeeded 0");
}
