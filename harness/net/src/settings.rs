//! What every command shares: times, permissions, and where traffic and progress go.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mcprove_core::arguments::GivenArguments;
use mcprove_core::error::Error;
use mcprove_core::secrets::Secrets;
use mcprove_core::shard::Shard;
use mcprove_core::transcript::file::Writer;
use mcprove_core::wire::Revision;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// Which tools mcprove may call without being told to by name.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub tools: Vec<globset::GlobMatcher>,
    pub reads: bool,
    pub writes: bool,
}

impl Permissions {
    pub fn allows(&self, tool: &Value) -> bool {
        let hints = &tool["annotations"];
        self.writes
            || hints["readOnlyHint"] == true && (self.reads || hints["openWorldHint"] == false)
            || tool["name"].as_str().is_some_and(|name| self.tools.iter().any(|glob| glob.is_match(name)))
    }

    /// Whether the user has allowed more than reads.
    pub fn allows_some_write(&self) -> bool {
        self.writes || !self.tools.is_empty()
    }

    pub fn allow(&mut self, glob: &str) -> Result<(), Error> {
        let glob = globset::Glob::new(glob).map_err(|cause| Error::Usage(cause.to_string()))?;
        self.tools.push(glob.compile_matcher());
        Ok(())
    }
}

/// Receives a line about what is being done, for a progress display.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Settings {
    /// Empty for every revision that the target speaks.
    pub revisions: Vec<Revision>,
    pub timeout: Duration,
    pub start_timeout: Duration,
    pub permissions: Permissions,
    pub arguments: GivenArguments,
    /// Ends the run early, with a report of what has been decided.
    pub interrupt: CancellationToken,
    pub shard: Shard,
    /// How many revisions, scenarios or cases may run side by side. `None` leaves it to the command.
    pub jobs: Option<usize>,
    pub secrets: Secrets,
    pub transcript: Option<Writer>,
    pub progress: Progress,
    /// Receives a line that the user has to see, such as where to log in.
    pub say: Progress,
    /// Where logins are kept between runs.
    pub state_folder: Option<PathBuf>,
    /// What the times in the transcript count from.
    pub started: Instant,
}

impl Settings {
    pub fn wants(&self, revision: Revision) -> bool {
        self.revisions.is_empty() || self.revisions.contains(&revision)
    }
}

/// The credentials among the variables of this process, which a server inherits.
pub fn inherited_secrets() -> Secrets {
    let secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        secrets.add_inherited(&name.to_string_lossy(), &value.to_string_lossy());
    }
    secrets
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            revisions: Vec::new(),
            timeout: Duration::from_secs(10),
            start_timeout: Duration::from_secs(60),
            permissions: Permissions::default(),
            arguments: GivenArguments::default(),
            interrupt: CancellationToken::new(),
            shard: Shard::default(),
            jobs: None,
            secrets: inherited_secrets(),
            transcript: None,
            progress: Arc::new(|_| ()),
            say: Arc::new(|line| eprintln!("{line}")),
            state_folder: crate::platform::state_folder(),
            started: Instant::now(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unasked_only_closed_world_reads_are_called() {
        let tools = [
            json!({ "name": "safe", "annotations": { "readOnlyHint": true, "openWorldHint": false } }),
            json!({ "name": "fetch", "annotations": { "readOnlyHint": true } }),
            json!({ "name": "erase", "annotations": { "openWorldHint": false } }),
        ];
        let allowed = |permissions: Permissions| tools.each_ref().map(|tool| permissions.allows(tool));
        let mut named = Permissions::default();
        named.allow("era*").unwrap();
        assert_eq!(allowed(Permissions::default()), [true, false, false]);
        assert_eq!(allowed(Permissions { reads: true, ..Default::default() }), [true, true, false]);
        assert_eq!(allowed(named), [true, false, true]);
    }
}
