//! One client's requests, and what the server's messages mean for them.

use parking_lot::Mutex;
use serde_json::Value;
use tallygate_core::Outcome;

use super::calls::{Client, Unfinished};
use super::requests::{Request, Requests};

/// The reach of a request's id: the whole run before a server on stdio, and one POST on HTTP.
#[derive(Default)]
pub(super) struct Conversation {
    pub(super) client: Client,
    requests: Mutex<Requests>,
}

/// What a message from the server has turned out to be.
pub(super) enum Heard {
    ToolList,
    Ended(Vec<Outcome>),
}

impl Conversation {
    pub(super) fn with(client: Client) -> Self {
        Self { client, requests: Mutex::default() }
    }

    pub(super) fn open(&self, id: Value, request: Request) {
        self.requests.lock().open(id, request);
    }

    pub(super) fn awaits_answer(&self) -> bool {
        !self.requests.lock().is_empty()
    }

    /// Takes out the request with this `id`, or all of them. Their ids come first.
    pub(super) fn withdraw(&self, id: Option<&Value>) -> (Vec<Value>, Vec<Request>) {
        self.requests.lock().withdraw(id).into_iter().unzip()
    }

    pub(super) fn cancel(&self, id: &Value) -> Option<Request> {
        self.requests.lock().cancel(id)
    }

    pub(super) fn hear(&self, message: &Value, unfinished: &mut Unfinished) -> Heard {
        match message["method"].as_str() {
            Some("notifications/tasks" | "notifications/tasks/status") => {
                return Heard::Ended(unfinished.task_reported(self.client, &message["params"]));
            }
            // The server numbers its own requests, so their ids may equal the client's.
            Some(_) => return Heard::Ended(Vec::new()),
            None => {}
        }
        let result = &message["result"];
        Heard::Ended(match self.requests.lock().close(message) {
            Some(Request::Call(admitted)) => unfinished.answered(*admitted, message),
            Some(Request::TaskResult(task)) => {
                unfinished.task_answered(self.client, &task, message)
            }
            Some(Request::ToolList) => return Heard::ToolList,
            // `tasks/get` and `tasks/cancel` tell of one task, and `tasks/list` of several.
            Some(Request::Other | Request::Cancelled) | None => {
                let reports = result["tasks"].as_array().into_iter().flatten().chain([result]);
                reports.flat_map(|report| unfinished.task_reported(self.client, report)).collect()
            }
        })
    }
}
