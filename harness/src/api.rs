//! What a server's own tests can call.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::arguments::GivenArgument;
use mcprove_core::error::Error;
use mcprove_core::report::{FailOn, Report};
use mcprove_core::script::Contract;
use mcprove_core::seconds::LONGEST_TIME;
use mcprove_core::wire::Revision;
use mcprove_net::settings::Settings;
use mcprove_net::target::Target;

use crate::drivers::check::check;
use crate::drivers::run::{Selection, run_scenarios};
use crate::drivers::verify::{Search, verify};
use crate::engine::Task;
use crate::load;

/// Runs checks, scenarios and contracts on one target. Its methods need a tokio runtime.
///
/// ```no_run
/// use mcprove_harness::{Harness, Target};
///
/// # async fn conforms() -> Result<(), mcprove_harness::Error> {
/// let harness = Harness::new(Target::stdio(["target/debug/my-server"])).allow_tool("search_*")?;
/// let report = harness.check().await?;
/// assert!(report.passed(), "{report}");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Harness {
    target: Target,
    settings: Settings,
    strict: bool,
    fail_on: FailOn,
}

impl Harness {
    /// With the defaults of the command line.
    pub fn new(target: Target) -> Self {
        Self { target, settings: Settings::default(), strict: false, fail_on: FailOn::Error }
    }

    /// Judges this revision, and any other that is named so, instead of all that the target speaks.
    pub fn revision(mut self, revision: Revision) -> Self {
        self.settings.revisions.push(revision);
        self
    }

    /// How long to wait for one reply.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout.min(LONGEST_TIME);
        self
    }

    /// Also calls the tools that match this glob.
    pub fn allow_tool(mut self, glob: &str) -> Result<Self, Error> {
        self.settings.permissions.allow(glob).map(|()| self)
    }

    /// As `--arg NAME=VALUE`, where the name may be `TOOL.NAME`.
    pub fn arg(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.settings.arguments.pinned.push(GivenArgument { key: name.to_owned(), value: value.into() });
        self
    }

    /// As `--fail-on`.
    pub fn fail_on(self, fail_on: FailOn) -> Self {
        Self { fail_on, ..self }
    }

    /// Makes every broken MUST and SHOULD fail a report.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// As `mcprove check`.
    pub async fn check(&self) -> Result<Report, Error> {
        self.judged(|target, settings| check(target, settings)).await
    }

    /// As `mcprove run`, for a scenario file or a folder of them.
    pub async fn run(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let scenarios = load::all(&[path.as_ref().to_owned()])?;
        self.judged(move |target, settings| {
            Box::pin(async move { run_scenarios(&scenarios, &Selection::default(), target, settings).await })
        })
        .await
    }

    /// As `mcprove verify --seed`.
    pub async fn verify(&self, contract: impl AsRef<Path>, seed: u64) -> Result<Report, Error> {
        let contract = Arc::new(Contract::read(contract.as_ref())?);
        self.judged(move |target, settings| {
            Box::pin(async move { verify(&contract, Search::seeded(seed), target, settings).await })
        })
        .await
    }

    /// The engine is for one thread, so it gets one of its own, and the caller's future may move between threads.
    async fn judged(
        &self,
        command: impl for<'a> FnOnce(&'a Target, &'a Settings) -> Task<'a, Report> + Send + 'static,
    ) -> Result<Report, Error> {
        let Self { target, settings, strict, fail_on } = self.clone();
        let (mut sender, receiver) = tokio::sync::oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::Unavailable(cause.to_string()))?;
        std::thread::spawn(move || {
            let outcome = runtime.block_on(async {
                tokio::select! {
                    outcome = command(&target, &settings) => Some(outcome),
                    () = sender.closed() => None,
                }
            });
            if let Some(outcome) = outcome {
                sender.send(outcome).ok();
            }
        });
        let outcome = receiver.await.map_err(|_| Error::Unavailable("the harness panicked".into()))?;
        let mut report = outcome.map_err(|error| error.redacted(&self.settings.secrets))?;
        report.set_strict(strict);
        report.policy.fail_on = fail_on;
        Ok(report)
    }
}
