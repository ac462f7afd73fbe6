//! The connection to the server. Its URL may hold a credential, so only its origin is ever shown.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Method, Response, StatusCode, Url, retry};
use tallygate_core::RELEASE;

use super::headers::{JSON, is_compressed};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Many servers close an idle connection after five seconds. A call that meets this is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_REDIRECTS: usize = 3;

pub(super) struct Upstream {
    url: Url,
    client: Client,
}

impl Upstream {
    pub(super) fn at(url: &str, headers: HeaderMap) -> Result<Self> {
        let url =
            Url::parse(url).context("the address is not a URL such as https://example.com/mcp")?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "the address must start with https:// or http://"
        );
        // An error means that the connection to the database has made the same choice.
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder()
            .user_agent(format!("tallygate/{RELEASE}"))
            .default_headers(headers)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .retry(retry::never())
            .referer(false)
            .redirect(Policy::custom(follow_within_origin));
        if url.scheme() == "http" {
            // Otherwise a system without certificates could not even speak plain HTTP.
            client = client.tls_certs_only([]);
        }
        if url.host_str().is_some_and(is_loopback) {
            client = client.no_proxy();
        }
        Ok(Self { url, client: client.build().context("cannot set up the connection")? })
    }

    pub(super) fn path(&self) -> &str {
        self.url.path()
    }

    /// The head of an answer that the gate can read, or why there is none.
    pub(super) async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, String> {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let mut request = self.client.request(method.clone(), self.url.clone());
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            request = request.body(body);
        }
        let response = request.headers(headers).send().await.map_err(|it| self.describe(it))?;
        if response.status().is_redirection() {
            let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
            let target = location.and_then(|location| self.url.join(location).ok());
            let target = target.as_ref().unwrap_or(&self.url).origin().ascii_serialization();
            return Err(self.did(&format!("redirects to {target}, which is not followed")));
        }
        if is_compressed(response.headers()) {
            return Err(self.did("has compressed its answer, though it was asked not to"));
        }
        Ok(response)
    }

    pub(super) fn describe(&self, error: reqwest::Error) -> String {
        let what = if error.is_connect() { "cannot be reached" } else { "broke off" };
        let error = anyhow::Error::from(error.without_url());
        self.did(&format!("{what} ({})", error.root_cause()))
    }

    pub(super) fn did(&self, what: &str) -> String {
        format!("the server at {} {what}", self.url.origin().ascii_serialization())
    }
}

/// Whether a URL's host is this machine, whatever a name server says.
pub(super) fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

/// Only these two say that the request was not acted on, and keep its method and body.
fn follow_within_origin(attempt: Attempt<'_>) -> Action {
    let is_kept =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let earlier = attempt.previous();
    let is_near = earlier.iter().all(|url| url.origin() == attempt.url().origin());
    match is_kept && is_near && earlier.len() <= MAX_REDIRECTS {
        true => attempt.follow(),
        false => attempt.stop(),
    }
}
