//! A child process in a group of its own, which nothing outlives.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use crate::{
    Error,
    platform::{self, Stop},
    sync::{Locked, Owned},
};

/// The groups that have not been killed yet.
static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// For an exit in which no destructor runs.
pub fn kill_all() {
    for leader in GROUPS.locked().iter() {
        platform::stop_group(*leader, Stop::Forcibly);
    }
}

const KEPT_OUTPUT: usize = 256 << 10;
const TAIL_LINES: usize = 12;
/// How long a process has between being asked to stop and being killed.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// A command with all variables expanded.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub clear_env: bool,
    pub cwd: Option<PathBuf>,
    /// Its stderr goes to ours, instead of being kept.
    pub inherits_stderr: bool,
}

/// The end of what a process printed.
#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<VecDeque<u8>>>);

impl Output {
    pub async fn collect(self, mut source: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 8 << 10];
        while let Ok(read @ 1..) = source.read(&mut buffer).await {
            let mut kept = self.0.locked();
            kept.extend(&buffer[..read]);
            if let Some(excess) = kept.len().checked_sub(KEPT_OUTPUT) {
                // Cut at a space where there is one, so that no part of a secret is left unrecognisable.
                let word = kept.iter().skip(excess).take(4_096).position(u8::is_ascii_whitespace);
                kept.drain(..excess + word.unwrap_or(0));
            }
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.locked().make_contiguous()).into_owned()
    }

    pub fn tail(&self) -> Vec<String> {
        let text = self.text();
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|&line| line.to_owned()).collect()
    }
}

pub struct Process {
    leader: u32,
    killed: AtomicBool,
    exit: watch::Receiver<Option<ExitStatus>>,
    pub stderr: Output,
    _watcher: Owned,
}

impl Process {
    pub fn spawn(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        let (program, arguments) =
            launch.words.split_first().ok_or_else(|| Error::new("the command is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(if launch.inherits_stderr { Stdio::inherit() } else { Stdio::piped() });
        if launch.clear_env {
            // Without its search path not even the program would be found.
            command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        }
        if let Some(folder) = &launch.cwd {
            folder.read_dir().map_err(|cause| Error::file(folder, &cause))?;
            command.current_dir(folder);
        }
        platform::give_own_group(command.envs(&launch.env));
        let mut child =
            command.spawn().map_err(|cause| Error::new(format!("cannot start `{program}`: {cause}")))?;
        let (Some(leader), Some(stdin), Some(stdout), errors) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::new(format!("cannot connect to `{program}`")));
        };
        GROUPS.locked().insert(leader);
        let (stderr, (exited, exit)) = (Output::default(), watch::channel(None));
        let collecting = errors.map(|errors| stderr.clone().collect(errors));
        let mut reader = Owned::spawn(futures_util::future::OptionFuture::from(collecting));
        let _watcher = Owned::spawn(async move {
            let status = child.wait().await.unwrap_or_default();
            // The last words explain a crash, so they are read before it is announced.
            let is_drained = timeout(Duration::from_millis(200), &mut reader.0).await.is_ok();
            exited.send_replace(Some(status));
            if !is_drained {
                (&mut reader.0).await.ok();
            }
        });
        Ok((Self { leader, killed: AtomicBool::new(false), exit, stderr, _watcher }, stdin, stdout))
    }

    pub fn status(&self) -> Option<ExitStatus> {
        *self.exit.borrow()
    }

    pub fn exited(&self) -> impl Future<Output = ExitStatus> + use<> {
        let mut exit = self.exit.clone();
        async move { exit.wait_for(Option::is_some).await.ok().and_then(|status| *status).unwrap_or_default() }
    }

    /// Asks the group to end, and kills what is left of it.
    pub async fn stop(&self) {
        if !self.killed.load(Ordering::Relaxed) {
            platform::stop_group(self.leader, Stop::Politely);
            timeout(STOP_GRACE, self.exited()).await.ok();
        }
        self.kill().await;
    }

    pub async fn kill(&self) {
        self.kill_group();
        timeout(STOP_GRACE * 5, self.exited()).await.ok();
    }

    pub fn kill_group(&self) {
        if !self.killed.swap(true, Ordering::Relaxed) {
            platform::stop_group(self.leader, Stop::Forcibly);
            GROUPS.locked().remove(&self.leader);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}
