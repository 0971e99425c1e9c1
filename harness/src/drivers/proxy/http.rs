//! The proxy on HTTP.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use http::{HeaderMap, Request, StatusCode, header};
use http_body_util::BodyExt;
use mcprove_core::error::Error;
use mcprove_core::sync::Locked;
use mcprove_core::transcript::file::RawBytes;
use mcprove_core::wire::{Frame, Transport, headers};
use mcprove_net::credentials::{Credentials, MAX_RENEWALS, Refusal};
use mcprove_net::oauth::{UserCredentials, is_loopback};
use mcprove_net::recorder::Recorder;
use mcprove_net::serving::splitter::RawFrameSplitter;
use mcprove_net::serving::{ClientRequest, Cut, Host, Pieces, Responder, ServerResponse, cut};
use mcprove_net::supervisor::Supervisor;
use mcprove_net::transport::http_client;
use mcprove_net::transport::http_client::HttpClient;
use tokio::time::Instant;
use url::Url;

use super::faults::{Effect, Faults};
use super::oauth::{OAuthRelay, own_origin};

/// They concern one connection, or would make the body unreadable.
const NOT_PASSED: [&str; 6] =
    ["host", "connection", "keep-alive", "transfer-encoding", "upgrade", "accept-encoding"];

struct Forwarder {
    url: Url,
    client: HttpClient,
    /// What the client is told to use.
    path: String,
    added: HeaderMap,
    oauth: OAuthRelay,
    /// With `--oauth`, the proxy logs in for its client.
    login: Option<Arc<UserCredentials>>,
    faults: Option<Faults>,
    expired: Mutex<HashSet<String>>,
}

pub async fn pass(
    port: u16,
    say: &dyn Fn(&str),
    server: &Supervisor,
    recorder: &Recorder,
    faults: Option<Faults>,
) -> Result<(), Error> {
    let url = server.url()?;
    let added = server.expanded.headers()?;
    // A client need not know the secrets in the URL: the proxy adds the query, and takes `/` for the path.
    let has_secret = server.settings.secrets.redact(url.path()) != url.path();
    let path = if has_secret { "/" } else { url.path() }.to_owned();
    let oauth = OAuthRelay::new(server.web_client().await?);
    let login = match &server.expanded.authorizer {
        Some(authorizer) if server.target().oauth.is_some() => Some(authorizer.credentials(None)),
        _ => None,
    };
    let forwarder = Forwarder {
        url,
        client: server.client.clone(),
        path: path.clone(),
        added,
        oauth,
        login,
        faults,
        expired: Mutex::default(),
    };
    let host = Host::new(Arc::new(forwarder), recorder.clone()).for_many_clients();
    let listening = host.listen(port, Transport::Http).await?;
    say(&format!("listening at http://127.0.0.1:{}{path}", listening.port));
    std::future::pending().await
}

impl Responder for Forwarder {
    fn respond(self: Arc<Self>, asked: ClientRequest) -> BoxFuture<'static, Result<ServerResponse, Cut>> {
        async move { self.answer(asked).await }.boxed()
    }
}

impl Forwarder {
    async fn answer(&self, asked: ClientRequest) -> Result<ServerResponse, Cut> {
        // A web page must not reach a proxy that holds credentials.
        let is_from_page =
            asked.header("origin").is_some_and(|origin| !origin.parse().is_ok_and(|url| is_loopback(&url)));
        if !asked.is_for_loopback() || is_from_page && self.login.is_some() {
            return Ok(ServerResponse::empty(StatusCode::FORBIDDEN));
        } else if let Some(answer) = self.oauth.answer(&asked, &self.path).await {
            return Ok(answer);
        }
        let struck =
            self.faults.as_ref().zip(asked.message()).and_then(|(faults, request)| faults.strike(request));
        let effect = struck.map(|(effect, _)| effect);
        let session = asked.header(headers::SESSION_ID);
        if effect == Some(Effect::Expire)
            && let Some(session) = session
        {
            self.expired.locked().insert(session.to_owned());
        }
        if effect == Some(Effect::Expire)
            || session.is_some_and(|session| self.expired.locked().contains(session))
        {
            return Ok(ServerResponse::empty(StatusCode::NOT_FOUND));
        } else if let Some(Effect::Status(status)) = effect {
            return Ok(ServerResponse::empty(status));
        }
        let mut answer = self.forward_logged_in(&asked).await?;
        self.oauth.rewrite_challenge(&mut answer.headers, &own_origin(&asked));
        let Some((effect, seed)) = struck else { return Ok(answer) };
        Ok(with_fault(answer, effect, seed))
    }

    async fn forward_logged_in(&self, asked: &ClientRequest) -> Result<ServerResponse, Cut> {
        let Some(login) = &self.login else { return self.forward(asked, HeaderMap::new()).await };
        let mut earlier_renewals = 0;
        loop {
            let sent = &login.headers();
            let answer = self.forward(asked, sent.clone()).await?;
            let ServerResponse { status, headers: challenge, .. } = &answer;
            let refusal =
                Refusal { url: self.url.clone(), status: *status, challenge, sent, earlier_renewals };
            if !matches!(*status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                login.note_accepted();
            } else if earlier_renewals < MAX_RENEWALS && login.renew(&refusal).await {
                earlier_renewals += 1;
                continue;
            }
            return Ok(answer);
        }
    }

    async fn forward(
        &self,
        ClientRequest { head, frame, .. }: &ClientRequest,
        credentials: HeaderMap,
    ) -> Result<ServerResponse, Cut> {
        let mut head = head.clone().ok_or(Cut)?;
        let mut url = self.url.clone();
        if head.uri.path() != "/" {
            url.set_path(head.uri.path());
        }
        let is_endpoint = url.path() == self.url.path();
        url.set_query(head.uri.query().or(self.url.query().filter(|_| is_endpoint)));
        for name in NOT_PASSED {
            head.headers.remove(name);
        }
        head.headers.extend(self.added.clone());
        head.headers.extend(credentials);
        let body = http_client::body(
            frame.as_ref().map(|frame| frame.bytes.clone()).unwrap_or_default(),
            &Default::default(),
        );
        let (response, connection) =
            self.client.send(&url, Request::from_parts(head, body), false).await.map_err(|_| Cut)?;
        let (mut head, body) = response.into_parts();
        for name in NOT_PASSED {
            head.headers.remove(name);
        }
        let client = self.client.clone();
        let is_reusable = head.status.is_success();
        // The connection goes back with the last byte, since hyper asks for nothing past a body's length.
        let pieces = stream::unfold((body, Some(connection)), move |(mut body, mut connection)| {
            let client = client.clone();
            async move {
                let next = body.frame().await;
                if is_reusable
                    && (next.is_none() || hyper::body::Body::is_end_stream(&body))
                    && let Some(idle) = connection.take()
                {
                    client.reuse(idle);
                }
                Some((next?.map(|piece| piece.into_data().unwrap_or_default()), (body, connection)))
            }
        });
        let body =
            pieces.flat_map(|piece| piece.map_or_else(|_| cut(), |bytes| stream::iter([Ok(bytes)]).boxed()));
        Ok(ServerResponse { status: head.status, headers: head.headers, body: body.boxed() })
    }
}

fn with_fault(
    ServerResponse { status, mut headers, body }: ServerResponse,
    effect: Effect,
    seed: u64,
) -> ServerResponse {
    let mut splitter = RawFrameSplitter::of_response(&headers);
    let is_stream = headers::is_event_stream(&headers);
    headers.remove(header::CONTENT_LENGTH);
    // Only a stream can hold a message twice.
    let becomes_stream = effect == Effect::Double && !is_stream && status.is_success();
    if becomes_stream {
        headers.insert(header::CONTENT_TYPE, http::HeaderValue::from_static(headers::EVENT_STREAM));
    }
    let strike = move |(frame, raw): (Frame, RawBytes)| {
        let as_event =
            frame.message().filter(|_| becomes_stream).map(|message| format!("data: {}\n\n", message.json));
        effect.apply(&frame, as_event.map_or(raw.bytes, String::into_bytes), seed)
    };
    let pieces = body.map(Some).chain(stream::iter([None])).flat_map(
        move |piece: Option<Result<Bytes, Cut>>| -> Pieces {
            match piece {
                Some(Ok(bytes)) => {
                    stream::iter(splitter.push(&bytes, Instant::now())).flat_map(strike).boxed()
                }
                Some(Err(cut)) => stream::iter([Err(cut)]).boxed(),
                None if effect == Effect::Drop => stream::pending().boxed(),
                None => stream::iter(splitter.finish()).flat_map(strike).boxed(),
            }
        },
    );
    ServerResponse { status, headers, body: pieces.boxed() }
}
