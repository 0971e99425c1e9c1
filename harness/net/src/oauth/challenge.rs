//! What a `WWW-Authenticate` header asks for.

use http::HeaderMap;

#[derive(Clone, Debug, Default)]
pub struct BearerChallenge {
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    pub error: Option<String>,
}

impl BearerChallenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let values =
            headers.get_all(http::header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let parameters: Vec<_> = values
            .flat_map(http_auth::ChallengeParser::new)
            .flatten()
            .flat_map(|challenge| challenge.params)
            .collect();
        let parameter = |name: &str| {
            parameters
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        Self {
            resource_metadata: parameter("resource_metadata"),
            scopes: parameter("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
            error: parameter("error"),
        }
    }

    pub fn asks_for_more_scope(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}
