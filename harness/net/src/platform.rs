//! All that differs between operating systems, but for the modes of the files that the core writes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStdin, ChildStdout, Command};

#[cfg(unix)]
mod system {
    use std::os::unix::process::ExitStatusExt;

    use tokio::signal::unix::{SignalKind, signal};

    use super::{
        ChildStdin, ChildStdout, ChildWrapper, Command, CommandWrap, ExitStatus, File, Path, PathBuf,
    };

    pub const SHELL: [&str; 2] = ["sh", "-c"];
    pub const OPENER: &[&str] = &[if cfg!(target_os = "macos") { "open" } else { "xdg-open" }];
    pub const STATE_VARIABLE: &str = "XDG_STATE_HOME";

    pub fn spawn_in_own_group(command: Command) -> std::io::Result<Box<dyn ChildWrapper>> {
        CommandWrap::from(command).wrap(process_wrap::tokio::ProcessGroup::leader()).spawn()
    }

    pub fn terminate(group: &mut dyn ChildWrapper) -> std::io::Result<()> {
        group.signal(SignalKind::terminate().as_raw_value())
    }

    /// A program in `folder` that runs these words and its own arguments, for those who take a command as one word.
    pub fn launcher(folder: &Path, name: &str, words: &[String]) -> std::io::Result<PathBuf> {
        let path = folder.join(name);
        std::fs::write(&path, format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words::join(words)))?;
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map(|()| path)
    }

    /// A child's stdin and stdout and our own stdout, for plain blocking use with no buffer.
    pub fn blocking_pipes(stdin: ChildStdin, stdout: ChildStdout) -> std::io::Result<[File; 3]> {
        let own = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?;
        Ok([stdin.into_owned_fd()?, stdout.into_owned_fd()?, own].map(File::from))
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
    use super::{
        ChildStdin, ChildStdout, ChildWrapper, Command, CommandWrap, ExitStatus, File, Path, PathBuf,
    };

    pub const SHELL: [&str; 2] = ["cmd", "/C"];
    pub const OPENER: &[&str] = &["rundll32", "url.dll,FileProtocolHandler"];
    pub const STATE_VARIABLE: &str = "LOCALAPPDATA";

    pub fn spawn_in_own_group(command: Command) -> std::io::Result<Box<dyn ChildWrapper>> {
        CommandWrap::from(command).wrap(process_wrap::tokio::JobObject).spawn()
    }

    pub fn terminate(group: &mut dyn ChildWrapper) -> std::io::Result<()> {
        group.start_kill()
    }

    pub fn launcher(folder: &Path, name: &str, words: &[String]) -> std::io::Result<PathBuf> {
        let path = folder.join(name).with_extension("cmd");
        let quoted = words.iter().map(|word| format!("\"{word}\" "));
        std::fs::write(&path, format!("@{}%*\r\n", quoted.collect::<String>())).map(|()| path)
    }

    pub fn blocking_pipes(stdin: ChildStdin, stdout: ChildStdout) -> std::io::Result<[File; 3]> {
        let own = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned()?;
        Ok([stdin.into_owned_handle()?, stdout.into_owned_handle()?, own].map(File::from))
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

pub use system::{blocking_pipes, interrupted, launcher, mode_of, signal_of, spawn_in_own_group, terminate};

/// The words that run a command line through the system's shell.
pub fn through_shell(line: &str) -> Vec<String> {
    system::SHELL.into_iter().chain([line]).map(str::to_owned).collect()
}

/// Where mcprove keeps what belongs to the user and to no project.
pub fn state_folder() -> Option<PathBuf> {
    let named =
        std::env::var_os(system::STATE_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("mcprove"))
}

/// With `$BROWSER` or the system's own, and through no shell. If neither starts, the user still has the printed URL.
pub fn open_in_browser(url: &url::Url) {
    let own = std::env::var("BROWSER").ok().and_then(|line| shell_words::split(&line).ok());
    let words = own.unwrap_or_else(|| system::OPENER.iter().map(|&word| word.to_owned()).collect());
    if let Some((program, arguments)) = words.split_first() {
        let null = std::process::Stdio::null;
        Command::new(program)
            .args(arguments)
            .arg(url.as_str())
            .stdin(null())
            .stdout(null())
            .stderr(null())
            .spawn()
            .ok();
    }
}
