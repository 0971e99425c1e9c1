//! Taking a JSON Web Token apart, and putting one together wrongly on purpose.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

/// Nothing here checks the signature.
#[derive(Clone, Debug)]
pub struct Jwt {
    pub header: Value,
    pub claims: Value,
    pub signature: Vec<u8>,
}

impl Jwt {
    /// `None` for a token of any other kind.
    pub fn parse(token: &str) -> Option<Self> {
        let parts: Vec<Vec<u8>> =
            token.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok()).collect::<Option<_>>()?;
        let [header, claims, signature] = <[Vec<u8>; 3]>::try_from(parts).ok()?;
        let object = |bytes: &[u8]| serde_json::from_slice(bytes).ok().filter(Value::is_object);
        Some(Self { header: object(&header)?, claims: object(&claims)?, signature })
    }

    pub fn encode(&self) -> String {
        let parts = [
            self.header.to_string().into_bytes(),
            self.claims.to_string().into_bytes(),
            self.signature.clone(),
        ];
        parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
    }

    pub fn audiences(&self) -> Vec<&str> {
        match &self.claims["aud"] {
            Value::Array(all) => all.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        }
    }
}

/// In seconds since 1970.
pub fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

/// 256 bits that nobody can guess, safe in a URL.
pub fn random_text() -> String {
    oauth2::CsrfToken::new_random_len(32).into_secret()
}
