//! Turns the service's events into change notifications, for sessions and for subscriptions.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::ResourceUpdatedNotificationParam;
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio_util::task::AbortOnDropHandle;

use super::{invalid_params, resources};
use crate::app::App;
use crate::model::Actor;
use crate::service::Event;

/// The most resources that one session or subscription watches.
pub(super) const SUBSCRIPTION_LIMIT: usize = 256;
const URI_LIMIT: usize = 2_048;

enum Notice {
    Tools,
    Prompts,
    Resources,
    Updated(String),
}

/// Watched URIs, each with the workspace of the actor that asked for it.
type Watched = HashMap<String, String>;

/// What the next event means to a client, or nothing once no more will come.
async fn next_notices(
    events: &mut Receiver<Event>,
    actor: &Actor,
    watched: &Mutex<Watched>,
) -> Option<Vec<Notice>> {
    let event = events.recv().await;
    let watched = watched.lock();
    Some(match event {
        Ok(Event::ToolsChanged) => vec![Notice::Tools],
        Ok(Event::PromptsChanged) => vec![Notice::Prompts],
        Ok(Event::DesignsChanged { workspace }) if workspace == actor.workspace => vec![Notice::Resources],
        Ok(Event::DesignChanged { workspace, design }) => resources::uris_of(&design)
            .filter(|uri| watched.get(uri) == Some(&workspace))
            .map(Notice::Updated)
            .collect(),
        Ok(Event::ActorEnded(ended)) if ended == *actor => return None,
        Ok(_) => Vec::new(),
        // Whatever was missed may have changed anything.
        Err(RecvError::Lagged(_)) => {
            let updates = watched.keys().cloned().map(Notice::Updated);
            updates.chain([Notice::Tools, Notice::Resources]).collect()
        }
        Err(RecvError::Closed) => return None,
    })
}

/// Serves a modern subscription until the client or the server ends it.
pub(super) async fn listen(
    app: &App,
    actor: &Actor,
    subscription: &SubscriptionContext,
    mut events: Receiver<Event>,
) {
    let uris = subscription.accepted().resource_subscriptions.iter().flatten();
    let watched = Mutex::new(uris.map(|uri| (uri.clone(), actor.workspace.clone())).collect());
    let sink = subscription.sink();
    let forward = async {
        while let Some(notices) = next_notices(&mut events, actor, &watched).await {
            for notice in notices {
                // The sink refuses whatever the client did not ask for.
                let _ = match notice {
                    Notice::Tools => sink.notify_tool_list_changed().await,
                    Notice::Prompts => sink.notify_prompt_list_changed().await,
                    Notice::Resources => sink.notify_resource_list_changed().await,
                    Notice::Updated(uri) => sink.notify_resource_updated(uri).await,
                };
            }
        }
    };
    tokio::select! {
        () = forward => {}
        () = subscription.cancelled() => {}
        () = app.closing.cancelled() => {}
    }
}

/// The notifications of a legacy session. They stop when this is dropped.
#[derive(Default)]
pub(super) struct SessionWatch {
    prepared: Mutex<Option<(Actor, Receiver<Event>)>>,
    forwarder: Mutex<Option<AbortOnDropHandle<()>>>,
    watched: Arc<Mutex<Watched>>,
}

impl SessionWatch {
    /// Starts to gather events at `initialize`; they go out once the client is ready.
    pub fn prepare(&self, app: &App, actor: Actor) {
        *self.prepared.lock() = Some((actor, app.service.events()));
    }

    pub fn start(&self, peer: Peer<RoleServer>) {
        let Some((actor, mut events)) = self.prepared.lock().take() else { return };
        let watched = self.watched.clone();
        let forwarder = tokio::spawn(async move {
            while let Some(notices) = next_notices(&mut events, &actor, &watched).await {
                for notice in notices {
                    let _ = match notice {
                        Notice::Tools => peer.notify_tool_list_changed().await,
                        Notice::Prompts => peer.notify_prompt_list_changed().await,
                        Notice::Resources => peer.notify_resource_list_changed().await,
                        Notice::Updated(uri) => {
                            peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await
                        }
                    };
                }
            }
        });
        *self.forwarder.lock() = Some(AbortOnDropHandle::new(forwarder));
    }

    pub fn subscribe(&self, actor: Actor, uri: String) -> Result<(), ErrorData> {
        let mut watched = self.watched.lock();
        if uri.len() > URI_LIMIT || watched.len() >= SUBSCRIPTION_LIMIT {
            return Err(invalid_params("a session watches at most 256 URIs of up to 2,048 bytes"));
        }
        watched.insert(uri, actor.workspace);
        Ok(())
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.watched.lock().remove(uri);
    }
}
