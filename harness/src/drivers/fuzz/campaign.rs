//! What the user asks of the fuzzer.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use mcprove_core::script::Scenario;

use crate::load;

/// The tag of the fuzzer's findings, by which the next run knows them.
pub const TAG: &str = "fuzz";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Arguments,
    Frames,
    Sequences,
}

#[derive(Clone, Debug, Default)]
pub struct Campaign {
    pub seed: u64,
    /// The time spent on sending. With neither limit, [`Self::DEFAULT_TIME`].
    pub time: Option<Duration>,
    pub cases: Option<u64>,
    /// Empty for every tool that may be called, and for prompts, templates, cursors and completions.
    pub tools: Vec<String>,
    /// Empty for all.
    pub modes: Vec<Mode>,
    /// Earlier findings, which run first.
    pub saved: Vec<Scenario>,
}

impl Campaign {
    pub const DEFAULT_TIME: Duration = Duration::from_secs(10);

    /// The fuzzer's own findings in a folder. A file that no longer loads is no reason not to fuzz.
    pub fn saved_in(folder: &Path) -> Vec<Scenario> {
        let files: BTreeSet<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let scenarios = files.iter().filter_map(|file| load::read(file).ok());
        scenarios.filter(|scenario| scenario.tags.iter().any(|tag| tag == TAG)).collect()
    }

    pub(super) fn has(&self, mode: Mode) -> bool {
        self.modes.contains(&mode) || self.modes.is_empty() && (mode != Mode::Frames || self.tools.is_empty())
    }
}
