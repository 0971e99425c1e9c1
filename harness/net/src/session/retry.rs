//! The part of the call policy that gets a request through: rate limits, redirects, credentials and ended sessions.
//!
//! In each of these the server has not acted on the request, so sending it again is safe for a write too.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName, Method, StatusCode, header};
use mcprove_core::sync::Locked;
use mcprove_core::transcript::Origin;
use mcprove_core::wire::{Message, Transport, code, headers};
use tokio::time::sleep;
use url::Url;

use super::connection::{Session, initialized, offer};
use crate::credentials::{MAX_RENEWALS, Refusal};
use crate::transport::{NoReply, Outgoing, PendingCall, Reply, Retry, Wait};

/// How often, and for how long in all, one request waits out a rate limit.
const MAX_WAITS: u32 = 5;
const MAX_WAITING: Duration = Duration::from_secs(65);
/// The first pause where the server names none. Each further one is twice as long.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_REDIRECTS: u32 = 3;

/// How long a reply that is not owed has on a stream that all replies share, before a later request is sent to flush it out.
const SHARED_STREAM_PATIENCE: Duration = Duration::from_millis(25);

/// What has been tried for one request.
#[derive(Default)]
struct Attempts {
    waits: u32,
    waited: Duration,
    redirects: u32,
    renewals: u32,
}

impl Session {
    /// The reply to a call, in a new session if the server has ended this one.
    pub(super) async fn deliver(&self, call: &mut PendingCall) -> Result<Reply, NoReply> {
        let reply = self.deliver_in_session(call).await?;
        if let (Some(original), Some(ended)) = (&call.original, &call.session_id)
            && may_mean_ended_session(&reply)
            && original.retry == Retry::Always
            && !original.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(headers::SESSION_ID))
            && Box::pin(self.renew(ended)).await
        {
            *call = self.link().send((**original).clone());
            return self.deliver_in_session(call).await;
        }
        Ok(reply)
    }

    async fn deliver_in_session(&self, call: &mut PendingCall) -> Result<Reply, NoReply> {
        let mut attempts = Attempts::default();
        loop {
            let reply = self.first_reply(call).await?;
            let Some(original) = call.original.as_deref().filter(|original| original.retry != Retry::Never)
            else {
                return Ok(reply);
            };
            match self.next_attempt(original, &call.credentials, &reply, &mut attempts).await {
                Some(again) => *call = self.link().send(again),
                None => return Ok(reply),
            }
        }
    }

    async fn first_reply(&self, call: &PendingCall) -> Result<Reply, NoReply> {
        let has_head = |reply: &Reply| reply.head.is_some() && (!reply.is_http_error() || reply.is_settled());
        match (call.wait, self.transport()) {
            (Wait::Prompt | Wait::Lengthy, _) => call.within(self.timeout).await,
            (Wait::Head(patience), _) => call.until(patience, has_head).await,
            (Wait::Optional(patience), Transport::Http) => call.within(patience).await,
            (Wait::Optional(patience), transport) => {
                if transport == Transport::Sse {
                    call.until(patience, has_head).await.ok();
                }
                call.within(SHARED_STREAM_PATIENCE).await
            }
        }
    }

    /// What to send instead, once any pause is over. `None` if the reply stands.
    async fn next_attempt(
        &self,
        original: &Outgoing,
        credentials: &HeaderMap,
        reply: &Reply,
        attempts: &mut Attempts,
    ) -> Option<Outgoing> {
        let address = self.link().http()?;
        let method = original.message().and_then(Message::method).unwrap_or_default();
        let lasting_limit = &self.supervisor().lasting_limit;
        if let Some(pause) = pause_asked_by(reply, attempts.waits) {
            attempts.waits += 1;
            attempts.waited = attempts.waited.saturating_add(pause);
            if attempts.waits > MAX_WAITS || attempts.waited > MAX_WAITING || lasting_limit.locked().is_some()
            {
                lasting_limit.locked().get_or_insert_with(|| method.to_owned());
                return None;
            }
            (self.supervisor().settings.progress)("waiting out a rate limit");
            sleep(pause).await;
            return Some(original.clone());
        }
        lasting_limit.locked().take_if(|limited| limited == method);
        if let Some(moved) =
            redirect_in(reply, &address.url_for(original), original.method == Some(Method::GET))
        {
            attempts.redirects += 1;
            // The user's headers must not follow a server to another host.
            let may_follow = moved.origin() == address.url().origin() && attempts.redirects <= MAX_REDIRECTS;
            return may_follow.then(|| Outgoing { redirected_to: Some(moved), ..original.clone() });
        } else if let Some(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) = reply.status() {
            let earlier_renewals = attempts.renewals;
            attempts.renewals += 1;
            let refusal = Refusal {
                url: address.url(),
                status,
                challenge: reply.headers()?,
                sent: credentials,
                earlier_renewals,
            };
            let may_renew =
                self.has_own_credentials(original, credentials) && earlier_renewals < MAX_RENEWALS;
            return (may_renew && address.credentials.renew(&refusal).await).then(|| original.clone());
        }
        if !reply.is_http_error() && self.has_own_credentials(original, credentials) {
            address.credentials.note_accepted();
        }
        if attempts.redirects > 0 && !reply.is_http_error() && original.retry == Retry::Always {
            address.keep_redirect(original);
            self.supervisor().set_route(self.transport(), address.url());
        }
        None
    }

    /// False where an actor or a probe has put other credentials in the place of the target's, or none.
    fn has_own_credentials(&self, request: &Outgoing, credentials: &HeaderMap) -> bool {
        let is_replaced = |name: &HeaderName| {
            self.link().has_header(name)
                || request.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name.as_str()))
        };
        !credentials.keys().chain([&header::AUTHORIZATION]).any(is_replaced)
    }

    /// Opens a new session in place of `ended`, once for all the calls that met its end. False if it has not ended.
    async fn renew(&self, ended: &str) -> bool {
        let mut renewals = self.shared.renewals.lock().await;
        if self.link().session_id().as_deref() != Some(ended) {
            return true;
        }
        let control = self.on_behalf_of(Origin::Control);
        let send = async |outgoing: Outgoing| control.deliver_in_session(&mut control.send(outgoing)).await;
        if !send(self.sentinel()).await.is_ok_and(|reply| may_mean_ended_session(&reply)) {
            return false;
        }
        let opening = self.request("initialize", offer(self.revision().as_str(), &self.actor));
        let Ok(reply) = send(opening.without(headers::SESSION_ID).without(headers::PROTOCOL_VERSION)).await
        else {
            return false;
        };
        let (Some(_), Some(id)) =
            (reply.result(), reply.headers().and_then(|all| all.get(headers::SESSION_ID)))
        else {
            return false;
        };
        // Other calls get the new id only once the handshake is complete.
        send(initialized().header(headers::SESSION_ID, id.as_bytes())).await.ok();
        self.link().set_header(headers::SESSION_ID, id.as_bytes());
        *renewals += 1;
        true
    }
}

fn may_mean_ended_session(reply: &Reply) -> bool {
    reply.has_status(404) && reply.error_code() != Some(code::METHOD_NOT_FOUND)
}

/// How long a 429, or a 503 with `Retry-After`, asks the client to wait.
fn pause_asked_by(reply: &Reply, earlier_waits: u32) -> Option<Duration> {
    let named = reply.header("retry-after").map(str::trim).and_then(|text| {
        let until_date = || {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
        };
        text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
    });
    match named {
        Some(pause) if reply.has_status(429) || reply.has_status(503) => Some(pause.max(FIRST_BACKOFF)),
        None if reply.has_status(429) => Some(FIRST_BACKOFF * 2_u32.pow(earlier_waits)),
        _ => None,
    }
}

/// Where a redirect leads. Only two kinds keep a method other than GET, and its body.
pub(super) fn redirect_in(reply: &Reply, from: &Url, is_get: bool) -> Option<Url> {
    match reply.status()?.as_u16() {
        307 | 308 => from.join(reply.header("location")?).ok(),
        301..=303 if is_get => from.join(reply.header("location")?).ok(),
        _ => None,
    }
}
