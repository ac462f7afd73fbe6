//! A list of constant texts, which is most of what the packs hold.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::glob::Sieve;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Texts {
    pub(crate) items: Vec<Box<str>>,
    /// That of the value which it stands for.
    pub(super) weight: usize,
    /// If they are the globs of `exposedFiles`, the names that they end in, once those were needed.
    #[serde(skip)]
    pub(crate) last_names: OnceLock<String>,
    #[serde(skip)]
    sieve: OnceLock<Option<Sieve>>,
}

impl Texts {
    pub(super) fn list(items: &[String]) -> Self {
        let weight = items.iter().map(|text| 1 + weight_of(text)).sum();
        Self {
            items: items.iter().map(|text| text.as_str().into()).collect(),
            weight,
            ..Self::default()
        }
    }

    /// A list that is only searched weighs as little as its texts in one piece.
    pub(super) fn to_search(items: &[String]) -> Self {
        Self { weight: weight_of(&items.join(" ")), ..Self::list(items) }
    }

    /// For texts that are globs.
    pub(crate) fn sieve(&self) -> Option<&Sieve> {
        self.sieve.get_or_init(|| Sieve::of(self.iter())).as_ref()
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.items.iter().map(|text| &**text)
    }
}

pub(super) fn weight_of(text: &str) -> usize {
    text.len() / 16
}
