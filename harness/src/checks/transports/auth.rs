//! Authorization. The rules hold only where a server advertises OAuth; a static token gets one note.

use serde_json::Value;

use crate::{
    checks::{
        Check, Outcome,
        peer::{Peer, has_status},
        skip,
    },
    monitor::{Halt, Violation},
    report::Level,
    transport::Reply,
    wire::message::items,
};

pub const CHECKS: &[Check] = &[
    probe!("auth.framework", framework, "survives.bad-headers"),
    probe!("auth.metadata.served", metadata_served),
    probe!("auth.metadata.header", metadata_header),
    probe!("auth.metadata.discoverable", metadata_discoverable),
    probe!("auth.challenge.scope", challenge_scope),
    probe!("auth.scope.no-offline-access", no_offline_access),
    probe!("auth.status-codes", missing_token),
    probe!("auth.token.validated", token_validated),
    probe!("auth.token.invalid-401", invalid_token),
];

/// What a client with no credentials finds out.
#[derive(Clone)]
pub struct Challenge {
    reply: Reply,
    /// The document that the challenge points at, or else the well-known one.
    metadata: Option<Value>,
    has_authorization_server: bool,
}

impl Challenge {
    fn parameter(&self, name: &str) -> Option<&str> {
        parameter(&self.reply, name)
    }

    fn shown(&self) -> String {
        format!("WWW-Authenticate: {}", self.reply.header("www-authenticate").unwrap_or("(none)"))
    }

    fn advertises_oauth(&self) -> bool {
        self.parameter("resource_metadata").is_some()
            || self.metadata.is_some()
            || self.has_authorization_server
    }
}

fn parameter<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    let challenges =
        reply.headers()?.get_all("www-authenticate").iter().filter_map(|value| value.to_str().ok());
    let rest = challenges.filter_map(|challenge| challenge.split_once(&format!("{name}="))).next()?.1;
    rest.strip_prefix('"').map_or(rest.split([',', ' ']).next(), |quoted| quoted.split('"').next())
}

/// Fetches a path from the server's own origin, wherever the server says that it is publicly.
async fn document(peer: &Peer, path: &str) -> Option<Value> {
    let mut url = peer.server().url().ok()?;
    url.set_path(path);
    url.set_query(None);
    let response =
        peer.server().client.fetch(&url, http::Request::default(), peer.session.timeout).await.ok()?;
    serde_json::from_slice(response.body())
        .ok()
        .filter(|json: &Value| response.status() == 200 && json.is_object())
}

async fn challenge(peer: &Peer) -> Result<Challenge, Halt> {
    let names = peer.server().target.headers.iter().map(|(name, _)| name);
    let find = async {
        if peer.server().target.headers.is_empty() {
            return skip("the server serves requests without credentials");
        }
        let reply = peer
            .session
            .exchange(names.fold(peer.session.sentinel(), |request, name| request.without(name)))
            .await?;
        if !reply.is_http_error() {
            return skip("the server serves requests without credentials");
        }
        let own =
            peer.server().url().map(|url| url.path().trim_end_matches('/').to_owned()).unwrap_or_default();
        let pointed = parameter(&reply, "resource_metadata").and_then(|url| url::Url::parse(url).ok());
        let well_known = [&*own, ""].map(|path| format!("/.well-known/oauth-protected-resource{path}"));
        let mut metadata = None;
        for path in pointed.map(|url| url.path().to_owned()).into_iter().chain(well_known) {
            if metadata.is_none() {
                metadata = document(peer, &path)
                    .await
                    .filter(|found| found.get("resource").or(found.get("authorization_servers")).is_some());
            }
        }
        let issuer = document(peer, "/.well-known/oauth-authorization-server").await;
        Ok(Challenge {
            reply,
            metadata,
            has_authorization_server: issuer.is_some_and(|found| found.get("issuer").is_some()),
        })
    };
    peer.survey.challenge.get_or_init(|| find).await.clone()
}

async fn oauth(peer: &Peer) -> Result<Challenge, Halt> {
    Some(challenge(peer).await?)
        .filter(Challenge::advertises_oauth)
        .map_or_else(|| skip("the server does not advertise OAuth"), Ok)
}

async fn framework(peer: &Peer) -> Outcome {
    let violation =
        Violation::new("OAuth metadata, so that hosts can sign in by themselves", "a static credential");
    if challenge(peer).await?.advertises_oauth() {
        Ok(())
    } else {
        Err(Halt::Fail(violation.at_most(Level::Note)))
    }
}

async fn metadata_served(peer: &Peer) -> Outcome {
    let challenge = oauth(peer).await?;
    let pointed = challenge.parameter("resource_metadata").and_then(|url| url::Url::parse(url).ok());
    let is_elsewhere =
        pointed.zip(peer.server().url().ok()).is_some_and(|(pointed, own)| pointed.origin() != own.origin());
    match challenge.metadata {
        None if is_elsewhere => skip("the metadata is on another host, which mcprove does not contact"),
        None => ensure!(false, "protected resource metadata", "none is served"),
        Some(found) => ensure!(
            !items(&found["authorization_servers"]).is_empty(),
            "an entry in authorization_servers",
            "{found}"
        ),
    }
}

async fn metadata_header(peer: &Peer) -> Outcome {
    let challenge = oauth(peer).await?;
    ensure!(
        challenge.parameter("resource_metadata").is_some(),
        "resource_metadata in the challenge",
        "{}",
        challenge.shown()
    )
}

async fn metadata_discoverable(peer: &Peer) -> Outcome {
    let challenge = oauth(peer).await?;
    let is_found = challenge.parameter("resource_metadata").is_some() || challenge.metadata.is_some();
    ensure!(
        is_found,
        "resource_metadata in the challenge, or the well-known document",
        "neither; {}",
        challenge.shown()
    )
}

async fn challenge_scope(peer: &Peer) -> Outcome {
    let challenge = oauth(peer).await?;
    ensure!(challenge.parameter("scope").is_some(), "a scope parameter", "{}", challenge.shown())
}

async fn no_offline_access(peer: &Peer) -> Outcome {
    let challenge = oauth(peer).await?;
    let listed = challenge
        .metadata
        .iter()
        .flat_map(|found| items(&found["scopes_supported"]))
        .filter_map(Value::as_str);
    let mut scopes = listed.chain(challenge.parameter("scope").unwrap_or_default().split(' '));
    ensure!(scopes.all(|scope| scope != "offline_access"), "only scopes of the resource", "offline_access")
}

async fn missing_token(peer: &Peer) -> Outcome {
    has_status(&oauth(peer).await?.reply, 401)
}

async fn with_invalid_token(peer: &Peer) -> Result<Reply, Halt> {
    oauth(peer).await?;
    Ok(peer
        .session
        .exchange(peer.session.sentinel().header("authorization", "Bearer mcprove-invalid"))
        .await?)
}

async fn token_validated(peer: &Peer) -> Outcome {
    let reply = with_invalid_token(peer).await?;
    ensure!(reply.is_refusal(), "a made-up token to be refused", "{reply}")
}

async fn invalid_token(peer: &Peer) -> Outcome {
    let reply = with_invalid_token(peer).await?;
    if reply.is_refusal() { has_status(&reply, 401) } else { skip("the token was not refused") }
}
