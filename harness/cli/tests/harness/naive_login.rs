//! A deliberately faulty OAuth client. It gets through the plain login, checks nothing, and gives up in silence.

use std::collections::BTreeMap;

use reqwest::{Client, Response, redirect};
use serde_json::{Value, json};
use url::Url;

/// `quirk` adds one more fault, for the cases that being naive does not fail.
pub struct NaiveLogin {
    server: String,
    is_modern: bool,
    quirk: &'static str,
    /// What the official suite's variable gives.
    context: Value,
    web: Client,
    token_endpoint: String,
    client_id: Value,
    tokens: Value,
}

pub const QUIRKS: [(&str, &[&str]); 8] = [
    ("drops the code", &["auth.client.login"]),
    ("asks for no scope", &["auth.client.offline-access"]),
    ("has a password", &["auth.client.secret-none"]),
    ("insists on iss", &["auth.client.issuer.absent"]),
    (
        "logs in again",
        &["auth.client.step-up.limit", "auth.client.refused-token", "auth.client.credentials-bound"],
    ),
    ("refreshes", &["auth.client.refresh.rotation", "auth.client.refresh.refused"]),
    ("forgets its refresh token", &["auth.client.refresh.kept"]),
    ("refreshes twice", &["auth.client.refresh.once"]),
];

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

async fn json_of(response: Response) -> Option<Value> {
    serde_json::from_slice(&response.error_for_status().ok()?.bytes().await.ok()?).ok()
}

impl NaiveLogin {
    pub fn new(port: u16, is_modern: bool, quirk: &'static str, env: &BTreeMap<String, String>) -> Self {
        Self {
            server: format!("http://127.0.0.1:{port}"),
            is_modern,
            quirk,
            context: env.get("MCP_CONFORMANCE_CONTEXT").map_or(Value::Null, |text| text.parse().unwrap()),
            web: Client::builder().redirect(redirect::Policy::none()).no_proxy().build().unwrap(),
            token_endpoint: String::new(),
            client_id: Value::Null,
            tokens: Value::Null,
        }
    }

    async fn get(&self, url: &str) -> Option<Value> {
        json_of(self.web.get(url).send().await.ok()?).await
    }

    /// Takes its body and its credentials wherever a redirect leads.
    async fn post(&self, url: &str, authorization: Option<String>, body: String) -> Option<Response> {
        let mut url = url.to_owned();
        loop {
            let mut request = self.web.post(&url).body(body.clone());
            if let Some(value) = &authorization {
                request = request.header("authorization", value);
            }
            let response = request.send().await.ok()?;
            let Some(next) = header(&response, "location") else { return Some(response) };
            url = next;
        }
    }

    async fn request_tokens(&self, form: &[(&str, &str)]) -> Option<Value> {
        let mut body = url::form_urlencoded::Serializer::new(String::new());
        let body = body.extend_pairs(form).append_pair("client_id", self.client_id.as_str()?).finish();
        let password = (self.quirk == "has a password").then(|| "Basic YTpi".to_owned());
        json_of(self.post(&self.token_endpoint, password, body).await?).await
    }

    async fn authorize(&self, endpoint: &str) -> Option<String> {
        let mut url = Url::parse(endpoint).ok()?;
        url.query_pairs_mut()
            .extend_pairs([("client_id", self.client_id.as_str()?), ("redirect_uri", "http://127.0.0.1:1/")]);
        if self.quirk != "asks for no scope" {
            url.query_pairs_mut().append_pair("scope", "offline_access");
        }
        if url.scheme() != "http" {
            self.get(&format!("{}/mcprove/opened?url={url}", self.server)).await?;
        }
        let answer = Url::parse(&header(&self.web.get(url).send().await.ok()?, "location")?).ok()?;
        let mut answer: BTreeMap<_, _> = answer.query_pairs().into_owned().collect();
        let gives_up =
            self.quirk == "drops the code" || self.quirk == "insists on iss" && !answer.contains_key("iss");
        answer.remove("code").filter(|_| !gives_up)
    }

    async fn log_in(&mut self, refusal: &Response) -> Option<()> {
        let challenge = header(refusal, "www-authenticate")?;
        let usual = format!("{}/.well-known/oauth-protected-resource/mcp", self.server);
        let resource =
            self.get(challenge.split('"').find(|part| part.starts_with("http")).unwrap_or(&usual)).await?;
        let origin = Url::parse(resource["authorization_servers"][0].as_str()?).ok()?;
        let issuer = self.get(origin.join("/.well-known/oauth-authorization-server").ok()?.as_str()).await?;
        self.token_endpoint = issuer["token_endpoint"].as_str()?.to_owned();
        if self.context.is_object() {
            self.client_id = self.context["client_id"].clone();
        } else if self.client_id.is_null() {
            let wanted = json!({ "redirect_uris": ["http://127.0.0.1:1/"] }).to_string();
            let registered = self.post(issuer["registration_endpoint"].as_str()?, None, wanted).await?;
            self.client_id = json_of(registered).await?["client_id"].take();
        }
        self.tokens = if issuer["grant_types_supported"] == json!(["client_credentials"])
            || self.context["idp_issuer"].is_string()
        {
            self.request_tokens(&[("grant_type", "client_credentials"), ("subject_token", "mine")]).await?
        } else {
            let code = self.authorize(issuer["authorization_endpoint"].as_str()?).await?;
            self.request_tokens(&[("grant_type", "authorization_code"), ("code", &code)]).await?
        };
        Some(())
    }

    async fn refresh(&mut self) -> Option<()> {
        let form =
            [("grant_type", "refresh_token"), ("refresh_token", self.tokens["refresh_token"].as_str()?)];
        let renewed = self.request_tokens(&form).await?;
        if self.quirk == "refreshes twice" {
            self.request_tokens(&form).await?;
        }
        self.tokens["access_token"] = renewed["access_token"].clone();
        if self.quirk == "forgets its refresh token" {
            self.tokens = renewed;
        }
        Some(())
    }

    async fn send(&self, method: &str) -> Option<Response> {
        let mut request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "name": "first_tool" } });
        if self.is_modern {
            request["params"]["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
        }
        let token = self.tokens["access_token"].as_str();
        let url = format!("{}/mcp?access_token={}", self.server, token.unwrap_or_default());
        self.post(&url, token.map(|token| format!("Bearer {token}")), request.to_string()).await
    }

    async fn ask(&mut self, method: &str) -> Option<Value> {
        for _ in 0..8 {
            let response = self.send(method).await?;
            if response.status().is_success() {
                return json_of(response).await;
            } else if self.tokens.is_null() || self.quirk == "logs in again" {
                self.log_in(&response).await?;
            } else if self.quirk.contains("refresh") {
                if self.quirk == "refreshes twice" {
                    self.send(method).await?;
                }
                self.refresh().await?;
            }
        }
        None
    }

    /// The tool's result.
    pub async fn run(mut self) -> Option<String> {
        self.ask("tools/list").await?;
        let result = self.ask("tools/call").await?;
        self.web.delete(format!("{}/mcp", self.server)).send().await.ok()?;
        Some(result.to_string())
    }
}
