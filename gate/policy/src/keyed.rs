//! Totals and rates by key, as a policy declares them.

use serde::{Deserialize, Serialize};

use crate::arena::At;
use crate::compiled::Unit;
use crate::document::Item;
use crate::problem::Flaw;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Measure {
    Total,
    Rate,
}

impl Measure {
    pub(crate) const ALL: [Self; 2] = [Self::Total, Self::Rate];

    /// The table of a contract that declares these. Expressions read them under the same name.
    pub(crate) fn table(self) -> &'static str {
        match self {
            Self::Total => "totals",
            Self::Rate => "rates",
        }
    }

    /// What receipts call one that has a key. A total and a rate may have the same `name`.
    pub(crate) fn stored_name(self, name: &str) -> String {
        match self {
            Self::Total => name.to_owned(),
            Self::Rate => format!("rate:{name}"),
        }
    }

    /// The path of those that have no key.
    pub(crate) fn in_session(self) -> &'static str {
        match self {
            Self::Total => "session.totals",
            Self::Rate => "session.rates",
        }
    }
}

/// A total or a rate, with the expression that gives a call's key.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Keyed<'a> {
    pub(crate) measure: Measure,
    pub(crate) name: &'a str,
    pub(crate) by: At,
    pub(crate) seconds: u32,
}

impl Keyed<'_> {
    /// The name by which shares and facts know it.
    pub(crate) fn name_in(self, unit: &Unit) -> String {
        unit.own_name(&self.measure.stored_name(self.name)).into_owned()
    }
}

/// One contract's entry in `totals` or `rates`.
#[derive(Clone, Copy)]
pub(crate) struct Declaration<'p> {
    pub(crate) contract: &'p str,
    pub(crate) measure: Measure,
    pub(crate) name: &'p str,
    pub(crate) item: &'p Item,
}

impl<'p> Declaration<'p> {
    pub(crate) fn all_in(contract: &'p Item) -> impl Iterator<Item = Self> {
        let id = contract.text("id").unwrap_or_default();
        Measure::ALL.into_iter().flat_map(move |measure| {
            let entries = contract.table(measure.table());
            entries.map(move |(name, item)| Self { contract: id, measure, name, item })
        })
    }

    pub(crate) fn is_keyed(&self) -> bool {
        self.item.get("by").is_some()
    }

    pub(crate) fn path(&self) -> String {
        format!("{}.{}", self.measure.table(), self.name)
    }

    pub(crate) fn how_it_is_read(&self) -> String {
        format!("it has `by`, and is read as `{}`", self.path())
    }

    /// The expression that a total adds up.
    pub(crate) fn sum(&self) -> &'p Item {
        self.item.get("sum").unwrap_or(self.item)
    }

    pub(crate) fn seconds(&self) -> u32 {
        self.item.int("window").unwrap_or(0).try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn has_the_key_of(&self, other: &Self) -> bool {
        self.item.texts("by").map(str::trim).eq(other.item.texts("by").map(str::trim))
    }

    /// What is wrong with it, alone or beside the declarations that come `earlier` in its layer.
    pub(crate) fn flaw(&self, earlier: &[Self]) -> Option<Flaw> {
        let (path, window) = (self.path(), self.item.get("window"));
        match (self.item.get("by"), window) {
            (Some(by), _) if self.item.list("by").is_empty() => {
                return Some(Flaw::error(by.span, format!("`by` of `{path}` names no key")));
            }
            (Some(by), None) => {
                let flaw =
                    Flaw::error(by.span, format!("`{path}` has `by`, and so needs `window`"));
                return Some(flaw.help("say for how long a call counts, as in `window = \"24h\"`"));
            }
            (Some(_), Some(window)) if self.item.int("window") > Some(u32::MAX.into()) => {
                return Some(Flaw::error(window.span, "a window lasts at most 136 years"));
            }
            (None, Some(window)) if self.measure == Measure::Total => {
                let flaw =
                    Flaw::error(window.span, format!("`{path}` has `window`, and so needs `by`"));
                return Some(flaw.help("for one session's calls, say `by = \"session.id\"`"));
            }
            _ => {}
        }
        let first = earlier.iter().find(|it| (it.measure, it.name) == (self.measure, self.name))?;
        let differs = match (first.is_keyed(), self.is_keyed()) {
            // A window that cannot be read has its own error.
            (true, true) if first.seconds() == 0 || self.seconds() == 0 => return None,
            (true, true) if first.seconds() != self.seconds() => "has another window",
            (true, false) => "has `by`",
            (false, true) => "has no `by`",
            _ => return None,
        };
        let message = format!("`{path}` {differs} in the contract `{}`", first.contract);
        let flaw = Flaw::error(window.unwrap_or(self.item).span, message);
        Some(flaw.help("make the two agree, or give one of them another name"))
    }
}
