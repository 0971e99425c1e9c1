//! Each server runs in a process of its own, so that its CPU time and memory can be read.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, ensure};
use mcprove_benches::megabytes;
use serde_json::Value;
use tokio::process::{Child, Command};

pub const ECHO: &str = "serve-echo";
pub const REFERENCE: &str = "serve-reference";
pub const PORT_FILE: &str = "port.json";
/// Linux reports CPU time in these, whatever its own clock.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn is_role(argument: &str) -> bool {
    [ECHO, REFERENCE].contains(&argument)
}

pub async fn serve(role: &str) -> anyhow::Result<()> {
    if role == ECHO {
        return crate::echo::serve(PORT_FILE).await;
    }
    let mut config = mcprove_reference::Config::default();
    config.port = Some(0);
    config.port_file = Some(PORT_FILE.into());
    config.scratch = Some(".".into());
    Ok(mcprove_reference::serve(config).await?)
}

pub struct Server {
    pub url: String,
    process: Child,
    _folder: tempfile::TempDir,
}

impl Server {
    pub async fn start(role: &str) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        let mut process =
            command.arg(role).current_dir(&folder).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        loop {
            let text = std::fs::read_to_string(folder.path().join(PORT_FILE)).unwrap_or_default();
            if let Some(url) = serde_json::from_str::<Value>(&text).unwrap_or_default()["url"].as_str() {
                return Ok(Self { url: url.to_owned(), process, _folder: folder });
            }
            ensure!(process.try_wait()?.is_none(), "{role} did not start");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn cpu_seconds(&self) -> anyhow::Result<f64> {
        let pid = self.process.id().context("the server has ended")?;
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(user_and_system.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
    }

    pub fn resident_megabytes(&self) -> anyhow::Result<f64> {
        self.process.id().and_then(|pid| megabytes(pid, "VmRSS")).context("the server has ended")
    }
}
