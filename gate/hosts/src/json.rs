//! JSON as hosts write it.

use std::fmt;

use jsonc_parser::ParseOptions;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};
use tallygate_core::text;

pub(crate) const BOM: &str = "\u{feff}";

/// JSON with none of the liberties that the parser of settings takes by default.
pub const PLAIN_JSON: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Parses `text`, which may start with a BOM and hold half of a surrogate pair. JavaScript writes
/// such halves when it cuts a string, and turns them into U+FFFD when it uses one.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    serde_json::from_str(text).or_else(|error| match without_lone_surrogates(text) {
        Some(mended) => serde_json::from_slice(&mended),
        None => Err(error),
    })
}

/// Whether `text` holds over `limit` values, of which each costs far more memory than its bytes.
pub(crate) fn has_more_values(text: &str, limit: usize) -> bool {
    let (mut in_string, mut escaped) = (false, false);
    let mut starts = text.bytes().filter(|byte| {
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    });
    text.len() > limit && starts.nth(limit).is_some()
}

/// Any JSON in which no object repeats a key. Parsers differ on which of the two counts, so a tool
/// might be given what was not judged.
pub(crate) struct UniqueKeys(pub(crate) Value);

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(RefusingRepeats).map(Self)
    }
}

/// serde_json reads an object with this key as the JSON in its value, so a receipt would read back as
/// another call.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

struct RefusingRepeats;

impl<'de> Visitor<'de> for RefusingRepeats {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, UniqueKeys(value))) = fields.next_entry::<String, _>()? {
            if key == RESERVED_KEY {
                return Err(Error::custom(format!("it holds the reserved key `{key}`")));
            }
            match object.entry(key) {
                Entry::Vacant(place) => _ = place.insert(value),
                Entry::Occupied(earlier) => {
                    let key = text::one_line(earlier.key(), 80);
                    return Err(Error::custom(format!("it holds the key `{key}` twice")));
                }
            }
        }
        Ok(object.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(UniqueKeys(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}

/// `text` with U+FFFD for each half of a surrogate pair, or `None` if it has no such half. Every
/// byte keeps its place.
pub fn without_lone_surrogates(text: &str) -> Option<Vec<u8>> {
    const ESCAPE: usize = r"\u0000".len();
    let unit_at = |at: usize| {
        let digits = text.get(at..at + ESCAPE)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = None;
    let mut at = 0;
    while let Some(rest) = text.as_bytes().get(at..) {
        let Some(distance) = memchr::memchr(b'\\', rest) else { break };
        at += distance;
        at += match (unit_at(at), unit_at(at + ESCAPE)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE,
            (Some(0xD800..=0xDFFF), _) => {
                let bytes = mended.get_or_insert_with(|| text.as_bytes().to_vec());
                bytes[at..at + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
            _ => 2,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_as_usual_unless_a_key_is_repeated_or_reserved() {
        let text = r#"{"z": [1, -2, 0.1, 1e99, true, null], "a": {"z": "\n", "": {}}}"#;
        let (UniqueKeys(value), usual): (_, Value) = (parse(text).unwrap(), parse(text).unwrap());
        assert_eq!(value.to_string(), usual.to_string());
        let cause = |text: &str| parse::<UniqueKeys>(text).err().unwrap().to_string();
        assert!(cause(r#"[{"a": 1, "\u0061": 1}]"#).contains("the key `a` twice"));
        let reserved = format!(r#"{{"{RESERVED_KEY}": "7"}}"#);
        assert_eq!(parse::<Value>(&reserved).unwrap(), 7);
        assert!(cause(&reserved).contains("reserved key"));
    }

    #[test]
    fn punctuation_in_strings_is_no_value() {
        let text = r#"["a,\",[{", "\\", {"b": 1}]"#;
        assert!(has_more_values(text, 3) && !has_more_values(text, 4));
    }

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        let text: String = parse(r#""\ud83d \ud83d\ude00 \ude00 \\ud83d é\ud83d""#).unwrap();
        assert_eq!(text, "\u{fffd} 😀 \u{fffd} \\ud83d é\u{fffd}");
        assert!(parse::<String>(r#""\ud83d\"#).is_err());
    }
}
