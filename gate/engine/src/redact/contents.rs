//! Leaving out the contents of files, unless a rule read them.

use serde_json::Value;
use tallygate_core::form::{Form, Withholding};
use tallygate_core::patch;
use tallygate_core::record::CallRecord;

use super::size::EVERY_FIELD;
use super::{is_read, note};

/// What any of the `forms` calls contents is left out, unless an earlier form needs that argument. So
/// a route can neither make a receipt hold more, nor take from it what a higher layer judged.
pub(super) fn withhold(record: &mut CallRecord, forms: &[Form<'_>]) -> bool {
    let CallRecord { call, decision, .. } = record;
    let mut contents = Vec::new();
    for (rank, form) in forms.iter().enumerate() {
        let is_needed = |place: &[&str]| forms[..rank].iter().any(|higher| higher.needs(place));
        contents.extend(form.contents().into_iter().filter(|(place, _)| !is_needed(place)));
    }
    // Without a form, nothing tells the contents from the rest.
    if forms.is_empty() && !call.input.is_null() {
        contents.push((Vec::new(), Withholding::Whole));
    }
    contents.retain(|(place, _)| !is_read(decision, place.first().copied()));
    for (place, withholding) in &contents {
        leave_out(&mut call.input, place, *withholding);
        note(&mut call.withheld, place.first().unwrap_or(&EVERY_FIELD));
    }
    !contents.is_empty()
}

fn leave_out(value: &mut Value, place: &[&str], withholding: Withholding) {
    match (value, place, withholding) {
        (value, [], Withholding::Whole) => *value = Value::Null,
        (Value::String(text), [], Withholding::AllButOutline) => *text = patch::outline(text),
        (Value::Array(items), [_, ..], _) => {
            items.iter_mut().for_each(|item| leave_out(item, place, withholding));
        }
        (Value::Object(fields), [name], Withholding::Whole) => drop(fields.shift_remove(*name)),
        (Value::Object(fields), [name, inside @ ..], _) => {
            fields.get_mut(*name).into_iter().for_each(|it| leave_out(it, inside, withholding));
        }
        _ => {}
    }
}
