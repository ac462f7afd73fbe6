//! JSON as hosts write it.

use std::collections::BTreeSet;
use std::fmt;

use jsonc_parser::ParseOptions;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, SeqAccess, Visitor};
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
pub(crate) struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::<String>::new();
        while let Some((key, Self)) = fields.next_entry()? {
            if let Some(key) = seen.replace(key) {
                let key = text::one_line(&key, 80);
                return Err(Error::custom(format!("it holds the key `{key}` twice")));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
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
    use super::{has_more_values, parse};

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
