//! One request as the handlers see it, in either era.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{CustomNotification, GetExtensions, LoggingLevel, ServerNotification};
use rmcp::service::{OriginatingRequestId, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};

use super::revision::Revision;
use crate::access::Claim;
use crate::app::App;
use crate::model::Actor;
use crate::oauth::User;
use crate::outcome;
use crate::service::DesignService;

pub(super) struct Exchange {
    pub app: Arc<App>,
    pub actor: Actor,
    pub revision: Revision,
    pub context: RequestContext<RoleServer>,
    /// The least severe log message that the client asked for.
    log_level: Option<LoggingLevel>,
}

impl Exchange {
    pub fn new(
        app: Arc<App>,
        context: RequestContext<RoleServer>,
        session_log_level: Option<LoggingLevel>,
    ) -> Result<Self, ErrorData> {
        let version = context.protocol_version();
        let revision = version.and_then(|version| Revision::parse(version.as_str()));
        let revision = revision.unwrap_or(Revision::V2025_11_25);
        let log_level = if revision.is_modern() { context.meta.log_level() } else { session_log_level };
        Ok(Self { actor: actor_of(&app, &context)?, app, revision, context, log_level })
    }

    /// Runs work of the service, which may wait for the disk, off the async threads.
    pub async fn service<T: Send + 'static>(
        &self,
        work: impl FnOnce(&DesignService, &Actor) -> outcome::Result<T> + Send + 'static,
    ) -> outcome::Result<T> {
        let actor = self.actor.clone();
        self.app.blocking(move |service| work(service, &actor)).await
    }

    pub fn client_capabilities(&self) -> Value {
        json!(self.context.client_capabilities())
    }

    pub fn takes_tasks(&self) -> bool {
        self.revision.is_modern()
            && self.context.client_capabilities().is_some_and(|declared| declared.supports_tasks())
    }

    pub async fn progress(&self, progress: u32, total: Option<u32>, message: &str) {
        let Some(token) = self.context.meta.get_progress_token() else { return };
        let mut params = json!({ "progressToken": token, "progress": progress });
        if let Some(total) = total {
            params["total"] = total.into();
        }
        if self.revision >= Revision::V2025_03_26 {
            params["message"] = message.into();
        }
        self.notify("notifications/progress", params).await;
    }

    pub async fn log(&self, level: LoggingLevel, message: &str) {
        if self.log_level.is_some_and(|least| level as u8 >= least as u8) {
            let params = json!({ "level": level, "logger": "mcprove", "data": message });
            self.notify("notifications/message", params).await;
        }
    }

    /// Sends a notification on this request's own stream, if it has one.
    async fn notify(&self, method: &str, params: Value) {
        if self.app.plain_json || self.context.ct.is_cancelled() {
            return;
        }
        let mut notification = ServerNotification::from(CustomNotification::new(method, Some(params)));
        notification.extensions_mut().insert(OriginatingRequestId(self.context.id.clone()));
        // A client that has gone away is noticed through the cancellation token.
        let _ = self.context.peer.send_notification(notification).await;
    }
}

/// Who sent a request: said by its token, its headers or its `_meta`, never by its connection.
pub(super) fn actor_of(app: &App, context: &RequestContext<RoleServer>) -> Result<Actor, ErrorData> {
    let in_meta = Claim::from_meta(&context.meta);
    let claim = match context.extensions.get::<Parts>() {
        Some(parts) => Claim::from_headers(&parts.headers).or(in_meta),
        None => in_meta,
    };
    let user =
        context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<User>()).map(User::name);
    Ok(app.identify(match &user {
        Some(name) => Claim { token: None, client: Some(name), ..claim },
        None => claim,
    })?)
}
