//! A policy file as a tree in which every value remembers where it was written.

use std::ops::Range;

use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::problem::Flaw;

/// Bytes of one of the files that a policy is loaded from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) file: usize,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) data: Data,
    pub(crate) span: Span,
    /// Where its key was written, if it has one.
    pub(crate) key_span: Span,
}

/// Dates are held as text.
#[derive(Clone, Debug)]
pub(crate) enum Data {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Item>),
    /// Sorted by key, so that equal policies have equal snapshots.
    Table(Vec<(String, Item)>),
}

impl Item {
    /// Reads as much of a file as can be read, and gives its first syntax error.
    pub(crate) fn parse(file: usize, text: &str) -> (Self, Option<Flaw>) {
        let (table, errors) = DeTable::parse_recoverable(text);
        let first = errors.iter().min_by_key(|error| error.span().map(|span| span.start));
        let mut flaw = first.map(|error| {
            let message = format!("this is not valid TOML: {}", error.message());
            Flaw::syntax(span(file, error.span().unwrap_or_default()), message)
        });
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        (Self::from_toml(file, root, &mut flaw), flaw)
    }

    fn from_toml(file: usize, value: Spanned<DeValue<'_>>, flaw: &mut Option<Flaw>) -> Self {
        let at = span(file, value.span());
        let data = match value.into_inner() {
            DeValue::String(text) => Some(Data::Text(text.into_owned())),
            DeValue::Datetime(date) => Some(Data::Text(date.to_string())),
            DeValue::Boolean(truth) => Some(Data::Bool(truth)),
            DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).ok().map(Data::Int),
            DeValue::Float(n) => {
                n.as_str().parse().ok().filter(|n: &f64| n.is_finite()).map(Data::Float)
            }
            DeValue::Array(items) => Some(Data::List(
                items.into_iter().map(|v| Self::from_toml(file, v, flaw)).collect(),
            )),
            DeValue::Table(table) => Some(Data::table(table.into_iter().map(|(key, value)| {
                let key_span = span(file, key.span());
                let item = Self { key_span, ..Self::from_toml(file, value, flaw) };
                (key.into_inner().into_owned(), item)
            }))),
        };
        if data.is_none() {
            flaw.get_or_insert(Flaw::error(at, "this number is out of range"));
        }
        Self { data: data.unwrap_or(Data::Int(0)), span: at, key_span: at }
    }

    pub(crate) fn from_json(file: usize, json: &Json) -> Self {
        let data = match json {
            Json::Null => Data::Table(Vec::new()),
            Json::Bool(truth) => Data::Bool(*truth),
            Json::Number(n) => n.as_i64().map_or(Data::Float(n.as_f64().unwrap_or(0.0)), Data::Int),
            Json::String(text) => Data::Text(text.clone()),
            Json::Array(all) => Data::List(all.iter().map(|v| Self::from_json(file, v)).collect()),
            Json::Object(all) => {
                Data::table(all.iter().map(|(key, v)| (key.clone(), Self::from_json(file, v))))
            }
        };
        Self { data, span: span(file, 0..0), key_span: span(file, 0..0) }
    }

    pub(crate) fn to_json(&self) -> Json {
        match &self.data {
            Data::Bool(truth) => (*truth).into(),
            Data::Int(number) => (*number).into(),
            Data::Float(number) => (*number).into(),
            Data::Text(text) => text.as_str().into(),
            Data::List(items) => items.iter().map(Self::to_json).collect(),
            Data::Table(all) => {
                all.iter().map(|(key, item)| (key.clone(), item.to_json())).collect()
            }
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().find(|(name, _)| *name == key).map(|(_, item)| item)
    }

    /// The item at a dotted path.
    pub(crate) fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, Self::get)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Data::Table(entries) = &self.data { &entries[..] } else { &[] };
        entries.iter().map(|(key, item)| (key.as_str(), item))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    pub(crate) fn text(&self, path: &str) -> Option<&str> {
        self.at(path)?.as_text()
    }

    pub(crate) fn int(&self, path: &str) -> Option<i64> {
        if let Data::Int(number) = self.at(path)?.data { Some(number) } else { None }
    }

    pub(crate) fn flag(&self, path: &str) -> Option<bool> {
        if let Data::Bool(truth) = self.at(path)?.data { Some(truth) } else { None }
    }

    /// A verdict, a mode or a date.
    pub(crate) fn parsed<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// The list at `path`; empty if there is none.
    pub(crate) fn list(&self, path: &str) -> &[Self] {
        if let Some(Data::List(items)) = self.at(path).map(|item| &item.data) { items } else { &[] }
    }

    pub(crate) fn texts(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.list(path).iter().filter_map(Self::as_text)
    }

    /// The entries of the table at `path`; none if there is none.
    pub(crate) fn table(&self, path: &str) -> impl Iterator<Item = (&str, &Self)> + use<'_> {
        self.at(path).into_iter().flat_map(Self::entries)
    }

    /// Removes what lies at a dotted path, in every element of the lists on the way.
    pub(crate) fn remove(&mut self, path: &str) {
        match (&mut self.data, path.split_once('.')) {
            (Data::List(items), _) => items.iter_mut().for_each(|item| item.remove(path)),
            (Data::Table(entries), None) => entries.retain(|(key, _)| key != path),
            (Data::Table(entries), Some((first, rest))) => {
                let inner = entries.iter_mut().filter(|(key, _)| key == first);
                inner.for_each(|(_, item)| item.remove(rest));
            }
            _ => {}
        }
    }

    /// Lays `other` over this. Tables are merged, and lists of tables are joined with those of
    /// `other` first, each replacing any with the same `id`. Everything else is replaced.
    pub(crate) fn overlay(&mut self, other: Self) {
        let holds_tables = |items: &[Self]| items.iter().any(|i| matches!(i.data, Data::Table(_)));
        match (&mut self.data, other.data) {
            (Data::Table(own), Data::Table(theirs)) => {
                for (key, item) in theirs {
                    match own.binary_search_by(|(name, _)| name.cmp(&key)) {
                        Ok(index) => own[index].1.overlay(item),
                        Err(index) => own.insert(index, (key, item)),
                    }
                }
            }
            (Data::List(own), Data::List(theirs)) if holds_tables(own) => {
                let is_replaced = |id: &str| theirs.iter().any(|item| item.text("id") == Some(id));
                own.retain(|item| !item.text("id").is_some_and(is_replaced));
                own.splice(..0, theirs);
            }
            (_, data) => *self = Self { data, ..other },
        }
    }
}

impl Data {
    fn table(entries: impl Iterator<Item = (String, Item)>) -> Self {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Self::Table(entries)
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Bool(_) => "true or false",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Table(_) => "a table",
        }
    }
}

fn span(file: usize, bytes: Range<usize>) -> Span {
    Span { file, start: bytes.start, end: bytes.end }
}
