//! Small numbers in place of names, so that counting a call allocates nothing.

use std::borrow::Borrow;
use std::hash::Hash;

use foldhash::HashMap;

/// A value for each name, which is also reached by the number that the name was given.
pub(crate) struct Numbered<K, V = ()> {
    numbers: HashMap<K, usize>,
    pub(crate) entries: Vec<(K, V)>,
}

impl<K, V> Default for Numbered<K, V> {
    fn default() -> Self {
        Self { numbers: HashMap::default(), entries: Vec::new() }
    }
}

impl<K: Hash + Eq + Clone, V: Default> Numbered<K, V> {
    pub(crate) fn number<Q>(&mut self, name: &Q) -> usize
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        self.numbers.insert(name.to_owned(), self.entries.len());
        self.entries.push((name.to_owned(), V::default()));
        self.entries.len() - 1
    }

    /// This table's number for each name of `other`, in the order of `other`'s numbers.
    pub(super) fn adopt(&mut self, other: &Numbered<K>) -> Vec<usize> {
        other.entries.iter().map(|(name, ())| self.number::<K>(name)).collect()
    }

    pub(super) fn name(&self, number: usize) -> &K {
        &self.entries[number].0
    }

    pub(super) fn value(&mut self, number: usize) -> &mut V {
        &mut self.entries[number].1
    }
}
