//! A request that is not served, and why.

use axum::Json;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::operator::tell_withheld;

pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) cause: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
    }

    pub(super) fn bad_request(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(super) fn unavailable(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    /// The response, with `body` in the place of the usual one.
    pub(super) fn with_body(&self, body: impl Serialize) -> Response {
        let mut response = (self.status, Json(body)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<tallygate_engine::Error> for Refusal {
    fn from(error: tallygate_engine::Error) -> Self {
        tell_withheld(&error.summary());
        Self::unavailable(error.without_paths())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.with_body(json!({ "error": self.cause }))
    }
}
