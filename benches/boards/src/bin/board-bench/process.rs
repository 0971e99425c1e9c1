//! What a whole process costs.

use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use wait4::Wait4;

pub struct Usage {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub wall: f64,
    /// Over all threads, and all children that it waited for.
    pub cpu: f64,
    pub megabytes: f64,
}

pub fn measure(command: &mut Command) -> anyhow::Result<Usage> {
    let (start, mut stdout) = (Instant::now(), Vec::new());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    child.stdout.take().map(|mut pipe| pipe.read_to_end(&mut stdout)).transpose()?;
    let wait4::ResUse { status, rusage } = child.wait4()?;
    let (wall, cpu) = (start.elapsed().as_secs_f64(), (rusage.utime + rusage.stime).as_secs_f64());
    Ok(Usage { status, stdout, wall, cpu, megabytes: rusage.maxrss as f64 / 1e6 })
}

/// This program again, so that each run starts cold and has its own peak of memory.
pub fn myself(subcommand: &str) -> anyhow::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(subcommand);
    Ok(command)
}
