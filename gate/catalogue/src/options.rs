//! The options of one entry. They stay packed as the catalogue holds them, since a command names few
//! of the many that its program has.

use std::borrow::Cow;
use std::iter;

use serde::{Deserialize, Serialize};

use crate::meaning::Meanings;

/// For each option its meanings, the length of its name, and that name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PackedOptions<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl PackedOptions<'_> {
    fn unpacked(&self) -> impl Iterator<Item = (&[u8], Meanings)> + Clone {
        let mut left = &*self.0;
        iter::from_fn(move || {
            let (meanings, rest) = left.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let name;
            (name, left) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some((name, Meanings::from_bytes(*meanings)))
        })
    }

    pub(crate) fn meanings(&self) -> impl Iterator<Item = Meanings> {
        self.unpacked().map(|(_, meanings)| meanings)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Meanings> {
        self.unpacked().find(|(listed, _)| *listed == name.as_bytes()).map(|(_, meanings)| meanings)
    }

    pub(crate) fn starting_with(
        &self,
        start: &str,
    ) -> impl Iterator<Item = (&str, Meanings)> + Clone {
        let fitting = self.unpacked().filter(move |(name, _)| name.starts_with(start.as_bytes()));
        fitting.filter_map(|(name, meanings)| Some((str::from_utf8(name).ok()?, meanings)))
    }

    pub(crate) fn extend(&mut self, options: &[(&str, Meanings)]) {
        for (name, meanings) in options {
            let length = (name.len() as u32).to_le_bytes();
            self.0.to_mut().extend([&meanings.to_bytes()[..], &length, name.as_bytes()].concat());
        }
    }

    pub(crate) fn of(options: &[(&str, Meanings)]) -> Self {
        let mut packed = Self::default();
        packed.extend(options);
        packed
    }
}
