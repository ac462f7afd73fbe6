//! What the proxy does with each message: judging calls, and recording how they turned out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use chrono::Utc;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tallygate_core::form::Form;
use tallygate_core::{Call, Event, Outcome, Ruling};
use tallygate_engine::Gate;
use tallygate_engine::internal::{Explanation, unread_call};
use tallygate_hosts::Outline;

use super::calls::{Admitted, Client, Objections, Unfinished, cut_short};
use super::conversation::{Conversation, Heard};
use super::folders::Folders;
use super::message::{
    INVALID_REQUEST, Line, MAX_MESSAGE_BYTES, Message, PARSE_ERROR, ToolCall, error_response,
    from_server, request_id_in, response,
};
use super::requests::Request;
use super::routing::Routing;
use super::tools::Tools;
use crate::checker::Checker;
use crate::tell;

/// All clients of the proxy share it, and so they share one session.
pub(super) struct Gating {
    pub(super) checker: Checker,
    pub(super) routing: Routing,
    /// Only a server on stdio has any.
    pub(super) folders: Mutex<Folders>,
    server: String,
    session: String,
    cwd: String,
    tools: Tools,
    unfinished: Mutex<Unfinished>,
}

/// What becomes of a line from the client.
pub(super) struct Screened {
    pub(super) forward: Vec<u8>,
    pub(super) refusal: Option<String>,
}

impl Gating {
    pub(super) fn new(
        checker: Checker,
        server: String,
        pin_as: Option<String>,
        session: Option<String>,
    ) -> Result<Self> {
        let cwd = std::env::current_dir().context("the working folder is gone")?;
        Ok(Self {
            checker,
            tools: Tools::of(&server, pin_as),
            server,
            session: session.unwrap_or_else(fresh_id),
            cwd: cwd.to_string_lossy().into_owned(),
            routing: Routing::default(),
            folders: Mutex::default(),
            unfinished: Mutex::default(),
        })
    }

    /// A line in which nothing is stopped is forwarded byte for byte.
    pub(super) async fn screen(&self, conversation: &Conversation, bytes: Vec<u8>) -> Screened {
        let line = match Line::parse(&bytes) {
            Ok(line) => line,
            // A more lenient parser might find a call in it.
            Err(error) => {
                let cause = format!("a message is not valid JSON ({error})");
                let outline = Outline::of(&bytes);
                if let Err(reason) = self.fail_unread(cause).await {
                    return refused(&outline, PARSE_ERROR, &reason);
                }
                if let Some(id) = request_id_in(&outline) {
                    conversation.open(id, Request::Other);
                }
                return Screened { forward: bytes, refusal: None };
            }
        };
        let (mut passed, mut refusals) = (Vec::new(), Vec::new());
        for text in &line.messages {
            let message = Message::of(text);
            match self.admit(conversation, &message).await {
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

    pub(super) async fn refuse_overlong(&self, line: &Outline) -> Screened {
        let cause = format!("a message is over {} MiB", MAX_MESSAGE_BYTES >> 20);
        refused(line, INVALID_REQUEST, &self.refuse_unread(cause).await)
    }

    /// Records a message that is not passed on in any mode, and gives the reason.
    pub(super) async fn refuse_unread(&self, cause: String) -> String {
        self.checker.refuse(unread_call(""), cause).await.reason
    }

    /// Records a message that cannot be judged. It passes while nothing is enforced.
    pub(super) async fn fail_unread(&self, cause: String) -> Result<(), String> {
        self.fail(unread_call(&self.session), cause).await
    }

    /// Takes note of a line from the server, and returns what the client is to get.
    pub(super) async fn observe(&self, conversation: &Conversation, bytes: Vec<u8>) -> Vec<u8> {
        let (mut messages, mut is_altered) = (from_server(&bytes), false);
        for message in &mut messages {
            let mut is_list = self.tools.hear(message);
            let heard = conversation.hear(message, &mut self.unfinished.lock());
            match heard {
                Heard::Ended(outcomes) => self.record(outcomes).await,
                Heard::ToolList => is_list = true,
            }
            if is_list {
                self.routing.learn(message);
                is_altered |= self.tools.review(&self.checker, &self.cwd, message).await;
            }
        }
        if !is_altered {
            return bytes;
        }
        let is_batch = bytes.trim_ascii_start().starts_with(b"[");
        let altered = if is_batch { messages.into() } else { messages.swap_remove(0) };
        format!("{altered}\n").into_bytes()
    }

    /// Records that the calls among `requests` will get no answer.
    pub(super) async fn give_up(&self, requests: Vec<Request>, error: &Value) {
        let calls = requests.into_iter().filter_map(Request::into_call);
        self.record(calls.map(|admitted| cut_short(admitted.call, error.clone())).collect()).await;
    }

    /// Keeps the calls among `requests` for when the client repeats them with other credentials.
    pub(super) async fn await_authorization(&self, requests: Vec<Request>) {
        for admitted in requests.into_iter().filter_map(Request::into_call) {
            let ended = self.unfinished.lock().challenged(admitted);
            self.record(ended).await;
        }
    }

    pub(super) async fn end(&self) {
        self.checker.drain().await;
        let ended = self.unfinished.lock().close();
        self.record(ended).await;
        self.note(Event::SessionEnd { session: self.session.clone(), cwd: self.cwd.clone() }).await;
    }

    /// Lets a message through, or says why it is stopped.
    async fn admit(
        &self,
        conversation: &Conversation,
        message: &Message<'_>,
    ) -> Result<(), String> {
        let method = message.value("method");
        let request = match message.read() {
            Ok(Some(asked)) => {
                Request::Call(Box::new(self.judge(conversation.client, asked).await?))
            }
            Ok(None) => Request::of(method.as_ref().unwrap_or(&Value::Null), || {
                message.value("params").unwrap_or_default()
            }),
            Err(cause) => {
                self.fail_unread(format!("a message could not be read: {cause}")).await?;
                Request::Other
            }
        };
        if let Some(id) = method.and(message.value("id")).filter(|id| !id.is_null()) {
            conversation.open(id, request);
        }
        Ok(())
    }

    async fn judge(&self, client: Client, asked: ToolCall) -> Result<Admitted, String> {
        let tool = format!("mcp__{}__{}", self.server, asked.name);
        let mut call = Call::new(tool, asked.arguments, &self.session, &self.cwd, Utc::now());
        call.id = Some(fresh_id());
        call.platform.insert("host".into(), "mcp".into());
        let spelling = self.tools.describe(&self.checker, &asked.name, &mut call).await;

        let (objections, placing) = match self.preview(call.clone()).await {
            Ok((placed, objections)) => {
                call = placed;
                (objections, Ok(()))
            }
            Err(cause) => (None, Err(cause)),
        };
        let round = Admitted { call, client, state: asked.continues, objections };
        if let Some(resumed) = self.unfinished.lock().resume(&round) {
            return Ok(resumed);
        }
        match spelling.and(placing) {
            Ok(()) => heed(self.checker.check(round.call.clone(), false, None).await)?,
            Err(cause) => self.fail(round.call.clone(), cause).await?,
        }
        Ok(round)
    }

    /// The call in the folder that it is to be checked in, and the objections to it there. It
    /// records and spends nothing, so it can be asked again before each round.
    async fn preview(&self, call: Call) -> Result<(Call, Option<Objections>), String> {
        let folders = self.folders.lock().clone();
        let preview = move |gate: &Gate| {
            // Its check will say what is wrong with the policy.
            let Ok(here) = gate.explain(&call) else { return Ok((call, None)) };
            let may_move =
                !folders.is_empty() && here.policy.forms(&call).iter().any(Form::depends_on_folder);
            Ok(match may_move.then(|| folders.strictest(gate, &call)).transpose()?.flatten() {
                Some(moved) => {
                    let there = gate.explain(&moved).ok();
                    (moved, there.as_ref().map(objections_in))
                }
                None => (call, Some(objections_in(&here))),
            })
        };
        self.checker.run(preview).await?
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

fn objections_in(explained: &Explanation) -> Objections {
    explained.enforced().map(|finding| (finding.rule.clone(), finding.verdict)).collect()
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
    let refusal =
        error_response(request_id_in(line).map(|id| id.to_string()).as_deref(), code, reason);
    Screened { forward: Vec::new(), refusal: Some(refusal) }
}

pub(super) fn fresh_id() -> String {
    // Calls that are judged side by side may start in the same microsecond.
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    format!("mcp-{:x}-{:x}-{count:x}", std::process::id(), Utc::now().timestamp_micros())
}
