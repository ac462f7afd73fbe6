//! Replicas of `tallygate-serve` that share their state in a real PostgreSQL.
#![allow(clippy::unwrap_used, clippy::panic)]

mod outages;
mod race;
mod sharing;
mod starting;
mod stored;
mod tls;

use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tallygate_tests::{Cluster, Ran, Sandbox, Service, eventually};

/// A customer may be refunded 100 and a session may pay 100. A wire needs a person, `disclose`
/// needs an earlier `identify`, and `lookup` needs nothing.
const POLICY: &str = include_str!("policy.toml");
const APPROVER: &str = "person";

struct Replica {
    service: Service,
    sandbox: Sandbox,
}

impl Replica {
    fn start(url: &str) -> Self {
        Self::in_home(Sandbox::with_policy(POLICY), url)
    }

    fn in_home(sandbox: Sandbox, url: &str) -> Self {
        Self { service: serve(&sandbox, url), sandbox }
    }

    fn restart(&mut self, url: &str) {
        self.service = serve(&self.sandbox, url);
    }

    /// `runs`, or else the rules that stop the call.
    #[track_caller]
    fn judges(&self, call: &Value) -> String {
        let ruling = self.service.check(call);
        assert!(ruling["receipt"]["hash"].is_string(), "{ruling}");
        let rules = ruling["findings"].as_array().unwrap().iter();
        let rules: Vec<&str> = rules.map(|finding| finding["rule"].as_str().unwrap()).collect();
        if ruling["proceed"] == true { "runs".into() } else { rules.join(" ") }
    }

    /// Asserts that a call fails, and that its receipt gives `cause`.
    #[track_caller]
    fn fails(&self, call: &Value, cause: &str) {
        assert_eq!(self.judges(call), "gate.error");
        let recorded = self.sandbox.bodies().last().unwrap()["failure"].to_string();
        assert!(recorded.contains(cause), "{recorded}");
    }

    /// Stages a call, and returns the id of its approval.
    #[track_caller]
    fn stages(&self, call: &Value) -> String {
        let ruling = self.service.check(call);
        ruling["approval"].as_str().unwrap_or_else(|| panic!("{ruling}")).to_owned()
    }

    /// The status and the body of an approver's request, if an answer came.
    fn as_approver(&self, method: &str, path: &str) -> Option<(u16, Value)> {
        self.service.send_with(Some(APPROVER), method, path, b"")
    }

    /// `verb` is `approve` or `deny`. Returns the status, if an answer came.
    fn answers(&self, approval: &str, verb: &str) -> Option<u16> {
        Some(self.as_approver("POST", &format!("/v1/approvals/{approval}/{verb}"))?.0)
    }

    /// Waits until `/readyz` and `/metrics` both say that the shared state is `up`, or `down`.
    #[track_caller]
    fn finds_state(&self, status: &str) {
        let gauge = format!("\ntallygate_state_up {}\n", u8::from(status == "up"));
        eventually(|| {
            let (code, ready) = self.service.get("/readyz");
            assert_eq!(code, 200, "{ready}");
            let metrics = self.service.get("/metrics").1;
            ready["state"] == status && metrics.as_str().unwrap().contains(&gauge)
        });
    }

    #[track_caller]
    fn verifies_and_replays(&self) {
        self.sandbox.tallygate(&["verify"]).exits(0);
        self.sandbox.replays_identically();
    }
}

fn serve(sandbox: &Sandbox, url: &str) -> Service {
    let keys = [("TALLYGATE_API_KEY", "agent"), ("TALLYGATE_APPROVER_KEY", APPROVER)];
    Service::start(sandbox, &["--state", url], &keys)
}

fn replicas<const N: usize>(cluster: &Cluster) -> [Replica; N] {
    [(); N].map(|()| Replica::start(&cluster.url()))
}

/// A replica whose stderr is kept. Dropping it kills it.
struct Overheard<'a>(Child, &'a Sandbox);

impl<'a> Overheard<'a> {
    fn start(sandbox: &'a Sandbox, env: &[(&str, &str)]) -> Self {
        let stderr = std::fs::File::create(sandbox.home.join("stderr")).unwrap();
        let mut command = sandbox.command("tallygate-serve");
        command.args(["--listen", "127.0.0.1:0"]).envs(env.iter().copied());
        Self(command.stdout(Stdio::null()).stderr(stderr).spawn().unwrap(), sandbox)
    }

    /// Waits until its latest line holds `text`.
    #[track_caller]
    fn says(&mut self, text: &str) {
        eventually(|| {
            let has_ended = self.0.try_wait().unwrap().is_some();
            let said = self.1.read("stderr");
            assert!(!has_ended && !said.contains(Cluster::PASSWORD), "{said}");
            said.lines().last().is_some_and(|line| line.contains(text))
        });
    }
}

impl Drop for Overheard<'_> {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A start that must end with exit code 2, and without showing a password.
#[track_caller]
fn refused_start(sandbox: &Sandbox, url: &str) -> Ran {
    // If the state is accepted after all, this address ends the start with another error.
    let ran = sandbox.run("tallygate-serve", &["--listen", "no port", "--state", url]).exits(2);
    assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    ran.says("the shared state cannot be used")
}

/// A call with a fresh id.
fn call(session: &str, tool: &str, input: Value) -> Value {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let id = format!("call-{}", CALLS.fetch_add(1, Ordering::Relaxed));
    json!({
        "session_id": session, "tool_use_id": id, "cwd": "/srv/app",
        "tool_name": tool, "tool_input": input,
    })
}

/// Each is in a session of its own.
fn refund(customer: &str, amount: u32) -> Value {
    let mut call = call("", "refund", json!({ "customer": customer, "amount": amount }));
    call["session_id"] = call["tool_use_id"].clone();
    call
}

fn pay(session: &str, amount: u32) -> Value {
    call(session, "pay", json!({ "amount": amount }))
}

fn wire(to: &str) -> Value {
    call("wires", "wire", json!({ "to": to, "amount": 5 }))
}

fn lookup() -> Value {
    call("lookups", "lookup", json!({}))
}
