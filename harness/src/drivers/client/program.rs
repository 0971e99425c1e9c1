//! Running a client against a host of ours, and telling a hang from a slow start.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use mcprove_core::complaint;
use mcprove_core::complaint::count_complaints;
use mcprove_core::error::Error;
use mcprove_core::wire::Transport;
use mcprove_net::platform;
use mcprove_net::process::{Launch, Process, ProcessOutput};
use mcprove_net::serving::{Host, Listening};
use mcprove_net::task::spawn_owned;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::browser;

const POLL: Duration = Duration::from_millis(10);
/// A client that sends more messages than this for one list and one call is going round in circles.
const MAX_MESSAGES: u64 = 300;
/// After this much silence a client is taken to be waiting, and to need no processor.
const IDLE: Duration = Duration::from_millis(700);

/// A client that can be started again and again.
pub trait Program {
    fn transport(&self) -> Transport;

    fn start(&self, port: u16, setup: &ClientSetup) -> Result<Box<dyn Running>, Error>;
}

/// What a client is given beside its server's address.
#[derive(Default)]
pub struct ClientSetup {
    /// What a stdio server is to print when it starts.
    pub stderr: Option<String>,
    pub env: BTreeMap<String, String>,
    pub has_browser: bool,
}

/// Ends the client when it is dropped.
pub trait Running {
    fn output(&self) -> String;

    /// The exit status, once there is one.
    fn status(&self) -> Option<i32>;
}

/// A command line in which `{url}`, `{sse}` or `{stdio}` stands for the server. With none, the URL is appended.
pub struct CommandLine(pub Vec<String>);

struct ClientProcess {
    process: Process,
    stdout: ProcessOutput,
    reader: AbortOnDropHandle<()>,
    _stdin: tokio::process::ChildStdin,
    _scratch: tempfile::TempDir,
}

/// Puts a stdio server into `folder` that relays to a host at `port`, and first prints `stderr`. Gives its path.
pub(crate) fn relay_program(folder: &Path, port: u16, stderr: Option<&str>) -> std::io::Result<String> {
    let mut words = vec![std::env::current_exe()?.display().to_string(), "relay".into(), port.to_string()];
    if let Some(text) = stderr {
        let file = folder.join("stderr");
        std::fs::write(&file, format!("{text}\n"))?;
        words.push(file.display().to_string());
    }
    Ok(platform::launcher(folder, "server", &words)?.display().to_string())
}

impl Program for CommandLine {
    fn transport(&self) -> Transport {
        let has = |place: &str| self.0.iter().any(|word| word.contains(place));
        if has("{stdio}") {
            Transport::Stdio
        } else if has("{sse}") {
            Transport::Sse
        } else {
            Transport::Http
        }
    }

    fn start(&self, port: u16, setup: &ClientSetup) -> Result<Box<dyn Running>, Error> {
        let refusal = |cause| Error::Usage(format!("cannot prepare the client's server: {cause}"));
        let scratch = tempfile::tempdir().map_err(refusal)?;
        let mut words = self.0.clone();
        let (name, server) = match self.transport() {
            Transport::Stdio => {
                ("{stdio}", relay_program(scratch.path(), port, setup.stderr.as_deref()).map_err(refusal)?)
            }
            Transport::Sse => ("{sse}", format!("http://127.0.0.1:{port}/sse")),
            Transport::Http => ("{url}", format!("http://127.0.0.1:{port}/mcp")),
        };
        if words.iter().all(|word| !word.contains(name)) {
            words.push(name.into());
        }
        let words = words.iter().map(|word| word.replace(name, &server)).collect();
        // Python holds its output back on a pipe, and a client that is ended would have printed nothing.
        let mut env = BTreeMap::from([("PYTHONUNBUFFERED".to_owned(), "1".to_owned())]);
        env.extend(setup.env.clone());
        if setup.has_browser {
            env.extend(browser::install(scratch.path(), port).map_err(refusal)?);
        }
        let (process, stdin, output) = Process::spawn(&Launch { words, env, ..Launch::default() })?;
        let stdout = ProcessOutput::default();
        let reader = spawn_owned(stdout.clone().collect(output));
        Ok(Box::new(ClientProcess { process, stdout, reader, _stdin: stdin, _scratch: scratch }))
    }
}

impl Running for ClientProcess {
    fn output(&self) -> String {
        self.process.stderr.text() + &self.stdout.text()
    }

    fn status(&self) -> Option<i32> {
        let status = self.process.status()?;
        // What it left running may hold the pipe open.
        self.process.kill_group();
        self.reader.is_finished().then_some(status.code.unwrap_or(-1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientEnd {
    Exited(i32),
    /// It has printed its outcome, and stays alive as a host would.
    Lingering,
    Hung(Duration),
    Circling,
    NeverConnected,
}

impl fmt::Display for ClientEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "it exited with status {status}"),
            Self::Lingering => f.write_str("it went on running"),
            Self::Hung(time) => {
                write!(f, "it was still waiting {} s after the last message", time.as_secs_f64())
            }
            Self::Circling => write!(f, "it was still sending after {MAX_MESSAGES} messages"),
            Self::NeverConnected => f.write_str("it did not connect in time (--start-timeout)"),
        }
    }
}

pub struct ClientOutput {
    pub end: ClientEnd,
    pub output: String,
}

impl ClientOutput {
    /// How often the output speaks of a failure.
    pub fn complaints(&self) -> usize {
        count_complaints(&self.output)
    }

    pub fn last_words(&self) -> &str {
        complaint::last_words(self.output.lines()).unwrap_or("nothing")
    }
}

pub struct Watch<'a> {
    pub start_timeout: Duration,
    /// How long both sides may be silent.
    pub timeout: Duration,
    /// How many messages the client has cause to send.
    pub expected_messages: u64,
    /// Whether this output is all that a client which never exits will print.
    pub is_finished: &'a dyn Fn(&str) -> bool,
    pub setup: ClientSetup,
}

/// `turn` is held only while the client is busy, so that waiting clients do not hold up the others.
pub async fn run<T>(
    program: &dyn Program,
    host: &Host,
    listening: Listening,
    watch: &Watch<'_>,
    turn: T,
) -> Result<ClientOutput, Error> {
    let client = program.start(listening.port, &watch.setup)?;
    let start = Instant::now();
    let mut turn = Some(turn);
    let end = loop {
        tokio::time::sleep(POLL).await;
        let quiet = if host.messages() > 0 { host.quiet_for() } else { Duration::ZERO };
        if quiet > IDLE {
            drop(turn.take());
        }
        break match client.status() {
            Some(status) => ClientEnd::Exited(status),
            None if host.messages() == 0 && start.elapsed() > watch.start_timeout => {
                ClientEnd::NeverConnected
            }
            None if host.messages() > MAX_MESSAGES + watch.expected_messages => ClientEnd::Circling,
            None if quiet > IDLE.min(watch.timeout) && (watch.is_finished)(&client.output()) => {
                ClientEnd::Lingering
            }
            None if quiet > watch.timeout => ClientEnd::Hung(watch.timeout),
            None => continue,
        };
    };
    // What the client sent last may still be on its way.
    tokio::time::sleep(POLL).await;
    Ok(ClientOutput { end, output: client.output() })
}
