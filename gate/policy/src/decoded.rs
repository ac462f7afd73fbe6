//! The records of one kind that have been needed so far. Each is decoded once, so one call pays only
//! for those that it visits, and many calls share them without a lock.

use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;

use crate::arena::{Arena, At, Damaged};

type Slot<T> = OnceLock<Box<Branch<T>>>;

/// A trie on the bits of a record's position. `ROOTS` is about the number of records in common use.
pub(crate) struct Decoded<T, const ROOTS: usize>(Arc<[Slot<T>]>);

struct Branch<T> {
    at: At,
    record: Result<T, Damaged>,
    below: [Slot<T>; 2],
}

impl<T, const ROOTS: usize> Default for Decoded<T, ROOTS> {
    fn default() -> Self {
        Self((0..ROOTS).map(|_| Slot::new()).collect())
    }
}

impl<T, const ROOTS: usize> Clone for Decoded<T, ROOTS> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: DeserializeOwned, const ROOTS: usize> Decoded<T, ROOTS> {
    #[inline]
    pub(crate) fn get(&self, arena: &Arena, at: At) -> Result<&T, Damaged> {
        let (mut slot, mut rest) = (&self.0[at.offset() % ROOTS], at.offset() / ROOTS);
        loop {
            let decode =
                || Box::new(Branch { at, record: arena.get(at), below: Default::default() });
            let branch = slot.get_or_init(decode);
            if branch.at == at {
                return branch.record.as_ref().map_err(|_| Damaged);
            }
            (slot, rest) = (&branch.below[rest % 2], rest / 2);
        }
    }
}
