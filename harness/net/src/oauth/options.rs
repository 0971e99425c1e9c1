//! How the user wants to log in.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The `oauth` table of `mcprove.toml`, and the `--oauth` flags. Its texts may hold `${env.NAME}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct OAuthOptions {
    /// The id of a client that the authorization server knows already.
    pub client: Option<String>,
    pub secret: Option<String>,
    /// A PEM file with the client's private key, in place of a secret.
    pub key: Option<PathBuf>,
    /// The URL of a client id metadata document, for an authorization server that takes one.
    pub client_metadata: Option<String>,
    pub grant: Option<Grant>,
    /// In place of those that the server names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    /// The first is the one that logs in; the rules that take two users log the second in too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<String>,
    /// The server's name at the authorization server, if that is not its URL.
    pub resource: Option<String>,
    /// The port of the redirect URI, for a client that is registered with a fixed one.
    pub port: Option<u16>,
    /// Also try the authorization server with wrong requests, which registers clients there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub probe_issuer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    /// A user consents, in a browser unless the authorization server does so by itself.
    AuthorizationCode,
    /// The client acts for itself, with its secret or key.
    ClientCredentials,
}
