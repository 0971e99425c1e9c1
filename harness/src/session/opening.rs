//! Starting a session: the handshake of the legacy era, or discovery in the modern one.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Actor, Session, Shared, client_info};
use crate::{
    Error, complaint,
    monitor::{Cause, Violation},
    sync::Locked,
    target::Server,
    transcript::{Origin, Recorder},
    transport::{NoReply, Opening, Reply, Transport},
    wire::{Revision, headers},
};

#[derive(Clone, Debug)]
pub enum OpenError {
    /// The server answered, but not in this revision.
    NotSpoken(Reply),
    Failed(Error),
}

impl From<Error> for OpenError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl std::fmt::Display for OpenError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotSpoken(reply) => write!(f, "the opening was answered with {reply}"),
            Self::Failed(error) => write!(f, "{error}"),
        }
    }
}

/// The params of `initialize`.
pub fn offer(version: &str, actor: &Actor) -> Value {
    json!({ "protocolVersion": version, "capabilities": actor.capabilities, "clientInfo": client_info() })
}

/// The violation for a server that no longer answers, with its last words.
pub fn casualty(server: &Server, session: &Session, silence: &NoReply) -> Violation {
    let stderr = server.stderr(Some(session.link()));
    let last = complaint::last_words(stderr.iter().map(String::as_str));
    let last = last.map(|line| format!("; its stderr says: {line}")).unwrap_or_default();
    Violation::new("an answer to the valid request that follows", format!("{silence}{last}"))
        .caused_by(if matches!(silence, NoReply::TimedOut(_)) { Cause::Hang } else { Cause::Crash })
}

impl Session {
    /// Connects, and sends nothing yet.
    pub async fn connect(
        server: &Server,
        recorder: &Recorder,
        revision: Revision,
        actor: Actor,
    ) -> Result<Self, Error> {
        let link = server.link(&Opening { recorder, actor: &actor.name, revision }, &actor).await?;
        if actor.capabilities.contains_key("roots") {
            link.set_answer("roots/list", json!({ "roots": [] }));
        }
        let (introduction, mirrored, down) = Default::default();
        let shared = Arc::new(Shared { link, introduction, mirrored, down });
        Ok(Self { shared, actor: actor.into(), origin: Origin::Opening, timeout: server.settings.timeout })
    }

    pub async fn open(
        server: &Server,
        recorder: &Recorder,
        revision: Revision,
        actor: Actor,
    ) -> Result<Self, OpenError> {
        let session = Self::connect(server, recorder, revision, actor).await?;
        let begun = session.begin(server).await;
        if begun.is_err() {
            session.close().await;
        }
        begun.map(|()| session)
    }

    /// A new session after this one was found down, on a restarted server where that is in our hands.
    pub async fn reopened(&self, server: &Server) -> Result<Self, Error> {
        self.abandon().await;
        server.restart().await?;
        let opened = Self::open(server, &self.link().recorder, self.revision(), (*self.actor).clone()).await;
        let session = opened
            .map_err(|error| Error::new(format!("the server stopped and did not come back: {error}")))?;
        session.shared.mirrored.locked().clone_from(&self.shared.mirrored.locked());
        Ok(session)
    }

    /// The first request, with the longer patience that a starting process needs.
    pub async fn first_request(
        &self,
        server: &Server,
        method: &str,
        params: Value,
    ) -> Result<Reply, NoReply> {
        let is_starting = self.transport() == Transport::Stdio;
        let patience = if is_starting { server.settings.start_timeout } else { self.timeout };
        let reply = self.send(self.request(method, params)).reply(patience).await?;
        if let Some(id) =
            reply.headers().and_then(|all| all.get(headers::SESSION_ID)).filter(|_| method == "initialize")
        {
            self.link().set_header(headers::SESSION_ID, id.as_bytes());
        }
        Ok(reply)
    }

    pub async fn begin(&self, server: &Server) -> Result<(), OpenError> {
        let revision = self.revision();
        let (method, params) = match revision.is_modern() {
            true => ("server/discover", Value::Null),
            false => ("initialize", offer(revision.as_str(), &self.actor)),
        };
        let failed = |cause: &dyn std::fmt::Display| {
            server.cannot_run(&format!("`{method}`: {cause}"), Some(self.link()))
        };
        let reply = self.first_request(server, method, params).await.map_err(|silence| failed(&silence))?;
        if reply.is_turned_away() || reply.status().is_some_and(|status| status.is_server_error()) {
            return Err(failed(&reply).into());
        }
        let result = reply.result().cloned().unwrap_or_default();
        // A result that names no version at all is a fault to report, not another revision.
        let names_other = result["protocolVersion"].as_str().is_some_and(|named| named != revision.as_str());
        if !revision.is_modern() && (reply.result().is_none() || names_other) {
            return Err(OpenError::NotSpoken(reply));
        }
        self.shared.introduction.get_or_init(|| result);
        if !revision.is_modern() {
            if revision >= Revision::V2025_06_18 {
                self.link().set_header(headers::PROTOCOL_VERSION, revision.as_str().as_bytes());
            }
            self.notify("notifications/initialized", Value::Null).reply(self.timeout).await.ok();
        }
        if self.actor.command.is_empty() {
            server.wait_until_announced().await;
        }
        Ok(())
    }
}
