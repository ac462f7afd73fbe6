//! JSON-RPC messages, read only as far as the gate needs, so that the rest stays as it was written.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The messages on one line: one, or a batch.
pub(super) struct Line<'a> {
    pub(super) messages: Vec<&'a RawValue>,
    pub(super) is_batch: bool,
}

impl<'a> Line<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        // White space to JSON, but the end of a message to a server with universal newlines.
        if bytes.contains(&b'\r') {
            return Err(serde::de::Error::custom("it has a carriage return inside"));
        }
        Ok(match bytes.first() {
            None => Self { messages: Vec::new(), is_batch: false },
            Some(b'[') => Self { messages: serde_json::from_slice(bytes)?, is_batch: true },
            Some(_) => Self { messages: vec![serde_json::from_slice(bytes)?], is_batch: false },
        })
    }
}

/// An object's fields in their order, repeated ones included.
#[derive(Default)]
pub(super) struct Fields<'a> {
    list: Vec<(String, &'a RawValue)>,
    /// False if the text was no object, or stopped being one.
    pub(super) whole: bool,
}

impl<'a> Fields<'a> {
    /// As many as can be read, so that even a message that was cut off shows its id.
    pub(super) fn of(text: &'a [u8]) -> Self {
        let mut fields = Self::default();
        fields.whole =
            serde_json::Deserializer::from_slice(text).deserialize_map(&mut fields).is_ok();
        fields
    }

    /// In any letter case, as servers written in Go read them.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &'a RawValue> {
        self.list.iter().filter(move |(key, _)| folded(key) == name).map(|(_, value)| *value)
    }

    pub(super) fn value(&self, name: &str) -> Option<Value> {
        tallygate_hosts::read_json(self.all(name).next()?.get().as_bytes()).ok()
    }

    /// Whether any server could take this for a request with that method.
    pub(super) fn has_method(&self, method: &str) -> bool {
        self.all("method")
            .any(|raw| serde_json::from_str::<String>(raw.get()).is_ok_and(|name| name == method))
    }

    /// The tool and the arguments of a `tools/call`, if they can only be read one way.
    pub(super) fn tool_call(&self) -> Result<(String, Value), String> {
        self.check_unique(folded)?;
        let params =
            Fields::of(self.all("params").next().ok_or("it has no `params`")?.get().as_bytes());
        params.check_unique(folded)?;
        let name = params.value("name").and_then(|name| Some(name.as_str()?.to_owned()));
        let name = name.ok_or("`params.name` is missing or is not text")?;
        let Some(raw) = params.all("arguments").find(|raw| raw.get() != "null") else {
            return Ok((name, json!({})));
        };
        // Parsed first, since that limits the depth.
        let arguments =
            tallygate_hosts::read_json(raw.get().as_bytes()).map_err(|error| error.to_string())?;
        check_nested(raw)?;
        if arguments.is_object() {
            Ok((name, arguments))
        } else {
            Err("`params.arguments` is not an object".into())
        }
    }

    /// Parsers differ on which of two equal keys counts, so the server might run what was not judged.
    fn check_unique(&self, spelling: fn(&str) -> String) -> Result<(), String> {
        let mut seen = HashSet::new();
        match self.list.iter().find(|(key, _)| !seen.insert(spelling(key))) {
            Some((key, _)) => Err(format!("it holds the key `{key}` twice")),
            None if self.whole => Ok(()),
            None => Err("a part of it is not a readable object".into()),
        }
    }
}

fn check_nested(value: &RawValue) -> Result<(), String> {
    let inner: Vec<&RawValue> = match value.get().as_bytes() {
        object @ [b'{', ..] => {
            let fields = Fields::of(object);
            fields.check_unique(str::to_owned)?;
            fields.list.into_iter().map(|(_, value)| value).collect()
        }
        list @ [b'[', ..] => serde_json::from_slice(list).map_err(|error| error.to_string())?,
        _ => return Ok(()),
    };
    inner.into_iter().try_for_each(check_nested)
}

fn folded(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

impl<'a> Visitor<'a> for &mut Fields<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(field) = map.next_entry()? {
            self.list.push(field);
        }
        Ok(())
    }
}

/// A response to the request with this `id`, which is repeated exactly as it was written.
pub(super) fn response(id: Option<&RawValue>, field: &str, content: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"{field}":{content}}}"#, id.map_or("null", RawValue::get))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(params: &str) -> Result<(String, Value), String> {
        Fields::of(format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#).as_bytes())
            .tool_call()
    }

    #[test]
    fn arguments_are_optional() {
        for params in [r#"{"name":"a"}"#, r#"{"name":"a","arguments":null}"#] {
            assert_eq!(read(params), Ok(("a".into(), json!({}))));
        }
    }

    #[test]
    fn a_call_that_servers_could_read_differently_is_refused() {
        for params in [
            r#"{"name":"a","name":"b"}"#,
            r#"{"name":"a","Name":"b"}"#,
            r#"{"name":"a","arguments":{"to":[{"x":1,"\u0078":2}]}}"#,
        ] {
            assert!(read(params).unwrap_err().contains("twice"), "{params}");
        }
    }

    #[test]
    fn a_method_is_found_however_it_is_written() {
        assert!(
            Fields::of(br#"{"method":"ping","Method":"tools\/call"}"#).has_method("tools/call")
        );
    }

    #[test]
    fn a_message_that_is_cut_off_still_shows_its_id() {
        let fields = Fields::of(br#"{"id":7,"params":{"na"#);
        assert_eq!((fields.whole, fields.value("id")), (false, Some(json!(7))));
    }
}
