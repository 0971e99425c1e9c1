//! How a server refuses a client with no token, or too little scope. The probes of one revision share these.

use std::fmt;

use mcprove_net::oauth::BearerChallenge;
use mcprove_net::transport::Reply;
use serde_json::Value;

/// Some servers let anybody in, and ask for a token only later.
#[derive(Clone, Copy, PartialEq)]
pub enum GuardedRequest {
    Opening,
    Listing,
    ToolCall,
}

#[derive(Clone)]
pub struct Challenge {
    pub guarded: GuardedRequest,
    /// The refusal of that request.
    pub reply: Reply,
    pub parameters: BearerChallenge,
    /// What the same request gets with the user's credentials, if there are any.
    pub control: Option<Reply>,
    /// The document that the challenge points at, or else the well-known one.
    pub metadata: Option<Value>,
    /// Whether the server's own origin has the metadata of an authorization server.
    pub has_issuer: bool,
}

impl Challenge {
    pub fn advertises_oauth(&self) -> bool {
        self.parameters.resource_metadata.is_some() || self.metadata.is_some() || self.has_issuer
    }
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WWW-Authenticate: {}", self.reply.header("www-authenticate").unwrap_or("(none)"))
    }
}

/// The first thing that a token was not enough for.
#[derive(Clone)]
pub struct ScopeRefusal {
    pub reply: Reply,
    /// `None` for the request that the server guards.
    pub tool: Option<String>,
}

impl ScopeRefusal {
    pub fn challenge(&self) -> BearerChallenge {
        self.reply.headers().map(BearerChallenge::of).unwrap_or_default()
    }
}
