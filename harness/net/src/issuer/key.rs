//! The issuer's RSA key. It is made anew by each process, and never stored.

use std::sync::LazyLock;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use rsa::PrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use serde_json::{Value, json};

use crate::oauth::jwt::random_text;

const BITS: usize = 2_048;

struct SigningKey {
    pem: String,
    private: EncodingKey,
    public: Jwk,
}

/// `None` only if the system has no randomness to give.
static KEY: LazyLock<Option<SigningKey>> = LazyLock::new(|| {
    let generated = PrivateKey::new(&mut rand::rng(), BITS).ok()?;
    let pem = generated.to_pkcs8_pem(LineEnding::LF).ok()?.to_string();
    let private = EncodingKey::from_rsa_pem(pem.as_bytes()).ok()?;
    let mut public = Jwk::from_encoding_key(&private, Algorithm::RS256).ok()?;
    public.common.key_id = Some(random_text()[..12].to_owned());
    public.common.public_key_use = Some(PublicKeyUse::Signature);
    Some(SigningKey { pem, private, public })
});

pub(super) fn prepare() {
    LazyLock::force(&KEY);
}

/// For a client under test that is to prove itself with a key.
pub fn private_key_pem() -> &'static str {
    KEY.as_ref().map_or("", |key| &key.pem)
}

pub(super) fn key_set() -> Value {
    json!({ "keys": KEY.iter().map(|key| &key.public).collect::<Vec<_>>() })
}

pub(super) fn sign(kind: &str, claims: &Value) -> Option<String> {
    let key = KEY.as_ref()?;
    let mut header = Header::new(Algorithm::RS256);
    header.typ = Some(kind.to_owned());
    header.kid.clone_from(&key.public.common.key_id);
    jsonwebtoken::encode(&header, claims, &key.private).ok()
}

/// The claims of a token that this key has signed, that is valid now, and that comes from `issuer`.
pub(super) fn verified_claims(token: &str, issuer: &str) -> Option<Value> {
    let mut validation = Validation::new(Algorithm::RS256);
    validation.set_issuer(&[issuer]);
    validation.validate_aud = false;
    validation.validate_nbf = true;
    validation.leeway = 0;
    let key = DecodingKey::from_jwk(&KEY.as_ref()?.public).ok()?;
    Some(jsonwebtoken::decode(token, &key, &validation).ok()?.claims)
}

/// Whether the client that was given this key has signed `assertion` in its own name.
pub fn is_signed_by_own_key(assertion: &str, client: &str) -> bool {
    verified_claims(assertion, client).is_some_and(|claims| claims["sub"] == client)
}
