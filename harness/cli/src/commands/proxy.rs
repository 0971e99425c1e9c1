//! `mcprove proxy`.

use std::path::PathBuf;
use std::process::ExitCode;

use mcprove_core::transcript::file::Writer;
use mcprove_harness::drivers::proxy;
use mcprove_harness::drivers::proxy::{Fault, Proxy};
use mcprove_net::platform;

use crate::options::Judging;
use crate::runtime;

#[derive(clap::Args)]
pub struct ProxyArgs {
    /// Where the recording goes; if the file exists, the next free name with a number [default: a new file in the temporary folder]
    #[arg(long, value_name = "FILE", conflicts_with = "transcript")]
    record: Option<PathBuf>,
    /// For a server at a URL, the port on loopback that the client is to use [default: a free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Show the calls as they happen, on a page at this port of loopback [default: a free one]
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
    page: Option<u16>,
    /// KIND[,method=M][,tool=T][,nth=N][,chance=P]; repeatable. The kinds are delay=SECONDS, chunk=BYTES, crlf, cr,
    /// drop, double, truncate, disconnect, expire and status=CODE
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<Fault>,
    /// Decides `chance` and the cuts of `chunk`
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    judging: Judging,
}

pub fn run(args: ProxyArgs) -> anyhow::Result<ExitCode> {
    let inputs = [
        args.judging.target.inputs(),
        args.record.iter().chain(&args.judging.settings.transcript).cloned().collect(),
    ]
    .concat();
    args.judging.output.guard(None, &inputs, || record(&args))
}

fn record(ProxyArgs { record, port, page, faults, seed, judging }: &ProxyArgs) -> anyhow::Result<ExitCode> {
    let target = judging.target.one()?;
    let mut settings = judging.settings.without_transcript(runtime::settings())?;
    let path = match record.as_ref().or(judging.settings.transcript.as_ref()) {
        Some(path) => path.clone(),
        None => tempfile::Builder::new()
            .prefix("mcprove-")
            .suffix(".jsonl")
            .tempfile()?
            .into_temp_path()
            .keep()?,
    };
    let (path, writer) = Writer::beside(&path, settings.secrets.clone())?;
    settings.transcript = Some(writer);
    eprintln!("mcprove: recording to {}", path.display());
    let proxy = Proxy {
        faults: faults.clone(),
        seed: *seed,
        port: *port,
        page_port: *page,
        recording: path,
        say: Box::new(|line| eprintln!("mcprove: {line}")),
    };
    // On stdio, stdout belongs to the conversation.
    let mut output = judging.output.clone();
    output.prints_to_stderr = !target.is_http();
    let baseline = output.prepare(&mut settings)?;
    let report = runtime::block_on(async {
        anyhow::Ok(proxy::run(&proxy, &target, &settings, platform::interrupted()?).await?)
    })??;
    output.write(report, baseline, &settings)
}
