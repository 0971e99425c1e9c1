//! An authorization server for tests, on loopback. It consents to every request, so nothing real may trust it.

mod endpoints;
mod key;

use std::sync::{Arc, Mutex, OnceLock};

pub use endpoints::{Endpoint, Issuer, IssuerReply, basic_client};
use futures_util::future::BoxFuture;
use http::StatusCode;
pub use key::{is_signed_by_own_key, private_key_pem};
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use mcprove_core::wire::Transport;
use serde_json::json;

use crate::recorder::Recorder;
use crate::serving::{ClientRequest, Cut, Host, Listening, Responder, ServerResponse};

const MAX_KEPT_REQUESTS: usize = 1_000;
const MAX_KEPT_CHARACTERS: usize = 16 << 10;

/// Stops when it is dropped.
pub struct RunningIssuer {
    site: Arc<IssuerSite>,
    listening: Listening,
}

/// Every other path plays an upstream service, and keeps what it is sent.
#[derive(Default)]
struct IssuerSite {
    issuer: OnceLock<Issuer>,
    upstream_requests: Mutex<Vec<String>>,
}

impl RunningIssuer {
    /// Port 0 picks a free one.
    pub async fn start(port: u16) -> Result<Self, Error> {
        let site = Arc::<IssuerSite>::default();
        let listening = Host::new(site.clone(), Recorder::unjudged()).listen(port, Transport::Http).await?;
        site.issuer.get_or_init(|| Issuer::new(listening.origin()));
        Ok(Self { site, listening })
    }

    /// Makes the key beside whatever comes next, since that takes a moment.
    pub fn prepare_key(&self) {
        std::thread::spawn(key::prepare);
    }

    pub fn url(&self) -> String {
        self.listening.origin()
    }

    pub fn upstream_url(&self) -> String {
        format!("{}/upstream", self.url())
    }

    /// The target, headers and body of each request that was for none of the issuer's endpoints.
    pub fn upstream_requests(&self) -> Vec<String> {
        self.site.upstream_requests.locked().clone()
    }
}

impl IssuerSite {
    fn answer(&self, asked: &ClientRequest) -> ServerResponse {
        let issuer = match self.issuer.get() {
            Some(issuer) if asked.is_for_loopback() => issuer,
            _ => return ServerResponse::empty(StatusCode::FORBIDDEN),
        };
        if let Some(endpoint) = issuer.endpoint_at(asked.path()) {
            return issuer.answer(endpoint, asked).into();
        } else if asked.path().contains("/.well-known/") {
            return ServerResponse::empty(StatusCode::NOT_FOUND);
        }
        let mut text = asked
            .head
            .as_ref()
            .map(|head| format!("{} {} {:?} ", head.method, head.uri, head.headers))
            .unwrap_or_default();
        if let Some(frame) = &asked.frame {
            text.extend(frame.text().chars().take(MAX_KEPT_CHARACTERS));
        }
        let mut kept = self.upstream_requests.locked();
        if kept.len() < MAX_KEPT_REQUESTS {
            kept.push(text);
        }
        ServerResponse::json(StatusCode::OK, &json!({}))
    }
}

impl Responder for IssuerSite {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        Box::pin(async move { Ok(self.answer(&asked)) })
    }
}
