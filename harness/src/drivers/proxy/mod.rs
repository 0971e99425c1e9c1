//! `mcprove proxy`: passes bytes between a host and a server, records them, and injects faults if asked.

mod faults;
mod http;
mod oauth;
mod page;
mod stdio;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

pub use faults::Fault;
use mcprove_core::catalogue::Level;
use mcprove_core::error::Error;
use mcprove_core::ledger::{Finding, Ledger};
use mcprove_core::report::{Command, Report, VerdictBuilder};
use mcprove_core::transcript::file::Writer;
use mcprove_core::wire::Side;
use mcprove_net::settings::Settings;
use mcprove_net::supervisor::Supervisor;
use mcprove_net::target::Target;

use self::faults::Faults;
use crate::engine::recorder_judging;

/// How much of a recording a kill can lose.
const FLUSH_EVERY: Duration = Duration::from_millis(20);

pub struct Proxy {
    pub faults: Vec<Fault>,
    pub seed: u64,
    /// For a server at a URL; 0 picks a free one.
    pub port: u16,
    /// The port of the live page, if there is to be one; 0 picks a free one.
    pub page_port: Option<u16>,
    /// The file that the transcript of the settings is written to.
    pub recording: PathBuf,
    /// Gets the addresses, and each broken rule at its first sight.
    pub say: Box<dyn Fn(&str)>,
}

/// Runs until the conversation or `stop` ends it. The report holds each side to the wire rules.
pub async fn run(
    proxy: &Proxy,
    target: &Target,
    settings: &Settings,
    stop: impl Future<Output = ()>,
) -> Result<Report, Error> {
    if !target.is_http() && proxy.faults.iter().any(|fault| fault.effect.needs_http()) {
        return Err(Error::Usage("the faults expire, status and cr are for a server at a URL".into()));
    }
    let server = Supervisor::start(target, settings).await?;
    // What the client gets is recorded, and a fault of ours is not the server's.
    let judged: &[Side] =
        if proxy.faults.is_empty() { &[Side::Client, Side::Server] } else { &[Side::Client] };
    let ledger = Ledger::default();
    let recorder = recorder_judging(judged, &ledger, settings);
    let faults = (!proxy.faults.is_empty()).then(|| Faults::new(&proxy.faults, proxy.seed));
    let _page = match proxy.page_port {
        Some(port) => {
            let (listening, link) = page::serve(port, &proxy.recording, &recorder, &ledger, settings).await?;
            (proxy.say)(&format!("the live page is at {link}"));
            Some(listening)
        }
        None => None,
    };
    let passing = async {
        if target.is_http() {
            http::pass(proxy.port, &proxy.say, &server, &recorder, faults).await
        } else {
            stdio::pass(&server, &recorder, faults).await
        }
    };
    let outcome = tokio::select! {
        outcome = passing => outcome,
        () = stop => Ok(()),
        never = announce_forever(proxy, &ledger, settings) => never,
    };
    server.stop().await;
    recorder.judge_silences();
    outcome.map(|()| Report::by_side(&ledger, Command::Proxy, &settings.secrets).in_order(settings.shard))
}

/// Flushes the recording, and says each broken rule once.
async fn announce_forever(proxy: &Proxy, ledger: &Ledger, settings: &Settings) -> Result<(), Error> {
    let mut announced = HashSet::new();
    let mut has_recording_failed = false;
    let mut position = 0;
    loop {
        tokio::time::sleep(FLUSH_EVERY).await;
        if let Some(Err(cause)) = settings.transcript.as_ref().map(Writer::flush)
            && !std::mem::replace(&mut has_recording_failed, true)
        {
            (proxy.say)(&format!("the recording cannot be written: {cause}"));
        }
        for (key, violation) in ledger.violations_since(std::mem::replace(&mut position, ledger.position())) {
            let side = violation.by.map_or("", Side::name);
            let builder =
                VerdictBuilder { target: side, command: Command::Proxy, secrets: &settings.secrets };
            let verdict = builder.failure(Finding::new(key, violation));
            if verdict.level != Level::Note && announced.insert((side, key.rule)) {
                (proxy.say)(&format!("the {side} breaks {}: {}", verdict.id, verdict.message));
            }
        }
    }
}
