//! What one run of a client shows, beside its run of the plain case.

use mcprove_core::catalogue::Level;
use mcprove_core::script::{ClientOutcome, Demands, expect};
use mcprove_core::violation::{CheckResult, Violation, inconclusive, skip};
use mcprove_core::wire::message::items;
use serde_json::Value;

use super::program::{ClientEnd, ClientOutput};

/// What a wrong decoding leaves of "é€", raw or escaped.
const DAMAGE: [&str; 6] = ["\u{fffd}", "\\ufffd", "\\u{fffd}", "Ã©", "\\u00c3\\u00a9", "\\xc3\\xa9"];

/// No failure is graver than the case's own rule.
pub fn judge(
    demands: &Demands,
    ran: &ClientOutput,
    plain: &ClientOutput,
    marker: &str,
    mut log: Value,
) -> CheckResult {
    let fail =
        |level, expected: &str, actual: String| Err(Violation::new(expected, actual).at_most(level).into());
    let has_marker = ran.output.contains(marker);
    let complains = ran.complaints() > plain.complaints();
    let has_failed = matches!(ran.end, ClientEnd::Exited(_)) && ran.end != plain.end;
    let reported = || format!("{}, and printed: {}", ran.end, ran.last_words());
    match (ran.end, demands.outcome) {
        (ClientEnd::NeverConnected, _) => return Err(inconclusive(ran.end)),
        (ClientEnd::Hung(_), ClientOutcome::Patient) => {
            return skip(&format!("{}, which it may; a longer --timeout tells more", ran.end));
        }
        (ClientEnd::Hung(_) | ClientEnd::Circling, _) => {
            return fail(Level::Must, "a result or an error", ran.end.to_string());
        }
        (_, ClientOutcome::Ok) if !has_marker => {
            return fail(Level::Must, "the tool's result, as in the plain case", reported());
        }
        (_, ClientOutcome::Ok)
            if DAMAGE.iter().any(|mark| ran.output.contains(mark) && !plain.output.contains(mark)) =>
        {
            return fail(
                Level::Must,
                "the text as it was sent",
                format!("damaged text: {}", ran.last_words()),
            );
        }
        (_, ClientOutcome::Ok) if complains || has_failed => {
            return fail(Level::Should, "no error for legal input", reported());
        }
        (_, ClientOutcome::Any) if !has_marker && !complains && !has_failed => {
            return fail(Level::Should, "a result, or an error that says what happened", reported());
        }
        _ => {}
    }
    log["status"] = if let ClientEnd::Exited(status) = ran.end { status.into() } else { Value::Null };
    (log["output"], log["printed"]) = (ran.output.as_str().into(), has_marker.into());
    if !expect::all_hold(&demands.given.clone().into(), &log) {
        return skip("the client did nothing that the rule applies to");
    }
    for (path, wanted) in &demands.expect {
        let Err(broken) = expect::judge(path, wanted, &log)? else { continue };
        let sent = items(&log["requests"]).iter().filter_map(|request| request["method"].as_str());
        let sent: Vec<&str> =
            sent.map(|method| if method.is_empty() { "a response" } else { method }).collect();
        let is_about_requests = path.starts_with("$.requests") || path == "$.calls";
        let actual = if is_about_requests { format!("it sent {}", sent.join(", ")) } else { reported() };
        return Err(demands.says.as_ref().map_or(broken, |says| Violation::new(says, actual)).into());
    }
    Ok(())
}
