//! What a server's own tests can call.

use std::{path::Path, time::Duration};

use crate::{
    Error, Report, Revision, Target, checks,
    contract::{Contract, verify},
    scenario::{load, runner},
    target::Settings,
};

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
}

impl Harness {
    /// With the defaults of the command line.
    pub fn new(target: Target) -> Self {
        Self { target, settings: Settings::default(), strict: false }
    }

    /// Judges this revision, and any other that is named so, instead of all that the target speaks.
    pub fn revision(mut self, revision: Revision) -> Self {
        self.settings.revisions.push(revision);
        self
    }

    /// How long to wait for one reply.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout.min(Duration::from_secs(10_000_000));
        self
    }

    /// Also calls the tools that match this glob.
    pub fn allow_tool(mut self, glob: &str) -> Result<Self, Error> {
        self.settings.permissions.allow(glob).map(|()| self)
    }

    /// Makes a broken SHOULD fail a report too.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// As `mcprove check`.
    pub async fn check(&self) -> Result<Report, Error> {
        self.judged(checks::runner::check(&self.target, &self.settings).await)
    }

    /// As `mcprove run`, for a scenario file or a folder of them.
    pub async fn run(&self, path: impl AsRef<Path>) -> Result<Report, Error> {
        let scenarios = load::all(&[path.as_ref().to_owned()])?;
        self.judged(runner::run(&scenarios, &Default::default(), &self.target, &self.settings).await)
    }

    /// As `mcprove verify --seed`.
    pub async fn verify(&self, contract: impl AsRef<Path>, seed: u64) -> Result<Report, Error> {
        let contract = Contract::read(contract.as_ref())?;
        self.judged(
            verify::verify(&contract, verify::Search::seeded(seed), &self.target, &self.settings).await,
        )
    }

    fn judged(&self, report: Result<Report, Error>) -> Result<Report, Error> {
        let mut report =
            report.map_err(|error| Error::new(self.settings.secrets.redact(&error.to_string())))?;
        report.set_strict(self.strict);
        Ok(report)
    }
}
