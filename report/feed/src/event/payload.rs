//! The commands, paths and names of an event, which are sent only on request.

use serde::Serialize;
use tallygate_core::record::{ApprovalRecord, ConfigRecord};
use tallygate_receipts::Enrolled;
use tallygate_view::body::CallBody;

/// Receivers refuse an event that is too large, and the feed could then never get past it.
const TEXT_BYTES: usize = 8 << 10;

#[derive(Default, Serialize)]
pub(crate) struct Payload {
    pub(crate) person: Option<String>,
    pub(crate) machine: Option<String>,
    /// The name of the key with which a call or an answer came to the service.
    pub(crate) caller: Option<String>,
    project: Option<String>,
    session_id: Option<String>,
    pub(crate) call_id: Option<String>,
    pub(crate) tool_name: Option<String>,
    target: Option<String>,
    input: Option<String>,
    reasons: Option<String>,
    approval: Option<String>,
    comment: Option<String>,
    pub(super) detail: Option<String>,
    store: Option<String>,
}

impl Payload {
    pub(super) fn of_call(body: &CallBody<'_>) -> Self {
        let reasons: Vec<&str> = body.decision.findings.iter().map(|it| &*it.reason).collect();
        Self {
            person: text(&body.person),
            machine: text(&body.machine),
            caller: body.call.caller.as_deref().and_then(text),
            project: text(&body.project),
            session_id: text(&body.call.session),
            call_id: body.call.id.as_deref().and_then(text),
            tool_name: text(&body.call.tool),
            target: text(&body.call.target()),
            input: text(&body.call.input.to_string()),
            reasons: text(&reasons.join("\n")),
            approval: body.approval().and_then(text),
            detail: body.failure.as_deref().and_then(text),
            ..Self::default()
        }
    }

    pub(super) fn of_approval(record: &ApprovalRecord) -> Self {
        let (person, session_id) = (text(&record.by), text(&record.session));
        let (caller, comment) = (record.key.as_deref().and_then(text), text(&record.comment));
        Self {
            person,
            caller,
            session_id,
            approval: text(&record.approval),
            comment,
            ..Self::default()
        }
    }

    pub(super) fn of_change(record: &ConfigRecord) -> Self {
        let (person, machine) = (text(&record.by), text(&record.machine));
        let (project, detail) = (text(&record.project), text(&record.detail));
        Self { person, machine, project, detail, ..Self::default() }
    }

    pub(crate) fn of_problem(store: &str, detail: &str) -> Self {
        Self { store: text(store), detail: text(detail), ..Self::default() }
    }

    /// The key file's names outrank a body's, which the machine chose for itself. A person's answer
    /// keeps the name of whoever gave it.
    pub(crate) fn enrol(&mut self, enrolled: &Enrolled, is_answer: bool) {
        self.machine = enrolled.machine.clone().or(self.machine.take());
        if !is_answer {
            self.person = enrolled.person.clone().or(self.person.take());
        }
    }
}

fn text(whole: &str) -> Option<String> {
    let kept = &whole[..whole.floor_char_boundary(TEXT_BYTES)];
    let mark = if kept.len() < whole.len() { "…" } else { "" };
    (!kept.is_empty()).then(|| [kept, mark].concat())
}
