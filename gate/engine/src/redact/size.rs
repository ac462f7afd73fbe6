//! Keeping a body within its cap.

use std::collections::BTreeSet;
use std::io;

use serde::Serialize;
use serde_json::Value;
use tallygate_core::Finding;
use tallygate_core::record::CallRecord;

use super::note;

/// Among the names of an input's fields, this stands for all of them.
pub(super) const EVERY_FIELD: &str = "*";

const BODY_BYTES: usize = 256 << 10;
const INPUT_BYTES: usize = 160 << 10;
const TEXT_BYTES: usize = 1024;
const MOST_FIELDS: usize = 64;

/// Gives up parts of `record` until it fits, first those that replay can best do without.
pub(super) fn fit(record: &mut CallRecord) -> bool {
    let steps: [fn(&mut CallRecord); 5] = [
        cut_input,
        |record| record.decision.effects.clear(),
        shorten_wording,
        |record| {
            record.facts.0.retain(|key, answer| key == "workspace" && fits(answer, BODY_BYTES / 8))
        },
        drop_the_call,
    ];
    let mut changed = false;
    for step in steps {
        if fits(record, BODY_BYTES) {
            break;
        }
        step(record);
        changed = true;
    }
    changed
}

/// Gives each field an equal share, and what the small ones leave to the large ones.
fn cut_input(record: &mut CallRecord) {
    let CallRecord { call, redacted, .. } = record;
    if fits(&call.input, INPUT_BYTES) {
        return;
    }
    let small_name = |name: &String| name.len() <= TEXT_BYTES;
    let fields = call.input.as_object_mut();
    let Some(fields) = fields.filter(|f| f.len() <= MOST_FIELDS && f.keys().all(small_name)) else {
        (call.input, call.withheld) = (Value::Null, vec![EVERY_FIELD.to_owned()]);
        return note(redacted, EVERY_FIELD);
    };
    let large = fields.values().filter(|value| !fits(value, TEXT_BYTES)).count();
    let share = (INPUT_BYTES - (fields.len() - large) * TEXT_BYTES) / large.max(1);
    fields.retain(|name, value| {
        if fits(value, share) {
            return true;
        }
        note(&mut call.withheld, name);
        note(redacted, name);
        let Value::String(text) = value else { return false };
        cut(text, share - 2);
        // Escapes make text longer in JSON than it is.
        while !fits(text, share) {
            cut(text, text.len() / 4 * 3);
        }
        true
    });
}

fn shorten_wording(record: &mut CallRecord) {
    let shadow = record.shadow.iter_mut().map(|shadow| &mut shadow.findings);
    for findings in [&mut record.decision.findings].into_iter().chain(shadow) {
        let mut seen = BTreeSet::new();
        findings.retain(|f| seen.insert((f.rule.clone(), f.verdict, f.layer, f.is_certain())));
        for Finding { reason, remedy, missing, .. } in findings {
            missing.truncate(4);
            [reason, remedy].into_iter().chain(missing).for_each(|text| cut(text, TEXT_BYTES));
        }
    }
    record.decision.excused.dedup();
    record.failure.iter_mut().chain(&mut record.warnings).for_each(|text| cut(text, TEXT_BYTES));
}

fn drop_the_call(record: &mut CallRecord) {
    let CallRecord { call, project, redacted, .. } = record;
    call.platform.clear();
    call.input = Value::Null;
    (call.withheld, *redacted) = (vec![EVERY_FIELD.to_owned()], vec![EVERY_FIELD.to_owned()]);
    for path in [&mut call.cwd, project].into_iter().chain(&mut call.started_in) {
        cut(path, 4 * TEXT_BYTES);
    }
}

/// Cuts between words if it can, since half a secret may not be recognised.
fn cut(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        let end = text.floor_char_boundary(bytes);
        let space = text[..end].rfind([' ', '\n']).filter(|space| end - space <= TEXT_BYTES / 2);
        text.truncate(space.unwrap_or(end));
    }
}

/// Whether `value` takes at most `bytes` as JSON. It stops counting there.
fn fits(value: &impl Serialize, bytes: usize) -> bool {
    struct Room(usize);
    impl io::Write for Room {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    serde_json::to_writer(Room(bytes), value).is_ok()
}
