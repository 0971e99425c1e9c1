//! What a client with no credentials finds out about a server.

use std::fmt;

use mcprove_core::violation::{NotPassed, inconclusive};
use mcprove_net::session::Session;
use mcprove_net::transport::Reply;
use serde_json::Value;
use url::Url;

#[derive(Clone)]
pub struct Challenge {
    pub reply: Reply,
    /// The document that the challenge points at, or else the well-known one.
    pub metadata: Option<Value>,
    has_authorization_server: bool,
}

impl Challenge {
    /// Follows up the refusal of a request that had no credentials.
    pub async fn discover(session: &Session, reply: Reply) -> Result<Self, NotPassed> {
        let mut challenge = Self { reply, metadata: None, has_authorization_server: false };
        let own = session.supervisor().url()?;
        let mut targets =
            Vec::from_iter(challenge.metadata_url().map(|url| url[url::Position::BeforePath..].to_owned()));
        for path in [own.path().trim_end_matches('/'), ""] {
            targets.push(format!("/.well-known/oauth-protected-resource{path}"));
        }
        for target in targets {
            let found = document(session, &own, &target).await?;
            if found.get("resource").or(found.get("authorization_servers")).is_some() {
                challenge.metadata = Some(found);
                break;
            }
        }
        let issuer = document(session, &own, "/.well-known/oauth-authorization-server").await?;
        Ok(Self { has_authorization_server: issuer.get("issuer").is_some(), ..challenge })
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let values =
            self.reply.headers()?.get_all("www-authenticate").iter().filter_map(|value| value.to_str().ok());
        let mut parameters =
            values.flat_map(http_auth::ChallengeParser::new).flatten().flat_map(|challenge| challenge.params);
        parameters.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
    }

    pub fn metadata_url(&self) -> Option<Url> {
        Url::parse(&self.parameter("resource_metadata")?).ok()
    }

    pub fn advertises_oauth(&self) -> bool {
        self.parameter("resource_metadata").is_some()
            || self.metadata.is_some()
            || self.has_authorization_server
    }
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WWW-Authenticate: {}", self.reply.header("www-authenticate").unwrap_or("(none)"))
    }
}

/// Fetches a path and query from the server's own origin, wherever the server says that it is publicly. `null` if there is none.
async fn document(session: &Session, own: &Url, target: &str) -> Result<Value, NotPassed> {
    let url = Url::parse(&format!("{}{target}", own.origin().ascii_serialization())).map_err(inconclusive)?;
    let Ok(reply) = session.get_document(url).await else { return Ok(Value::Null) };
    if reply.has_status(429) {
        return Err(inconclusive(format!("{target} was answered with {reply}")));
    }
    Ok(if reply.has_status(200) {
        serde_json::from_str(&reply.text()).unwrap_or_default()
    } else {
        Value::Null
    })
}
