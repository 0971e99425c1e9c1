//! A server in one revision, on which scenarios are played.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::Mutex;

use super::format::ServerAction;
use crate::{
    monitor::{Halt, Tally},
    session::{Actor, List, OpenError, Profile, Session},
    target::Server,
    transcript::Recorder,
    transport::Transport,
    wire::{Revision, Side},
};

/// The reason of the skip for a revision that the server turns out not to speak.
pub const UNSPOKEN: &str = "the server does not speak this revision";

pub struct Stage {
    pub server: Arc<Server>,
    pub profile: Profile,
    pub revision: Revision,
    pub recorder: Recorder,
    /// The stdio processes, under what tells them apart. They outlive one take, since starting is slow.
    processes: Mutex<HashMap<String, Session>>,
}

impl Stage {
    pub fn new(server: Arc<Server>, profile: Profile, revision: Revision) -> Self {
        let recorder = Recorder::new(&[Side::Server], server.settings.transcript.clone());
        Self { server, profile, revision, recorder, processes: Mutex::default() }
    }

    pub fn transport(&self) -> Transport {
        self.server.transport()
    }

    /// A new session on HTTP. On stdio, actors with the same command and environment share a process.
    pub async fn connect(&self, actor: Actor) -> Result<Session, Halt> {
        if self.transport() != Transport::Stdio && actor.command.is_empty() {
            return self.open(actor).await;
        }
        let (key, mut processes) =
            (format!("{:?}", (&actor.command, &actor.env)), self.processes.lock().await);
        if let Some(running) = processes.get(&key).filter(|session| session.is_up()) {
            return Ok(running.shared_with(actor));
        }
        let session = self.open(actor).await?;
        if let Some(dead) = processes.insert(key, session.clone()) {
            dead.abandon().await;
        }
        Ok(session)
    }

    async fn open(&self, actor: Actor) -> Result<Session, Halt> {
        let session =
            Session::open(&self.server, &self.recorder, self.revision, actor).await.map_err(|error| {
                match error {
                    OpenError::NotSpoken(_) => Halt::Skip(UNSPOKEN.into()),
                    OpenError::Failed(error) => Halt::Inconclusive(error.to_string()),
                }
            })?;
        // Both the wire rules and the headers of a call depend on the tool's schema.
        session.list_if_declared(List::Tools).await;
        Ok(session)
    }

    /// The caller forgets its sessions with the target first.
    pub async fn act_on_server(&self, action: ServerAction) -> Result<(), Halt> {
        if !self.server.is_ours() {
            return Err(Halt::Skip("the server is not mcprove's to stop; see --start".into()));
        }
        if action != ServerAction::Start {
            for session in
                self.processes.lock().await.values().filter(|session| session.actor.command.is_empty())
            {
                session.abandon().await;
            }
            self.server.kill().await;
        }
        if action != ServerAction::Stop {
            self.server.launch_http().await.map_err(|error| Halt::Inconclusive(error.to_string()))?;
        }
        Ok(())
    }

    /// Stops the stdio processes, and hands over what the wire rules found.
    pub async fn close(&self) -> Tally {
        let tally = self.recorder.close();
        for (_, session) in self.processes.lock().await.drain() {
            session.close().await;
        }
        tally
    }
}
