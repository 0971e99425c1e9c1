//! The API's requests and replies as HTTP.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::app::App;
use crate::outcome::{Code, Outcome, Refusal, Result};
use crate::service::{CallRecord, DesignService};

/// The most characters in a comment, a reply or a reason.
const WORDS_LIMIT: usize = 4_000;

pub(super) type AppState = State<Arc<App>>;

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        let status = match self.error.as_ref().map(|refusal| refusal.code) {
            None => StatusCode::OK,
            Some(Code::InvalidInput) => StatusCode::BAD_REQUEST,
            Some(Code::Auth) => StatusCode::UNAUTHORIZED,
            Some(Code::Forbidden) => StatusCode::FORBIDDEN,
            Some(Code::NotFound) => StatusCode::NOT_FOUND,
            Some(Code::Storage | Code::Internal) => StatusCode::INTERNAL_SERVER_ERROR,
            Some(_) => StatusCode::CONFLICT,
        };
        (status, Json(self)).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Outcome::from(self).into_response()
    }
}

/// A JSON body, where none at all reads as `{}`.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let unfit = |cause: String| Code::InvalidInput.because(format!("The body does not fit: {cause}."));
        let bytes = Bytes::from_request(request, state).await.map_err(|error| unfit(error.body_text()))?;
        let text: &[u8] = if bytes.is_empty() { b"{}" } else { &bytes };
        serde_json::from_slice(text).map(Self).map_err(|error| unfit(error.to_string()))
    }
}

/// Runs an action of the operator's, which is audited even if it is refused.
pub(super) async fn audited(
    app: &Arc<App>,
    call: CallRecord,
    action: impl FnOnce(&DesignService, &CallRecord) -> Result<Outcome> + Send + 'static,
) -> Result<Outcome> {
    app.blocking(move |service| {
        let outcome = action(service, &call).unwrap_or_else(Outcome::from);
        service.audit(&call, &outcome);
        Ok(outcome)
    })
    .await
}

/// What the operator typed. Too much is refused, never cut.
pub(super) fn checked_text(text: &str) -> Result<&str> {
    let length = text.trim().chars().count();
    if !(1..=WORDS_LIMIT).contains(&length) {
        return Err(
            Code::InvalidInput.because(format!("A text has 1 to 4,000 characters, and this has {length}."))
        );
    }
    Ok(text.trim())
}
