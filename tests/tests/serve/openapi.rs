//! The OpenAPI document, held against what the routes really do.

use serde_json::{Value, json};

use crate::{PAYMENTS, payment, start};

fn resolved<'a>(document: &'a Value, node: &'a Value) -> &'a Value {
    node["$ref"].as_str().map_or(node, |target| document.pointer(&target[1..]).unwrap())
}

/// Stricter than JSON Schema in one way: a field that the document does not name is a fault.
fn assert_fits(document: &Value, schema: &Value, value: &Value) {
    let schema = resolved(document, schema);
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(schema["type"].to_string().contains(kind), "{value} is not {}", schema["type"]);
    assert!(schema["enum"].as_array().is_none_or(|allowed| allowed.contains(value)), "{value}");
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| assert_fits(document, &schema["items"], item));
    if let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) {
        for required in schema["required"].as_array().into_iter().flatten() {
            assert!(fields.contains_key(required.as_str().unwrap()), "no {required} in {value}");
        }
        for (name, field) in fields {
            assert_fits(
                document,
                known.get(name).unwrap_or_else(|| panic!("{name} is undocumented")),
                field,
            );
        }
    }
}

#[test]
fn every_operation_answers_as_documented_with_its_key_and_without() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    let (_, document) = service.get("/openapi.json");
    let event = payment(&sandbox, 300);
    for (template, operations) in document["paths"].as_object().unwrap() {
        let (method, operation) = operations.as_object().unwrap().iter().next().unwrap();
        let path = template.replace("{id}", event["tool_use_id"].as_str().unwrap());
        let body = match operation["operationId"].as_str().unwrap() {
            "check" | "recordOutcome" | "claudeCodeHook" => event.to_string(),
            "recordGap" => json!({ "calls": 1 }).to_string(),
            "replay" => json!({ "call": { "tool": "Read" }, "facts": {} }).to_string(),
            _ => String::new(),
        };
        let key = operation["security"][0]
            .as_object()
            .map(|s| if s.contains_key("apiKey") { "agent" } else { "person" });
        let responses = &operation["responses"];
        let keyless = if key.is_some() && responses["default"].is_object() { 401 } else { 200 };
        for (key, expected) in [(key, 200), (None, keyless)] {
            service.key = key.map(str::to_owned);
            let (status, answer) =
                service.send(&method.to_uppercase(), &path, body.as_bytes()).unwrap();
            assert_eq!(status, expected, "{path}: {answer}");
            let response = resolved(
                &document,
                responses.get(status.to_string()).unwrap_or(&responses["default"]),
            );
            let content = response["content"].as_object().unwrap().values().next().unwrap();
            assert_fits(&document, &content["schema"], &answer);
        }
        let (status, answer) =
            service.send(if method == "get" { "POST" } else { "GET" }, &path, b"").unwrap();
        assert!(status == 405 && answer["error"].is_string(), "{path}: {answer}");
    }
    assert_eq!(service.get("/v1/nothing").0, 404);
}
