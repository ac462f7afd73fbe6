//! An event, in the terms of neither standard.

mod change;
mod meaning;
mod of_receipt;
mod payload;

use serde::Serialize;
use serde_json::{Map, Value};
use tallygate_core::{GateAction, Mode, Time, Verdict};

pub(crate) use self::change::Change;
pub(crate) use self::meaning::{Class, Code, Meaning};
pub(crate) use self::of_receipt::Selection;
pub(crate) use self::payload::Payload;

pub(crate) struct Event {
    /// The same whenever the event is sent again.
    pub(crate) id: String,
    pub(crate) at: Time,
    pub(crate) happening: Happening,
    pub(crate) fields: Fields,
}

pub(crate) enum Happening {
    Call(Fate),
    /// Only the body says what the answer was.
    Approval(Option<Answer>),
    Change(Change),
    /// A finding or a gap: the word for it, and a sentence that names nobody.
    Chain(&'static str, String),
}

#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Granted,
    /// A person approved, and another has yet to.
    Partial,
    Refused,
}

/// What the gate did with a call, whatever the policy said of it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Allowed,
    /// It passed, though a rule objected.
    Observed,
    /// It passed by spending an approval.
    Approved,
    Asked,
    Queued,
    Stopped,
}

/// What both standards carry under Tallygate's own names. Only `payload` may name anyone or anything.
#[derive(Default, Serialize)]
pub(crate) struct Fields {
    pub(crate) log: Option<String>,
    pub(crate) seq: u64,
    pub(crate) hash: Option<String>,
    /// `intact`, or the fault of the receipt's log. A finding has none.
    pub(crate) integrity: Option<String>,
    pub(crate) anchored: Option<bool>,
    pub(crate) session: Option<String>,
    pub(crate) call: Option<String>,
    pub(crate) actor: Option<String>,
    pub(crate) tool: Option<String>,
    pub(crate) mode: Option<Mode>,
    pub(crate) verdict: Option<Verdict>,
    pub(crate) effect: Option<GateAction>,
    pub(crate) rules: Option<Vec<String>>,
    pub(crate) policy: Option<String>,
    /// The fields that few events have.
    #[serde(flatten)]
    pub(crate) rare: Map<String, Value>,
    #[serde(flatten)]
    pub(crate) payload: Option<Box<Payload>>,
}

impl Fields {
    pub(crate) fn add(&mut self, name: &str, value: impl Into<Value>) {
        self.rare.insert(name.to_owned(), value.into());
    }

    /// The fields that apply.
    pub(crate) fn present(&self) -> serde_json::Result<Map<String, Value>> {
        let Value::Object(mut all) = serde_json::to_value(self)? else { return Ok(Map::new()) };
        all.retain(|_, value| !value.is_null());
        Ok(all)
    }

    pub(crate) fn named(&self, name: fn(&Payload) -> &Option<String>) -> Option<&str> {
        name(self.payload.as_ref()?).as_deref()
    }

    /// A chain line names only the tools that Tallygate knows.
    pub(crate) fn tool_name(&self) -> &str {
        self.named(|it| &it.tool_name).or(self.tool.as_deref()).unwrap_or("(unnamed)")
    }
}
