//! A client for `tallygate-serve` that fails closed: whatever goes wrong, the answer is BLOCK.
//!
//! ```no_run
//! use serde_json::{Value, json};
//! use tallygate_client::Client;
//!
//! let gate = Client::new("http://127.0.0.1:8787", "conversation-42").with_key("the API key");
//! let pay = gate.guard("payment.send", |input: Value| Ok::<_, String>(input["amount"].clone()));
//! match pay(json!({ "amount": 120 })) {
//!     Ok(paid) => println!("{paid:?}"),
//!     Err(stopped) => println!("tell the model: {stopped}"),
//! }
//! ```

use std::error::Error;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub use tallygate_core::{Finding, Mode, ReceiptRef, RecordedFacts, Verdict};
use ureq::http::Response;
use ureq::{Body, RequestBuilder};

/// Longer than the service's own deadline, so that its answer names the cause.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one request of a wait takes. A proxy may end a longer one.
const SHORTEST_TURN: Duration = Duration::from_secs(1);
const LONGEST_TURN: Duration = Duration::from_secs(25);

type Failure = Box<dyn Error + Send + Sync>;

/// One session's connection to the service. Clones share their sockets.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    key: Option<String>,
    timeout: Duration,
    session: String,
    cwd: String,
    platform: Map<String, Value>,
    facts: RecordedFacts,
}

/// The gate's answer. Go by `proceed`: observe mode and approvals make it differ from the verdict.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    pub verdict: Verdict,
    pub proceed: bool,
    /// The findings, worded for the model.
    pub reason: String,
    pub mode: Mode,
    pub receipt: Option<ReceiptRef>,
    /// The id of the approval that the call waits for.
    pub approval: Option<String>,
    pub findings: Vec<Finding>,
    /// Whether it repeats a call that was already counted.
    #[serde(default)]
    pub retry: bool,
    /// The `tool_use_id` under which the call was sent.
    #[serde(skip)]
    pub call_id: String,
}

/// A call that was staged for a person.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    pub id: String,
    /// `pending`, `approved`, `denied`, `spent` or `expired`.
    pub status: String,
    /// How many more people must approve.
    pub awaits: u8,
    pub answers: Vec<Answer>,
}

/// What one person said to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    pub approved: bool,
    pub by: String,
    pub comment: String,
}

/// A guarded tool was not run.
#[derive(Clone, Debug, PartialEq)]
pub struct Stopped(pub Box<Ruling>);

impl Client {
    /// Budgets and approvals belong to `session`. The key is `TALLYGATE_API_KEY`, if that is set.
    pub fn new(url: &str, session: impl Into<String>) -> Self {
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
            session: session.into(),
            cwd: std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(),
            platform: Map::new(),
            facts: RecordedFacts::default(),
        }
    }

    #[must_use]
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// The limit on a whole request.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The folder that relative paths start from, in the place of this process's own.
    #[must_use]
    pub fn with_cwd(self, cwd: impl Into<String>) -> Self {
        Self { cwd: cwd.into(), ..self }
    }

    /// Vouches for a value that rules read as `platform.NAME`.
    #[must_use]
    pub fn with_platform(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.platform.insert(name.into(), value.into());
        self
    }

    /// For a service that runs with `--facts request`.
    #[must_use]
    pub fn with_facts(self, facts: RecordedFacts) -> Self {
        Self { facts, ..self }
    }

    /// Has one call judged.
    pub fn check(&self, tool: &str, input: &impl Serialize) -> Ruling {
        self.check_as(tool, input, &fresh_id())
    }

    /// Like [`Client::check`], under the `call_id` of a check that is to be repeated.
    pub fn check_as(&self, tool: &str, input: &impl Serialize, call_id: &str) -> Ruling {
        let ask = || -> Result<Ruling, Failure> {
            let mut payload = self.payload(tool, input, call_id)?;
            payload["facts"] = json!(self.facts);
            let answer = self.post("/v1/check", &payload)?;
            serde_json::from_str(&answer)
                .map_err(|error| format!("the reply is no ruling: {error}").into())
        };
        let ruling = ask().unwrap_or_else(|cause| Ruling::closed(&cause));
        Ruling { call_id: call_id.to_owned(), ..ruling }
    }

    /// Fetches an approval, after waiting up to `wait` while it is pending. Once it is approved,
    /// make the same call again.
    pub fn approval(&self, id: &str, wait: Duration) -> Result<Approval, Failure> {
        let (id, started) = (utf8_percent_encode(id, NON_ALPHANUMERIC), Instant::now());
        let left = || wait.saturating_sub(started.elapsed());
        loop {
            let (asked, turn) = (Instant::now(), left().min(LONGEST_TURN));
            let url = format!("{}/v1/approvals/{id}?wait={:.3}", self.url, turn.as_secs_f64());
            let reply = text_of(self.prepared(self.agent.get(url), turn).call()?)?;
            let approval: Approval = serde_json::from_str(&reply)
                .map_err(|error| format!("the reply is no approval: {error}"))?;
            if approval.status != "pending" || left().is_zero() {
                return Ok(approval);
            }
            // A crowded service answers at once.
            std::thread::sleep(SHORTEST_TURN.saturating_sub(asked.elapsed()).min(left()));
        }
    }

    /// Reports how a call that ran turned out, and returns whether that is now on record. A failure
    /// can give the call's share back, so report none that may have had an effect.
    pub fn report(
        &self,
        tool: &str,
        input: &impl Serialize,
        call_id: &str,
        succeeded: bool,
    ) -> bool {
        self.send_outcome(self.payload(tool, input, call_id), succeeded, false)
    }

    /// Wraps a tool so that it runs only when the gate lets it, and its outcome is reported. A call
    /// that fails keeps its share, since it may have had its effect.
    pub fn guard<I: Serialize, T, E>(
        &self,
        tool: &str,
        function: impl Fn(I) -> Result<T, E>,
    ) -> impl Fn(I) -> Result<Result<T, E>, Stopped> {
        self.guard_with(tool, function, |_| false)
    }

    /// Like [`Client::guard`]. `is_declined` tells the errors that mean that nothing has happened.
    /// Only they can give a share back.
    pub fn guard_with<I: Serialize, T, E>(
        &self,
        tool: &str,
        function: impl Fn(I) -> Result<T, E>,
        is_declined: impl Fn(&E) -> bool,
    ) -> impl Fn(I) -> Result<Result<T, E>, Stopped> {
        move |input| {
            let judged = serde_json::to_value(&input)
                .map_err(|cause| Stopped(Ruling::closed(&cause).into()))?;
            let ruling = self.check(tool, &judged);
            if !ruling.proceed {
                return Err(Stopped(ruling.into()));
            }
            let result = function(input);
            let is_in_doubt = result.as_ref().is_err_and(|error| !is_declined(error));
            let call = self.payload(tool, &judged, &ruling.call_id);
            self.send_outcome(call, result.is_ok(), is_in_doubt);
            Ok(result)
        }
    }

    fn send_outcome(
        &self,
        call: Result<Value, Failure>,
        succeeded: bool,
        is_in_doubt: bool,
    ) -> bool {
        let sent = call.and_then(|mut payload| {
            (payload["succeeded"], payload["is_interrupt"]) =
                (succeeded.into(), is_in_doubt.into());
            self.post("/v1/outcomes", &payload)
        });
        sent.is_ok()
    }

    fn payload(&self, tool: &str, input: &impl Serialize, call_id: &str) -> Result<Value, Failure> {
        Ok(json!({
            "tool_name": tool, "tool_input": serde_json::to_value(input)?, "tool_use_id": call_id,
            "session_id": self.session, "cwd": self.cwd, "platform": self.platform,
        }))
    }

    fn post(&self, path: &str, payload: &Value) -> Result<String, Failure> {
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

/// The body of a 200 reply.
fn text_of(mut response: Response<Body>) -> Result<String, Failure> {
    let body = response.body_mut().read_to_string()?;
    if response.status() != 200 {
        let said = serde_json::from_str::<Value>(&body).unwrap_or_default();
        let cause = said["error"].as_str().unwrap_or("no cause given");
        return Err(format!("status {}, {cause}", response.status().as_u16()).into());
    }
    Ok(body)
}

impl Ruling {
    fn closed(cause: &dyn fmt::Display) -> Self {
        Self {
            verdict: Verdict::Block,
            proceed: false,
            reason: format!("[gate.error] Tallygate gave no ruling: {cause}"),
            mode: Mode::Enforce,
            receipt: None,
            approval: None,
            findings: Vec::new(),
            retry: false,
            call_id: String::new(),
        }
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl Error for Stopped {}

fn fresh_id() -> String {
    static SENT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{now:x}-{:x}-{:x}", std::process::id(), SENT.fetch_add(1, Ordering::Relaxed))
}
