//! The defence against DNS rebinding. One header varies at a time, since one check can hide the other's absence.

use http::Method;
use mcprove_core::catalogue::{Level, RuleId};
use mcprove_core::violation::{CheckResult, NotPassed, Violation, skip};
use mcprove_net::oauth::is_loopback;
use mcprove_net::session::{BRIEFLY, CallOutcome};
use mcprove_net::transport::{Outgoing, Reply, Wait};

use crate::probes::peer::{Peer, guarded_call};
use crate::probes::probe::Probe;
use crate::probes::results::has_status;

pub const PROBES: &[Probe] = &[
    probe!(RuleId::HttpOriginValidated, origin_validated, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpOriginRejected, origin_rejected, RuleId::SurvivesBadHeaders),
    probe!(RuleId::HttpHostValidated, host_validated, RuleId::SurvivesBadHeaders),
];

const FOREIGN_HOST: &str = "mcprove.invalid";

/// Names that anybody can have, and that begin or end like one that the server permits.
fn lookalike_hosts(peer: &Peer) -> Vec<String> {
    let url = peer.supervisor().url().ok();
    let mut permitted = vec!["localhost"];
    permitted.extend(
        url.as_ref().and_then(url::Url::host_str).filter(|own| *own != "localhost" && !own.contains(':')),
    );
    let mut hosts: Vec<String> = permitted.iter().map(|name| format!("{name}.{FOREIGN_HOST}")).collect();
    hosts.push(format!("mcprove-not{}", url.as_ref().and_then(url::Url::domain).unwrap_or("localhost")));
    hosts
}

fn is_on_loopback(peer: &Peer) -> bool {
    peer.supervisor().url().is_ok_and(|url| is_loopback(&url))
}

/// The refusal of a POST from a foreign origin, if the server's stream is closed to that origin too.
async fn foreign_origin(peer: &Peer) -> Result<Reply, NotPassed> {
    let origin = format!("http://{FOREIGN_HOST}");
    let served = |what: &str, origin: &str| {
        let violation = Violation::new("status 403", format!("{what} from the origin {origin} was served"));
        // The clause is against DNS rebinding, and a public server may admit every origin on purpose.
        NotPassed::Fail(if is_on_loopback(peer) { violation } else { violation.at_most(Level::Should) })
    };
    let refusal = peer.refusal_of(peer.session.sentinel().header("origin", &*origin)).await?;
    let refusal = refusal.ok_or_else(|| served("a request", &origin))?;
    let scheme = peer.supervisor().url()?.scheme().to_owned();
    let lookalikes = lookalike_hosts(peer).into_iter().map(|host| format!("{scheme}://{host}"));
    // Any page can send `null`, from a sandboxed frame.
    for origin in lookalikes.chain(["null".to_owned()]) {
        if !guarded_call(&peer.session, peer.session.sentinel().header("origin", &*origin))
            .await?
            .is_http_error()
            && refusal.is_http_error()
        {
            return Err(served("a request", &origin));
        }
    }
    if !peer.revision().is_modern() {
        let get = Outgoing::bodiless(Method::GET).header("origin", &*origin);
        let mut stream = peer.session.send(get.waiting_for(Wait::Head(BRIEFLY)));
        let outcome = peer.session.wait(&mut stream).await;
        stream.hang_up();
        if matches!(outcome, CallOutcome::Succeeded(reply) if reply.is_stream()) {
            return Err(served("a GET for the event stream", &origin));
        }
    }
    Ok(refusal)
}

async fn origin_validated(peer: &Peer) -> CheckResult {
    let has_stricter_rule =
        RuleId::HttpOriginRejected.rule().applies(peer.revision(), peer.session.transport());
    match foreign_origin(peer).await {
        Err(NotPassed::Fail(_)) if has_stricter_rule => skip("see http.origin.rejected"),
        result => result.map(drop),
    }
}

async fn origin_rejected(peer: &Peer) -> CheckResult {
    has_status(&foreign_origin(peer).await?, 403)
}

async fn host_validated(peer: &Peer) -> CheckResult {
    if !is_on_loopback(peer) {
        return skip("the server is not on a loopback address");
    }
    for host in [FOREIGN_HOST.to_owned()].into_iter().chain(lookalike_hosts(peer)) {
        let refusal = peer.refusal_of(peer.session.sentinel().header("host", &*host)).await?;
        ensure!(refusal.is_some(), "status 403 or 421", "a request for the host {host} was served")?;
    }
    Ok(())
}
