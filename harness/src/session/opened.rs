//! A server and one session with it, for the commands that need only one revision.

use std::sync::Arc;

use super::{Actor, OpenError, Profile, Session, detect};
use crate::{
    Error,
    target::{Server, Settings, Target},
    transcript::Recorder,
    wire::Side,
};

pub struct Opened {
    pub server: Arc<Server>,
    pub profile: Profile,
    pub session: Session,
}

impl Opened {
    /// Opens the newest of the wanted revisions that the target speaks, with no rule watching.
    pub async fn newest(target: &Target, settings: &Settings) -> Result<Self, Error> {
        Self::watching(&[], target, settings).await
    }

    pub async fn watching(judged: &[Side], target: &Target, settings: &Settings) -> Result<Self, Error> {
        let server = Arc::new(Server::start(target, settings).await?);
        let profile = detect(&server).await?;
        for revision in profile.candidates(settings) {
            let recorder = Recorder::new(judged, settings.transcript.clone());
            match Session::open(&server, &recorder, revision, Actor::default()).await {
                Ok(session) => return Ok(Self { server, profile, session }),
                Err(OpenError::NotSpoken(_)) => {}
                Err(OpenError::Failed(error)) => return Err(error),
            }
        }
        Err(profile.speaks_none(&server))
    }

    pub async fn close(&self) {
        self.session.close().await;
        self.server.stop().await;
    }
}
