//! The defence against DNS rebinding. One header varies at a time, since one check can hide the other's absence.

use url::Host;

use crate::{
    checks::{
        Check, Outcome,
        peer::{Peer, has_status},
        skip,
    },
    monitor::Halt,
    transport::Reply,
};

pub const CHECKS: &[Check] = &[
    probe!("http.origin.validated", origin_validated, "survives.bad-headers"),
    probe!("http.origin.rejected", origin_rejected, "survives.bad-headers"),
    probe!("http.host.validated", host_validated, "survives.bad-headers"),
];

const FOREIGN_HOST: &str = "mcprove.invalid";

async fn with_header(peer: &Peer, name: &str, value: &str) -> Result<Reply, Halt> {
    let reply = peer.session.exchange(peer.session.sentinel().header(name, value)).await?;
    // Only a refusal that the plain request does not get is due to the header.
    if reply.is_http_error() && peer.session.pulse().await?.is_http_error() {
        return Err(Halt::Inconclusive(format!("the server refuses every request, with {reply}")));
    }
    Ok(reply)
}

async fn foreign_origin(peer: &Peer) -> Result<Reply, Halt> {
    let reply = with_header(peer, "origin", &format!("http://{FOREIGN_HOST}")).await?;
    ensure!(reply.is_refusal(), "status 403", "a request from the origin http://{FOREIGN_HOST} was served")
        .map(|()| reply)
}

async fn origin_validated(peer: &Peer) -> Outcome {
    foreign_origin(peer).await.map(drop)
}

async fn origin_rejected(peer: &Peer) -> Outcome {
    has_status(&foreign_origin(peer).await?, 403)
}

async fn host_validated(peer: &Peer) -> Outcome {
    let is_loopback = peer.server().url().is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    });
    if !is_loopback {
        return skip("the server is not on a loopback address");
    }
    let reply = with_header(peer, "host", FOREIGN_HOST).await?;
    ensure!(reply.is_refusal(), "status 403 or 421", "a request for the host {FOREIGN_HOST} was served")
}
