//! Calls that outlast their first answer: the server wants more input, or has made a task of one.

use std::collections::VecDeque;

use chrono::Utc;
use serde_json::Value;
use tallygate_core::{Call, Outcome, Verdict};

/// A client need never come back, so the oldest call that waits for it is given up.
const MAX_PAUSED: usize = 1024;
/// With this code a server refuses an unknown tool or a malformed call, which then has not run.
const INVALID_PARAMS: i32 = -32602;

/// The enforced rules that object to a call when its session is left aside.
pub(super) type Objections = Vec<(String, Verdict)>;

/// A call that was let through, and charged.
pub(super) struct Admitted {
    pub(super) call: Call,
    /// The objections at that time. Without them, a further round is judged as a new call.
    pub(super) objections: Option<Objections>,
}

struct Paused {
    admitted: Admitted,
    /// The server's `requestState`, or null.
    state: Value,
}

struct Task {
    id: Value,
    call: Call,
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
    pub(super) fn answered(&mut self, admitted: Admitted, response: &Value) -> Vec<Outcome> {
        let result = &response["result"];
        if result["resultType"] == "input_required" {
            self.paused.push_back(Paused { admitted, state: result["requestState"].clone() });
            let surplus = self.paused.len().saturating_sub(MAX_PAUSED);
            return self.paused.drain(..surplus).map(Paused::given_up).collect();
        }
        let task = if result["resultType"] == "task" { result } else { &result["task"] };
        match task.get("taskId") {
            Some(id) => {
                self.tasks.push(Task { id: id.clone(), call: admitted.call, is_completed: false });
                self.task_reported(task)
            }
            None => vec![outcome_in(response, admitted.call)],
        }
    }

    /// The call that `round` continues. Each `input_required` is good for one round, of the very
    /// same call, and only while no further rule objects to it.
    pub(super) fn resume(&mut self, round: &Admitted, state: &Value) -> Option<Admitted> {
        let now = round.objections.as_ref()?;
        let index = self.paused.iter().position(|paused| {
            let Admitted { call, objections } = &paused.admitted;
            (&paused.state, &call.tool, &call.input) == (state, &round.call.tool, &round.call.input)
                && objections.as_ref().is_some_and(|then| now.iter().all(|it| then.contains(it)))
        })?;
        self.paused.remove(index).map(|paused| paused.admitted)
    }

    /// Takes in whatever may be the status of a task.
    pub(super) fn task_reported(&mut self, report: &Value) -> Vec<Outcome> {
        let id = &report["taskId"];
        match report["status"].as_str() {
            Some("completed") if report["result"].is_null() => {
                let named = self.tasks.iter_mut().filter(|task| task.id == *id);
                named.for_each(|task| task.is_completed = true);
                Vec::new()
            }
            Some("completed") => self.end_task(id, |call| outcome_in(report, call)),
            Some("failed" | "cancelled") => {
                self.end_task(id, |call| cut_short(call, report["error"].clone()))
            }
            _ => Vec::new(),
        }
    }

    /// Takes in the response to `tasks/result`.
    pub(super) fn task_answered(&mut self, id: &Value, response: &Value) -> Vec<Outcome> {
        // An error about a completed task only says that its result is not kept.
        let is_completed = self.tasks.iter().any(|task| task.id == *id && task.is_completed);
        if is_completed && response["result"].is_null() {
            return Vec::new();
        }
        self.end_task(id, |call| outcome_in(response, call))
    }

    /// What is known once the server has gone. A task that was still at work has no outcome.
    pub(super) fn close(&mut self) -> Vec<Outcome> {
        let completed = self.tasks.drain(..).filter(|task| task.is_completed);
        let completed = completed.map(|task| ended(task.call, true, Value::Null));
        completed.chain(self.paused.drain(..).map(Paused::given_up)).collect()
    }

    fn end_task(&mut self, id: &Value, outcome: impl Fn(Call) -> Outcome) -> Vec<Outcome> {
        self.tasks.extract_if(.., |task| task.id == *id).map(|task| outcome(task.call)).collect()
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
fn cut_short(call: Call, error: Value) -> Outcome {
    let mut outcome = ended(call, false, error);
    outcome.interrupted = true;
    outcome
}

fn ended(mut call: Call, succeeded: bool, output: Value) -> Outcome {
    call.at = Utc::now();
    Outcome::new(call, succeeded, output)
}
