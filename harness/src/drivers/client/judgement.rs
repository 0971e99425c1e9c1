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
    // The SDKs' own test clients print no result, so for OAuth it counts that the call was served.
    let has_marker = ran.output.contains(marker) || log["oauth"].is_object() && log["served"] != 0;
    let complains = ran.complaints() > plain.complaints();
    let has_failed = matches!(ran.end, ClientEnd::Exited(_)) && ran.end != plain.end;
    let reported = || format!("{}, and printed: {}", ran.end, ran.last_words());
    log["status"] = if let ClientEnd::Exited(status) = ran.end { status.into() } else { Value::Null };
    log["output"] = ran.output.as_str().into();
    log["printed"] = has_marker.into();
    let applies = expect::all_hold(&demands.given.clone().into(), &log);
    match (ran.end, demands.outcome) {
        _ if !applies && log["oauth"].is_object() => {}
        (ClientEnd::NeverConnected, _) => return Err(inconclusive(ran.end)),
        (ClientEnd::Hung(_), ClientOutcome::Patient) => {
            return skip(&format!("{}, which it may; a longer --timeout tells more", ran.end));
        }
        (ClientEnd::Hung(_), ClientOutcome::Stops) => {}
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
    if !applies {
        return skip("the client did nothing that the rule applies to");
    }
    for (path, wanted) in &demands.expect {
        let Err(broken) = expect::judge(path, wanted, &log)? else { continue };
        let sent: Vec<&str> = items(&log["requests"]).iter().map(label_of).collect();
        let is_about_requests =
            path.starts_with("$.requests") || path.starts_with("$.oauth") || path == "$.calls";
        let actual = if is_about_requests { format!("it sent {}", sent.join(", ")) } else { reported() };
        return Err(demands.says.as_ref().map_or(broken, |says| Violation::new(says, actual)).into());
    }
    Ok(())
}

fn label_of(request: &Value) -> &str {
    match request["method"].as_str().unwrap_or_default() {
        "" => "a response",
        "GET" | "POST" if request["path"] != "/mcp" => request["path"].as_str().unwrap_or_default(),
        method => method,
    }
}
