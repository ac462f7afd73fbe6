//! What the proxy does with each message: judging calls, and recording how they turned out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use chrono::Utc;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tallygate_core::{Call, Event, Outcome, Ruling};

use super::message::{Fields, Line, response};
use crate::checker::{Checker, unread_call};
use crate::tell;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) struct Gating {
    pub(super) checker: Checker,
    server: String,
    session: String,
    cwd: String,
    /// The calls that were let through and have no answer yet, by request id.
    running: Mutex<HashMap<String, Call>>,
}

/// What becomes of a line from the client.
pub(super) struct Screened {
    pub(super) forward: Vec<u8>,
    pub(super) refusal: Option<String>,
}

enum Fate {
    Passes,
    /// With the response, unless it was a notification.
    Stopped(Option<String>),
}

impl Gating {
    pub(super) fn new(checker: Checker, server: String, session: Option<String>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the working folder is gone")?;
        Ok(Self {
            checker,
            server,
            session: session.unwrap_or_else(fresh_id),
            cwd: cwd.to_string_lossy().into_owned(),
            running: Mutex::default(),
        })
    }

    /// A line in which nothing is stopped is forwarded byte for byte.
    pub(super) async fn screen(&self, bytes: Vec<u8>) -> Screened {
        let line = match Line::parse(&bytes) {
            Ok(line) => line,
            // A more lenient parser might find a call in it.
            Err(error) => {
                let ruling = self.fail(format!("a message is not valid JSON ({error})")).await;
                return match ruling.proceed() {
                    true => Screened { forward: bytes, refusal: None },
                    false => refused(&bytes, PARSE_ERROR, &ruling),
                };
            }
        };
        let (mut passed, mut refusals) = (Vec::new(), Vec::new());
        for message in &line.messages {
            match self.fate_of(message).await {
                Fate::Passes => passed.push(message.get()),
                Fate::Stopped(refusal) => refusals.extend(refusal),
            }
        }
        if passed.len() == line.messages.len() {
            return Screened { forward: bytes, refusal: None };
        }
        let forward =
            if passed.is_empty() { String::new() } else { format!("[{}]\n", passed.join(",")) };
        let refusal = match line.is_batch && !refusals.is_empty() {
            true => Some(format!("[{}]", refusals.join(","))),
            false => refusals.pop(),
        };
        Screened { forward: forward.into_bytes(), refusal }
    }

    /// Answers a line of which only the `start` was read.
    pub(super) async fn refuse_overlong(&self, start: &[u8], limit: u64) -> Screened {
        let ruling = self.checker.refuse(format!("a message is over {} MiB", limit >> 20)).await;
        refused(start, INVALID_REQUEST, &ruling)
    }

    /// Takes note of a line from the server.
    pub(super) async fn observe(&self, bytes: &[u8]) {
        for message in Line::parse(bytes).map(|line| line.messages).unwrap_or_default() {
            let fields = Fields::of(message.get().as_bytes());
            // The server numbers its own requests, so their ids may equal the client's.
            if fields.all("method").next().is_some() {
                continue;
            }
            let call = fields.value("id").and_then(|id| self.running().remove(&id.to_string()));
            if let Some(call) = call {
                self.record_outcome(call, &fields).await;
            }
        }
    }

    pub(super) async fn end(&self) {
        self.checker.drain().await;
        self.note(Event::SessionEnd { session: self.session.clone(), cwd: self.cwd.clone() }).await;
    }

    async fn fate_of(&self, message: &RawValue) -> Fate {
        let fields = Fields::of(message.get().as_bytes());
        let is_unread_object = !fields.whole && message.get().starts_with('{');
        if !fields.has_method("tools/call") && !is_unread_object {
            return Fate::Passes;
        }
        let ruling = match fields.tool_call() {
            Ok((tool, arguments)) => self.judge(&tool, arguments, fields.value("id")).await,
            Err(cause) => self.fail(format!("a tool call could not be read: {cause}")).await,
        };
        if ruling.proceed() {
            return Fate::Passes;
        }
        // A tool's error, not the protocol's, so that the model reads the reason.
        let result = json!({ "content": [{ "type": "text", "text": ruling.reason }], "isError": true, "resultType": "complete" });
        Fate::Stopped(fields.all("id").next().map(|id| response(Some(id), "result", &result)))
    }

    async fn judge(&self, tool: &str, arguments: Value, request: Option<Value>) -> Ruling {
        let server = &self.server;
        let mut call = Call::new(
            format!("mcp__{server}__{tool}"),
            arguments,
            &self.session,
            &self.cwd,
            Utc::now(),
        );
        call.id = Some(fresh_id());
        call.platform.insert("host".into(), "mcp".into());
        let ruling = self.checker.check(call.clone(), false, None).await;
        ruling.warnings.iter().for_each(tell);
        if let Some(request) = request.filter(|_| ruling.proceed()) {
            self.running().insert(request.to_string(), call);
        }
        ruling
    }

    async fn fail(&self, cause: String) -> Ruling {
        let ruling = self.checker.fail(Arc::new(unread_call(&self.session)), cause, false).await;
        ruling.warnings.iter().for_each(tell);
        ruling
    }

    async fn record_outcome(&self, mut call: Call, answer: &Fields<'_>) {
        let result = answer.value("result");
        let succeeded = result.as_ref().is_some_and(|result| result["isError"] != true);
        let output = result.or_else(|| answer.value("error")).unwrap_or_default();
        call.at = Utc::now();
        self.note(Event::Outcome(Outcome::new(call, succeeded, output))).await;
    }

    async fn note(&self, event: Event) {
        self.checker.note(event).await.iter().for_each(tell);
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, Call>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refused(line: &[u8], code: i32, ruling: &Ruling) -> Screened {
    let error = json!({ "code": code, "message": ruling.reason });
    Screened {
        forward: Vec::new(),
        refusal: Some(response(Fields::of(line).all("id").next(), "error", &error)),
    }
}

fn fresh_id() -> String {
    format!("mcp-{:x}-{:x}", std::process::id(), Utc::now().timestamp_micros())
}
