//! What a live decision has seen, kept so that it can be made again under the lock.

use std::collections::BTreeMap;

use serde_json::Value;
use tallygate_core::{Answer, Facts, NoAnswer, RecordedFacts};

use crate::{Error, Gate, Session};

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

    /// The facts that the caller vouched for, to which an approval is bound. If the caller cannot
    /// list them all, they are those that the decision `asked` for.
    pub(super) fn vouched_for<'f>(&'f self, asked: &'f RecordedFacts) -> Option<&'f RecordedFacts> {
        match &self.source {
            FactSource::ThisMachine(_) => None,
            FactSource::Caller(facts) => Some(facts.vouched_for().unwrap_or(asked)),
        }
    }
}

/// The session as a decision saw it. Most calls never look.
pub(super) struct SessionView<'a> {
    gate: &'a Gate,
    id: &'a str,
    pub(super) seen: Option<Result<Session, Error>>,
}

impl<'a> SessionView<'a> {
    pub(super) fn on_demand(gate: &'a Gate, id: &'a str) -> Self {
        Self { gate, id, seen: None }
    }

    pub(super) fn get(&mut self) -> Answer<&Session> {
        let read = || self.gate.begin()?.session_without_approvals(self.id);
        let session = self.seen.get_or_insert_with(read).as_ref();
        session.map_err(|_| NoAnswer::Failed("the session's state cannot be read".into()))
    }

    pub(super) fn differs_from(&self, now: &Session) -> bool {
        matches!(&self.seen, Some(Ok(seen)) if seen.state != now.state || seen.shadow != now.shadow)
    }
}
