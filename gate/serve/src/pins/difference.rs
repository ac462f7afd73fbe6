//! How a tool's latest definition differs from its pinned one.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use tallygate_core::pins::{Pin, Version};
use tallygate_core::text::revealed;
use tallygate_engine::internal::PinnedTexts;

#[derive(Serialize)]
pub(super) struct Difference {
    server: String,
    tool: String,
    /// Each is absent if its text is gone.
    pinned: Option<Value>,
    latest: Option<Value>,
    fields: Vec<Field>,
}

/// A part of the definition, with what it was and what it is. It may lack either.
#[derive(Serialize)]
struct Field {
    path: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<Value>,
}

impl Difference {
    pub(super) fn of(pin: &Pin, texts: &mut PinnedTexts) -> Self {
        let mut read = |version: &Option<Version>| texts.of(version.as_ref()?)?.parse().ok();
        let (pinned, latest): (Option<Value>, _) = (read(&pin.pinned), read(&pin.pending));
        let mut fields = Vec::new();
        if latest.is_some() {
            let nothing = Value::Object(Default::default());
            compare(&[], pinned.as_ref().or(Some(&nothing)), latest.as_ref(), &mut fields);
        }
        Self { server: pin.server.clone(), tool: pin.tool.clone(), pinned, latest, fields }
    }

    /// Whether it shows what would be accepted.
    pub(super) fn is_shown(&self) -> bool {
        self.latest.is_some()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let note = match (&self.pinned, &self.latest) {
            (_, None) => "cannot be shown until the client lists the server's tools again",
            (None, _) => "has no pinned text to compare with, so this is all of it",
            _ if self.fields.is_empty() => {
                "has changed and changed back; `tallygate log` tells when"
            }
            _ => "has changed",
        };
        let title = format!("{} {} {note}", self.server, self.tool);
        let lines = [title].into_iter().chain(self.fields.iter().flat_map(Field::lines));
        lines.map(|line| revealed(&line)).collect()
    }
}

impl Field {
    /// The lines that a text starts and ends with both before and after have no sign.
    fn lines(&self) -> Vec<String> {
        let (old, new) = (lines_of(self.pinned.as_ref()), lines_of(self.latest.as_ref()));
        let is_same = |(old, new): &(&String, &String)| old == new;
        let start = old.iter().zip(&new).take_while(is_same).count();
        let rests = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = rests.take_while(is_same).count();
        let parts = [
            (' ', &old[..start]),
            ('-', &old[start..old.len() - end]),
            ('+', &new[start..new.len() - end]),
            (' ', &old[old.len() - end..]),
        ];
        let signed = parts
            .into_iter()
            .flat_map(|(sign, lines)| lines.iter().map(move |line| format!("  {sign} {line}")));
        [format!("  {}:", self.path.join("."))].into_iter().chain(signed).collect()
    }
}

/// Each line is JSON, so that no text can pass for a number, an escape or a line of ours.
fn lines_of(value: Option<&Value>) -> Vec<String> {
    match value {
        Some(Value::String(text)) => {
            text.split('\n').map(|line| Value::from(line).to_string()).collect()
        }
        Some(other) => format!("{other:#}").lines().map(str::to_owned).collect(),
        None => Vec::new(),
    }
}

fn compare(path: &[String], pinned: Option<&Value>, latest: Option<&Value>, all: &mut Vec<Field>) {
    match (pinned, latest) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let path = [path, std::slice::from_ref(key)].concat();
                compare(&path, old.get(key), new.get(key), all);
            }
        }
        _ if pinned == latest => {}
        _ => all.push(Field {
            path: path.to_vec(),
            pinned: pinned.cloned(),
            latest: latest.cloned(),
        }),
    }
}
