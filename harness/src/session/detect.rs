//! Finding out a server's transport, eras and name.

use std::time::Duration;

use serde_json::Value;

use super::{Actor, Session, offer};
use crate::{
    Error,
    target::{Server, Settings},
    transcript::Recorder,
    transport::{NoReply, Reply, Transport},
    wire::{Revision, code, keys, message::items},
};

/// How long `server/discover` has to itself before `initialize` is tried beside it.
const HEAD_START: Duration = Duration::from_secs(2);
const MAX_REDIRECTS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub name: String,
    pub is_modern: bool,
    /// Whether `initialize` is worth trying. Only an attempt tells whether a revision is spoken.
    pub may_be_legacy: bool,
    /// The revisions that the server itself has named as supported.
    pub claimed: Vec<Revision>,
}

impl Profile {
    /// The revisions to try, newest first.
    pub fn candidates(&self, settings: &Settings) -> Vec<Revision> {
        let is_wanted =
            |revision: &Revision| settings.revisions.is_empty() || settings.revisions.contains(revision);
        let is_possible =
            |revision: &Revision| if revision.is_modern() { self.is_modern } else { self.may_be_legacy };
        Revision::ALL.into_iter().rev().filter(is_wanted).filter(is_possible).collect()
    }

    /// A report that says which of the wanted revisions are not even candidates.
    pub fn ruled_out(&self, server: &Server) -> crate::Report {
        let mut report = crate::Report::default();
        let scope = crate::report::Scope { target: &self.name, secrets: &server.settings.secrets };
        let wanted =
            server.settings.revisions.is_empty() || server.settings.revisions.contains(&Revision::MODERN);
        if wanted && !self.is_modern {
            report.add_spoken(&scope, Revision::MODERN, server.transport(), false);
        }
        report
    }

    /// The refusal for a run in which none of the candidates was spoken.
    pub fn speaks_none(&self, server: &Server) -> Error {
        let settings = &server.settings;
        let listed =
            |revisions: &[Revision]| revisions.iter().map(|r| r.as_str()).collect::<Vec<_>>().join(", ");
        let wanted = listed(if settings.revisions.is_empty() { &Revision::ALL } else { &settings.revisions });
        let claimed = if self.claimed.is_empty() {
            String::new()
        } else {
            format!("; it names {}", listed(&self.claimed))
        };
        let mut error = Error::new(format!("the server speaks none of these revisions: {wanted}{claimed}"));
        error.unspoken_over = Some(server.transport());
        error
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
            may_be_legacy: true,
            claimed: items(versions).iter().filter_map(Revision::of).collect(),
        })
    }

    fn from_handshake(reply: &Reply) -> Option<Self> {
        let result = reply.result()?;
        Some(Self {
            name: result["serverInfo"]["name"].as_str().unwrap_or_default().to_owned(),
            is_modern: false,
            may_be_legacy: true,
            claimed: Revision::of(&result["protocolVersion"]).into_iter().collect(),
        })
    }
}

pub async fn detect(server: &Server) -> Result<Profile, Error> {
    (server.settings.progress)("waiting for the server");
    // No revision is known yet, so no rule can judge this traffic.
    let detector = Detector { server, recorder: Recorder::new(&[], None) };
    let mut profile = match server.transport() {
        Transport::Stdio => detector.over_stdio().await?,
        _ => detector.over_http().await?,
    };
    let own =
        Some(crate::report::Scope { target: "", secrets: &server.settings.secrets }.name(&profile.name))
            .filter(|name| !name.is_empty());
    profile.name = server.target.name.clone().or(own).unwrap_or_else(|| "server".to_owned());
    Ok(profile)
}

struct Detector<'a> {
    server: &'a Server,
    recorder: Recorder,
}

impl Detector<'_> {
    async fn connect(&self, revision: Revision) -> Result<Session, Error> {
        Session::connect(self.server, &self.recorder, revision, Actor::default()).await
    }

    /// Silence may mean a legacy server or a slow start, so a handshake follows on the same process.
    async fn over_stdio(&self) -> Result<Profile, Error> {
        let Settings { start_timeout, timeout, .. } = self.server.settings;
        let session = self.connect(Revision::MODERN).await?;
        let discovery = session.send(session.sentinel());
        let mut discovered = discovery.reply(HEAD_START.min(start_timeout / 2)).await;
        if let Err(NoReply::TimedOut(waited)) = discovered {
            let params = offer(Revision::NEWEST_LEGACY.as_str(), &session.actor);
            let mut opening = session.message("initialize", Value::Null);
            opening["params"] = params;
            let handshake = session.send(crate::transport::Outgoing::json(opening));
            discovered = tokio::select! {
                discovered = discovery.reply(start_timeout - waited) => discovered,
                Ok(_) = handshake.reply(start_timeout) => discovery.reply(HEAD_START.min(timeout) / 4).await,
            };
            if matches!(discovered, Err(NoReply::TimedOut(_))) && !handshake.so_far().is_settled() {
                let cause = format!(
                    "the server did not answer within {} s (--start-timeout)",
                    start_timeout.as_secs_f64()
                );
                return Err(self.server.cannot_run(&cause, Some(session.link())));
            }
        }
        session.close().await;
        match discovered.ok().as_ref().and_then(Profile::from_discovery) {
            Some(profile) => Ok(profile),
            None => self.by_handshake().await?.map_err(|reply| self.refused(&reply)),
        }
    }

    async fn over_http(&self) -> Result<Profile, Error> {
        let discovered = self.discover_following_redirects().await?;
        if let Some(profile) = discovered.as_ref().and_then(Profile::from_discovery) {
            return Ok(profile);
        }
        // Taking this for "no such revision" would fail a gate for a passing trouble.
        if let Some(reply) = discovered
            .as_ref()
            .filter(|reply| [429, 502, 503, 504].into_iter().any(|status| reply.has_status(status)))
        {
            return Err(self
                .server
                .cannot_run(&format!("`server/discover` was answered with {reply}"), None));
        }
        if discovered.is_none() && self.server.is_ours() {
            // A legacy server may have died of the probe.
            self.server.restart().await?;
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
        self.by_handshake().await.ok().and_then(Result::ok).ok_or(refusal)
    }

    async fn discover_following_redirects(&self) -> Result<Option<Reply>, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let (session, url) = (self.connect(Revision::MODERN).await?, self.server.url()?);
            let Ok(reply) = session.send(session.sentinel()).reply(session.timeout).await else {
                return Ok(None);
            };
            let is_moved = reply.has_status(307) || reply.has_status(308);
            match reply.header("location").filter(|_| is_moved).and_then(|location| url.join(location).ok()) {
                Some(moved) if moved.origin() == url.origin() => {
                    self.server.set_route(Transport::Http, moved)
                }
                Some(moved) => {
                    return Err(self
                        .server
                        .cannot_run(&format!("the server redirects to {moved}; use that URL"), None));
                }
                None => return Ok(Some(reply)),
            }
        }
        Err(Error::new("the server redirects in a circle"))
    }

    /// Some servers refuse a version that they do not know instead of naming another, so each is offered.
    async fn by_handshake(&self) -> Result<Result<Profile, Reply>, Error> {
        let mut refusal = None;
        for revision in Revision::ALL.into_iter().rev().filter(|revision| !revision.is_modern()) {
            let session = self.connect(revision).await?;
            let outcome = session
                .first_request(self.server, "initialize", offer(revision.as_str(), &session.actor))
                .await;
            let outcome =
                outcome.map_err(|cause| self.server.cannot_run(&cause.to_string(), Some(session.link())));
            session.close().await;
            let reply = outcome?;
            if let Some(profile) = Profile::from_handshake(&reply) {
                return Ok(Ok(profile));
            }
            if refusal.get_or_insert(reply).error_code().is_none() {
                break;
            }
        }
        Ok(Err(refusal.unwrap_or_default()))
    }

    fn refused(&self, reply: &Reply) -> Error {
        let cause = match reply.status().map(|status| status.as_u16()) {
            Some(401 | 403) => {
                "the server wants credentials, which -H 'Authorization: Bearer ${env.TOKEN}' gives"
            }
            _ => "the target speaks no revision of MCP",
        };
        self.server.cannot_run(&format!("{cause}: `initialize` was answered with {reply}"), None)
    }
}
