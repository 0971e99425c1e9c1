//! Everything that one running server shares between its transports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::{Claim, Secret};
use crate::config::{Config, Error, Profile, cannot};
use crate::defects::{Defect, Defects};
use crate::files;
use crate::model::Actor;
use crate::oauth::ResourceServer;
use crate::outcome::{Code, Result};
use crate::service::{DesignService, Grants, MINTED_PREFIX, Notes};
use crate::store::audit_log::AuditLog;
use crate::store::{Location, Store};
use crate::supplier::Supplier;
use crate::tasks::Tasks;
use crate::text::new_id;

/// The most calls that one actor runs at once.
const CALL_LIMIT: usize = 256;
/// The most calls that all actors together run at once.
const TOTAL_CALL_LIMIT: usize = 4_096;
/// The most subscriptions, and apart from those the most event streams of the operator.
const STREAM_LIMIT: usize = 1_024;

pub(crate) struct App {
    pub service: DesignService,
    pub supplier: Option<Supplier>,
    pub oauth: Option<ResourceServer>,
    pub tasks: Tasks,
    pub profile: Profile,
    pub defects: Defects,
    pub plain_json: bool,
    /// Shutdown waits for these.
    pub in_flight: TaskTracker,
    /// Tells long calls and open streams that the server is shutting down.
    pub closing: CancellationToken,
    /// The places for `subscriptions/listen` requests.
    pub subscriptions: Semaphore,
    /// The places for the operator's event streams, which actors must not be able to use up.
    pub operator_streams: Arc<Semaphore>,
    call_places: Semaphore,
    /// Differs from one start to the next.
    pub generation: String,
    /// Without one, HTTP clients need no token.
    token: Option<Secret>,
    calls: Mutex<HashMap<Actor, usize>>,
}

impl App {
    /// `token` is the one that clients must present, and `grants` the folder for actors' config files.
    pub fn open(config: &Config, token: Option<&str>, grants: PathBuf) -> Result<Self, Error> {
        let defects = Defects::new(&config.defects);
        let notes =
            config.notes.as_deref().map(|path| Notes::read(path).map_err(cannot("read the notes in", path)));
        let boards = config
            .boards
            .as_deref()
            .map(|path| path.canonicalize().map_err(cannot("use the boards in", path)));
        let notes = notes.transpose()?.unwrap_or_default();
        let boards = boards.transpose()?;
        let supplier = config
            .supplier
            .as_deref()
            .map(|url| Supplier::new(url, config.supplier_key_file.clone(), defects));
        let supplier = supplier.transpose()?;
        let (store, audit_log) = open_store(config, defects)?;
        let service = DesignService::new(store, audit_log, Grants::new(grants), notes, boards, defects)?;
        if config.library_delay.is_zero() {
            service.load_library()?;
        }
        service.set_writes(config.writes.unwrap_or(config.data.is_none()));
        Ok(Self {
            service,
            supplier,
            oauth: config.issuer.as_deref().map(|issuer| ResourceServer::new(issuer, defects)),
            tasks: Tasks::new(defects),
            profile: config.profile,
            defects,
            plain_json: config.plain_json,
            in_flight: TaskTracker::new(),
            closing: CancellationToken::new(),
            subscriptions: Semaphore::new(STREAM_LIMIT),
            operator_streams: Semaphore::new(STREAM_LIMIT).into(),
            call_places: Semaphore::new(TOTAL_CALL_LIMIT),
            generation: new_id("boot"),
            token: token.map(Secret::new),
            calls: Mutex::default(),
        })
    }

    /// Checks a bearer token. A minted one stands for its actor.
    pub fn authenticate(&self, token: Option<&str>) -> Result<Option<Actor>> {
        let refused = || Code::Auth.because("The bearer token is missing, wrong or revoked.");
        match token.filter(|token| token.starts_with(MINTED_PREFIX)) {
            Some(minted) => self.service.grants.actor_of(minted).map(Some).ok_or_else(refused),
            None if self.token.as_ref().is_none_or(|secret| secret.admits(token)) => Ok(None),
            None => Err(refused()),
        }
    }

    pub fn identify(&self, claim: Claim<'_>) -> Result<Actor> {
        let instance = self.defects.unless(Defect::InstancesMerged, claim.instance, None);
        self.authenticate(claim.token)?.map_or_else(|| Actor::new(None, claim.client, instance), Ok)
    }

    /// Runs work off the async threads. It finishes, and shutdown waits, even if the caller leaves.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&DesignService) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        let (sender, finished) = oneshot::channel();
        // Boxed, or tokio's task code would be compiled again for each caller.
        let task: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work(&app.service))));
        self.in_flight.spawn_blocking(task);
        finished.await.map_err(|_| Code::Internal.because("The server hit a bug; its log says where."))?
    }

    /// Counts a call against its actor for as long as the permit lives.
    pub fn admit<'a>(&'a self, actor: &'a Actor) -> Result<Permit<'a>> {
        let busy = |_| Code::RateLimit.because("The server is running 4,096 calls. Try again soon.");
        let _place = self.call_places.try_acquire().map_err(busy)?;
        let mut calls = self.calls.lock();
        let running = calls.entry(actor.clone()).or_default();
        if *running >= CALL_LIMIT {
            return Err(
                Code::RateLimit.because("You already have 256 calls running. Wait for some to finish.")
            );
        }
        *running += 1;
        Ok(Permit { app: self, actor, _place })
    }
}

pub(crate) struct Permit<'a> {
    app: &'a App,
    actor: &'a Actor,
    _place: SemaphorePermit<'a>,
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut calls = self.app.calls.lock();
        match calls.get_mut(self.actor) {
            Some(running) if *running > 1 => *running -= 1,
            _ => drop(calls.remove(self.actor)),
        }
    }
}

fn open_store(config: &Config, defects: Defects) -> Result<(Store, AuditLog), Error> {
    let Some(folder) = config.data.as_deref().or(config.scratch.as_deref()) else {
        return Ok((Store::open(&Location::Memory, defects)?, AuditLog::default()));
    };
    files::create_private_folder(folder).map_err(cannot("create", folder))?;
    let path: &Path = &folder.join(defects.unless(Defect::OldDataIgnored, "mcprove.db", "designs.db"));
    let location = if config.data.is_some() { Location::Synced(path) } else { Location::Unsynced(path) };
    let store = Store::open(&location, defects).map_err(cannot("open", path))?;
    Ok((store, AuditLog::open(folder).map_err(cannot("open the audit log in", folder))?))
}
