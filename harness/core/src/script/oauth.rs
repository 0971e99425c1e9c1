//! The `oauth` step of a server script. The comments here become the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reading::is_default;

/// Puts the server behind OAuth, with an issuer that consents by itself. In each set of members, `null` removes one,
/// and `${server}`, `${issuer}` and `${other}` stand for the server's origin, the issuer's URL and a third origin.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct OAuthScript {
    /// What the client gets as `MCP_CONFORMANCE_SCENARIO`. The default is `auth/metadata-default`.
    #[serde(skip_serializing_if = "is_default")]
    pub scenario: Option<String>,
    /// The credentials that the client gets in `MCP_CONFORMANCE_CONTEXT`.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Option<GivenCredentials>,
    /// Parameters of the 401's challenge.
    #[serde(skip_serializing_if = "is_default")]
    pub challenge: Map<String, Value>,
    /// The one path of the resource metadata, or an empty text for none.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_metadata_at: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub resource_metadata: Map<String, Value>,
    /// The issuer is on the server's own origin.
    #[serde(skip_serializing_if = "is_default")]
    pub embedded: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub issuer_path: String,
    /// The one path of the issuer's metadata, or an empty text for none.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer_metadata_at: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub issuer_metadata: Map<String, Value>,
    /// Members of the reply to a registration.
    #[serde(skip_serializing_if = "is_default")]
    pub registration: Map<String, Value>,
    /// Parameters of the authorization response.
    #[serde(skip_serializing_if = "is_default")]
    pub redirect: Map<String, Value>,
    /// A refresh token works again and again, and a refresh gives no new one.
    #[serde(skip_serializing_if = "is_default")]
    pub no_rotation: bool,
    /// The issuer gives no refresh tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub no_refresh: bool,
    /// The seconds that the reply to a refresh takes.
    #[serde(skip_serializing_if = "is_default")]
    pub refresh_delay: Option<f64>,
    /// The scope that each method needs.
    #[serde(skip_serializing_if = "is_default")]
    pub scopes: BTreeMap<String, String>,
    /// All tokens expire when the first request of each of these methods arrives.
    #[serde(skip_serializing_if = "is_default")]
    pub expire_at: Vec<String>,
    /// The server moves to a second issuer when the first request of this method arrives.
    #[serde(skip_serializing_if = "is_default")]
    pub move_at: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GivenCredentials {
    /// `client_id` and `client_secret`.
    Secret,
    /// `client_id`, `private_key_pem` and `signing_algorithm`.
    Key,
    /// Those of `secret`, with an identity provider and an ID token from it.
    Enterprise,
}
