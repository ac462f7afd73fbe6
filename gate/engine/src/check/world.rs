//! What a live decision has seen, kept so that it can be made again under the lock.

use std::collections::BTreeMap;

use serde_json::Value;
use tallygate_core::{Answer, Facts, NoAnswer, RecordedFacts};

/// Who answers the questions about files and git.
pub(super) enum FactSource<'a> {
    ThisMachine(&'a mut dyn Facts),
    Caller(&'a mut dyn Facts),
}

/// The slow facts, each fetched once however often the call is decided.
pub(super) struct World<'a> {
    source: FactSource<'a>,
    known: BTreeMap<(String, String), Answer<Value>>,
    /// `Some` while the lock is held. It turns true if a fact is wanted that is not in memory.
    wanted_more: Option<bool>,
}

impl<'a> World<'a> {
    pub(super) fn new(source: FactSource<'a>) -> Self {
        Self { source, known: BTreeMap::new(), wanted_more: None }
    }

    /// Runs `work` with git and the disk out of reach; `None` if it needed them.
    pub(super) fn without_fetching<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.wanted_more = Some(false);
        let result = work(self);
        (self.wanted_more.take() == Some(false)).then_some(result)
    }

    pub(super) fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        let question = (name.to_owned(), subject.to_owned());
        if let Some(wanted_more) = &mut self.wanted_more
            && !self.known.contains_key(&question)
        {
            *wanted_more = true;
            return Err(NoAnswer::unknown(name, subject));
        }
        let (FactSource::ThisMachine(facts) | FactSource::Caller(facts)) = &mut self.source;
        self.known.entry(question).or_insert_with(|| facts.answer(name, subject)).clone()
    }

    pub(super) fn is_this_machine(&self) -> bool {
        matches!(self.source, FactSource::ThisMachine(_))
    }

    /// The facts that the caller vouched for, to which an approval is bound. If the caller cannot
    /// list them all, they are those that the decision `asked` for.
    pub(super) fn vouched_for<'f>(&'f self, asked: &'f RecordedFacts) -> Option<&'f RecordedFacts> {
        match &self.source {
            FactSource::ThisMachine(_) => None,
            FactSource::Caller(facts) => Some(facts.vouched_for().unwrap_or(asked)),
        }
    }
}
