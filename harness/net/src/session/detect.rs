//! Finding out a server's transport, eras and name.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mcprove_core::error::Error;
use mcprove_core::text::stable_name;
use mcprove_core::wire::message::items;
use mcprove_core::wire::{Revision, Transport, code, keys};
use serde_json::Value;

use super::connection::{Session, offer};
use super::retry::redirect_in;
use crate::actor::Actor;
use crate::oauth::Authorizer;
use crate::recorder::Recorder;
use crate::settings::Settings;
use crate::supervisor::Supervisor;
use crate::transport::{NoReply, Outgoing, Reply};

/// How long `server/discover` has to itself before `initialize` is tried beside it.
const HEAD_START: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub name: String,
    pub is_modern: bool,
    /// The revisions that the server itself has named as supported.
    pub claimed: Vec<Revision>,
    /// The session that detection has opened and ended, on Streamable HTTP.
    pub ended_session: Option<EndedSession>,
}

#[derive(Clone, Copy, Debug)]
pub struct EndedSession {
    pub revision: Revision,
    /// Whether it had an id, and so took a DELETE.
    pub was_deleted: bool,
}

impl Profile {
    /// The revisions to try, newest first. Only an attempt tells whether a legacy one is spoken.
    pub fn candidates(&self, settings: &Settings) -> Vec<Revision> {
        let is_possible = |revision: &Revision| self.is_modern || !revision.is_modern();
        Revision::ALL
            .into_iter()
            .rev()
            .filter(|revision| settings.wants(*revision))
            .filter(is_possible)
            .collect()
    }

    fn from_discovery(reply: &Reply) -> Option<Self> {
        let response = reply.response()?;
        let versions = match (reply.result(), reply.error_code()) {
            (Some(result), _) => result.get("supportedVersions")?,
            (_, Some(code::UNSUPPORTED_VERSION)) => &response.json["error"]["data"]["supported"],
            (_, Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY)) => &Value::Null,
            _ => return None,
        };
        Some(Self {
            name: response.meta()[keys::SERVER_INFO]["name"].as_str().unwrap_or_default().to_owned(),
            is_modern: reply.error_code() != Some(code::UNSUPPORTED_VERSION),
            claimed: items(versions).iter().filter_map(Revision::of).collect(),
            ended_session: None,
        })
    }

    fn from_handshake(reply: &Reply) -> Option<Self> {
        let result = reply.result()?;
        Some(Self {
            name: result["serverInfo"]["name"].as_str().unwrap_or_default().to_owned(),
            is_modern: false,
            claimed: Revision::of(&result["protocolVersion"]).into_iter().collect(),
            ended_session: None,
        })
    }
}

/// With the session of a stdio server that has had nothing but `server/discover`. The caller closes it or goes on with it.
/// `stand_in` is tried where the server wants credentials that the target does not have.
pub fn detect(
    server: &Arc<Supervisor>,
    stand_in: Option<Actor>,
) -> BoxFuture<'_, Result<(Profile, Option<Session>), Error>> {
    Box::pin(async move {
        (server.settings.progress)("waiting for the server");
        // No revision is known yet, so no rule can judge this traffic.
        let detector = Detector { server, recorder: Recorder::unjudged(), actor: Actor::default() };
        let (mut profile, session) = match server.transport() {
            Transport::Stdio => detector.over_stdio().await?,
            _ => match (detector.over_http().await, stand_in) {
                (Err(Error::CredentialsNeeded(_)), Some(actor)) => {
                    (Detector { actor, ..detector }.over_http().await?, None)
                }
                (profile, _) => (profile?, None),
            },
        };
        let own = Some(stable_name(&profile.name, &server.settings.secrets)).filter(|name| !name.is_empty());
        profile.name = server.target().name.clone().or(own).unwrap_or_else(|| "server".to_owned());
        Ok((profile, session))
    })
}

struct Detector<'a> {
    server: &'a Arc<Supervisor>,
    recorder: Recorder,
    actor: Actor,
}

impl Detector<'_> {
    async fn connect(&self, revision: Revision) -> Result<Session, Error> {
        Session::connect(self.server, &self.recorder, revision, self.actor.clone()).await
    }

    /// Silence may mean a legacy server or a slow start, so a handshake follows on the same process.
    async fn over_stdio(&self) -> Result<(Profile, Option<Session>), Error> {
        let Settings { start_timeout, timeout, .. } = self.server.settings;
        let session = self.connect(Revision::MODERN).await?;
        let discovery = session.send(session.sentinel());
        let mut discovered = discovery.within(HEAD_START.min(start_timeout / 2)).await;
        let send_handshake = || {
            let mut opening = session.message("initialize", Value::Null);
            opening["params"] = offer(Revision::NEWEST_LEGACY.as_str(), &session.actor);
            session.send(Outgoing::json(opening))
        };
        let mut early_handshake = None;
        if let Err(NoReply::TimedOut(waited)) = discovered {
            let handshake = early_handshake.insert(send_handshake());
            discovered = tokio::select! {
                discovered = discovery.within(start_timeout - waited) => discovered,
                Ok(_) = handshake.within(start_timeout) => discovery.within(HEAD_START.min(timeout) / 4).await,
            };
            if matches!(discovered, Err(NoReply::TimedOut(_))) && !handshake.so_far().is_settled() {
                let cause = format!(
                    "the server did not answer within {} s (--start-timeout)",
                    start_timeout.as_secs_f64()
                );
                return Err(self.server.cannot_run(&cause, Some(session.link())));
            }
        }
        let mut profile = discovered.ok().as_ref().and_then(Profile::from_discovery);
        if profile.is_none() {
            let answer = early_handshake.unwrap_or_else(send_handshake).within(HEAD_START.min(timeout)).await;
            profile = answer.ok().as_ref().and_then(Profile::from_handshake);
        } else if early_handshake.is_none()
            && let Some(profile) = profile
        {
            return Ok((profile, Some(session)));
        }
        session.close().await;
        match profile {
            Some(profile) => Ok((profile, None)),
            // The probe may have ended or confused it.
            None => Ok((self.by_handshake().await?.map_err(|reply| self.refused(&reply))?, None)),
        }
    }

    async fn over_http(&self) -> Result<Profile, Error> {
        let session = self.connect(Revision::MODERN).await?;
        match session.first_request("server/discover", Value::Null).await {
            Ok(reply) => {
                if let Some(profile) = Profile::from_discovery(&reply) {
                    return Ok(profile);
                } else if reply.is_turned_away() && !reply.has_status(401) {
                    // Taking this for "no such revision" would fail a gate for a passing trouble.
                    return Err(self
                        .server
                        .cannot_run(&format!("`server/discover` was answered with {reply}"), None));
                } else if redirect_in(&reply, &self.server.url()?, false).is_some() {
                    return Err(self.refused(&reply));
                }
            }
            // A legacy server may have died of the probe, and is then started again.
            Err(_) if self.server.is_ours() => drop(session.check_alive().await),
            Err(_) => {}
        }
        let refusal = match self.by_handshake().await {
            Ok(Ok(profile)) => return Ok(profile),
            Ok(Err(reply)) if reply.has_status(401) || reply.has_status(403) => {
                return Err(self.refused(&reply));
            }
            Ok(Err(reply)) => self.refused(&reply),
            Err(error) => error,
        };
        self.server.set_route(Transport::Sse, self.server.url()?);
        match self.by_handshake().await {
            Ok(Ok(profile)) => Ok(profile),
            // It has an event stream, so what its endpoint answers says more.
            Ok(Err(reply)) => Err(self.refused(&reply)),
            Err(error @ Error::CredentialsNeeded(_)) => Err(error),
            Err(_) => Err(refusal),
        }
    }

    /// Some servers refuse a version that they do not know instead of naming another, so each is offered.
    async fn by_handshake(&self) -> Result<Result<Profile, Reply>, Error> {
        let mut refusal = None;
        for revision in Revision::ALL.into_iter().rev().filter(|revision| !revision.is_modern()) {
            let session = self.connect(revision).await?;
            let outcome = session.first_request("initialize", offer(revision.as_str(), &session.actor)).await;
            let outcome =
                outcome.map_err(|cause| self.server.cannot_run(&cause.to_string(), Some(session.link())));
            session.close().await;
            let reply = outcome?;
            if let Some(mut profile) = Profile::from_handshake(&reply) {
                if session.transport() == Transport::Http {
                    let was_deleted = session.link().session_id().is_some();
                    profile.ended_session = Some(EndedSession { revision, was_deleted });
                }
                return Ok(Ok(profile));
            }
            if refusal.get_or_insert(reply).error_code().is_none() {
                break;
            }
        }
        Ok(Err(refusal.unwrap_or_default()))
    }

    fn refused(&self, reply: &Reply) -> Error {
        if let Some(moved) = self.server.url().ok().and_then(|url| redirect_in(reply, &url, false)) {
            return self.server.cannot_run(
                &format!("the server redirects to {moved}, which is not followed; use its URL"),
                None,
            );
        }
        let answer = format!("`initialize` was answered with {reply}");
        if !reply.has_status(401) && !reply.has_status(403) {
            return self.server.cannot_run(&format!("the target speaks no revision of MCP: {answer}"), None);
        }
        let cause = match self.server.expanded.authorizer.as_ref().and_then(Authorizer::failure) {
            Some(failure) => format!("the login failed: {failure}"),
            None => format!(
                "the server wants credentials: --oauth logs in, and -H 'Authorization: Bearer ${{env.TOKEN}}' gives a token; {answer}"
            ),
        };
        Error::CredentialsNeeded(self.server.cannot_run(&cause, None).to_string())
    }
}
