//! The flags for logging in.

use std::path::PathBuf;

use mcprove_net::oauth::{Grant, OAuthOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Login")]
pub struct LoginArgs {
    /// Log in when the server asks for it; any --oauth-… flag implies this
    #[arg(long)]
    oauth: bool,
    /// A client that the authorization server knows [default: register one]
    #[arg(long, value_name = "ID")]
    oauth_client: Option<String>,
    /// That client's secret, such as '${env.CLIENT_SECRET}'
    #[arg(long, value_name = "SECRET", requires = "oauth_client")]
    oauth_secret: Option<String>,
    /// That client's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "oauth_client", conflicts_with = "oauth_secret")]
    oauth_key: Option<PathBuf>,
    /// A client id metadata document, for an authorization server that takes one
    #[arg(long, value_name = "URL")]
    oauth_client_metadata: Option<String>,
    /// How to get a token; client-credentials needs no person [default: authorization-code]
    #[arg(long, value_name = "authorization-code|client-credentials", value_parser = grant)]
    oauth_grant: Option<Grant>,
    /// A scope to ask for; repeatable [default: those that the server names]
    #[arg(long, value_name = "SCOPE")]
    oauth_scope: Vec<String>,
    /// Whom to log in as; give it twice for the rules that take two users
    #[arg(long, value_name = "NAME")]
    oauth_user: Vec<String>,
    /// The audience of the server's tokens, if that is not its URL
    #[arg(long, value_name = "URI")]
    oauth_resource: Option<String>,
    /// The port in the redirect URI, http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long, value_name = "PORT")]
    oauth_port: Option<u16>,
    /// Also try the server's own authorization server with wrong requests, which registers clients there
    #[arg(long)]
    probe_issuer: bool,
    /// A second user's bearer token, for the rules that take two users
    #[arg(long, value_name = "TOKEN")]
    pub second_token: Option<String>,
}

fn grant(text: &str) -> Result<Grant, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "write authorization-code or client-credentials")
}

impl LoginArgs {
    pub fn options(&self) -> Option<OAuthOptions> {
        let options = OAuthOptions {
            client: self.oauth_client.clone(),
            secret: self.oauth_secret.clone(),
            key: self.oauth_key.clone(),
            client_metadata: self.oauth_client_metadata.clone(),
            grant: self.oauth_grant,
            scopes: self.oauth_scope.clone(),
            users: self.oauth_user.clone(),
            resource: self.oauth_resource.clone(),
            port: self.oauth_port,
            probe_issuer: self.probe_issuer,
        };
        (self.oauth || options != OAuthOptions::default()).then_some(options)
    }

    /// The same flags again.
    pub fn words(&self) -> Vec<String> {
        let grant = self.oauth_grant.and_then(|grant| serde_json::json!(grant).as_str().map(str::to_owned));
        let with_values = [
            ("--oauth-client", Vec::from_iter(self.oauth_client.clone())),
            ("--oauth-secret", Vec::from_iter(self.oauth_secret.clone())),
            ("--oauth-key", self.oauth_key.iter().map(|key| key.display().to_string()).collect()),
            ("--oauth-client-metadata", Vec::from_iter(self.oauth_client_metadata.clone())),
            ("--oauth-grant", Vec::from_iter(grant)),
            ("--oauth-scope", self.oauth_scope.clone()),
            ("--oauth-user", self.oauth_user.clone()),
            ("--oauth-resource", Vec::from_iter(self.oauth_resource.clone())),
            ("--oauth-port", self.oauth_port.iter().map(u16::to_string).collect()),
            ("--second-token", Vec::from_iter(self.second_token.clone())),
        ];
        let mut words = Vec::new();
        for (flag, is_given) in [("--oauth", self.oauth), ("--probe-issuer", self.probe_issuer)] {
            if is_given {
                words.push(flag.to_owned());
            }
        }
        for (flag, values) in with_values {
            words.extend(values.into_iter().flat_map(|value| [flag.to_owned(), value]));
        }
        words
    }
}
