//! Where a what-if gets its facts: state from the session on trial, and all else from the receipt.

use serde_json::Value;
use tallygate_core::keyed::{KeyedTotal, Lookup};
use tallygate_core::session::SessionState;
use tallygate_core::{Answer, Facts, Question, RecordedFacts};

pub(super) struct Answers<'a> {
    recorded: &'a RecordedFacts,
    session: &'a mut dyn Facts,
    pub(super) asks_session: bool,
    /// The name of the last total by key that was asked for.
    pub(super) total: String,
    /// Whether such a total differed from the recorded one.
    pub(super) has_other_sums: bool,
}

impl<'a> Answers<'a> {
    pub(super) fn new(recorded: &'a RecordedFacts, session: &'a mut dyn Facts) -> Self {
        Self { recorded, session, asks_session: false, total: String::new(), has_other_sums: false }
    }
}

impl Facts for Answers<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        if !SessionState::covers(name) {
            return self.recorded.get(name, subject);
        }
        self.asks_session = true;
        let answer = self.session.answer(name, subject);
        // A total is asked for by its name, and then looked up by its key.
        match name {
            KeyedTotal::NAME => subject.clone_into(&mut self.total),
            Lookup::NAME => {
                self.has_other_sums |= answer != self.recorded.get(KeyedTotal::NAME, &self.total)
            }
            _ => {}
        }
        answer
    }

    fn at_hand(&self, name: &str, subject: &str) -> Option<&Value> {
        self.recorded.find(name, subject).filter(|_| !SessionState::covers(name))
    }
}
