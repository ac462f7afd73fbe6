//! A column of few different words, as numbers. The writer then looks each word up once in a batch.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, DictionaryArray, Int32Builder, StringArray};
use foldhash::HashMap;

/// Arrow's own builder hashes every value, while in most columns a word repeats the one before it.
#[derive(Default)]
pub(crate) struct Dictionary {
    words: Vec<String>,
    numbers: HashMap<String, usize>,
    /// The number of the latest word.
    latest: usize,
    rows: Int32Builder,
}

impl Dictionary {
    #[inline]
    pub(crate) fn push(&mut self, word: Option<&str>) -> Result<()> {
        let Some(word) = word else {
            self.rows.append_null();
            return Ok(());
        };
        if self.words.get(self.latest).is_none_or(|latest| latest != word) {
            self.latest = self.number_of(word);
        }
        self.rows.append_value(self.latest.try_into()?);
        Ok(())
    }

    fn number_of(&mut self, word: &str) -> usize {
        self.numbers.get(word).copied().unwrap_or_else(|| {
            self.numbers.insert(word.to_owned(), self.words.len());
            self.words.push(word.to_owned());
            self.words.len() - 1
        })
    }

    pub(crate) fn take(&mut self) -> Result<ArrayRef> {
        let Self { words, mut rows, .. } = std::mem::take(self);
        let words = Arc::new(StringArray::from_iter_values(words));
        Ok(Arc::new(DictionaryArray::try_new(rows.finish(), words)?))
    }
}
