//! Legacy sessions. rmcp's own manager repeats event ids, primes clients that do not expect it,
//! and has no limit on sessions or streams.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage,
};
use rmcp::transport::common::server_side_http::{ServerSseMessage, SessionId, session_id};
use rmcp::transport::streamable_http_server::SessionManager;
use tokio::sync::mpsc;

use super::streams::Streams;
use crate::mcp::revision::Revision;
use crate::oauth::User;

const SESSION_LIMIT: usize = 1_024;
/// When all places are taken, a session that has been silent this long gives up its own.
const IDLE_ENOUGH: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("the session has ended")]
pub(crate) struct Ended;

#[derive(Clone)]
struct Session {
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    streams: Streams,
    last_used: Instant,
    /// The user who opened it, where the server has OAuth.
    owner: Option<(String, User)>,
}

#[derive(Default)]
pub(crate) struct Sessions(Mutex<HashMap<SessionId, Session>>);

impl Sessions {
    fn get(&self, id: &str) -> Result<Session, Ended> {
        let mut sessions = self.0.lock();
        let session = sessions.get_mut(id).ok_or(Ended)?;
        session.last_used = Instant::now();
        Ok(session.clone())
    }

    pub(super) fn revision(&self, id: &str) -> Option<Revision> {
        self.get(id).ok().map(|session| session.streams.revision())
    }

    /// What the session is bound to, and its user.
    pub(super) fn owner(&self, id: &str) -> Option<(String, User)> {
        self.0.lock().get(id)?.owner.clone()
    }

    pub(super) fn bind(&self, id: &str, binding: &str, user: &User) {
        if let Some(session) = self.0.lock().get_mut(id) {
            session.owner.get_or_insert_with(|| (binding.to_owned(), user.clone()));
        }
    }

    /// Whether one more session fits, if need be in the place of the longest idle one.
    pub(super) fn make_room(&self) -> bool {
        let mut sessions = self.0.lock();
        if sessions.len() < SESSION_LIMIT {
            return true;
        }
        let idle = sessions
            .iter()
            .filter(|(_, session)| session.last_used.elapsed() > IDLE_ENOUGH && !session.streams.in_use());
        let oldest = idle.min_by_key(|(_, session)| session.last_used);
        oldest.map(|(id, _)| id.clone()).is_some_and(|id| sessions.remove(&id).is_some())
    }

    /// Ends every session. Each still delivers the responses that are on their way.
    pub(crate) fn close_all(&self) {
        self.0.lock().clear();
    }
}

impl SessionManager for Sessions {
    type Error = Ended;
    type Transport = SessionTransport;

    async fn create_session(&self) -> Result<(SessionId, SessionTransport), Ended> {
        let (inbox, incoming) = mpsc::channel(16);
        let id = session_id();
        let streams = Streams::default();
        let session = Session { inbox, streams: streams.clone(), last_used: Instant::now(), owner: None };
        self.0.lock().insert(id.clone(), session);
        Ok((id, SessionTransport { incoming, streams }))
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<ServerJsonRpcMessage, Ended> {
        if let JsonRpcMessage::Request(request) = &message
            && let ClientRequest::InitializeRequest(initialize) = &request.request
        {
            let offered = initialize.params.protocol_version.as_str();
            self.get(id)?.streams.set_revision(Revision::negotiate(offered));
        }
        let events: Vec<_> = self.create_stream(id, message).await?.collect().await;
        let response = events.into_iter().rev().find_map(|event| event.message);
        response.map(Arc::unwrap_or_clone).ok_or(Ended)
    }

    async fn has_session(&self, id: &SessionId) -> Result<bool, Ended> {
        Ok(self.0.lock().contains_key(id))
    }

    async fn close_session(&self, id: &SessionId) -> Result<(), Ended> {
        self.0.lock().remove(id);
        Ok(())
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Ended> {
        let session = self.get(id)?;
        let JsonRpcMessage::Request(request) = &message else { return Err(Ended) };
        let room = session.inbox.reserve().await.map_err(|_| Ended)?;
        Ok(match session.streams.open_for(request) {
            Ok(events) => {
                room.send(message);
                events.left_stream()
            }
            Err(error) => {
                let refusal = JsonRpcMessage::error(error, Some(request.id.clone()));
                stream::iter([ServerSseMessage::from_message(refusal)]).right_stream()
            }
        })
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<(), Ended> {
        let session = self.get(id)?;
        if let JsonRpcMessage::Notification(notice) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &notice.notification
            && let Some(request) = &cancelled.params.request_id
        {
            session.streams.cancel(request);
        }
        session.inbox.send(message).await.map_err(|_| Ended)
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Ended> {
        Ok(self.get(id)?.streams.open_standalone())
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static, Ended> {
        Ok(self.get(id)?.streams.resume(&last_event_id))
    }
}

pub(crate) struct SessionTransport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    streams: Streams,
}

impl rmcp::transport::Transport<RoleServer> for SessionTransport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.streams.deliver(message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

impl Drop for SessionTransport {
    fn drop(&mut self) {
        self.streams.end_all();
    }
}
