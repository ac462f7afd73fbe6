//! Requests to the service.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use serde_json::Value;
use ureq::http::Response;
use ureq::{Body, RequestBuilder};

use crate::Failure;

/// Longer than the service's own deadline, so that its answer names the cause.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Transport {
    agent: ureq::Agent,
    url: String,
    pub(crate) key: Option<String>,
    pub(crate) timeout: Duration,
}

/// A reply whose status is not 200.
#[derive(Debug)]
struct Refusal {
    status: u16,
    cause: String,
}

impl Transport {
    pub(crate) fn to(url: &str) -> Self {
        // Neither a redirect nor a proxy from the environment may answer in the service's place.
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        #[cfg(feature = "tls")]
        let config = {
            #[allow(
                deprecated,
                reason = "ring has no post-quantum key exchange, but builds anywhere"
            )]
            let ring = rustls::crypto::ring::default_provider().into();
            config.tls_config(
                ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(ring).build(),
            )
        };
        Self {
            agent: config.build().into(),
            url: url.trim_end_matches('/').to_owned(),
            key: std::env::var("TALLYGATE_API_KEY").ok(),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// The service may take up to `wait` longer than usual.
    pub(crate) fn get(&self, path: &str, wait: Duration) -> Result<String, Failure> {
        text_of(self.prepared(self.agent.get(format!("{}{path}", self.url)), wait).call()?)
    }

    pub(crate) fn post(&self, path: &str, payload: &Value) -> Result<String, Failure> {
        let request = self.prepared(self.agent.post(format!("{}{path}", self.url)), Duration::ZERO);
        text_of(request.content_type("application/json").send(payload.to_string())?)
    }

    /// Adds the key, and a time limit that allows for the service to `wait`.
    fn prepared<B>(&self, request: RequestBuilder<B>, wait: Duration) -> RequestBuilder<B> {
        let request =
            request.config().timeout_global(Some(self.timeout.saturating_add(wait))).build();
        match &self.key {
            Some(key) => request.header("Authorization", format!("Bearer {}", key.trim())),
            None => request,
        }
    }
}

/// Whether no reply came, or only a proxy's word that the service gave none.
pub(crate) fn is_unreachable(failure: &Failure) -> bool {
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Timeout};
    match failure.downcast_ref() {
        // A certificate that does not verify comes as invalid data.
        Some(Io(error)) => error.kind() != std::io::ErrorKind::InvalidData,
        Some(ConnectionFailed | HostNotFound | Timeout(_)) => true,
        _ => matches!(failure.downcast_ref(), Some(Refusal { status: 502..=504, .. })),
    }
}

/// The body of a 200 reply.
fn text_of(mut response: Response<Body>) -> Result<String, Failure> {
    let body = response.body_mut().read_to_string();
    if response.status() != 200 {
        let said = serde_json::from_str::<Value>(&body.unwrap_or_default()).unwrap_or_default();
        let cause = said["error"].as_str().unwrap_or("no cause given").to_owned();
        return Err(Refusal { status: response.status().as_u16(), cause }.into());
    }
    body.map_err(|error| format!("the reply broke off: {error}").into())
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "status {}, {}", self.status, self.cause)
    }
}

impl Error for Refusal {}
