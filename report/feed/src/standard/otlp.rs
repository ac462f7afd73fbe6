//! An event as an OpenTelemetry log record, in the JSON encoding of OTLP.

use std::sync::LazyLock;

use chrono::Utc;
use serde_json::{Map, Value, json};
use tallygate_core::{RELEASE, Time};

use crate::event::{Event, Meaning};

const NAME: &str = "tallygate";
/// The name that is proposed for the GenAI conventions. They have released none.
const DECISION: &str = "gen_ai.tool.call.decision";

pub(super) fn log_record(event: &Event, meaning: &Meaning, own: Map<String, Value>) -> Value {
    let fields = &event.fields;
    let standard = [
        ("log.record.uid", Some(event.id.as_str())),
        ("gen_ai.tool.call.decision.outcome", meaning.outcome),
        ("gen_ai.tool.name", meaning.outcome.map(|_| fields.tool_name())),
        ("gen_ai.tool.call.id", fields.named(|it| &it.call_id)),
        ("user.name", fields.named(|it| &it.person)),
        ("user.id", fields.named(|it| &it.caller)),
        ("host.name", fields.named(|it| &it.machine)),
    ];
    let standard = standard.into_iter().filter_map(|(key, text)| Some(attribute(key, text?)));
    let own = [("event".to_owned(), meaning.name.as_str().into())].into_iter().chain(own);
    let own = own.map(|(key, value)| attribute(&format!("{NAME}.{key}"), value));
    let name =
        meaning.outcome.map_or_else(|| format!("{NAME}.{}", meaning.name), |_| DECISION.into());
    let (severity, severity_text) = meaning.severity.in_otlp();

    let mut record = json!({
        "timeUnixNano": nanoseconds(event.at),
        "observedTimeUnixNano": nanoseconds(Utc::now()),
        "eventName": name,
        "severityNumber": severity,
        "severityText": severity_text,
        "body": any_value(meaning.message.as_str().into()),
    });
    record["attributes"] = standard.chain(own).collect();
    record
}

/// An `ExportLogsServiceRequest` around log records that are joined by commas.
pub(super) fn request(records: &str) -> String {
    static START: LazyLock<String> = LazyLock::new(|| {
        let resource = json!({ "attributes": [attribute("service.name", NAME)] });
        let scope = json!({ "name": NAME, "version": RELEASE });
        format!(r#"{{"resourceLogs":[{{"resource":{resource},"scopeLogs":[{{"scope":{scope}"#)
    });
    format!(r#"{},"logRecords":[{records}]}}]}}]}}"#, *START)
}

/// A time that the protocol cannot hold becomes 0, which means that it is unknown.
fn nanoseconds(at: Time) -> String {
    at.timestamp_nanos_opt().unwrap_or(0).max(0).to_string()
}

fn attribute(key: &str, value: impl Into<Value>) -> Value {
    Value::from_iter([("key", key.into()), ("value", any_value(value.into()))])
}

fn any_value(value: Value) -> Value {
    Value::from_iter([match value {
        Value::String(_) => ("stringValue", value),
        Value::Bool(_) => ("boolValue", value),
        Value::Number(number) if number.is_i64() => ("intValue", number.to_string().into()),
        Value::Array(items) => {
            let values: Value = items.into_iter().map(any_value).collect();
            ("arrayValue", Value::from_iter([("values", values)]))
        }
        other => ("stringValue", other.to_string().into()),
    }])
}
