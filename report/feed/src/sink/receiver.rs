//! Posting to a receiver, by the rules of OTLP over HTTP.

use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url, redirect};
use serde_json::Value;
use tallygate_core::RELEASE;
use tallygate_core::text::one_line;
use tallygate_view::console::inform;
use tallygate_view::page::counted;
use tokio::runtime::Runtime;

use super::environment;
use crate::standard::Standard;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The next run carries on, so a longer outage is not waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const ANSWER_BYTES: usize = 1 << 20;
/// A shorter word of a header is no credential, and hiding it would garble the answer.
const SHORTEST_SECRET: usize = 4;

pub(crate) struct Receiver {
    url: Url,
    client: Client,
    runtime: Runtime,
    retries: u32,
    /// The words of the headers, which an answer may repeat.
    secrets: Vec<String>,
}

struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Receiver {
    pub(crate) fn at(url: &str, standard: Standard, retries: u32) -> Result<Self> {
        let (url, headers) = (endpoint(url, standard)?, environment::headers()?);
        let values = headers.values().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
        let words = values.flat_map(str::split_whitespace);
        let secrets = words.filter(|it| it.len() >= SHORTEST_SECRET).map(Into::into).collect();

        // An error means that opening a bucket has made the same choice.
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = Client::builder()
            .user_agent(format!("tallygate/{RELEASE}"))
            .default_headers(headers)
            .timeout(environment::timeout()?)
            // A redirect would take the credentials and the events to a place that nobody chose.
            .redirect(redirect::Policy::none());
        if url.scheme() == "http" {
            // Otherwise a system without certificates could not even send plain HTTP.
            client = client.tls_certs_only([]);
        }
        let client = client.build().context("cannot set up the connection")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { url, client, runtime, retries, secrets })
    }

    /// Gives the number of events that the receiver rejected while it took the others.
    pub(super) fn post(&self, content_type: &str, body: &str) -> Result<u64> {
        self.post_patiently(content_type, body).with_context(|| {
            // A path or a query may hold a token.
            let origin = self.url.origin().ascii_serialization();
            format!("{origin} has not taken the events, so the next run sends them again")
        })
    }

    fn post_patiently(&self, content_type: &str, body: &str) -> Result<u64> {
        let (mut retries, mut backoff) = (self.retries, FIRST_PAUSE);
        loop {
            let (failure, wish) = match self.runtime.block_on(self.ask(content_type, body)) {
                Ok(answer) if answer.status.is_success() => return self.rejected(&answer),
                Ok(answer) if answer.is_passing() => (self.refusal(&answer), answer.retry_after()),
                Ok(answer) => return Err(self.refusal(&answer)),
                Err(error) => (error.without_url().into(), None),
            };
            let wish = wish.unwrap_or_default();
            if wish > LONGEST_PAUSE {
                bail!("{failure:#}, and asks for a pause of {} seconds", wish.as_secs());
            }
            if retries == 0 {
                return Err(failure);
            }
            thread::sleep(wish.max(backoff.mul_f64(0.5 + fastrand::f64())));
            (retries, backoff) = (retries - 1, LONGEST_PAUSE.min(backoff * 2));
        }
    }

    async fn ask(&self, content_type: &str, body: &str) -> reqwest::Result<Answer> {
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, content_type);
        let mut response = request.body(body.to_owned()).send().await?;
        let mut body = Vec::new();
        while body.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { status: response.status(), headers: response.headers().clone(), body })
    }

    fn rejected(&self, answer: &Answer) -> Result<u64> {
        let is_page = answer.header(CONTENT_TYPE).is_some_and(|it| it.starts_with("text/html"));
        ensure!(
            !(is_page && answer.body.trim_ascii_start().starts_with(b"<")),
            "it answered with a web page, as a login does and a receiver does not"
        );
        let json: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let partial = &json["partialSuccess"];
        let count = &partial["rejectedLogRecords"];
        let rejected = count.as_u64().or_else(|| count.as_str()?.parse().ok()).unwrap_or(0);
        let why = self.quote(partial["errorMessage"].as_str().unwrap_or_default());
        if rejected > 0 {
            let events = counted(rejected, "event");
            inform(format_args!("The receiver rejected {events}, not to be sent again{why}"));
        } else if !why.is_empty() {
            inform(format_args!("The receiver took the events, and warns{why}"));
        }
        Ok(rejected)
    }

    fn refusal(&self, answer: &Answer) -> anyhow::Error {
        let advice = match answer.status.as_u16() {
            300..=399 => " (redirects are not followed: give --to the final URL)",
            401 | 403 => " (credentials go in OTEL_EXPORTER_OTLP_HEADERS)",
            413 => " (give a smaller --batch)",
            _ => "",
        };
        let said = self.quote(&String::from_utf8_lossy(&answer.body));
        anyhow!("it answered {}{advice}{said}", answer.status)
    }

    /// The receiver's own words after a colon, if it gave any.
    fn quote(&self, said: &str) -> String {
        let hide = |said: String, secret: &String| said.replace(secret, "***");
        let said = self.secrets.iter().fold(said.trim().to_owned(), hide);
        if said.is_empty() { said } else { format!(": {}", one_line(&said, 300)) }
    }
}

impl Answer {
    /// Whether the protocol allows another try.
    fn is_passing(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 502 | 503 | 504)
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn retry_after(&self) -> Option<Duration> {
        let wish = self.header(RETRY_AFTER)?;
        let until = || httpdate::parse_http_date(wish).ok()?.duration_since(SystemTime::now()).ok();
        wish.parse().ok().map(Duration::from_secs).or_else(until)
    }
}

fn endpoint(text: &str, standard: Standard) -> Result<Url> {
    const NO_URL: &str = "--to needs a URL that starts with https:// or http://";
    let mut url = Url::parse(text).context(NO_URL)?;
    ensure!(matches!(url.scheme(), "http" | "https"), NO_URL);
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "other users can read a command line, so put the credentials of --to in \
         OTEL_EXPORTER_OTLP_HEADERS"
    );
    if standard == Standard::Otlp && url.path() == "/" {
        url.set_path("/v1/logs");
    }
    Ok(url)
}
