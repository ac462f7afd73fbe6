//! Stepping through JSON as the gate writes it: with no white space, and its keys in a known order.
//!
//! Every step gives `None` for anything else. Escapes, numbers and typed values go to `serde_json`.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};
use tallygate_core::text::split_plain_string;

/// Deeper values are left to `serde_json`, which has a limit of its own.
const DEEPEST: u8 = 32;
/// `serde_json` gives a meaning to keys that start like this.
const RESERVED: &str = "$serde_json";
/// Most objects have no more fields, and so need not grow.
const FEW_FIELDS: usize = 7;

/// The unread part of a body.
pub(super) struct Cursor<'a>(pub(super) &'a str);

impl<'a> Cursor<'a> {
    /// Moves past `text`, if that comes next.
    #[inline(always)]
    pub(super) fn takes(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text).inspect(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub(super) fn past(&mut self, text: &str) -> Option<&mut Self> {
        self.takes(text).then_some(self)
    }

    /// What `read` makes of the value behind `key`, or the default if another key comes next.
    #[inline(always)]
    pub(super) fn optional<T: Default>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if self.takes(key) { read(self) } else { Some(T::default()) }
    }

    pub(super) fn typed<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = Deserializer::from_str(self.0).into_iter();
        let value = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(value)
    }

    #[inline(always)]
    pub(super) fn text(&mut self) -> Option<Cow<'a, str>> {
        self.plain_text().map(Cow::Borrowed).or_else(|| self.typed().map(Cow::Owned))
    }

    pub(super) fn string(&mut self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    pub(super) fn some_string(&mut self) -> Option<Option<String>> {
        self.string().map(Some)
    }

    /// Moves only if a string without escapes comes next.
    #[inline(always)]
    fn plain_text(&mut self) -> Option<&'a str> {
        let (text, rest) = split_plain_string(self.0.strip_prefix('"')?)?;
        self.0 = rest;
        Some(text)
    }

    /// Hands each field of an object to `keep`.
    pub(super) fn fields(&mut self, keep: impl FnMut(String, Value)) -> Option<()> {
        self.past("{")?.fields_at(0, keep)
    }

    pub(super) fn value(&mut self) -> Option<Value> {
        self.value_at(0)
    }

    /// The text of the next value, which is checked and not built.
    pub(super) fn unparsed(&mut self) -> Option<&'a str> {
        let start = self.0;
        self.skip_at(0)?;
        start.get(..start.len() - self.0.len())
    }

    fn value_at(&mut self, depth: u8) -> Option<Value> {
        if let Some(text) = self.plain_text() {
            Some(text.into())
        } else if self.takes("{") {
            let mut fields = Map::with_capacity(FEW_FIELDS);
            self.fields_at(depth, |key, value| drop(fields.insert(key, value)))?;
            Some(fields.into())
        } else if self.takes("[") {
            let mut items = Vec::new();
            self.each("]", depth, |rest| rest.value_at(depth + 1).map(|item| items.push(item)))?;
            Some(Value::Array(items))
        } else {
            self.scalar()
        }
    }

    fn fields_at(&mut self, depth: u8, mut keep: impl FnMut(String, Value)) -> Option<()> {
        self.each("}", depth, |rest| {
            let key = rest.string().filter(|key| !key.starts_with(RESERVED))?;
            rest.past(":")?.value_at(depth + 1).map(|value| keep(key, value))
        })
    }

    #[inline(always)]
    fn skip_at(&mut self, depth: u8) -> Option<()> {
        if self.plain_text().is_some() { Some(()) } else { self.skip_other_at(depth) }
    }

    fn skip_other_at(&mut self, depth: u8) -> Option<()> {
        if self.takes("{") {
            self.each("}", depth, |rest| {
                rest.text()?;
                rest.past(":")?.skip_at(depth + 1)
            })
        } else if self.takes("[") {
            self.each("]", depth, |rest| rest.skip_at(depth + 1))
        } else {
            self.scalar().map(|IgnoredAny| ())
        }
    }

    /// White space could hide a value that is no scalar, and so is too deep.
    fn scalar<T: Deserialize<'a>>(&mut self) -> Option<T> {
        self.0.bytes().next().filter(u8::is_ascii_graphic).and_then(|_| self.typed())
    }

    /// Has `item` read each item of a list or an object, up to and with its `end`.
    #[inline(always)]
    fn each(
        &mut self,
        end: &str,
        depth: u8,
        mut item: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let mut has_more = depth < DEEPEST && !self.0.starts_with(end);
        while has_more {
            item(self)?;
            has_more = self.takes(",");
        }
        self.past(end).map(drop)
    }
}
