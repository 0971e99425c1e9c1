//! Running `mcprove`'s judging commands, and reading their reports.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{MCPROVE, peer_table, repository};
use crate::support::text;

pub struct Judged {
    pub status: i32,
    /// What the command printed.
    pub output: String,
    pub results: Vec<Value>,
    /// Holds the findings.
    folder: TempDir,
}

/// Runs in the repository. The words of `command` are split at spaces, and those of `more` are not.
pub fn judge(command: &str, more: &[&str]) -> Judged {
    let folder = tempfile::tempdir().unwrap();
    let mut words = command.split_whitespace();
    let report = folder.path().join("report.json");
    let mut mcprove = Command::new(MCPROVE);
    mcprove.current_dir(repository()).env_remove("MCPROVE_SUPPLIER_KEY").args(words.next());
    mcprove.env("PEER_TABLES", peer_table());
    mcprove.arg("--json").arg(&report).arg("--findings").arg(folder.path());
    let ended = mcprove.args(words).args(more).output().unwrap();
    let output = String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap();
    let report: Value = serde_json::from_slice(&std::fs::read(report).expect(&output)).unwrap();
    let results = report["results"].as_array().unwrap().clone();
    Judged { status: ended.status.code().unwrap(), output, results, folder }
}

impl Judged {
    fn with_outcome(&self, outcome: &str) -> impl Iterator<Item = &Value> {
        self.results.iter().filter(move |result| result["outcome"] == outcome)
    }

    /// The ids, or subjects, of the results with that outcome.
    pub fn all(&self, key: &str, outcome: &str) -> BTreeSet<&str> {
        self.with_outcome(outcome).filter_map(|result| result[key].as_str()).collect()
    }

    /// Nothing but a note failed or stayed undecided.
    #[track_caller]
    pub fn assert_clean(&self) {
        let doubts = self.with_outcome("fail").chain(self.with_outcome("inconclusive"));
        let doubts: Vec<_> = doubts.filter(|result| result["level"] != "note").collect();
        assert!(self.status == 0 && doubts.is_empty(), "{doubts:?}\n{}", self.output);
    }

    /// The first failure of this rule.
    #[track_caller]
    pub fn failure(&self, id: &str) -> &Value {
        let failure = self.with_outcome("fail").find(|result| result["id"] == id);
        assert!(self.status == 1 && failure.is_some(), "{id} did not fail:\n{}", self.output);
        failure.unwrap()
    }

    /// The file that replays the failure of this rule.
    #[track_caller]
    pub fn finding(&self, id: &str) -> PathBuf {
        self.folder.path().join(text(&self.failure(id)["replay"]))
    }
}
