//! The nodes of a policy that have been needed so far. Each is decoded once, so one call pays only
//! for those that it visits, and many calls share them without a lock.

use std::sync::{Arc, OnceLock};

use super::node::Node;
use crate::arena::{Arena, At, Damaged};

const ROOTS: usize = 512;

type Slot = OnceLock<Box<Branch>>;

/// A trie on the bits of a node's position.
#[derive(Clone)]
pub(crate) struct Decoded(Arc<[Slot]>);

struct Branch {
    at: At,
    node: Result<Node, Damaged>,
    below: [Slot; 2],
}

impl Default for Decoded {
    fn default() -> Self {
        Self((0..ROOTS).map(|_| Slot::new()).collect())
    }
}

impl Decoded {
    #[inline]
    pub(crate) fn get(&self, arena: &Arena, at: At) -> Result<&Node, Damaged> {
        let (mut slot, mut rest) = (&self.0[at.offset() % ROOTS], at.offset() / ROOTS);
        loop {
            let decode = || Box::new(Branch { at, node: arena.get(at), below: Default::default() });
            let branch = slot.get_or_init(decode);
            if branch.at == at {
                return branch.node.as_ref().map_err(|_| Damaged);
            }
            (slot, rest) = (&branch.below[rest % 2], rest / 2);
        }
    }
}
