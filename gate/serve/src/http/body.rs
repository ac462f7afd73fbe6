//! Reading a request: only with its right, and within the limits on size and time.

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;
use tokio::time::timeout;

use super::Service;
use super::keys::Right;
use super::refusal::Refusal;

impl Service {
    pub(super) async fn body(&self, request: Request, right: Right) -> Result<Bytes, Refusal> {
        let (head, mut body) = request.into_parts();
        let read = match self.keys.admit(&head.headers, right) {
            Ok(()) => self.read(&mut body).await,
            Err(refusal) => Err(refusal),
        };
        if let Err(refusal) = &read {
            self.metrics.count_refusal(refusal.status);
            // A client that is cut off while it sends never gets to read why.
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            tokio::spawn(timeout(self.checker.timeout, discard));
        }
        read
    }

    /// The body, read as the hook reads its input.
    pub(super) async fn json(&self, request: Request, right: Right) -> Result<Value, Refusal> {
        tallygate_hosts::read_json(&self.body(request, right).await?).map_err(Refusal::bad_request)
    }

    async fn read(&self, body: &mut Body) -> Result<Bytes, Refusal> {
        let too_large = || {
            let cause =
                format!("the body is over the limit of {} bytes (--max-body)", self.max_body);
            Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause)
        };
        if body.size_hint().lower() > self.max_body as u64 {
            return Err(too_large());
        }
        match timeout(self.checker.timeout, Limited::new(body, self.max_body).collect()).await {
            Ok(Ok(collected)) => Ok(collected.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            Ok(Err(error)) => {
                Err(Refusal::bad_request(format!("the body could not be read: {error}")))
            }
            Err(_) => {
                let cause =
                    format!("the body did not arrive within {} s", self.checker.timeout.as_secs());
                Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, cause))
            }
        }
    }
}
