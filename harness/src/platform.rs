//! All that differs between operating systems.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use tokio::process::{ChildStdin, ChildStdout, Command};

#[derive(Clone, Copy)]
pub enum Stop {
    Politely,
    Forcibly,
}

#[cfg(unix)]
mod system {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::signal::unix::{SignalKind, signal};

    use super::{ChildStdin, ChildStdout, Command, ExitStatus, File, Path, PathBuf, Stop};

    pub const SHELL: [&str; 2] = ["sh", "-c"];

    pub fn give_own_group(command: &mut Command) {
        command.process_group(0);
    }

    pub fn stop_group(leader: u32, how: Stop) {
        let signal = if matches!(how, Stop::Politely) { Signal::TERM } else { Signal::KILL };
        if let Some(group) = leader.try_into().ok().and_then(Pid::from_raw) {
            // The only failure is that the group is gone already.
            kill_process_group(group, signal).ok();
        }
    }

    /// A program in `folder` that runs these words, for those who take a command as one word.
    pub fn launcher(folder: &Path, words: &[String]) -> std::io::Result<PathBuf> {
        let path = folder.join("server");
        std::fs::write(&path, format!("#!/bin/sh\nexec {}\n", shell_words::join(words)))?;
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map(|()| path)
    }

    /// A child's stdin and stdout and our own stdout, for plain blocking use with no buffer.
    pub fn blocking_pipes(stdin: ChildStdin, stdout: ChildStdout) -> std::io::Result<[File; 3]> {
        let own = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?;
        Ok([stdin.into_owned_fd()?, stdout.into_owned_fd()?, own].map(File::from))
    }

    /// Options under which a new file is for its owner alone.
    pub fn private_file() -> std::fs::OpenOptions {
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options
    }

    pub fn set_mode(file: &File, mode: u32) -> std::io::Result<()> {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))
    }

    /// The permissions in octal.
    pub fn mode_of(file: &std::fs::Metadata) -> Option<String> {
        Some(format!("{:04o}", std::os::unix::fs::MetadataExt::mode(file) & 0o7777))
    }

    pub fn signal_of(status: ExitStatus) -> Option<i32> {
        status.signal()
    }

    pub fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
        let mut signals = Vec::new();
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            let mut listener = signal(kind)?;
            signals.push(Box::pin(async move { listener.recv().await }));
        }
        Ok(async { drop(futures_util::future::select_all(signals).await) })
    }
}

#[cfg(not(unix))]
mod system {
    use super::{ChildStdin, ChildStdout, Command, ExitStatus, File, Path, PathBuf, Stop};

    pub const SHELL: [&str; 2] = ["cmd", "/C"];

    pub fn give_own_group(_: &mut Command) {}

    pub fn stop_group(leader: u32, _: Stop) {
        std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output().ok();
    }

    pub fn launcher(folder: &Path, words: &[String]) -> std::io::Result<PathBuf> {
        let (path, quoted) = (folder.join("server.cmd"), words.iter().map(|word| format!("\"{word}\" ")));
        std::fs::write(&path, format!("@{}\r\n", quoted.collect::<String>())).map(|()| path)
    }

    pub fn blocking_pipes(stdin: ChildStdin, stdout: ChildStdout) -> std::io::Result<[File; 3]> {
        let own = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned()?;
        Ok([stdin.into_owned_handle()?, stdout.into_owned_handle()?, own].map(File::from))
    }

    pub fn private_file() -> std::fs::OpenOptions {
        File::options()
    }

    pub fn set_mode(_: &File, _: u32) -> std::io::Result<()> {
        Ok(())
    }

    pub fn mode_of(_: &std::fs::Metadata) -> Option<String> {
        None
    }

    pub fn signal_of(_: ExitStatus) -> Option<i32> {
        None
    }

    pub fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
        Ok(async { drop(tokio::signal::ctrl_c().await) })
    }
}

pub use system::{
    blocking_pipes, give_own_group, interrupted, launcher, mode_of, private_file, set_mode, stop_group,
};

/// The words that run a command line through the system's shell.
pub fn through_shell(line: &str) -> Vec<String> {
    system::SHELL.into_iter().chain([line]).map(str::to_owned).collect()
}

pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), system::signal_of(status)) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(signal)) => format!("was ended by signal {signal}"),
        _ => "exited".to_owned(),
    }
}
