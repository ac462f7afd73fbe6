//! The client's requests that have no answer yet, so that each answer finds what it belongs to.

use std::collections::HashMap;

use serde_json::Value;
use tallygate_core::spelling::folded;

use super::calls::Admitted;

pub(super) enum Request {
    Call(Box<Admitted>),
    /// `tasks/result` for the task with this id.
    TaskResult(Value),
    ToolList,
    /// A call that has been given up. Its answer may still come, and must not pass for another's.
    Cancelled,
    Other,
}

impl Request {
    /// A request that is no tool call.
    pub(super) fn of(method: &Value, params: impl FnOnce() -> Value) -> Self {
        match method.as_str() {
            Some("tasks/result") => Self::TaskResult(params()["taskId"].clone()),
            Some("tools/list") => Self::ToolList,
            _ => Self::Other,
        }
    }

    pub(super) fn into_call(self) -> Option<Admitted> {
        match self {
            Self::Call(admitted) => Some(*admitted),
            _ => None,
        }
    }
}

/// Requests with their ids, oldest first, grouped by the ids that a server could confuse.
#[derive(Default)]
pub(super) struct Requests(HashMap<String, Vec<(Value, Request)>>);

impl Requests {
    pub(super) fn open(&mut self, id: Value, request: Request) {
        let alike = self.0.entry(loosely(&id)).or_default();
        alike.push((id, request));
        if alike.len() == 1 {
            return;
        }
        // Another request's `input_required` could pass for that of a call which has in fact run.
        for (_, request) in alike {
            if let Request::Call(call) = request {
                call.objections = None;
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes out the request with this `id`, or all of them.
    pub(super) fn withdraw(&mut self, id: Option<&Value>) -> Vec<(Value, Request)> {
        let is_meant = |(own, _): &mut (Value, Request)| id.is_none_or(|id| id == own);
        let taken = self.0.values_mut().flat_map(|alike| alike.extract_if(.., is_meant)).collect();
        self.0.retain(|_, alike| !alike.is_empty());
        taken
    }

    /// Takes out the call with this `id`.
    pub(super) fn cancel(&mut self, id: &Value) -> Option<Request> {
        let mut alike = self.0.get_mut(&loosely(id))?.iter_mut();
        let (_, call) = alike.find(|(own, it)| own == id && matches!(it, Request::Call(_)))?;
        Some(std::mem::replace(call, Request::Cancelled))
    }

    /// The request that `response` answers.
    pub(super) fn close(&mut self, response: &Value) -> Option<Request> {
        let (id, result) = (response.get("id")?, &response["result"]);
        let key = loosely(id);
        let alike = self.0.get_mut(&key)?;
        let is_of_a_tool = result.get("content").is_some() || result.get("isError").is_some();
        let misfit = |(own, request): &(Value, Request)| {
            (
                own.is_string() != id.is_string(),
                own != id,
                matches!(request, Request::Call(_) | Request::Cancelled) != is_of_a_tool,
            )
        };
        let best = (0..alike.len()).min_by_key(|index| misfit(&alike[*index]))?;
        let (_, request) = alike.remove(best);
        if alike.is_empty() {
            self.0.remove(&key);
        }
        Some(request)
    }
}

/// The same for `1`, `1.0` and `"1"`.
fn loosely(id: &Value) -> String {
    match id.as_f64().or_else(|| id.as_str()?.trim().parse().ok()) {
        // Adding zero takes the sign from a negative zero.
        Some(number) => (number + 0.0).to_string(),
        None => id.as_str().map_or_else(|| id.to_string(), folded),
    }
}
