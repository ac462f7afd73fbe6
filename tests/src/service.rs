//! A running `tallygate-serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Sandbox;

/// The service, on a free port of loopback. Dropping it kills it.
pub struct Service {
    /// With no slash at its end.
    pub url: String,
    /// What requests are sent with: at first, the service's `TALLYGATE_API_KEY`.
    pub key: Option<String>,
    child: Child,
    agent: ureq::Agent,
}

impl Service {
    pub fn start(sandbox: &Sandbox, args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::start_printing_to(Stdio::null(), sandbox, args, env).0
    }

    /// Also gives what it says on stderr after its address.
    pub fn start_printing_to(
        stdout: impl Into<Stdio>,
        sandbox: &Sandbox,
        args: &[&str],
        env: &[(&str, &str)],
    ) -> (Self, BufReader<ChildStderr>) {
        let mut command = sandbox.command("tallygate-serve");
        command.args(["--listen", "127.0.0.1:0"]).args(args).envs(env.iter().copied());
        let mut child = command.stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        let (mut said, mut stderr) = (String::new(), BufReader::new(child.stderr.take().unwrap()));
        stderr.read_line(&mut said).unwrap();
        let url = said.split(' ').find(|word| word.starts_with("http://"));
        let key = env.iter().find(|(name, _)| *name == "TALLYGATE_API_KEY");
        let service = Self {
            url: url.unwrap_or_else(|| panic!("the service did not start: {said}")).to_owned(),
            key: key.map(|(_, key)| (*key).to_owned()),
            child,
            agent: ureq::Agent::config_builder()
                .http_status_as_error(false)
                .proxy(None)
                .build()
                .into(),
        };
        (service, stderr)
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The status and the body, which is text if it is not JSON. `None` if no answer came.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Option<(u16, Value)> {
        self.send_with(self.key.as_deref(), method, path, body)
    }

    /// Like [`Service::send`], with another key.
    pub fn send_with(
        &self,
        key: Option<&str>,
        method: &str,
        path: &str,
        body: &[u8],
    ) -> Option<(u16, Value)> {
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(key) = key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = self.agent.run(request.body(body).unwrap()).ok()?;
        let text = response.body_mut().read_to_string().ok()?;
        Some((
            response.status().as_u16(),
            serde_json::from_str(&text).unwrap_or(Value::String(text)),
        ))
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.send("GET", path, b"").expect("an answer")
    }

    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.send("POST", path, body.to_string().as_bytes()).expect("an answer")
    }

    /// The ruling on a `PreToolUse` event.
    #[track_caller]
    pub fn check(&self, event: &Value) -> Value {
        let (status, ruling) = self.post("/v1/check", event);
        assert_eq!(status, 200, "{ruling}");
        ruling
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    /// Waits for its exit code: -1 if a signal ended it.
    pub fn exit_code(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Sends a signal, such as `TERM`, to a child that has not been waited for.
pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -s {name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !happened() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
