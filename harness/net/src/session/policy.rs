//! The call policy: the one place that tells a slow server from a hung one from a crashed one, behind a proxy too.

use std::time::Duration;

use futures_util::future::BoxFuture;
use mcprove_core::complaint;
use mcprove_core::transcript::{Ending, Event, Origin};
use mcprove_core::wire::message::members;
use mcprove_core::wire::{List, Side, Transport, message};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::connection::Session;
use super::outcome::{CallOutcome, Liveness};
use crate::outage::{Outage, OutageKind};
use crate::transport::{NoReply, Outgoing, PendingCall, Reply, Wait};

/// How long after a later request's answer a reply that is not owed may still come.
pub const GRACE: Duration = Duration::from_millis(25);
/// How long to wait for something that a correct server need not send.
pub const BRIEFLY: Duration = Duration::from_secs(1);
/// How long a gateway has to get over one error.
const SECOND_TRY: Duration = Duration::from_millis(250);
/// How many times a request is repeated with the input that the server asked for.
const MAX_ROUNDS: usize = 8;

impl Session {
    /// Sends something, and finds out what comes of it.
    pub async fn call(&self, outgoing: Outgoing) -> CallOutcome {
        self.wait(&mut self.send(outgoing)).await
    }

    pub async fn ask(&self, method: &str, params: Value) -> CallOutcome {
        self.call(self.request(method, params)).await
    }

    pub async fn notify(&self, method: &str, params: Value) -> CallOutcome {
        self.call(Outgoing::json(message::notification(method, params))).await
    }

    /// The second half of [`Self::call`], for a sender that does more in between. If it is sent again, `call` becomes that.
    pub fn wait<'a>(&'a self, call: &'a mut PendingCall) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async move {
            let is_prompt = call.wait == Wait::Prompt;
            let delivered = tokio::select! {
                biased;
                delivered = self.deliver(call) => delivered,
                // So that a hung server costs one timeout, and not two.
                Liveness::Down(outage) = self.check_alive_after(BRIEFLY), if is_prompt => return CallOutcome::Down(outage),
            };
            match delivered {
                Ok(reply) if is_from_failing_gateway(&reply) => match self.check_alive().await {
                    Liveness::Down(outage) => CallOutcome::Down(outage),
                    _ => reply.into(),
                },
                Ok(reply) => reply.into(),
                Err(NoReply::Unreadable) => CallOutcome::Unreadable,
                Err(silence) => self.explain_silence(call, silence).await,
            }
        })
    }

    async fn explain_silence(&self, call: &PendingCall, silence: NoReply) -> CallOutcome {
        let has_timed_out = matches!(silence, NoReply::TimedOut(_));
        match (call.wait, &call.id) {
            // A shorter timeout than the user's, as while a finding is shrunk, proves nothing.
            (Wait::Prompt, Some(id))
                if has_timed_out && self.timeout >= self.supervisor().settings.timeout =>
            {
                self.link().recorder.record(call.place, Event::GaveUp { from: Side::Client, id: id.clone() });
            }
            (Wait::Lengthy, Some(_)) if has_timed_out => {
                self.cancel(call).await;
                call.hang_up();
            }
            _ => {}
        }
        if let Liveness::Down(outage) = self.check_alive().await {
            return CallOutcome::Down(outage);
        }
        // The server has read past the input by now, so a reply to it is on its way if there is one.
        if matches!(call.wait, Wait::Optional(_))
            && let Ok(reply) = call.within(GRACE).await
        {
            return reply.into();
        }
        if has_timed_out { CallOutcome::Slow(silence) } else { CallOutcome::Dropped(silence) }
    }

    /// Whether the server still answers a valid request. If not, the supervisor and its other sessions know it too.
    pub fn check_alive(&self) -> BoxFuture<'_, Liveness> {
        Box::pin(async move {
            let _alone = self.shared.liveness_check.lock().await;
            if let Some(outage) = self.shared.outage.get() {
                return Liveness::Down(outage.clone());
            }
            let mut answer = self.control_request(self.sentinel_method()).await;
            // One broken connection or error page may be the last request's doing, or this method's; a second is the server's.
            if self.transport() != Transport::Stdio && !matches!(answer, Ok(None) | Err(NoReply::TimedOut(_)))
            {
                if matches!(&answer, Ok(Some(reply)) if is_from_failing_gateway(reply)) {
                    sleep(SECOND_TRY).await;
                }
                let other = List::ALL.into_iter().find(|list| self.declares(list.capability()));
                answer = self.control_request(other.map_or(self.sentinel_method(), List::method)).await;
            }
            let (kind, what_came) = match answer {
                Ok(None) | Err(NoReply::Unreadable) => return Liveness::Alive,
                Ok(Some(reply)) if is_from_failing_gateway(&reply) => {
                    (OutageKind::Crashed, reply.to_string())
                }
                Ok(Some(reply)) => return Liveness::Unknown(reply),
                Err(silence @ NoReply::TimedOut(_)) => (OutageKind::Hung, silence.to_string()),
                Err(silence @ NoReply::Ended(Ending::Oversized)) => {
                    (OutageKind::Oversized, silence.to_string())
                }
                Err(silence) => (OutageKind::Crashed, silence.to_string()),
            };
            self.link().note(Event::Down(format!("a following request: {what_came}")));
            let stderr = self.supervisor().stderr(Some(self.link()));
            let description = match complaint::last_words(stderr.iter().map(String::as_str)) {
                Some(line) => format!("{what_came}; its stderr says: {line}"),
                None => what_came,
            };
            Liveness::Down(self.shared.outage.get_or_init(|| Outage { kind, description }).clone())
        })
    }

    async fn check_alive_after(&self, pause: Duration) -> Liveness {
        sleep(pause).await;
        self.check_alive().await
    }

    /// `None` if the MCP server itself has answered, with a result or an error, and else what came instead.
    async fn control_request(&self, method: &str) -> Result<Option<Reply>, NoReply> {
        let control = self.on_behalf_of(Origin::Control);
        let mut call = control.send(self.request(method, Value::Null));
        let reply = control.deliver(&mut call).await?;
        let is_answer =
            reply.response().is_some_and(|response| !reply.is_http_error() || response.id == call.id);
        Ok(if is_answer && !reply.is_turned_away() { None } else { Some(reply) })
    }

    /// Cancels in the way that the revision and transport prescribe.
    pub async fn cancel(&self, call: &PendingCall) {
        if self.revision().is_modern() && self.transport() == Transport::Http {
            call.hang_up();
        } else if let Some(id) =
            call.id.as_ref().and_then(|id| serde_json::from_str::<Value>(&id.to_string()).ok())
        {
            let cancellation = message::notification("notifications/cancelled", json!({ "requestId": id }));
            self.deliver(&mut self.send(Outgoing::json(cancellation))).await.ok();
        }
    }

    /// Repeats a request for as long as its reply asks for input that the actor has an answer for.
    /// `on_asked` sees each request for input.
    pub async fn supply_input(
        &self,
        method: &str,
        params: &Value,
        mut outcome: CallOutcome,
        mut on_asked: impl FnMut(&Value),
    ) -> CallOutcome {
        for _ in 0..MAX_ROUNDS {
            let Some(result) = outcome.reply().and_then(Reply::result) else { break };
            for (_, input) in members(&result["inputRequests"]) {
                on_asked(input);
            }
            let Some(retry) = self.retry_params(params, result) else { break };
            outcome = self.ask(method, retry).await;
        }
        outcome
    }
}

/// Whether a reply may come from something that stands before a dead server.
fn is_from_failing_gateway(reply: &Reply) -> bool {
    let is_anonymous =
        reply.response().is_none_or(|response| response.id.as_ref().is_none_or(|id| !id.is_legal()));
    reply.status().is_some_and(|status| status.is_server_error() && (is_anonymous || reply.is_turned_away()))
}
