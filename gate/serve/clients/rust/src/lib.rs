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

mod ruling;
mod transport;
mod trial;

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub use ruling::{Answer, Approval, Ruling, Stopped};
use serde::Serialize;
use serde_json::{Map, Value, json};
pub use tallygate_core::{Finding, Mode, ReceiptRef, RecordedFacts, Verdict};
use transport::{Transport, is_unreachable};
use trial::Trial;

/// How long one request of a wait takes. A proxy may end a longer one.
const SHORTEST_TURN: Duration = Duration::from_secs(1);
const LONGEST_TURN: Duration = Duration::from_secs(25);

type Failure = Box<dyn Error + Send + Sync>;

/// A connection to the service. Clones are cheap, and share their sockets and their trial.
#[derive(Clone)]
pub struct Client {
    transport: Transport,
    trial: Option<Arc<Trial>>,
    session: String,
    cwd: String,
    platform: Map<String, Value>,
    facts: RecordedFacts,
}

impl Client {
    /// Budgets and approvals belong to `session`. The key is `TALLYGATE_API_KEY`, if that is set.
    pub fn new(url: &str, session: impl Into<String>) -> Self {
        Self {
            transport: Transport::to(url),
            trial: None,
            session: session.into(),
            cwd: std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(),
            platform: Map::new(),
            facts: RecordedFacts::default(),
        }
    }

    #[must_use]
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.transport.key = Some(key.into());
        self
    }

    /// With `clone`, this gives each conversation a client of its own.
    #[must_use]
    pub fn with_session(self, session: impl Into<String>) -> Self {
        Self { session: session.into(), ..self }
    }

    /// For a trial in observe mode: a call runs if the service cannot be reached. Such calls are
    /// recorded as a gap when it is back. This lapses once an answer says that anything is enforced.
    #[must_use]
    pub fn observe_trial(mut self) -> Self {
        self.trial.get_or_insert_default();
        self
    }

    /// How many calls of the trial ran without a ruling, and are not yet on record.
    pub fn unrecorded(&self) -> u64 {
        self.trial.as_ref().map_or(0, |trial| trial.unrecorded())
    }

    /// The limit on a whole request.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.transport.timeout = timeout;
        self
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
        self.judge(tool, input, call_id).0
    }

    /// Fetches an approval, after waiting up to `wait` while it is pending. Once it is approved,
    /// make the same call again.
    pub fn approval(&self, id: &str, wait: Duration) -> Result<Approval, Failure> {
        let (id, started) = (utf8_percent_encode(id, NON_ALPHANUMERIC), Instant::now());
        let left = || wait.saturating_sub(started.elapsed());
        loop {
            let (asked, turn) = (Instant::now(), left().min(LONGEST_TURN));
            let path = format!("/v1/approvals/{id}?wait={:.3}", turn.as_secs_f64());
            let reply = self.transport.get(&path, turn)?;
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
            let (ruling, is_answered) = self.judge(tool, &judged, &fresh_id());
            if !ruling.proceed {
                return Err(Stopped(ruling.into()));
            }
            let result = function(input);
            if is_answered {
                let is_in_doubt = result.as_ref().is_err_and(|error| !is_declined(error));
                let call = self.payload(tool, &judged, &ruling.call_id);
                self.send_outcome(call, result.is_ok(), is_in_doubt);
            }
            Ok(result)
        }
    }

    /// Also tells whether the ruling is the service's own.
    fn judge(&self, tool: &str, input: &impl Serialize, call_id: &str) -> (Ruling, bool) {
        let answer = self.ask(tool, input, call_id);
        let is_answered = answer.is_ok();
        let ruling = answer.unwrap_or_else(|cause| match &self.trial {
            Some(trial) if is_unreachable(&cause) && trial.lets_run(&self.transport) => {
                Ruling { proceed: true, mode: Mode::Observe, ..Ruling::closed(&cause) }
            }
            _ => Ruling::closed(&cause),
        });
        (Ruling { call_id: call_id.to_owned(), ..ruling }, is_answered)
    }

    fn ask(&self, tool: &str, input: &impl Serialize, call_id: &str) -> Result<Ruling, Failure> {
        let mut payload = self.payload(tool, input, call_id)?;
        payload["facts"] = json!(self.facts);
        let reply = self.transport.post("/v1/check", &payload)?;
        self.trial.iter().for_each(|trial| trial.hear(&reply));
        Ok(serde_json::from_str(&reply)
            .map_err(|error| format!("the reply is no ruling: {error}"))?)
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
            self.transport.post("/v1/outcomes", &payload)
        });
        sent.is_ok()
    }

    fn payload(&self, tool: &str, input: &impl Serialize, call_id: &str) -> Result<Value, Failure> {
        Ok(json!({
            "tool_name": tool, "tool_input": serde_json::to_value(input)?, "tool_use_id": call_id,
            "session_id": self.session, "cwd": self.cwd, "platform": self.platform,
        }))
    }
}

fn fresh_id() -> String {
    static SENT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{now:x}-{:x}-{:x}", std::process::id(), SENT.fetch_add(1, Ordering::Relaxed))
}
