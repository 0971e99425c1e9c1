//! The cases, each a function of a running gateway.

mod content;
mod failures;
mod messages;
mod overlaps;

use futures_util::future::LocalBoxFuture;
use mcprove_core::catalogue::RuleId;
use mcprove_core::error::Error;
use mcprove_core::violation::CheckResult;

use super::running::RunningGateway;
use crate::drivers::case_filter;

type CaseFunction = fn(&RunningGateway) -> LocalBoxFuture<'_, CheckResult>;

pub struct GatewayCase {
    pub rule: RuleId,
    /// Tells apart the cases of one rule.
    pub subject: Option<&'static str>,
    pub run: CaseFunction,
    /// Such a case gets a start of the gateway to itself.
    pub breaks_server: bool,
    pub needs_http_server: bool,
}

const fn case(rule: RuleId, run: CaseFunction) -> GatewayCase {
    GatewayCase { rule, subject: None, run, breaks_server: false, needs_http_server: false }
}

impl GatewayCase {
    const fn about(self, subject: &'static str) -> Self {
        Self { subject: Some(subject), ..self }
    }

    const fn breaking_server(self) -> Self {
        Self { breaks_server: true, ..self }
    }

    const fn breaking_http_server(self) -> Self {
        Self { needs_http_server: true, ..self.breaking_server() }
    }
}

static CASES: &[GatewayCase] = &[
    case(RuleId::GatewayToolsListed, |gateway| Box::pin(content::tools_listed(gateway))),
    case(RuleId::GatewayToolsWhole, |gateway| Box::pin(content::tools_whole(gateway))),
    case(RuleId::GatewayArgumentsWhole, |gateway| Box::pin(content::arguments(gateway))),
    case(RuleId::GatewayResultWhole, |gateway| Box::pin(content::result(gateway))),
    case(RuleId::GatewayResultLarge, |gateway| Box::pin(content::large_result(gateway))),
    case(RuleId::GatewayNumbersExact, |gateway| Box::pin(content::large_integer(gateway))),
    case(RuleId::GatewayMetaWhole, |gateway| Box::pin(content::request_meta(gateway))).about("request"),
    case(RuleId::GatewayMetaWhole, |gateway| Box::pin(content::result_meta(gateway))).about("result"),
    case(RuleId::GatewayErrorTool, |gateway| Box::pin(content::tool_error(gateway))),
    case(RuleId::GatewayErrorProtocol, |gateway| Box::pin(content::protocol_error(gateway))),
    case(RuleId::GatewayTextSplit, |gateway| Box::pin(content::split_request(gateway))).about("request"),
    case(RuleId::GatewayTextSplit, |gateway| Box::pin(content::split_result(gateway))).about("result"),
    case(RuleId::GatewayResourcesWhole, |gateway| Box::pin(content::resource(gateway))),
    case(RuleId::GatewayPromptsWhole, |gateway| Box::pin(content::prompt(gateway))),
    case(RuleId::GatewayIdsKept, |gateway| Box::pin(messages::ids(gateway))),
    case(RuleId::GatewayProgressPassed, |gateway| Box::pin(messages::progress(gateway))),
    case(RuleId::GatewayInputPassed, |gateway| Box::pin(messages::elicitation(gateway))).about("elicitation"),
    case(RuleId::GatewayInputPassed, |gateway| Box::pin(messages::sampling(gateway))).about("sampling"),
    case(RuleId::GatewayChangesPassed, |gateway| Box::pin(messages::list_change(gateway))),
    case(RuleId::GatewayCancelPassed, |gateway| Box::pin(messages::cancellation(gateway))),
    case(RuleId::GatewayCallsConcurrent, |gateway| Box::pin(overlaps::calls(gateway))),
    case(RuleId::GatewaySessionsApart, |gateway| Box::pin(overlaps::clients(gateway))),
    case(RuleId::GatewaySessionsIndependent, |gateway| Box::pin(overlaps::leaving(gateway))),
    case(RuleId::GatewaySessionsReleased, |gateway| Box::pin(overlaps::released(gateway))),
    case(RuleId::GatewayServerFailure, |gateway| Box::pin(failures::death(gateway)))
        .about("death")
        .breaking_server(),
    case(RuleId::GatewayServerFailure, |gateway| Box::pin(failures::http_error(gateway)))
        .about("status 500")
        .breaking_http_server(),
    case(RuleId::GatewayWriteOnce, |gateway| Box::pin(failures::lost_reply(gateway)))
        .about("lost reply")
        .breaking_server(),
    case(RuleId::GatewayWriteOnce, |gateway| Box::pin(failures::bad_gateway(gateway)))
        .about("status 502")
        .breaking_http_server(),
    case(RuleId::GatewaySessionRenewed, |gateway| Box::pin(failures::ended_session(gateway)))
        .breaking_http_server(),
];

/// The cases whose ids start with one of `prefixes`, or all of them. The plain call is made in any case.
pub fn chosen(prefixes: &[String]) -> Result<Vec<&'static GatewayCase>, Error> {
    let ids = CASES.iter().map(|case| case.rule).chain([RuleId::GatewayCallPassed]);
    case_filter::require_known(prefixes, ids)?;
    Ok(CASES.iter().filter(|case| case_filter::is_chosen(prefixes, case.rule)).collect())
}
