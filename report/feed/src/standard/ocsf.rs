//! An event in the shape of OCSF.

use serde_json::{Map, Value, json};
use tallygate_core::RELEASE;

use crate::event::{Class, Code, Event, Happening, Meaning};

const VERSION: &str = "1.8.0";
const PRODUCT: &str = "Tallygate";

pub(super) fn event(event: &Event, meaning: &Meaning, unmapped: Map<String, Value>) -> Value {
    let fields = &event.fields;
    let ((category, class), activity) = (meaning.class.codes(), meaning.activity);
    let (severity, (action, disposition)) = (meaning.severity.in_ocsf(), meaning.control.unzip());
    let (number, caption) = (|code: Code| code.0, |code: Code| code.1);
    // A log is one user on one machine, so its id stands for the machine.
    let (log, machine) =
        (fields.log.as_deref().unwrap_or("unknown"), fields.named(|it| &it.machine));
    let policy = |hash| json!({ "uid": hash, "is_applied": meaning.is_applied });

    let mut json = json!({
        "time": event.at.timestamp_millis(),
        "message": meaning.message,
        "category_uid": category.0, "category_name": category.1,
        "class_uid": class.0, "class_name": class.1,
        "activity_id": activity.0, "activity_name": activity.1,
        "type_uid": class.0 * 100 + activity.0,
        "severity_id": severity.0, "severity": severity.1,
        "is_alert": meaning.severity.is_alert(),
        "action_id": action.map(number), "action": action.map(caption),
        "disposition_id": disposition.map(number), "disposition": disposition.map(caption),
        "policy": fields.policy.as_ref().map(policy),
    });
    json["metadata"] = json!({
        "version": VERSION,
        "profiles": ["host", "security_control"],
        "product": { "name": PRODUCT, "vendor_name": PRODUCT, "version": RELEASE },
        "uid": event.id,
        "event_code": meaning.name,
        "log_name": fields.log,
        "sequence": fields.seq,
        "correlation_uid": fields.call,
    });
    json["actor"] = json!({
        "app_name": PRODUCT,
        "user": { "uid": fields.actor, "name": fields.named(|it| &it.person) },
        "session": { "uid": fields.session, "credential_uid": fields.named(|it| &it.caller) },
    });
    json["device"] = json!({ "type_id": 0, "uid": log, "name": machine });
    match meaning.class {
        Class::ApiActivity => {
            let is_call = matches!(event.happening, Happening::Call(_));
            let operation = if is_call { fields.tool_name() } else { &meaning.name };
            json["api"] = json!({ "operation": operation, "request": { "uid": fields.call } });
            json["src_endpoint"] = json!({ "uid": log, "name": machine });
        }
        Class::EntityManagement => json["entity"] = json!({ "name": PRODUCT, "uid": log }),
        Class::DetectionFinding => {
            json["finding_info"] =
                json!({ "uid": event.id, "title": meaning.message, "types": [meaning.name] });
        }
    }
    json["unmapped"] = unmapped.into();
    json
}
