//! The policy format for editors.

use serde_json::{Map, Value, json};

use super::{Key, Shape, policy_keys};

/// The JSON Schema of a policy file.
pub fn json_schema() -> Value {
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Tallygate policy",
    });
    extend(&mut schema, table(&[&policy_keys()]));
    schema
}

fn table(groups: &[&[Key]]) -> Value {
    let keys = || groups.iter().copied().flatten();
    let described = |key: &Key| {
        let mut schema = json!({ "description": key.about });
        extend(&mut schema, schema_of(key.shape));
        (key.name.to_owned(), schema)
    };
    let properties: Map<String, Value> = keys().map(described).collect();
    let mut schema = json!({ "type": "object", "additionalProperties": false });
    let required: Vec<&str> = keys().filter(|key| key.required).map(|key| key.name).collect();
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema["properties"] = properties.into();
    schema
}

fn schema_of(shape: Shape) -> Value {
    match shape {
        Shape::Any => json!({}),
        Shape::Bool => json!({ "type": "boolean" }),
        Shape::Count => json!({ "type": "integer", "minimum": 0 }),
        Shape::Number => json!({ "type": "number" }),
        Shape::Text | Shape::Name | Shape::Date => json!({ "type": "string" }),
        Shape::Expression => json!({ "type": ["string", "number", "boolean"] }),
        Shape::Duration => json!({ "type": ["string", "integer"] }),
        Shape::Word(words) => json!({ "enum": words }),
        Shape::List(each) => json!({ "type": "array", "items": schema_of(*each) }),
        Shape::Several(each) => {
            json!({ "anyOf": [schema_of(*each), schema_of(Shape::List(each))] })
        }
        Shape::Table(groups) => table(groups),
        Shape::Map(each) => json!({ "type": "object", "additionalProperties": schema_of(*each) }),
        Shape::Short(groups) | Shape::Bare(groups) => {
            let bare = groups.iter().copied().flatten().take(1).map(|key| schema_of(key.shape));
            json!({ "anyOf": bare.chain([table(groups)]).collect::<Value>() })
        }
    }
}

fn extend(schema: &mut Value, more: Value) {
    if let (Some(schema), Value::Object(more)) = (schema.as_object_mut(), more) {
        schema.extend(more);
    }
}
