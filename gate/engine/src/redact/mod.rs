//! Taking secrets, file contents and data out of a record before it reaches the disk.

mod contents;
mod data;
mod find;
mod overlap;
mod patterns;
mod personal;
mod secrets;
mod size;
#[cfg(test)]
mod tests;

use std::mem;

use serde_json::{Map, Value};
use tallygate_core::effects::How;
use tallygate_core::form::Form;
use tallygate_core::record::CallRecord;
use tallygate_core::{Decision, Finding};
use tallygate_policy::Policy;

use self::secrets::Secrets;

/// What the secret of each of the service's named keys starts with.
pub const SERVICE_KEY_PREFIX: &str = "tgk_";

/// Rewrites `record` into its stored form, and returns whether anything changed. `forms` are those
/// of the call, from the built-in one down. The call's tool, session and id stay as they are, since
/// state is kept under them.
pub(crate) fn redact(record: &mut CallRecord, forms: &[Form<'_>], policy: Option<&Policy>) -> bool {
    record.call.target_field = None;
    let target_field = forms.iter().find_map(Form::target_field);
    if target_field != record.call.shown_field() {
        record.call.target_field = target_field.map(str::to_owned);
    }

    let with_data = policy.map(|it| data::withhold(record, forms, it)).unwrap_or_default();
    // Cutting comes first, so that the search for secrets has a bounded text.
    let shortened = !with_data.is_empty() | contents::withhold(record, forms) | size::fit(record);

    let mut secrets = Secrets::new(policy);
    secrets.learn_from_withheld(&with_data, &record.call.input);
    visit_input(record, &mut secrets);
    if secrets.any() {
        secrets.spare_common_words(&record.call.input.to_string(), &places(record));
    }
    visit_the_rest(record, &mut secrets);
    if !secrets.any() {
        return shortened;
    }

    secrets.spare_names(&names_in_use(record));
    secrets.start_replacing();
    visit_input(record, &mut secrets);
    visit_the_rest(record, &mut secrets);
    size::fit(record);
    true
}

/// Whether `text` holds something that receipts would not keep.
pub fn holds_secret(text: &str, policy: Option<&Policy>) -> bool {
    let mut secrets = Secrets::new(policy);
    secrets.chosen_value("command", &mut text.into());
    secrets.any()
}

fn places(record: &CallRecord) -> String {
    let workspace = record.facts.get("workspace", "").unwrap_or_default();
    format!("{} {workspace}", record.call.cwd)
}

/// The files that the call touches, and the values that its rules went by, such as a payee's address.
fn names_in_use(record: &CallRecord) -> String {
    let CallRecord { call, decision, .. } = record;
    let targets = decision.effects.values().flat_map(|it| {
        [&it.reads, &it.writes, &it.deletes, &it.discards, &it.scripts].into_iter().flatten()
    });
    let paths = targets.filter(|it| it.how != How::Argument).flat_map(|target| target.paths());
    let values = decision.input_read.iter().filter_map(|field| call.input[field].as_str());
    let values = values.filter(|value| value.bytes().all(find::in_word));
    paths.chain(values).fold(places(record), |names, name| names + " " + name)
}

/// Whether a rule read this field of the input, or with `None` any part of it.
fn is_read(decision: &Decision, field: Option<&str>) -> bool {
    let covers = |read: &String| read == size::EVERY_FIELD || field.is_none_or(|it| it == read);
    decision.input_read.iter().any(covers)
}

fn visit_input(record: &mut CallRecord, secrets: &mut Secrets<'_>) {
    let Value::Object(fields) = &mut record.call.input else {
        if secrets.chosen_value("", &mut record.call.input) {
            note(&mut record.redacted, size::EVERY_FIELD);
        }
        return;
    };
    for field in secrets.arguments_of(&record.call.tool, fields) {
        note(&mut record.redacted, &field);
    }
}

/// All other text that the call, or the machine, had a say in.
fn visit_the_rest(record: &mut CallRecord, secrets: &mut Secrets<'_>) {
    let CallRecord { call, project, facts, decision, redacted, failure, shadow, .. } = record;
    secrets.chosen_fields(&mut call.platform);
    let names = call.withheld.iter_mut().chain(redacted);
    for text in [&mut call.cwd, project].into_iter().chain(&mut call.started_in).chain(names) {
        secrets.text(text);
    }
    failure.iter_mut().for_each(|failure| _ = secrets.text(failure));

    let shadow_findings = shadow.iter_mut().flat_map(|shadow| &mut shadow.findings);
    for Finding { reason, remedy, missing, .. } in
        decision.findings.iter_mut().chain(shadow_findings)
    {
        [reason, remedy].into_iter().chain(missing).for_each(|text| _ = secrets.text(text));
    }

    let redacted_fact = |(key, mut answer): (String, Value)| {
        secrets.derived_value(&mut answer);
        let Some((question, subject)) = key.split_once(':') else { return (key, answer) };
        let mut subject = subject.to_owned();
        (if secrets.text(&mut subject) { format!("{question}:{subject}") } else { key }, answer)
    };
    facts.0 = mem::take(&mut facts.0).into_iter().map(redacted_fact).collect();

    // By way of JSON, so that no field that effects gain can be forgotten here.
    if !decision.effects.is_empty() {
        let mut effects = serde_json::to_value(&decision.effects).unwrap_or(Map::new().into());
        if secrets.derived_value(&mut effects) {
            decision.effects = serde_json::from_value(effects).unwrap_or_default();
        }
    }
}

fn note(fields: &mut Vec<String>, field: &str) {
    if !fields.iter().any(|known| known == field) {
        fields.push(field.to_owned());
    }
}
