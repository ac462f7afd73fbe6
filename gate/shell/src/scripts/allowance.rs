//! How much a Makefile or a justfile may expand to, and which of its limits it has passed.

use std::cell::Cell;

use tallygate_core::effects::Unreadable;

use crate::walk::Walker;

const MAX_EXPANDED: usize = 4 << 20;
/// What a line, a word or a reference costs besides its text, so that empty ones are not free.
pub(super) const ITEM_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Allowance {
    spent: Cell<usize>,
    first_excess: Cell<Option<&'static str>>,
}

impl Allowance {
    /// Counts one item of this length, and tells whether it may be made.
    pub(super) fn covers(&self, bytes: usize) -> bool {
        self.spent.set(self.spent.get().saturating_add(bytes).saturating_add(ITEM_BYTES));
        if self.is_spent() {
            self.note_excess("its recipes expand to more than 4 MiB");
        }
        !self.is_spent()
    }

    pub(super) fn is_spent(&self) -> bool {
        self.spent.get() > MAX_EXPANDED
    }

    /// Notes that something was left unread.
    pub(super) fn note_excess(&self, cause: &'static str) {
        self.first_excess.set(self.first_excess.get().or(Some(cause)));
    }

    /// Call it last, so that the recipes which were found within the limits still count.
    pub(super) fn report(&self, walker: &mut Walker<'_>) {
        if let Some(cause) = self.first_excess.get() {
            walker.unreadable(Unreadable::LIMIT, cause);
        }
        // A recipe may have the file read again and again. Real ones do, so only a part is charged.
        walker.charge(self.spent.get().min(MAX_EXPANDED) / 4);
    }
}
