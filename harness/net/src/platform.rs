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

    pub const SHELL: &[&str] = &["sh", "-c"];
    /// What `--clear-env` keeps. Without its search path not even the program would be found.
    pub const ESSENTIAL_VARIABLES: &[&str] = &["PATH"];
    pub const OPENER: &[&str] = &[if cfg!(target_os = "macos") { "open" } else { "xdg-open" }];
    pub const STATE_VARIABLE: &str = "XDG_STATE_HOME";

    pub fn command(program: &str, arguments: &[String], _: Option<&str>, _: Option<&Path>) -> Command {
        let mut command = Command::new(program);
        command.args(arguments);
        command
    }

    pub fn spawn_in_own_group(command: Command) -> std::io::Result<Box<dyn ChildWrapper>> {
        CommandWrap::from(command).wrap(process_wrap::tokio::ProcessGroup::leader()).spawn()
    }

    /// Whether a killed group has let go of its files. Here an open file is in nobody's way.
    pub fn is_released(_: &mut dyn ChildWrapper) -> bool {
        true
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

#[cfg(windows)]
mod system {
    use process_wrap::tokio::{CreationFlags, JobObject, KillOnDrop};
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    use super::{
        ChildStdin, ChildStdout, ChildWrapper, Command, CommandWrap, ExitStatus, File, Path, PathBuf,
    };

    /// Keeps the console's Ctrl-C from the child, whose end would look like a crash.
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

    pub const SHELL: &[&str] = &["cmd", "/D", "/S", "/C"];
    /// Sockets and random numbers need `SystemRoot`, and batch files such as `npx.cmd` need the next two.
    pub const ESSENTIAL_VARIABLES: &[&str] = &["PATH", "SystemRoot", "PATHEXT", "ComSpec", "TEMP", "TMP"];
    pub const OPENER: &[&str] = &["rundll32", "url.dll,FileProtocolHandler"];
    pub const STATE_VARIABLE: &str = "LOCALAPPDATA";

    /// Finds the program as a shell would, since Windows itself takes `npx` only for `npx.exe`.
    pub fn command(program: &str, arguments: &[String], path: Option<&str>, cwd: Option<&Path>) -> Command {
        let path = path.map(Into::into).or_else(|| std::env::var_os("PATH"));
        let folder = std::path::absolute(cwd.unwrap_or(Path::new("."))).unwrap_or_default();
        let mut command = Command::new(which::which_in(program, path, folder).unwrap_or(program.into()));
        match arguments.split_last() {
            // cmd does not know the escapes that other programs' arguments get. `/S` strips these quotes.
            Some((line, flags)) if program == SHELL[0] && flags == &SHELL[1..] => {
                command.args(flags).raw_arg(format!("\"{line}\""))
            }
            _ => command.args(arguments),
        };
        command
    }

    /// The job ends with its last handle, and so also when mcprove is killed.
    pub fn spawn_in_own_group(command: Command) -> std::io::Result<Box<dyn ChildWrapper>> {
        let flags = CreationFlags(CREATE_NEW_PROCESS_GROUP);
        CommandWrap::from(command).wrap(flags).wrap(KillOnDrop).wrap(JobObject).spawn()
    }

    /// A job ends some time after it is killed, and until then its files cannot be removed.
    pub fn is_released(group: &mut dyn ChildWrapper) -> bool {
        !matches!(group.try_wait(), Ok(None))
    }

    /// Windows has no signal that asks a process to end.
    pub fn terminate(group: &mut dyn ChildWrapper) -> std::io::Result<()> {
        group.start_kill()
    }

    pub fn launcher(folder: &Path, name: &str, words: &[String]) -> std::io::Result<PathBuf> {
        let path = folder.join(name).with_extension("cmd");
        let quoted = words.iter().map(|word| format!("\"{}\" ", word.replace('%', "%%")));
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
        let mut on_c = ctrl_c()?;
        let mut on_break = ctrl_break()?;
        let mut on_close = ctrl_close()?;
        Ok(async move {
            tokio::select! {
                _ = on_c.recv() => {}
                _ = on_break.recv() => {}
                _ = on_close.recv() => {}
            }
        })
    }
}

pub(crate) use system::{ESSENTIAL_VARIABLES, command, is_released};
pub use system::{blocking_pipes, interrupted, launcher, mode_of, signal_of, spawn_in_own_group, terminate};

/// The words that run a command line through the system's shell.
pub fn through_shell(line: &str) -> Vec<String> {
    system::SHELL.iter().copied().chain([line]).map(str::to_owned).collect()
}

/// The words of a command line, if its quotes are closed.
pub fn words_of(line: &str) -> Option<Vec<String>> {
    // The backslashes of a Windows path would be taken for escapes.
    shell_words::split(&line.replace(std::path::MAIN_SEPARATOR, "/")).ok()
}

/// Where mcprove keeps what belongs to the user and to no project.
pub fn state_folder() -> Option<PathBuf> {
    let named =
        std::env::var_os(system::STATE_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("mcprove"))
}

/// With `$BROWSER` or the system's own, and through no shell. If neither starts, the user still has the printed URL.
pub fn open_in_browser(url: &url::Url) {
    let own = std::env::var("BROWSER").ok().and_then(|line| words_of(&line));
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
