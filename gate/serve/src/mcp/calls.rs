//! Calls that outlast their first answer: the server wants more input, or has made a task of one.

use std::collections::VecDeque;

use blake3::Hash;
use chrono::Utc;
use serde_json::Value;
use tallygate_core::{Call, Outcome, Verdict};

use super::message::HEADER_MISMATCH;

/// A client need never come back, so the oldest call that waits for it is given up.
const MAX_PAUSED: usize = 1024;
/// Nor need it ask for a task, so the oldest one is forgotten.
const MAX_TASKS: usize = 4096;
/// With this code a server refuses an unknown tool or a malformed call, which then has not run.
const INVALID_PARAMS: i32 = -32602;

/// The enforced rules that object to a call when its session is left aside.
pub(super) type Objections = Vec<(String, Verdict)>;

/// What tells the clients of one proxy apart, as hashes. On stdio there is only one.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Client {
    /// Its `Mcp-Session-Id`.
    pub(super) session: Option<Hash>,
    /// Its credentials, and what it calls itself.
    pub(super) identity: Option<Hash>,
}

/// A call that was let through, and charged.
pub(super) struct Admitted {
    pub(super) call: Call,
    pub(super) client: Client,
    /// The `requestState` of a round that continues it, which may be null.
    pub(super) state: Option<Value>,
    /// The objections at that time. Without them, a further round is judged as a new call.
    pub(super) objections: Option<Objections>,
}

struct Paused {
    admitted: Admitted,
    /// The server has asked for other credentials, so the client's identity will change.
    is_challenged: bool,
}

struct Task {
    id: Value,
    call: Call,
    session: Option<Hash>,
    /// Before protocol 2026-07-28 the result does not come with the status.
    is_completed: bool,
}

#[derive(Default)]
pub(super) struct Unfinished {
    paused: VecDeque<Paused>,
    tasks: Vec<Task>,
}

impl Unfinished {
    /// Takes in the server's `response` to a round of a call, and returns the calls that have ended.
    pub(super) fn answered(&mut self, mut admitted: Admitted, response: &Value) -> Vec<Outcome> {
        let result = &response["result"];
        if result["resultType"] == "input_required" {
            admitted.state = Some(result["requestState"].clone());
            return self.pause(Paused { admitted, is_challenged: false });
        }
        // It has not run, and the client will repeat it once it has listed the tools anew.
        if response["error"]["code"] == HEADER_MISMATCH {
            return self.pause(Paused { admitted, is_challenged: false });
        }
        let task = if result["resultType"] == "task" { result } else { &result["task"] };
        let Admitted { call, client, .. } = admitted;
        let Some(id) = task.get("taskId").cloned() else { return vec![outcome_in(response, call)] };
        if self.tasks.len() == MAX_TASKS {
            self.tasks.remove(0);
        }
        self.tasks.push(Task { id, call, session: client.session, is_completed: false });
        self.task_reported(client, task)
    }

    /// Takes in a round that the server has turned away for want of authorization. The client will
    /// repeat it with a new token, which must not cost a second charge or approval.
    pub(super) fn challenged(&mut self, admitted: Admitted) -> Vec<Outcome> {
        self.pause(Paused { admitted, is_challenged: true })
    }

    /// The call that `round` continues. Each pause is good for one round, of the very same call by
    /// the same client, and only while no further rule objects to it.
    pub(super) fn resume(&mut self, round: &Admitted) -> Option<Admitted> {
        let now = round.objections.as_ref()?;
        let index = self.paused.iter().position(|paused| {
            let Admitted { call, client, state, objections } = &paused.admitted;
            (state, &call.tool, &call.input) == (&round.state, &round.call.tool, &round.call.input)
                && client.session == round.client.session
                && (paused.is_challenged || client.identity == round.client.identity)
                && objections.as_ref().is_some_and(|then| now.iter().all(|it| then.contains(it)))
        })?;
        self.paused.remove(index).map(|paused| Admitted { client: round.client, ..paused.admitted })
    }

    /// Takes in whatever may be the status of a task.
    pub(super) fn task_reported(&mut self, client: Client, report: &Value) -> Vec<Outcome> {
        let id = &report["taskId"];
        match report["status"].as_str() {
            Some("completed") if report["result"].is_null() => {
                let named = self.tasks.iter_mut().filter(|task| task.is(client, id));
                named.for_each(|task| task.is_completed = true);
                Vec::new()
            }
            Some("completed") => self.end_task(client, id, |call| outcome_in(report, call)),
            Some("failed" | "cancelled") => {
                self.end_task(client, id, |call| cut_short(call, report["error"].clone()))
            }
            _ => Vec::new(),
        }
    }

    /// Takes in the response to `tasks/result`.
    pub(super) fn task_answered(
        &mut self,
        client: Client,
        id: &Value,
        response: &Value,
    ) -> Vec<Outcome> {
        // An error about a completed task only says that its result is not kept.
        let is_completed = self.tasks.iter().any(|task| task.is(client, id) && task.is_completed);
        if is_completed && response["result"].is_null() {
            return Vec::new();
        }
        self.end_task(client, id, |call| outcome_in(response, call))
    }

    /// What is known once the server has gone. A task that was still at work has no outcome.
    pub(super) fn close(&mut self) -> Vec<Outcome> {
        let completed = self.tasks.drain(..).filter(|task| task.is_completed);
        let completed = completed.map(|task| ended(task.call, true, Value::Null));
        completed.chain(self.paused.drain(..).map(Paused::given_up)).collect()
    }

    fn pause(&mut self, paused: Paused) -> Vec<Outcome> {
        self.paused.push_back(paused);
        let surplus = self.paused.len().saturating_sub(MAX_PAUSED);
        self.paused.drain(..surplus).map(Paused::given_up).collect()
    }

    fn end_task(
        &mut self,
        client: Client,
        id: &Value,
        outcome: impl Fn(Call) -> Outcome,
    ) -> Vec<Outcome> {
        let named = self.tasks.extract_if(.., |task| task.is(client, id));
        named.map(|task| outcome(task.call)).collect()
    }
}

impl Task {
    /// A task may outlast the token that started it, so only the session has to be the same.
    fn is(&self, client: Client, id: &Value) -> bool {
        self.id == *id && self.session == client.session
    }
}

impl Paused {
    fn given_up(self) -> Outcome {
        cut_short(self.admitted.call, Value::Null)
    }
}

/// `answer` holds a tool's `result`, or an `error`.
fn outcome_in(answer: &Value, call: Call) -> Outcome {
    let error = &answer["error"];
    match &answer["result"] {
        Value::Null if error["code"] == INVALID_PARAMS => ended(call, false, error.clone()),
        Value::Null => cut_short(call, error.clone()),
        result => ended(call, result["isError"] != true, result.clone()),
    }
}

/// The tool itself has not said how it ended, so it may have acted.
pub(super) fn cut_short(call: Call, error: Value) -> Outcome {
    let mut outcome = ended(call, false, error);
    outcome.interrupted = true;
    outcome
}

fn ended(mut call: Call, succeeded: bool, output: Value) -> Outcome {
    call.at = Utc::now();
    Outcome::new(call, succeeded, output)
}
