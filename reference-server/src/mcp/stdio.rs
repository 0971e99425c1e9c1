//! The stdio transport. Both eras share one process, since each request shows which it belongs to.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::answered_id;
use super::handler::Handler;
use super::precheck::{self, CAPABILITIES_KEY, Kind, Rejection, VERSION_KEY};
use super::revision::Revision;
use crate::app::App;
use crate::lines::{self, Line};

/// Serves until stdin ends or the server closes, and then answers what is still running.
pub(crate) async fn serve(app: Arc<App>) {
    let (output, writer) = lines::write_stdout();
    let (inbox, incoming) = mpsc::channel(16);
    let running = Arc::new(Running::default());
    let transport = StdioTransport { incoming, output: output.clone(), running: running.clone() };
    let service = rmcp::service::serve_directly(Handler::new(app.clone()), transport, None);
    let mut guard = Guard { inbox, output, running, negotiated: None };
    let mut input = lines::read_stdin();
    while let Some(Some(line)) = app.closing.run_until_cancelled(input.recv()).await {
        guard.take(line).await;
    }
    app.closing.cancel();
    drop(guard);
    let _ = service.waiting().await;
    let _ = writer.await;
}

/// The requests that await their response. A member of a batch has a place to send it.
#[derive(Default)]
struct Running {
    requests: Mutex<HashMap<RequestId, Option<oneshot::Sender<Value>>>>,
    answered: watch::Sender<()>,
}

struct Guard {
    inbox: mpsc::Sender<ClientJsonRpcMessage>,
    output: mpsc::Sender<String>,
    running: Arc<Running>,
    negotiated: Option<Revision>,
}

impl Guard {
    async fn take(&mut self, line: Line) {
        let admitted = match precheck::parse_line(&line) {
            Ok(Value::Array(messages)) => self.admit_batch(messages).await,
            Ok(message) => self.admit(&message, None).await,
            Err(rejection) => Err(rejection),
        };
        if let Err(rejection) = admitted {
            let _ = self.output.send(rejection.response().to_string()).await;
        }
    }

    async fn admit_batch(&mut self, messages: Vec<Value>) -> Result<(), Rejection> {
        precheck::batch(&messages, self.negotiated == Some(Revision::V2025_03_26))?;
        let mut responses = Vec::new();
        let mut awaited = Vec::new();
        for message in &messages {
            let (sender, receiver) = oneshot::channel();
            match self.admit(message, Some(sender)).await {
                Ok(()) => awaited.push(receiver),
                Err(rejection) => responses.push(rejection.response()),
            }
        }
        let output = self.output.clone();
        tokio::spawn(async move {
            for receiver in awaited {
                // A notification or a cancelled request drops its sender instead.
                responses.extend(receiver.await);
            }
            if !responses.is_empty() {
                let _ = output.send(Value::Array(responses).to_string()).await;
            }
        });
        Ok(())
    }

    async fn admit(
        &mut self,
        message: &Value,
        batch: Option<oneshot::Sender<Value>>,
    ) -> Result<(), Rejection> {
        let kind = precheck::message(message)?;
        let id = &message["id"];
        let typed = match ClientJsonRpcMessage::deserialize(message) {
            Ok(typed) => typed,
            Err(error) if kind == Kind::Request => return Err(Rejection::invalid(id, error.to_string())),
            Err(_) => return Ok(()),
        };
        let mut opening = None;
        match &typed {
            JsonRpcMessage::Request(request) => {
                if self.running.requests.lock().contains_key(&request.id) {
                    return Err(Rejection::invalid(id, "a request with this id is still running"));
                }
                opening = self.follow_lifecycle(&request.request, message)?.then(|| request.id.clone());
                self.running.requests.lock().insert(request.id.clone(), batch);
            }
            JsonRpcMessage::Notification(notice) => self.note_cancellation(&notice.notification),
            _ => {}
        }
        let mut answered = self.running.answered.subscribe();
        let _ = self.inbox.send(typed).await;
        // Requests that were sent right behind the handshake must see its outcome.
        while opening.as_ref().is_some_and(|id| self.running.requests.lock().contains_key(id)) {
            let _ = answered.changed().await;
        }
        Ok(())
    }

    /// Refuses a request that belongs to neither era, and tells whether this one is the handshake.
    fn follow_lifecycle(&mut self, request: &ClientRequest, raw: &Value) -> Result<bool, Rejection> {
        let id = &raw["id"];
        if let ClientRequest::InitializeRequest(initialize) = request {
            if self.negotiated.is_some() {
                return Err(Rejection::invalid(id, "this connection is already initialized"));
            }
            self.negotiated = Some(Revision::negotiate(initialize.params.protocol_version.as_str()));
            return Ok(true);
        }
        let meta = &raw["params"]["_meta"];
        let in_session = self.negotiated.is_some() || raw["method"] == "ping";
        let modern = meta.get(VERSION_KEY).or(meta.get(CAPABILITIES_KEY)).is_some();
        if meta[VERSION_KEY].is_string() || (in_session && !modern) {
            return Ok(false);
        }
        let problem = format!("send initialize first, or {VERSION_KEY} and {CAPABILITIES_KEY} in _meta");
        Err(Rejection::new(id, ErrorCode::INVALID_PARAMS, problem))
    }

    fn note_cancellation(&self, notification: &ClientNotification) {
        if let ClientNotification::CancelledNotification(cancelled) = notification
            && let Some(id) = &cancelled.params.request_id
        {
            self.running.requests.lock().remove(id);
        }
    }
}

struct StdioTransport {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    output: mpsc::Sender<String>,
    running: Arc<Running>,
}

impl rmcp::transport::Transport<RoleServer> for StdioTransport {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        let output = self.output.clone();
        let running = self.running.clone();
        async move {
            // Even with stdout closed the request must end, or the guard waits for a handshake forever.
            let room = output.reserve().await;
            let request = answered_id(&message).map(|id| running.requests.lock().remove(id));
            match (request, room) {
                (Some(Some(Some(batch))), _) => drop(batch.send(json!(message))),
                (Some(Some(None)) | None, Ok(room)) => {
                    room.send(serde_json::to_string(&message).unwrap_or_default())
                }
                // Cancelled while its response was on the way, or nobody reads.
                (Some(None), _) | (_, Err(_)) => {}
            }
            running.answered.send_replace(());
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rmcp::transport::Transport as _;

    use super::*;

    #[tokio::test]
    async fn a_request_ends_even_if_stdout_is_closed() {
        let (_, incoming) = mpsc::channel(1);
        let (output, _) = mpsc::channel(1);
        let running = Arc::new(Running::default());
        let id = RequestId::Number(1);
        running.requests.lock().insert(id.clone(), None);
        let answered = running.answered.subscribe();
        let mut transport = StdioTransport { incoming, output, running: running.clone() };
        assert!(transport.output.is_closed());
        let response = JsonRpcMessage::error(crate::mcp::internal_error("any response"), Some(id));
        transport.send(response).await.unwrap();
        assert!(running.requests.lock().is_empty() && answered.has_changed().unwrap());
    }
}
