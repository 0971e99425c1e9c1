//! `mcprove replay`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use mcprove_core::error::Error;
use mcprove_core::files;
use mcprove_core::script::to_yaml;
use mcprove_core::wire::Transport;
use mcprove_harness::drivers::client::program::CommandLine;
use mcprove_harness::drivers::replay::{ClientReplay, Player, Recording};

use super::listening::Listen;
use crate::options::overwriting::OutputFile;
use crate::options::{OutputArgs, SettingsArgs, overwriting, seconds};
use crate::runtime;

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A recording of `mcprove proxy`, or any --transcript
    file: PathBuf,
    /// For a recording of HTTP or HTTP+SSE, the port to serve it on [default: a free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Keep the pauses that are longer than a second
    #[arg(long)]
    real_time: bool,
    /// Hold both sides of the recording to the wire rules, instead of serving it
    #[arg(long, conflicts_with = "command")]
    judge: bool,
    /// Write the client's side as a scenario, instead of serving the recording
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "judge"])]
    scenario: Option<PathBuf>,
    /// The client has failed when it prints this [default: when it hangs or exits with an error]
    #[arg(long, value_name = "TEXT", requires = "command")]
    fails_with: Option<String>,
    /// Where the shrunk recording goes [default: FILE with .min.jsonl]
    #[arg(long, value_name = "FILE", requires = "command")]
    out: Option<PathBuf>,
    /// Only run the client
    #[arg(long, requires = "command")]
    no_shrink: bool,
    /// How long to shrink
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "60")]
    time: Duration,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// A client to run against the recording, as for `mcprove client`
    #[arg(last = true, value_name = "COMMAND", help_heading = "Client")]
    command: Vec<String>,
}

impl ReplayArgs {
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.command.iter().map(PathBuf::from).chain([self.file.clone()]).collect()
    }
}

pub fn run(args: &ReplayArgs) -> anyhow::Result<ExitCode> {
    let recording = Recording::read(&args.file)?;
    if let Some(path) = &args.scenario {
        overwriting::check(
            &[OutputFile { flag: "--scenario", path, format: Some("scenario") }],
            &args.inputs(),
        )?;
        files::write_private(
            path,
            &to_yaml(&serde_json::json!(
                recording.to_scenario(&path.file_stem().unwrap_or_default().to_string_lossy())
            )),
        )?;
        Ok(ExitCode::SUCCESS)
    } else if !args.command.is_empty() {
        run_client(args, &recording)
    } else if args.judge || args.output.names_a_file() {
        args.output.deliver(args.settings.settings()?, async |settings| Ok(recording.judge(settings)))
    } else {
        let transport = recording.transport();
        let listen = if transport == Transport::Stdio { Listen::Stdio } else { Listen::Port(args.port) };
        let player = Player::new(recording, args.real_time, |departure| eprintln!("mcprove: {departure}"));
        listen.serve(&player.host(), transport)
    }
}

fn run_client(args: &ReplayArgs, recording: &Recording) -> anyhow::Result<ExitCode> {
    let program = CommandLine(args.command.clone());
    let mut settings = args.settings.settings()?;
    let out = args.out.clone().unwrap_or_else(|| args.file.with_extension("min.jsonl"));
    overwriting::check(
        &[OutputFile { flag: "--out", path: &out, format: Some("transcript") }],
        &args.inputs(),
    )?;
    let spinner = runtime::show_progress(&mut settings);
    let say = |line: String| spinner.suspend(|| runtime::print(&(line + "\n")));
    let trial = ClientReplay {
        program: &program,
        settings: &settings,
        symptom: args.fails_with.as_deref(),
        keeps_time: args.real_time,
    };
    let work = async {
        let (failure, departures) = trial.run(recording).await?;
        for departure in departures {
            say(format!("departure: {departure}"));
        }
        let Some(failure) = failure else {
            say("passed: the client did not fail".into());
            return Ok::<_, Error>(ExitCode::SUCCESS);
        };
        say(format!("failed: {}", failure.description));
        if !args.no_shrink {
            let shrunk = trial.shrink(recording, &failure, args.time).await;
            shrunk.write(&out)?;
            say(format!("shrunk from {} to {}: {}", recording.size(), shrunk.size(), out.display()));
        }
        Ok(ExitCode::FAILURE)
    };
    let status = runtime::run_then(work, Ok);
    spinner.finish_and_clear();
    status
}
