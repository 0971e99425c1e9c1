//! Running a command's work: Ctrl-C, progress and stdout.

use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use mcprove_core::error::Error;
use mcprove_core::secrets::Secrets;
use mcprove_core::sync::Locked;
use mcprove_net::settings::{Settings, inherited_secrets};
use mcprove_net::{platform, process};
use tokio_util::sync::CancellationToken;

/// Every secret of this process: those in its environment and arguments, and all that a run meets.
pub static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
    let secrets = inherited_secrets();
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    secrets.add_command(&words);
    secrets
});

/// How long the work has to end by itself after a signal.
const SIGNAL_GRACE: Duration = Duration::from_secs(2);
/// When a run with no terminal first says what it is doing, and how often after that.
const FIRST_PROGRESS_LINE: Duration = Duration::from_secs(2);
const PROGRESS_LINE_EVERY: Duration = Duration::from_secs(10);

pub fn settings() -> Settings {
    Settings { secrets: SECRETS.clone(), ..Settings::default() }
}

/// A line on stderr.
pub fn say(line: &str) {
    eprintln!("{}", SECRETS.redact(line));
}

/// Ends the process after a signal even if its one working thread is busy.
fn watch_for_signals() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let interrupted = {
        let _context = runtime.enter();
        platform::interrupted()?
    };
    std::thread::spawn(move || {
        runtime.block_on(interrupted);
        std::thread::sleep(SIGNAL_GRACE);
        process::kill_all();
        std::process::exit(INTERRUPTED.into());
    });
    Ok(())
}

/// The exit status after Ctrl-C, as shells report it.
pub const INTERRUPTED: u8 = 130;

/// `None` if the user interrupted, and the work did not end at once when `interrupt` told it to.
/// The runtime is dropped either way, which ends every child process.
pub fn until_interrupted<T>(
    work: impl Future<Output = T>,
    interrupt: Option<&CancellationToken>,
) -> std::io::Result<Option<T>> {
    watch_for_signals()?;
    block_on(async {
        let interrupted = platform::interrupted()?;
        let given_up = async {
            interrupted.await;
            if let Some(interrupt) = interrupt {
                interrupt.cancel();
                tokio::time::sleep(SIGNAL_GRACE / 2).await;
            }
        };
        Ok(tokio::select! { done = work => Some(done), () = given_up => None })
    })?
}

pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    // One thread: the work is waiting on a peer, which can use the other cores.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(work);
    // A read of stdin cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    Ok(done)
}

/// For work that gives no report: runs it, then hands its result to `finish`.
pub fn run_then<T>(
    work: impl Future<Output = Result<T, Error>>,
    finish: impl FnOnce(T) -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    until_interrupted(work, None)?.map_or(Ok(INTERRUPTED.into()), |done| finish(done?))
}

/// A spinner on stderr if that is a terminal, and else a line now and then.
pub fn show_progress(settings: &mut Settings) -> ProgressBar {
    let spinner = ProgressBar::new_spinner();
    if !spinner.is_hidden() {
        spinner.set_style(
            indicatif::ProgressStyle::with_template("{spinner} {wide_msg}").unwrap_or(spinner.style()),
        );
        spinner.enable_steady_tick(Duration::from_millis(100));
        let paused = spinner.clone();
        settings.say = Arc::new(move |line| paused.suspend(|| eprintln!("{line}")));
        let display = spinner.clone();
        settings.progress = Arc::new(move |line| display.set_message(line.to_owned()));
    } else {
        let next = Mutex::new(Instant::now() + FIRST_PROGRESS_LINE);
        settings.progress = Arc::new(move |line| {
            if Instant::now() >= *next.locked() {
                *next.locked() = Instant::now() + PROGRESS_LINE_EVERY;
                say(&format!("progress: {line}"));
            }
        });
    }
    spinner
}

/// A reader that has gone, such as `head`, changes no verdict.
pub fn print(text: &str) {
    anstream::stdout().write_all(text.as_bytes()).ok();
}
