//! Which request a server guards, and what a client with no credentials finds out about it.

use http::HeaderMap;
use http::header::AUTHORIZATION;
use mcprove_core::transcript::Origin;
use mcprove_core::violation::{NotPassed, Violation, skip};
use mcprove_core::wire::{Side, headers};
use mcprove_net::actor::Actor;
use mcprove_net::oauth::discovery::{issuer_document, resource_document};
use mcprove_net::oauth::jwt::Jwt;
use mcprove_net::oauth::{Authorizer, BearerChallenge};
use mcprove_net::session::{Session, offer};
use mcprove_net::transport::{Outgoing, Reply};
use serde_json::{Value, json};
use url::Url;

use crate::probes::peer::{Peer, guarded_call};
use crate::probes::refusals::{Challenge, GuardedRequest};

pub fn fares_alike(a: &Reply, b: &Reply) -> bool {
    a.status() == b.status() && a.error_code() == b.error_code() && a.is_refusal() == b.is_refusal()
}

/// The headers that carry the user's credentials.
fn credentials_of(session: &Session) -> HeaderMap {
    session.link().http().map(|address| address.credentials.headers()).unwrap_or_default()
}

/// A request with this bearer token or none, in place of the user's credentials. Headers that only route it stay.
pub fn with_token(session: &Session, request: Outgoing, token: Option<&str>) -> Outgoing {
    let own = credentials_of(session);
    let bare =
        own.keys().chain([&AUTHORIZATION]).fold(request, |request, name| request.without(name.as_str()));
    match token {
        Some(token) => bare.header(AUTHORIZATION.as_str(), format!("Bearer {token}")),
        None => bare,
    }
}

pub fn holder_of(token: &str) -> Actor {
    Actor { headers: [(AUTHORIZATION.to_string(), format!("Bearer {token}"))].into(), ..Actor::default() }
}

impl Peer {
    pub(super) fn is_logged_in(&self) -> bool {
        !self.session.introduction().is_null()
    }

    /// Sends a request of that kind, as `change` leaves it.
    async fn attempt(
        &self,
        kind: GuardedRequest,
        change: &dyn Fn(Outgoing) -> Outgoing,
    ) -> Result<Reply, NotPassed> {
        let request = match kind {
            GuardedRequest::Opening if self.revision().is_modern() => self.session.sentinel(),
            GuardedRequest::Opening => return self.attempt_handshake(change).await,
            GuardedRequest::Listing => self.session.request(self.some_list()?.method(), json!({})),
            GuardedRequest::ToolCall => self.harmless_call(),
        };
        guarded_call(&self.session, change(request)).await
    }

    async fn attempt_handshake(&self, change: &dyn Fn(Outgoing) -> Outgoing) -> Result<Reply, NotPassed> {
        let session = self.connect(Actor::default()).await?;
        let opening = session.request("initialize", offer(self.revision().as_str(), &session.actor));
        let reply = guarded_call(&session, change(opening)).await?;
        self.session.close_opened_by(&reply).await;
        Ok(reply)
    }

    async fn find_challenge(&self) -> Result<Challenge, NotPassed> {
        const OPEN: &str = "the server serves requests without credentials";
        let has_credentials = !credentials_of(&self.session).is_empty();
        if self.is_logged_in() && !has_credentials && self.authorizer().is_none() {
            return skip(OPEN);
        }
        for guarded in [GuardedRequest::Opening, GuardedRequest::Listing, GuardedRequest::ToolCall] {
            let reply = match self.attempt(guarded, &|request| with_token(&self.session, request, None)).await
            {
                Ok(reply) if reply.is_http_error() => reply,
                Ok(_) | Err(NotPassed::Skip(_)) => continue,
                Err(undecided) => return Err(undecided),
            };
            let control = if self.is_logged_in() {
                Some(self.attempt(guarded, &|request| request).await?)
            } else {
                None
            };
            if control.as_ref().is_none_or(|control| !fares_alike(control, &reply)) {
                return self.follow_up(guarded, reply, control).await;
            }
        }
        skip(OPEN)
    }

    /// Documents are fetched from the server's own origin, wherever it says that it is publicly.
    async fn follow_up(
        &self,
        guarded: GuardedRequest,
        reply: Reply,
        control: Option<Reply>,
    ) -> Result<Challenge, NotPassed> {
        let web = self.supervisor().web_client().await?;
        let parameters = reply.headers().map(BearerChallenge::of).unwrap_or_default();
        let named = parameters.resource_metadata.as_deref().and_then(|text| Url::parse(text).ok());
        let at_home = BearerChallenge {
            resource_metadata: named
                .map(|url| web.server.origin().ascii_serialization() + &url[url::Position::BeforePath..]),
            ..BearerChallenge::default()
        };
        let metadata = resource_document(&web, &at_home).await?;
        let mut origin = web.server.clone();
        origin.set_path("");
        origin.set_query(None);
        let has_issuer = issuer_document(&web, &origin).await?.is_some();
        Ok(Challenge { guarded, reply, parameters, control, metadata, has_issuer })
    }

    pub(super) async fn challenge(&self) -> Result<Challenge, NotPassed> {
        self.context.challenge.get_or_init(|| Box::pin(self.find_challenge())).await.clone()
    }

    /// The same for a server that says it has OAuth, or has taken a token that came by it.
    pub(super) async fn oauth_challenge(&self) -> Result<Challenge, NotPassed> {
        let challenge = self.challenge().await?;
        let has_logged_in = self.is_logged_in() && self.authorizer().is_some();
        if challenge.advertises_oauth() || has_logged_in {
            Ok(challenge)
        } else {
            skip("the server does not advertise OAuth")
        }
    }

    /// The refusal of the guarded request as `change` leaves it, or `None` if it fares as with the user's credentials.
    pub(super) async fn refusal_when(
        &self,
        change: &dyn Fn(Outgoing) -> Outgoing,
    ) -> Result<Option<Reply>, NotPassed> {
        let challenge = self.oauth_challenge().await?;
        let Some(control) = &challenge.control else { return skip("it takes a token; see --oauth") };
        let reply = self.attempt(challenge.guarded, change).await?;
        Ok((!fares_alike(&reply, control)).then_some(reply))
    }

    pub(super) async fn refusal_of_token(&self, token: &str) -> Result<Option<Reply>, NotPassed> {
        self.refusal_when(&|request| with_token(&self.session, request, Some(token))).await
    }

    pub(super) fn authorizer(&self) -> Option<&Authorizer> {
        self.supervisor().expanded.authorizer.as_ref()
    }

    /// The bearer token that the server takes.
    pub(super) async fn good_token(&self) -> Result<String, NotPassed> {
        self.oauth_challenge().await?;
        let own = credentials_of(&self.session);
        match headers::text(&own, "authorization").and_then(|value| value.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim().to_owned()),
            _ => skip("it takes a bearer token; see --oauth"),
        }
    }

    /// The good token with these claims replaced, properly signed. A `null` removes a claim.
    pub(super) async fn minted(&self, changes: Value) -> Result<String, NotPassed> {
        let good = Jwt::parse(&self.good_token().await?);
        let (Some(authorizer), Some(mut token)) =
            (self.authorizer().filter(|authorizer| authorizer.can_mint()), good)
        else {
            return skip("it takes a server that trusts mcprove's issuer; see ${issuer}");
        };
        if let (Some(claims), Value::Object(changes)) = (token.claims.as_object_mut(), changes) {
            claims.extend(changes);
            claims.retain(|_, value| !value.is_null());
        }
        Ok(authorizer.mint(&self.supervisor().url()?, &token).await?)
    }

    /// A violation with the probe's latest exchange as its evidence, before later requests take its place.
    pub(super) fn violation(&self, expected: &str, actual: String) -> Violation {
        let mut evidence = self.recorder().evidence(Origin::Check(self.id));
        evidence.retain(|entry| {
            entry.frame().is_none_or(|frame| frame.from == Side::Client || frame.response().is_some())
        });
        Violation { evidence, ..Violation::new(expected, actual) }
    }
}
