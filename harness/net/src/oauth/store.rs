//! The tokens that are kept between runs, in the user's own folder and readable by nobody else.

use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use mcprove_core::error::Error;
use mcprove_core::files;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::discovery::Discovery;
use super::grants::Tokens;
use super::options::OAuthOptions;
use super::registration::OAuthClient;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Login {
    pub issuer: String,
    pub resource: String,
    pub scopes: Vec<String>,
    pub tokens: Tokens,
    /// A client that mcprove has registered. The secret of a given one is not kept.
    pub registered: Option<OAuthClient>,
}

/// Its name follows from all that a login is bound to, so that no other server, issuer or user is given its tokens.
pub struct LoginFile(Option<PathBuf>);

impl LoginFile {
    pub fn new(
        folder: Option<&Path>,
        server: &url::Url,
        discovery: &Discovery,
        options: &OAuthOptions,
        user: Option<&str>,
    ) -> Self {
        let bound_to = serde_json::json!([
            server.origin().ascii_serialization(),
            discovery.issuer.issuer,
            discovery.issuer.token_endpoint,
            discovery.resource,
            options.client,
            options.client_metadata,
            options.grant,
            options.scopes,
            user,
        ]);
        let name = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bound_to.to_string()));
        Self(folder.map(|folder| folder.join("tokens").join(format!("login-{name}.json"))))
    }

    /// A file that cannot be read only costs a new login.
    pub fn read(&self) -> Option<Login> {
        serde_json::from_str(&files::read(self.0.as_ref()?).ok()?).ok()
    }

    pub fn write(&self, login: &Login) -> Result<(), Error> {
        self.0.as_ref().map_or(Ok(()), |path| files::write_private(path, &files::pretty_json(login)))
    }
}
