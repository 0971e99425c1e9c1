//! `x-mcp-header`: tool arguments that 2026-07-28 mirrors into HTTP headers.

use mcprove_core::catalogue::RuleId;
use mcprove_core::violation::{CheckResult, NotPassed, skip};
use mcprove_core::wire::code;
use mcprove_core::wire::headers::Mirrored;
use serde_json::Value;

use crate::probes::peer::Peer;
use crate::probes::probe::Probe;
use crate::probes::transports::http_headers::is_header_refusal;
use crate::probes::trial::ToolTrial;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpParamValidated, validated, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpParamNotExpected, not_expected, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpParamNumericCompare, numeric_compare, RuleId::SurvivesBadHeaders),
];

/// A tool with a mirrored argument, and arguments to call it with, that `wanted` accepts.
async fn mirrored(
    peer: &Peer,
    wanted: impl Fn(&Mirrored, &Value) -> bool,
) -> Result<(&ToolTrial, Mirrored, Value), NotPassed> {
    for trial in peer.trials().await?.iter().filter(|trial| trial.reply.is_some()) {
        for arguments in [Some(trial.arguments.clone()), trial.marked("mcprove"), trial.without_optional()]
            .into_iter()
            .flatten()
        {
            if let Some(found) =
                Mirrored::all_in(&trial.tool["inputSchema"]).into_iter().find(|one| wanted(one, &arguments))
            {
                return Ok((trial, found, arguments));
            }
        }
    }
    skip("no tool that may be called has such a mirrored argument")
}

async fn validated(peer: &Peer) -> CheckResult {
    let (trial, mirrored, arguments) =
        mirrored(peer, |one, arguments| one.value(arguments).is_some()).await?;
    let call = || trial.call(&peer.session, arguments.clone());
    is_header_refusal(&peer.exchange(call().without(&mirrored.header)).await?)?;
    is_header_refusal(&peer.exchange(call().header(&mirrored.header, "mcprove-other")).await?)
}

async fn not_expected(peer: &Peer) -> CheckResult {
    let (trial, _, arguments) = mirrored(peer, |one, arguments| one.value(arguments).is_none()).await?;
    let reply = peer.exchange(trial.call(&peer.session, arguments)).await?;
    ensure!(
        reply.error_code() != Some(code::HEADER_MISMATCH),
        "no header to be needed for an absent argument",
        "{reply}"
    )
}

async fn numeric_compare(peer: &Peer) -> CheckResult {
    let is_integer = |one: &Mirrored, arguments: &Value| {
        one.path.iter().fold(arguments, |value, key| &value[key]).is_i64()
    };
    let (trial, mirrored, arguments) = mirrored(peer, is_integer).await?;
    let spelled = format!("{}.0", mirrored.value(&arguments).unwrap_or_default());
    let reply =
        peer.exchange(trial.call(&peer.session, arguments).header(&mirrored.header, &*spelled)).await?;
    ensure!(
        reply.error_code() != Some(code::HEADER_MISMATCH),
        format!("{spelled} to equal the argument"),
        "{reply}"
    )
}
