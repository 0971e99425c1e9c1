//! A child process in a group of its own, which nothing outlives.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fmt, io};

use mcprove_core::error::Error;
use mcprove_core::secrets::Secrets;
use mcprove_core::sync::Locked;
use process_wrap::tokio::ChildWrapper;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::platform;
use crate::task::spawn_owned;

const KEPT_OUTPUT: usize = 256 << 10;
const TAIL_LINES: usize = 12;
/// How long a process has between being asked to stop and being killed.
const STOP_GRACE: Duration = Duration::from_secs(1);

static GROUPS: Mutex<Vec<Weak<ProcessGroup>>> = Mutex::new(Vec::new());

/// For an exit in which no destructor runs.
pub fn kill_all() {
    for group in GROUPS.locked().iter().filter_map(Weak::upgrade) {
        group.kill();
    }
}

/// A command with all variables expanded.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Variables that it does not inherit.
    pub unset: Vec<String>,
    pub clear_env: bool,
    pub cwd: Option<PathBuf>,
    /// Its stderr goes to ours, instead of being kept.
    pub inherits_stderr: bool,
}

impl Launch {
    /// Takes in the credentials among its arguments and variables.
    pub fn register_secrets(&self, secrets: &Secrets) {
        secrets.add_command(&self.words);
        for (name, value) in &self.env {
            secrets.add_setting(name, value);
        }
    }

    fn command(&self) -> Result<Command, Error> {
        let (program, arguments) =
            self.words.split_first().ok_or_else(|| Error::Usage("the command is empty".into()))?;
        let path = self.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let path = path.map(|(_, value)| value.as_str());
        let mut command = platform::command(program, arguments, path, self.cwd.as_deref());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(if self.inherits_stderr { Stdio::inherit() } else { Stdio::piped() });
        if self.clear_env {
            command.env_clear();
            for name in platform::ESSENTIAL_VARIABLES {
                if let Some(value) = std::env::var_os(name) {
                    command.env(name, value);
                }
            }
        }
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(&self.env);
        if let Some(folder) = &self.cwd {
            folder.read_dir().map_err(|cause| Error::file(folder, &cause))?;
            command.current_dir(folder);
        }
        Ok(command)
    }
}

/// The end of what a process printed.
#[derive(Clone, Default)]
pub struct ProcessOutput(Arc<Mutex<VecDeque<u8>>>);

impl ProcessOutput {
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

impl Exit {
    pub fn is_success(self) -> bool {
        self.code == Some(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "exited with status {code}"),
            (_, Some(signal)) => write!(f, "was ended by signal {signal}"),
            _ => f.write_str("exited"),
        }
    }
}

/// What runs behind a [`Process`].
pub trait Stoppable: Send + Sync {
    fn ask_to_stop(&self);
    fn kill(&self);
    /// Whether what was killed has let go of its files.
    fn is_released(&self) -> bool {
        true
    }
}

struct ProcessGroup {
    leader: Mutex<Box<dyn ChildWrapper>>,
    /// A group's number may be given out again, so it gets no signal after this.
    is_killed: AtomicBool,
}

impl ProcessGroup {
    /// The lock is held only for each poll, so that the group can be killed meanwhile.
    async fn leader_exit(&self) -> ExitStatus {
        poll_fn(|context| self.leader.locked().inner_mut().wait().as_mut().poll(context))
            .await
            .unwrap_or_default()
    }
}

/// The only failure of either is that the group is gone already.
impl Stoppable for ProcessGroup {
    fn ask_to_stop(&self) {
        if !self.is_killed.load(Ordering::Relaxed) {
            platform::terminate(&mut **self.leader.locked()).ok();
        }
    }

    fn kill(&self) {
        if !self.is_killed.swap(true, Ordering::Relaxed) {
            self.leader.locked().start_kill().ok();
        }
    }

    fn is_released(&self) -> bool {
        platform::is_released(&mut **self.leader.locked())
    }
}

/// Is killed when it is dropped.
pub struct Process {
    /// `None` for a server that is no process of the system's.
    pub id: Option<u32>,
    running: Arc<dyn Stoppable>,
    exit: watch::Receiver<Option<Exit>>,
    pub stderr: ProcessOutput,
    _watcher: AbortOnDropHandle<()>,
    _stderr_reader: Option<AbortOnDropHandle<()>>,
}

impl Process {
    pub fn new(
        running: Arc<dyn Stoppable>,
        stderr: ProcessOutput,
        exited: impl Future<Output = Exit> + Send + 'static,
    ) -> Self {
        let (sender, exit) = watch::channel(None);
        let _watcher = spawn_owned(async move { _ = sender.send_replace(Some(exited.await)) });
        Self { id: None, running, exit, stderr, _watcher, _stderr_reader: None }
    }

    pub fn spawn(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        let program = launch.words.first().map_or("", String::as_str);
        let cannot_start =
            |cause: io::Error| Error::Unavailable(format!("cannot start `{program}`: {cause}"));
        let mut child = platform::spawn_in_own_group(launch.command()?).map_err(cannot_start)?;
        let pipes = child.stdin().take().zip(child.stdout().take());
        let errors = child.stderr().take();
        let id = child.id();
        let group = Arc::new(ProcessGroup { leader: child.into(), is_killed: false.into() });
        GROUPS.locked().retain(|group| group.strong_count() > 0);
        GROUPS.locked().push(Arc::downgrade(&group));

        let stderr = ProcessOutput::default();
        let (reading, has_been_read) = tokio::sync::oneshot::channel::<()>();
        let collecting = errors.map(|errors| stderr.clone().collect(errors));
        let reader = spawn_owned(async move {
            futures_util::future::OptionFuture::from(collecting).await;
            drop(reading);
        });
        let mut process = Self::new(group.clone(), stderr, async move {
            let status = group.leader_exit().await;
            // The last words explain a crash, so they are read before it is announced.
            timeout(Duration::from_millis(200), has_been_read).await.ok();
            Exit { code: status.code(), signal: platform::signal_of(status) }
        });
        process.id = id;
        process._stderr_reader = Some(reader);
        let (stdin, stdout) = pipes.ok_or_else(|| cannot_start(io::ErrorKind::BrokenPipe.into()))?;
        Ok((process, stdin, stdout))
    }

    pub fn status(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    pub fn exited(&self) -> impl Future<Output = Exit> + use<> {
        let mut exit = self.exit.clone();
        async move { exit.wait_for(Option::is_some).await.ok().and_then(|status| *status).unwrap_or_default() }
    }

    /// Asks the group to end, and kills what is left of it.
    pub async fn stop(&self) {
        self.running.ask_to_stop();
        timeout(STOP_GRACE, self.exited()).await.ok();
        self.kill().await;
    }

    pub async fn kill(&self) {
        self.kill_group();
        let ended = async {
            self.exited().await;
            while !self.running.is_released() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        timeout(STOP_GRACE * 5, ended).await.ok();
    }

    pub fn kill_group(&self) {
        self.running.kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}
