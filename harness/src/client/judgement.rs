//! What one run of a client shows, beside its run of the plain case.

use serde_json::Value;

use super::{
    program::{End, Ran},
    script::{Demands, Wanted},
};
use crate::{
    monitor::{Halt, Violation},
    report::Level,
    scenario::expect,
};

/// What a wrong decoding leaves of "é€", raw or escaped.
const DAMAGE: [&str; 6] = ["\u{fffd}", "\\ufffd", "\\u{fffd}", "Ã©", "\\u00c3\\u00a9", "\\xc3\\xa9"];

/// With the level of a failure, unless that is the case's own.
pub type Judgement = Result<(), (Halt, Option<Level>)>;

pub fn judge(demands: &Demands, ran: &Ran, plain: &Ran, marker: &str, mut log: Value) -> Judgement {
    let fail = |level, expected: &str, actual: String| {
        Err((Halt::Fail(Violation::new(expected, actual)), Some(level)))
    };
    let (has_marker, complains) = (ran.output.contains(marker), ran.complaints() > plain.complaints());
    let has_failed = matches!(ran.end, End::Exited(_)) && ran.end != plain.end;
    let told = || format!("{}, and printed: {}", ran.end, ran.last_words());
    match (ran.end, demands.outcome) {
        (End::NeverConnected, _) => return Err((Halt::Inconclusive(ran.end.to_string()), None)),
        (End::Hung(_), Wanted::Patient) => {
            return Err((
                Halt::Skip(format!("{}, which it may; a longer --timeout tells more", ran.end)),
                None,
            ));
        }
        (End::Hung(_) | End::Circling, _) => {
            return fail(Level::Must, "a result or an error", ran.end.to_string());
        }
        (_, Wanted::Ok) if !has_marker => {
            return fail(Level::Must, "the tool's result, as in the plain case", told());
        }
        (_, Wanted::Ok)
            if DAMAGE.iter().any(|mark| ran.output.contains(mark) && !plain.output.contains(mark)) =>
        {
            return fail(
                Level::Must,
                "the text as it was sent",
                format!("damaged text: {}", ran.last_words()),
            );
        }
        (_, Wanted::Ok) if complains || has_failed => {
            return fail(Level::Should, "no error for legal input", told());
        }
        (_, Wanted::Any) if !has_marker && !complains && !has_failed => {
            return fail(Level::Should, "a result, or an error that says what happened", told());
        }
        _ => {}
    }
    log["status"] = if let End::Exited(status) = ran.end { status.into() } else { Value::Null };
    (log["output"], log["printed"]) = (ran.output.as_str().into(), has_marker.into());
    if !expect::all_hold(&demands.given.clone().into(), &log) {
        return Err((Halt::Skip("the client did nothing that the rule applies to".into()), None));
    }
    demands.expect.iter().try_for_each(|(path, wanted)| match expect::judge(path, wanted, &log) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(broken)) => {
            let sent = crate::wire::message::items(&log["requests"])
                .iter()
                .filter_map(|request| request["method"].as_str());
            let sent: Vec<&str> =
                sent.map(|method| if method.is_empty() { "a response" } else { method }).collect();
            let is_about_requests = path.starts_with("$.requests") || path == "$.calls";
            let actual = if is_about_requests { format!("it sent {}", sent.join(", ")) } else { told() };
            let worded = demands.says.as_ref().map(|says| Violation::new(says, actual));
            Err((Halt::Fail(worded.unwrap_or(broken)), None))
        }
        Err(why) => Err((Halt::Inconclusive(why), None)),
    })
}
