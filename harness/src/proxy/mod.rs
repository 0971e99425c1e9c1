//! `mcprove proxy`: passes bytes between a host and a server, records them, and injects faults if asked.

mod faults;
mod http;
mod stdio;

use std::{collections::HashSet, sync::Arc, time::Duration};

pub use faults::Fault;

use self::faults::Faults;
use crate::{
    Error,
    monitor::{Halt, Tally},
    report::{Level, Report, Scope},
    target::{Server, Settings, Target},
    transcript::Recorder,
    wire::Side,
};

/// How much of a recording a kill can lose.
const FLUSH_EVERY: Duration = Duration::from_millis(20);

pub struct Proxy {
    pub faults: Vec<Fault>,
    pub seed: u64,
    /// For a server at a URL; 0 picks a free one.
    pub port: u16,
    /// Gets the address, and each broken rule at its first sight.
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
        return Err(Error::new("the faults expire, status and cr are for a server at a URL"));
    }
    let server = Arc::new(Server::start(target, settings).await?);
    // What the client gets is recorded, and a fault of ours is not the server's.
    let judged: &[Side] =
        if proxy.faults.is_empty() { &[Side::Client, Side::Server] } else { &[Side::Client] };
    let recorder = Recorder::new(judged, settings.transcript.clone());
    let faults = (!proxy.faults.is_empty()).then(|| Faults::new(&proxy.faults, proxy.seed));
    let passing = async {
        match target.is_http() {
            true => http::pass(proxy, &server, &recorder, faults).await,
            false => stdio::pass(&server, &recorder, faults).await,
        }
    };
    let (mut tally, mut told) = (Tally::default(), HashSet::new());
    let watching = async {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            if let Err(cause) = settings.transcript.iter().try_for_each(|file| file.flush())
                && told.insert((None, "recording"))
            {
                (proxy.say)(&format!("the recording cannot be written: {cause}"));
            }
            let found = recorder.take_verdicts();
            for (key, violation) in found.violations().filter(|((.., id), found)| told.insert((found.by, id)))
            {
                let side = violation.by.map_or("", Side::name);
                let verdict = Scope { target: side, secrets: &settings.secrets }
                    .verdict(key, Err(Halt::Fail(violation.clone())));
                if verdict.level != Level::Note {
                    (proxy.say)(&format!("the {side} breaks {}: {}", verdict.id, verdict.message));
                }
            }
            tally.absorb(found);
        }
    };
    let outcome = tokio::select! {
        outcome = passing => outcome,
        () = stop => Ok(()),
        never = watching => never,
    };
    server.stop().await;
    tally.absorb(recorder.close());
    outcome.map(|()| Report::by_side(tally, &settings.secrets).finished("proxy", settings.shard))
}
