//! The keys of a stored call under the candidate, as far as redaction has left them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::keyed::Share;
use tallygate_core::record::PLACEHOLDER;
use tallygate_core::session::SessionState;
use tallygate_core::{Call, NoAnswer};
use tallygate_engine::internal::mark_in;
use tallygate_policy::Counting;
use tallygate_recheck::stored::StoredCall;

use super::candidate::Trial;
use super::event::{Short, short};

/// A call under one of the candidate's totals by key.
#[derive(Serialize, Deserialize)]
pub(super) struct CallKey {
    pub(super) name: String,
    pub(super) seconds: u32,
    /// The key that deciding the stored call gives. Several customers may have it in common.
    pub(super) given: Option<String>,
    /// Whether the call as it came had this very key.
    pub(super) is_readable: bool,
    pub(super) alias: Option<Alias>,
    /// Whether what the call adds may have been lost to redaction.
    pub(super) reads_redacted_text: bool,
    /// The facts without which it is unknown what the call adds.
    pub(super) missing: Vec<String>,
}

/// The gate's pseudonym for the key, from a recorded total that groups calls as the candidate's does.
#[derive(Serialize, Deserialize)]
pub(super) struct Alias {
    pub(super) key: String,
    /// Aliases can be compared only within one space: a recorded total under one store's key.
    pub(super) space: Short,
    /// Whether the recorded total reaches back as far as the candidate's.
    pub(super) spans_window: bool,
}

impl CallKey {
    pub(super) fn all_of(stored: &StoredCall<'_>, trial: &Trial) -> Vec<Self> {
        let effects = stored.effects_to_reuse(None);
        let mut facts = |name: &str, subject: &str| match SessionState::covers(name) {
            true => Err(NoAnswer::unknown(name, subject)),
            false => stored.facts.get(name, subject),
        };
        let as_stored = trial.policy.counting_of(&stored.call, &effects, &mut facts);
        let is_whole = stored.is_whole();
        // A key that comes out the same without the redacted texts was not made from them.
        let blinded = match is_whole {
            true => Vec::new(),
            false => trial.policy.counting_of(&blinded(&stored.call), &effects, &mut facts),
        };
        let key = |Counting { name, seconds, key, fields, missing }| {
            let is_redacted = |field: &String| {
                stored.redacted.iter().any(|it| it == field || it == "*" || field == "*")
            };
            Self {
                is_readable: key.is_some() && (is_whole || blinded.iter().any(|it| it.key == key)),
                alias: alias_of(&name, seconds, stored, trial),
                reads_redacted_text: fields.iter().any(is_redacted),
                name,
                seconds,
                given: key,
                missing,
            }
        };
        as_stored.into_iter().map(key).collect()
    }

    /// The keys under which the call's share is filed. There are none if it could be anybody's.
    pub(super) fn filed_under(&self) -> impl Iterator<Item = &String> {
        let alias = self.alias.as_ref().map(|alias| &alias.key);
        self.given.iter().filter(|_| self.is_readable).chain(alias)
    }

    pub(super) fn is_of(&self, share: &Share) -> bool {
        self.given.as_ref() == Some(&share.key)
    }
}

fn alias_of(name: &str, seconds: u32, stored: &StoredCall<'_>, trial: &Trial) -> Option<Alias> {
    let twin = trial.recorded_twin_of(name)?;
    let mut shares = stored.advance().keyed.iter().filter(|share| share.name == twin);
    let share = shares.next().filter(|first| shares.all(|other| other.key == first.key))?;
    Some(Alias {
        key: format!("{name} {}", share.key),
        space: short((twin, mark_in(&share.key))),
        spans_window: share.seconds >= seconds,
    })
}

/// The call with nothing in the place of each text that has a placeholder.
fn blinded(call: &Call) -> Call {
    fn blind(value: &mut Value) {
        match value {
            Value::String(text) if text.contains(PLACEHOLDER) => *value = Value::Null,
            Value::Array(items) => items.iter_mut().for_each(blind),
            Value::Object(fields) => {
                fields.retain(|name, _| !name.contains(PLACEHOLDER));
                fields.values_mut().for_each(blind);
            }
            _ => {}
        }
    }
    let mut call = call.clone();
    call.platform.values_mut().chain([&mut call.input]).for_each(blind);
    call.cwd = call.cwd.replace(PLACEHOLDER, "");
    call
}
