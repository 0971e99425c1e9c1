//! `x-mcp-header`: tool arguments that 2026-07-28 mirrors into HTTP headers.

use std::collections::HashSet;

use serde_json::Value;

use crate::{
    checks::{
        Check, Outcome, each, on_tool, peer::Peer, skip, transports::http_headers::is_header_refusal,
        trial::Trial,
    },
    monitor::{Halt, Judged},
    schema::{subschemas, types_of},
    wire::{
        code,
        headers::{ANNOTATION, Mirrored},
    },
};

pub const CHECKS: &[Check] = &[
    on_tool("tools.header.token", token),
    on_tool("tools.header.unique", unique),
    on_tool("tools.header.primitive", primitive),
    on_tool("tools.header.reachable", reachable),
    probe!("http.param.validated", validated, "survives.bad-headers"),
    probe!("http.param.not-expected", not_expected, "survives.bad-headers"),
    probe!("http.param.numeric-compare", numeric_compare, "survives.bad-headers"),
];

fn annotated(tool: &Value) -> impl Iterator<Item = &Value> {
    subschemas(&tool["inputSchema"]).into_iter().filter(|schema| schema.get(ANNOTATION).is_some())
}

fn token(tool: &Value) -> Judged {
    each(annotated(tool), |schema| {
        let is_token =
            schema[ANNOTATION].as_str().is_some_and(|name| http::HeaderName::try_from(name).is_ok());
        judge!(is_token, "an HTTP token", "{}", schema[ANNOTATION])
    })
}

fn unique(tool: &Value) -> Judged {
    let mut seen = HashSet::new();
    each(annotated(tool), |schema| {
        let name = schema[ANNOTATION].as_str()?;
        judge!(seen.insert(name.to_lowercase()), "header names that differ, ignoring case", "{name} twice")
    })
}

fn primitive(tool: &Value) -> Judged {
    each(annotated(tool), |schema| {
        let odd = types_of(schema)
            .into_iter()
            .find(|kind| !["string", "integer", "boolean", "null"].contains(kind));
        judge!(odd.is_none(), "a string, integer or boolean", "the type {}", odd?)
    })
}

fn reachable(tool: &Value) -> Judged {
    let all = Some(annotated(tool).filter(|schema| schema[ANNOTATION].is_string()).count())
        .filter(|all| *all > 0)?;
    let reached = Mirrored::all_in(&tool["inputSchema"]).len();
    judge!(
        all == reached,
        "annotations under `properties` alone",
        "{} of {all} are elsewhere",
        all.saturating_sub(reached)
    )
}

/// A tool with a mirrored argument, and arguments to call it with, that `wanted` accepts.
async fn mirrored(
    peer: &Peer,
    wanted: impl Fn(&Mirrored, &Value) -> bool,
) -> Result<(&Trial, Mirrored, Value), Halt> {
    for trial in peer.trials().await?.iter().filter(|trial| trial.reply.is_some()) {
        for arguments in [Some(trial.arguments.clone()), trial.marked("mcprove")].into_iter().flatten() {
            if let Some(found) =
                Mirrored::all_in(&trial.tool["inputSchema"]).into_iter().find(|one| wanted(one, &arguments))
            {
                return Ok((trial, found, arguments));
            }
        }
    }
    skip("no tool that may be called has such a mirrored argument")
}

async fn validated(peer: &Peer) -> Outcome {
    let (trial, mirrored, arguments) =
        mirrored(peer, |one, arguments| one.value(arguments).is_some()).await?;
    let call = || trial.call(&peer.session, arguments.clone());
    is_header_refusal(&peer.exchange(call().without(&mirrored.header)).await?)?;
    is_header_refusal(&peer.exchange(call().header(&mirrored.header, "mcprove-other")).await?)
}

async fn not_expected(peer: &Peer) -> Outcome {
    let (trial, _, arguments) = mirrored(peer, |one, arguments| one.value(arguments).is_none()).await?;
    let reply = peer.exchange(trial.call(&peer.session, arguments)).await?;
    ensure!(
        reply.error_code() != Some(code::HEADER_MISMATCH),
        "no header to be needed for an absent argument",
        "{reply}"
    )
}

async fn numeric_compare(peer: &Peer) -> Outcome {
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
