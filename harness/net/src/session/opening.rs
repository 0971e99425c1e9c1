//! Starting a session: the handshake of the legacy era, or discovery in the modern one.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Method;
use mcprove_core::error::Error;
use mcprove_core::transcript::Entry;
use mcprove_core::wire::{Revision, Transport, headers};
use serde_json::{Value, json};

use super::connection::{Session, initialized, offer};
use crate::actor::Actor;
use crate::outage::OutageCell;
use crate::recorder::Recorder;
use crate::supervisor::Supervisor;
use crate::transport::{Link, NoReply, Opening, Outgoing, Reply, RunningServer, Wait};

impl Session {
    /// Connects, and sends no message yet.
    pub async fn connect(
        supervisor: &Arc<Supervisor>,
        recorder: &Recorder,
        revision: Revision,
        actor: Actor,
    ) -> Result<Self, Error> {
        let (link, outage) =
            supervisor.connect(&Opening { recorder, actor: &actor.name, revision }, &actor).await?;
        let session = Self::with_roots(link, outage, supervisor, actor);
        if session.transport() == Transport::Sse {
            session.open_event_stream().await?;
        }
        Ok(session)
    }

    /// The same on a process that another session has finished with.
    pub fn taking_over(
        supervisor: &Arc<Supervisor>,
        recorder: &Recorder,
        revision: Revision,
        running: RunningServer,
    ) -> Self {
        let link = Link::taking_over(&Opening { recorder, actor: "", revision }, running);
        Self::with_roots(link, OutageCell::default(), supervisor, Actor::default())
    }

    fn with_roots(
        link: Arc<Link>,
        outage: OutageCell,
        supervisor: &Arc<Supervisor>,
        mut actor: Actor,
    ) -> Self {
        if let Some(uri) = supervisor.expanded.root() {
            actor.capabilities.entry("roots").or_insert(json!({}));
            link.set_answer("roots/list", json!({ "roots": [{ "uri": uri.as_str() }] }));
        } else if actor.capabilities.contains_key("roots") {
            link.set_answer("roots/list", json!({ "roots": [] }));
        }
        Self::on(link, outage, supervisor, actor)
    }

    pub fn open<'a>(
        supervisor: &'a Arc<Supervisor>,
        recorder: &'a Recorder,
        revision: Revision,
        actor: Actor,
    ) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            let session = Self::connect(supervisor, recorder, revision, actor).await?;
            let begun = session.begin().await;
            if begun.is_err() {
                session.close().await;
            }
            begun.map(|()| session)
        })
    }

    /// Ends the session of a connection that was abandoned, which the server would keep for its return.
    pub async fn close_abandoned(&self) {
        if self.shared.outage.get().is_none()
            && let Some(id) = self.link().session_id()
        {
            self.delete_session(&id).await;
        }
    }

    /// Ends the further session that a stray `initialize` has opened, if this is the reply to one.
    pub async fn close_opened_by(&self, reply: &Reply) {
        let own = self.link().session_id();
        if let Some(id) = reply.header(headers::SESSION_ID).filter(|id| Some(*id) != own.as_deref()) {
            self.delete_session(id).await;
        }
    }

    async fn delete_session(&self, id: &str) {
        let actor = (*self.actor).clone();
        if let Ok(fresh) =
            Self::connect(self.supervisor(), &Recorder::unjudged(), self.revision(), actor).await
        {
            fresh.link().set_header(headers::SESSION_ID, id.as_bytes());
            fresh.link().set_header(headers::PROTOCOL_VERSION, self.revision().as_str().as_bytes());
            fresh.close().await;
        }
    }

    /// Opens the stream of HTTP+SSE and waits for its `endpoint` event.
    async fn open_event_stream(&self) -> Result<(), Error> {
        let Some(address) = self.link().http() else { return Ok(()) };
        let mut stream = self.send(Outgoing::bodiless(Method::GET).waiting_for(Wait::Head(self.timeout)));
        let head =
            self.deliver(&mut stream).await.map_err(|silence| Error::Unavailable(silence.to_string()))?;
        if head.has_status(401) {
            return Err(Error::CredentialsNeeded(format!(
                "the server wants credentials: its stream was answered with {head}"
            )));
        } else if !head.is_stream() {
            return Err(Error::Unavailable(head.to_string()));
        }
        let is_endpoint = |entry: &Entry| {
            entry.frame().and_then(|frame| frame.event.as_ref()?.name.as_deref()) == Some("endpoint")
        };
        let announced = self.link().inbox.wait_for(0, self.timeout, is_endpoint).await;
        let announced =
            announced.ok_or_else(|| Error::Unavailable("the stream sent no `endpoint` event".into()))?;
        // The user's headers must not follow a server to another host.
        match announced.frame().and_then(|frame| address.url().join(frame.text().trim()).ok()) {
            Some(endpoint) if endpoint.origin() == address.url().origin() => address.set_endpoint(endpoint),
            _ => {
                return Err(Error::Unavailable(
                    "the `endpoint` event names no address on the same origin".into(),
                ));
            }
        }
        Ok(())
    }

    /// The first request, with the longer patience that a starting process needs.
    /// Before the opening no request can show a server to be alive, so a silence stays unexplained.
    pub async fn first_request(&self, method: &str, params: Value) -> Result<Reply, NoReply> {
        let mut patient = self.clone();
        if self.transport() == Transport::Stdio {
            patient.timeout = self.supervisor().settings.start_timeout;
        }
        let reply = patient.deliver(&mut self.send(self.request(method, params))).await?;
        if method == "initialize"
            && let Some(id) = reply.headers().and_then(|all| all.get(headers::SESSION_ID))
        {
            self.link().set_header(headers::SESSION_ID, id.as_bytes());
        }
        let agreed = reply.result().and_then(|result| Revision::of(&result["protocolVersion"]));
        // A session that came with no usable result is still ended, and that DELETE needs a version.
        let agreed = agreed.or(self.link().session_id().map(|_| self.revision()));
        if let Some(agreed) = agreed.filter(|agreed| *agreed >= Revision::V2025_06_18) {
            self.link().set_header(headers::PROTOCOL_VERSION, agreed.as_str().as_bytes());
        }
        Ok(reply)
    }

    pub async fn begin(&self) -> Result<(), Error> {
        let revision = self.revision();
        let (method, params) = if revision.is_modern() {
            ("server/discover", Value::Null)
        } else {
            ("initialize", offer(revision.as_str(), &self.actor))
        };
        let failed =
            |cause: String| self.supervisor().cannot_run(&format!("`{method}`: {cause}"), Some(self.link()));
        let reply =
            self.first_request(method, params).await.map_err(|silence| failed(silence.to_string()))?;
        if reply.status().is_some_and(|status| headers::may_turn_away(status) || status.is_server_error()) {
            return Err(failed(reply.to_string()));
        }
        let result = reply.result().cloned().unwrap_or_default();
        // A result that names no version at all is a fault to report, not another revision.
        let names_other = result["protocolVersion"].as_str().is_some_and(|named| named != revision.as_str());
        if !revision.is_modern() && (reply.result().is_none() || names_other) {
            return Err(Error::RevisionNotSpoken(reply.to_string()));
        }
        self.shared.introduction.get_or_init(|| result);
        if !revision.is_modern() {
            if revision >= Revision::V2025_06_18 {
                self.link().set_header(headers::PROTOCOL_VERSION, revision.as_str().as_bytes());
            }
            self.deliver(&mut self.send(initialized())).await.ok();
        }
        if self.actor.command.is_empty() {
            self.supervisor().wait_until_announced().await;
        }
        Ok(())
    }
}
