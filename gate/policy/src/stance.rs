//! What one policy file says about enforcing, told without loading it.

use tallygate_core::{Mode, text};

use crate::Source;
use crate::document::Item;
use crate::problem::closest;

/// The switches that are written out in a file. One that is broken is read as far as it can be.
#[derive(Debug, Default)]
pub struct Stance {
    /// Whether it has no key at all.
    pub is_empty: bool,
    pub mode: Option<Mode>,
    /// Each pattern in `[rules]`, and whether it is enforced.
    pub rules: Vec<(String, bool)>,
    /// What `mandate.status` says, if it is there.
    pub suspended: Option<bool>,
}

impl Stance {
    pub fn of(source: &Source) -> Self {
        let file = Item::parse(0, &text::plain(&source.text)).0;
        // A misspelt word counts as the one that it is closest to.
        let word =
            |item: &Item, known: &'static [&'static str]| closest(item.as_text()?.trim(), known);
        let mode = |item: &Item| word(item, &["observe", "enforce"])?.parse().ok();
        let rules = file.table("rules");
        let status = file.at("mandate.status").and_then(|it| word(it, &["active", "suspended"]));
        Self {
            is_empty: file.entries().next().is_none(),
            mode: file.get("mode").and_then(mode),
            rules: rules.map(|(key, it)| (key.into(), mode(it) == Some(Mode::Enforce))).collect(),
            suspended: status.map(|status| status == "suspended"),
        }
    }

    pub fn enforces(&self) -> bool {
        self.mode == Some(Mode::Enforce) || self.rules.iter().any(|(_, enforced)| *enforced)
    }

    pub fn suspends(&self) -> bool {
        self.suspended == Some(true)
    }

    pub fn stops_calls(&self) -> bool {
        self.enforces() || self.suspends()
    }
}
