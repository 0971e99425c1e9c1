//! What a whole process costs.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use wait4::Wait4;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cost {
    /// Over all its threads, and the children that it waited for.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_megabytes: f64,
}

pub(super) struct Finished {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    /// The last line that it wrote to its standard error.
    pub last_error: String,
    pub cost: Cost,
}

pub(super) fn measure(command: &mut Command) -> anyhow::Result<Finished> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    let start = Instant::now();
    let mut child =
        command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let wait4::ResUse { status, rusage } = child.wait4()?;
    let cost = Cost {
        wall_seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: (rusage.utime + rusage.stime).as_secs_f64(),
        peak_megabytes: rusage.maxrss as f64 / 1e6,
    };
    let mut tail = Vec::new();
    log.seek(std::io::SeekFrom::Start(log.metadata()?.len().saturating_sub(1_000)))?;
    log.take(1_000).read_to_end(&mut tail)?;
    let last_error = String::from_utf8_lossy(&tail).trim_end().lines().last().unwrap_or_default().to_owned();
    Ok(Finished { status: status.code(), last_error, cost })
}
