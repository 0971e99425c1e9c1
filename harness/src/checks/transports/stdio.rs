//! The stdio transport, and framing on any transport.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::{
    checks::{
        Check, Outcome, on_end, on_frame,
        peer::{BRIEFLY, Peer},
        skip,
        trial::marker,
    },
    monitor::{Conversation, Exchange, Halt, Judged},
    transcript::Ending,
    transport::Chunking,
    wire::{Form, Frame, Kind, message::texts},
};

pub const CHECKS: &[Check] = &[
    on_frame("stdio.framing", one_line),
    on_frame("stdio.stdout.clean", only_messages),
    on_end("framing.event-complete", event_complete),
    probe!("framing.split-request", split_request, "survives.valid-requests"),
    probe!("framing.shared-write", shared_write, "survives.valid-requests"),
    probe!("framing.text-intact", text_intact, Calling, "survives.tool-calls"),
    probe!("stdio.shutdown.eof-exit", exits_at_eof, Last, "survives.valid-requests"),
];

/// Some SDKs take 4 s on a loaded machine.
const EXIT_PATIENCE: Duration = Duration::from_secs(10);

fn one_line(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> Judged {
    frame.messages.first().filter(|message| message.kind != Kind::Foreign)?;
    judge!(!frame.bytes.contains(&b'\n'), "a message on one line", "a message over several lines")
}

pub fn only_messages(frame: &Frame, _: Option<&Exchange>, _: &Conversation) -> Judged {
    (!matches!(frame.form, Form::Blank | Form::Oversized)).then_some(())?;
    let is_protocol = frame.messages.first().is_some_and(|message| message.kind != Kind::Foreign);
    judge!(
        is_protocol || frame.bytes == b"[]",
        "only MCP messages; logs belong on stderr",
        "{}",
        frame.text()
    )
}

fn event_complete(exchange: &Exchange, _: &Conversation) -> Judged {
    let ending = exchange.ending.as_ref().filter(|ending| exchange.is_stream() && ending.is_by_server())?;
    judge!(*ending != Ending::InsideEvent, "a blank line after the last event", "{ending}")
}

async fn split_request(peer: &Peer) -> Outcome {
    let request = || {
        peer.session
            .request(peer.session.sentinel_method(), json!({ "_meta": { "dev.mcprove/text": "5 €" } }))
    };
    if peer.exchange(request()).await?.is_refusal() {
        return skip("the server refuses the request even in one piece");
    }
    let mut split = request().split_inside_character();
    split.chunking.cuts.insert(0, (9, Chunking::PAUSE));
    let call = peer.session.send(split);
    match call.reply(peer.session.timeout).await {
        Ok(reply) => {
            ensure!(!reply.is_refusal(), "the same result as for the request in one piece", "{reply}")
        }
        Err(silence) => ensure!(false, "the same result as for the request in one piece", "{silence}"),
    }
}

async fn shared_write(peer: &Peer) -> Outcome {
    // Messages that are queued before the writer runs go out in one write.
    let calls = [(); 3].map(|()| peer.session.send(peer.session.sentinel()));
    let replies = try_join_all(calls.iter().map(|call| call.reply(peer.session.timeout))).await;
    replies.map(drop).or_else(|silence| ensure!(false, "a response to each of three requests", "{silence}"))
}

/// A tool may transform text in any way, so only the marks of a wrong decoding count as damage.
async fn text_intact(peer: &Peer) -> Outcome {
    let trial = peer.echoing_tool().await?;
    let mut outcome = skip("the tool does not repeat text outside ASCII");
    // The long text is sure to straddle the reads of a pipe or socket.
    for text in ["é€😀".to_owned(), "€".repeat(24_000)] {
        let (start, end) = (marker(), marker());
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
            outcome = outcome.or_else(|skipped| if repeated == text { Ok(()) } else { Err(skipped) });
        }
    }
    outcome
}

async fn exits_at_eof(peer: &Peer) -> Outcome {
    let link = peer.session.link();
    let process = link.process().ok_or_else(|| Halt::Skip("there is no process".into()))?;
    tokio::time::sleep(crate::checks::peer::GRACE).await;
    // The exit would excuse what is unanswered, so that is judged first.
    let tally = peer.recorder().close();
    crate::sync::Locked::locked(&peer.tally).absorb(tally);
    link.close_input();
    let patience = EXIT_PATIENCE.min(peer.session.timeout.max(BRIEFLY * 5));
    let has_exited = tokio::time::timeout(patience, process.exited()).await.is_ok();
    ensure!(has_exited, "an exit once stdin is closed", "still running after {} s", patience.as_secs())
}
