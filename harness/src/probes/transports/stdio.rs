//! The stdio transport, and framing on any transport.

use futures_util::future::join_all;
use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, skip};
use mcprove_core::wire::message::texts;
use mcprove_net::session::CallOutcome;
use mcprove_net::transport::{Chunking, Wait};
use serde_json::{Value, json};

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::trial::marker;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::FramingSplitRequest, split_request, RuleId::SurvivesValidRequests),
    probe!(RuleId::FramingSharedWrite, shared_write, RuleId::SurvivesValidRequests),
    probe!(RuleId::FramingTextIntact, text_intact, Calling, RuleId::SurvivesToolCalls),
];

async fn split_request(peer: &Peer) -> CheckResult {
    let request = || {
        peer.session
            .request(peer.session.sentinel_method(), json!({ "_meta": { "dev.mcprove/text": "5 €" } }))
    };
    if peer.exchange(request()).await?.is_refusal() {
        return skip("the server refuses the request even in one piece");
    }
    let mut split = request().split_inside_character();
    split.chunking.cuts.insert(0, (9, Chunking::PAUSE));
    let outcome = peer.send(split.waiting_for(Wait::Lengthy)).await;
    if matches!(outcome, CallOutcome::TurnedAway(_)) {
        return outcome.decisive().map(drop);
    }
    ensure!(
        matches!(outcome, CallOutcome::Succeeded(_)),
        "the same result as for the request in one piece",
        "{outcome}"
    )
}

async fn shared_write(peer: &Peer) -> CheckResult {
    // Messages that are queued before the writer runs go out in one write.
    let outcomes =
        join_all([(); 3].map(|()| peer.send(peer.session.sentinel().waiting_for(Wait::Lengthy)))).await;
    for outcome in outcomes {
        ensure!(outcome.reply().is_some(), "a response to each of three requests", "{outcome}")?;
        outcome.decisive()?;
    }
    Ok(())
}

/// A tool may transform text in any way, so only the marks of a wrong decoding count as damage.
async fn text_intact(peer: &Peer) -> CheckResult {
    let trial = peer.echoing_tool().await?;
    let mut outcome = skip("the tool does not repeat text outside ASCII");
    // The long text is sure to straddle the reads of a pipe or socket.
    for text in ["é€😀".to_owned(), "€".repeat(24_000)] {
        let start = marker();
        let end = marker();
        let Some(arguments) = trial.marked(&format!("{start}{text}{end}")) else { continue };
        let Some(reply) =
            peer.call(trial, trial.call(&peer.session, arguments).split_inside_character()).await?
        else {
            continue;
        };
        let result = reply.result().unwrap_or(&Value::Null);
        let whole = texts(result).collect::<String>() + &result["structuredContent"].to_string();
        for repeated in whole.split(&start).skip(1).filter_map(|rest| Some(rest.split_once(&end)?.0)) {
            if let Some(at) =
                ["\u{fffd}", "Ã©", "â‚¬", "â\u{82}¬"].iter().find_map(|mark| repeated.find(mark))
            {
                let found: String = repeated[at..].chars().take(8).collect();
                let damaged =
                    ensure!(false, "the text as it was sent", "byte {at} of the text came back as {found:?}");
                peer.record(trial.name(), damaged);
                return Ok(());
            }
            if repeated == text {
                outcome = Ok(());
            }
        }
    }
    outcome
}
