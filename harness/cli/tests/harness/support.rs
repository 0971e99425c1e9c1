//! Running the binary in a folder of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;

use mcprove_core::files;
use mcprove_net::platform;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::common::MCPROVE;

/// Commands run in a folder inside the temporary one, so that a test can keep a file apart in `..`.
#[derive(Clone)]
pub struct Folder {
    root: std::sync::Arc<tempfile::TempDir>,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    /// Stdout, then stderr.
    pub text: String,
    pub report: Value,
}

impl Folder {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("work")).unwrap();
        Self { root: root.into(), variables: Vec::new() }
    }

    /// The same folder, whose commands inherit `NAME=value`.
    pub fn with_variable(&self, variable: &str) -> Self {
        let (name, value) = variable.split_once('=').unwrap();
        Self { variables: vec![(name.into(), value.into())], ..self.clone() }
    }

    pub fn mode(&self, name: &str) -> String {
        platform::mode_of(&self.path(name).metadata().unwrap()).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn write(&self, name: &str, text: &str) {
        files::write(&self.path(name), text).unwrap();
    }

    /// `line` is split at spaces, and `more` is not.
    pub fn command(&self, line: &str, more: &[String]) -> Command {
        let mut command = Command::new(MCPROVE);
        command.args(line.split_whitespace()).args(more).current_dir(self.path("")).kill_on_drop(true);
        command.env("XDG_STATE_HOME", self.path("../state"));
        command.env("TEST_TOKEN", "hunter2hunter2").envs(self.variables.clone());
        command.envs(
            Some(self.path("trusted.pem")).filter(|file| file.exists()).map(|file| ("SSL_CERT_FILE", file)),
        );
        command
    }

    pub async fn run(&self, line: &str, more: &[String]) -> Run {
        let output = self.command(line, more).stdin(Stdio::null()).output().await.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = text.split_inclusive('\n').filter(|line| !line.starts_with("progress: ")).collect();
        Run { status: output.status.code().unwrap(), text, report: Value::Null }
    }

    /// The same with `--json`.
    pub async fn judge(&self, line: &str, more: &[String]) -> Run {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        let file = tempfile::NamedTempFile::new_in(self.root.path()).unwrap().into_temp_path();
        let run = self.run(&format!("{command} --json {} {rest}", file.display()), more).await;
        Run { report: serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap_or_default(), ..run }
    }

    /// Starts a command that listens, and waits for its URL.
    pub async fn listener(&self, line: &str) -> (Child, String) {
        let mut child =
            self.command(line, &[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        loop {
            if let Some((_, url)) = lines.next_line().await.unwrap().expect(line).split_once("listening at ")
            {
                tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
                return (child, url.to_owned());
            }
        }
    }
}

/// Ends a child as Ctrl-C would, and returns its status and stdout.
pub async fn interrupt(child: Child) -> (Option<i32>, String) {
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id().unwrap())]).status().await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

pub fn words<const N: usize>(all: [&str; N]) -> Vec<String> {
    all.map(Into::into).into()
}

impl Run {
    pub fn results(&self) -> impl Iterator<Item = &Value> {
        self.report["results"].as_array().unwrap_or_else(|| panic!("no report: {}", self.text)).iter()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Value> {
        self.results().filter(|result| result["outcome"] == "fail")
    }

    /// The ids that failed at one of these levels.
    pub fn failed(&self, levels: &str) -> BTreeSet<&str> {
        let counted = self.failures().filter(|result| levels.contains(result["level"].as_str().unwrap()));
        counted.map(|result| result["id"].as_str().unwrap()).collect()
    }

    pub fn has_passed(&self, id: &str) -> bool {
        self.results().any(|result| result["id"] == id && result["outcome"] == "pass")
            && self.failures().all(|result| result["id"] != id)
    }

    #[track_caller]
    pub fn expect(&self, status: i32, text: &str) -> &Self {
        assert!(
            self.status == status && self.text.contains(text),
            "wanted {status} and {text:?}, got {}:\n{}",
            self.status,
            self.text
        );
        self
    }
}
