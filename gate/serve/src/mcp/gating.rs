//! What the proxy does with each message: judging calls, and recording how they turned out.

use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::Utc;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tallygate_core::{Call, Event, Mode, Outcome, Ruling};
use tallygate_engine::internal::unread_call;
use tallygate_hosts::Outline;

use super::calls::{Admitted, Objections, Unfinished};
use super::message::{Line, Message, ToolCall, from_server, request_id_in, response};
use super::requests::{Request, Requests};
use super::tools::Tools;
use crate::checker::Checker;
use crate::tell;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;

pub(super) struct Gating {
    pub(super) checker: Checker,
    server: String,
    session: String,
    cwd: String,
    tools: Tools,
    conversation: Mutex<Conversation>,
}

/// What earlier messages mean for later ones.
#[derive(Default)]
struct Conversation {
    requests: Requests,
    unfinished: Unfinished,
}

/// What a message from the server has turned out to be.
enum Heard {
    ToolList,
    Ended(Vec<Outcome>),
}

/// What becomes of a line from the client.
pub(super) struct Screened {
    pub(super) forward: Vec<u8>,
    pub(super) refusal: Option<String>,
}

impl Gating {
    pub(super) fn new(checker: Checker, server: String, session: Option<String>) -> Result<Self> {
        let cwd = std::env::current_dir().context("the working folder is gone")?;
        Ok(Self {
            checker,
            tools: Tools::of(&server),
            server,
            session: session.unwrap_or_else(fresh_id),
            cwd: cwd.to_string_lossy().into_owned(),
            conversation: Mutex::default(),
        })
    }

    /// A line in which nothing is stopped is forwarded byte for byte.
    pub(super) async fn screen(&self, bytes: Vec<u8>) -> Screened {
        let line = match Line::parse(&bytes) {
            Ok(line) => line,
            // A more lenient parser might find a call in it.
            Err(error) => {
                let cause = format!("a message is not valid JSON ({error})");
                return match self.fail(unread_call(&self.session), cause).await {
                    Ok(()) => Screened { forward: bytes, refusal: None },
                    Err(reason) => refused(&Outline::of(&bytes), PARSE_ERROR, &reason),
                };
            }
        };
        let (mut passed, mut refusals) = (Vec::new(), Vec::new());
        for text in &line.messages {
            let message = Message::of(text);
            match self.admit(&message).await {
                Ok(()) => passed.push(text.get()),
                Err(reason) => refusals.extend(refusal_of(&message, &reason)),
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

    pub(super) async fn refuse_overlong(&self, line: &Outline, limit: u64) -> Screened {
        let ruling = self
            .checker
            .refuse(unread_call(""), format!("a message is over {} MiB", limit >> 20))
            .await;
        refused(line, INVALID_REQUEST, &ruling.reason)
    }

    /// Takes note of a line from the server, and returns what the client is to get.
    pub(super) async fn observe(&self, bytes: Vec<u8>) -> Vec<u8> {
        let (mut messages, mut is_altered) = (from_server(&bytes), false);
        for message in &mut messages {
            let mut is_list = self.tools.hear(message);
            let heard = self.conversation.lock().hear(message);
            match heard {
                Heard::Ended(outcomes) => self.record(outcomes).await,
                Heard::ToolList => is_list = true,
            }
            is_altered |= is_list && self.tools.review(&self.checker, &self.cwd, message).await;
        }
        if !is_altered {
            return bytes;
        }
        let is_batch = bytes.trim_ascii_start().starts_with(b"[");
        let altered = if is_batch { messages.into() } else { messages.swap_remove(0) };
        format!("{altered}\n").into_bytes()
    }

    pub(super) async fn end(&self) {
        self.checker.drain().await;
        let ended = self.conversation.lock().unfinished.close();
        self.record(ended).await;
        self.note(Event::SessionEnd { session: self.session.clone(), cwd: self.cwd.clone() }).await;
    }

    /// Lets a message through, or says why it is stopped.
    async fn admit(&self, message: &Message<'_>) -> Result<(), String> {
        let method = message.value("method");
        let request = match message.read() {
            Ok(Some(asked)) => Request::Call(Box::new(self.judge(asked).await?)),
            Ok(None) => Request::of(method.as_ref().unwrap_or(&Value::Null), || {
                message.value("params").unwrap_or_default()
            }),
            Err(cause) => {
                let cause = format!("a message could not be read: {cause}");
                self.fail(unread_call(&self.session), cause).await?;
                Request::Other
            }
        };
        if let Some(id) = method.and(message.value("id")).filter(|id| !id.is_null()) {
            self.conversation.lock().requests.open(id, request);
        }
        Ok(())
    }

    async fn judge(&self, asked: ToolCall) -> Result<Admitted, String> {
        let tool = format!("mcp__{}__{}", self.server, asked.name);
        let mut call = Call::new(tool, asked.arguments, &self.session, &self.cwd, Utc::now());
        call.id = Some(fresh_id());
        call.platform.insert("host".into(), "mcp".into());
        let spelling = self.tools.describe(&self.checker, &asked.name, &mut call).await;

        let round = Admitted { objections: self.objections(call.clone()).await, call };
        let resume = |state| self.conversation.lock().unfinished.resume(&round, &state);
        if let Some(resumed) = asked.continues.and_then(resume) {
            return Ok(resumed);
        }
        match spelling {
            Ok(()) => heed(self.checker.check(round.call.clone(), false, None).await)?,
            Err(cause) => self.fail(round.call.clone(), cause).await?,
        }
        Ok(round)
    }

    /// It records and spends nothing, so it can be asked again before each round.
    async fn objections(&self, call: Call) -> Option<Objections> {
        let explained = self.checker.run(move |gate| gate.explain(&call)).await.ok()?.ok()?;
        let findings = explained.decision.findings.iter();
        let enforced = findings.filter(|it| explained.policy.mode_of(it) == Mode::Enforce);
        Some(enforced.map(|finding| (finding.rule.clone(), finding.verdict)).collect())
    }

    async fn fail(&self, call: Call, cause: String) -> Result<(), String> {
        heed(self.checker.fail(Arc::new(call), cause, false).await)
    }

    async fn record(&self, outcomes: Vec<Outcome>) {
        for outcome in outcomes {
            self.note(Event::Outcome(outcome)).await;
        }
    }

    async fn note(&self, event: Event) {
        self.checker.note(event).await.iter().for_each(tell);
    }
}

impl Conversation {
    fn hear(&mut self, message: &Value) -> Heard {
        match message["method"].as_str() {
            Some("notifications/tasks" | "notifications/tasks/status") => {
                return Heard::Ended(self.unfinished.task_reported(&message["params"]));
            }
            // The server numbers its own requests, so their ids may equal the client's.
            Some(_) => return Heard::Ended(Vec::new()),
            None => {}
        }
        let result = &message["result"];
        Heard::Ended(match self.requests.close(message) {
            Some(Request::Call(admitted)) => self.unfinished.answered(*admitted, message),
            Some(Request::TaskResult(task)) => self.unfinished.task_answered(&task, message),
            Some(Request::ToolList) => return Heard::ToolList,
            // `tasks/get` and `tasks/cancel` tell of one task, and `tasks/list` of several.
            Some(Request::Other) | None => {
                let reports = result["tasks"].as_array().into_iter().flatten().chain([result]);
                reports.flat_map(|report| self.unfinished.task_reported(report)).collect()
            }
        })
    }
}

/// Passes on a ruling's warnings, and its reason if it stops the call.
fn heed(ruling: Ruling) -> Result<(), String> {
    ruling.warnings.iter().for_each(tell);
    if ruling.proceed() { Ok(()) } else { Err(ruling.reason) }
}

/// The response to a message that was stopped. A call that is a notification gets none.
fn refusal_of(message: &Message<'_>, reason: &str) -> Option<String> {
    let id = message.request_id();
    match (message.may_be_call(), id) {
        // A tool's error, not the protocol's, so that the model reads the reason.
        (true, Some(_)) => {
            let content = json!([{ "type": "text", "text": reason }]);
            let result = json!({ "content": content, "isError": true, "resultType": "complete" });
            Some(response(id, "result", &result))
        }
        (true, None) if message.value("id").is_none_or(|id| id.is_null()) => None,
        _ => Some(error_response(id, INVALID_REQUEST, reason)),
    }
}

fn refused(line: &Outline, code: i32, reason: &str) -> Screened {
    let refusal = error_response(request_id_in(line).as_deref(), code, reason);
    Screened { forward: Vec::new(), refusal: Some(refusal) }
}

fn error_response(id: Option<&str>, code: i32, reason: &str) -> String {
    response(id, "error", &json!({ "code": code, "message": reason }))
}

fn fresh_id() -> String {
    format!("mcp-{:x}-{:x}", std::process::id(), Utc::now().timestamp_micros())
}
