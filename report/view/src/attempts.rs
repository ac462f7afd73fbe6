//! Which call an outcome belongs to.
//!
//! An outcome bears its call's pseudonym. So does a retry, and where a host gives no call ids, so does
//! every identical call of the session.

use tallygate_core::GateAction;

use crate::body;

/// Some callers never report an outcome, so the oldest of so many identical calls makes way.
const MOST_WAITING: usize = 1000;

tallygate_core::words! {
    /// How a call turned out, as its host reported it.
    pub enum Outcome {
        Succeeded => "succeeded",
        Failed => "failed",
        /// The body that says which of the two is gone.
        Ran => "ran",
    }
}

/// What an `outcome` receipt says.
#[derive(Clone, Copy)]
pub struct Reported {
    pub outcome: Outcome,
    /// Whether the host gave its call an id.
    has_id: bool,
}

impl Reported {
    pub fn of(body: Option<&[u8]>) -> Self {
        let (outcome, has_id) = match body.and_then(body::succeeded_and_has_id) {
            Some((true, has_id)) => (Outcome::Succeeded, has_id),
            Some((false, has_id)) => (Outcome::Failed, has_id),
            None => (Outcome::Ran, false),
        };
        Self { outcome, has_id }
    }
}

/// The calls under one pseudonym that may yet have an outcome. `T` is what the reader knows each by.
pub struct Attempts<T>(Vec<(T, State)>);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// It was asked about, or it failed. If it is made again, this attempt is over.
    UntilRepeated,
    Stopped,
}

impl<T> Default for Attempts<T> {
    fn default() -> Self {
        Self(Vec::with_capacity(1))
    }
}

impl<T: Clone> Attempts<T> {
    pub fn add(&mut self, call: T, effect: GateAction) {
        let state = match effect {
            GateAction::Passed => State::Running,
            GateAction::Asked => State::UntilRepeated,
            GateAction::Stopped => State::Stopped,
        };
        self.0.retain(|(_, earlier)| state == State::Stopped || *earlier != State::UntilRepeated);
        if self.0.len() == MOST_WAITING {
            self.0.remove(0);
        }
        self.0.push((call, state));
    }

    /// The call that has turned out so: the latest that was let through, or else the latest of all.
    pub fn settle(&mut self, reported: Reported) -> Option<T> {
        let let_through = self.0.iter().rposition(|(_, state)| *state != State::Stopped);
        let (call, _) = self.0.remove(let_through.or(self.0.len().checked_sub(1))?);
        // Under one id, the others are the same call, which was judged more than once.
        self.0.retain(|(_, state)| !reported.has_id && *state != State::Stopped);
        if reported.outcome == Outcome::Failed && self.0.is_empty() {
            // Its caller may try again without asking the gate.
            self.0.push((call.clone(), State::UntilRepeated));
        }
        Some(call)
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(call, _)| call)
    }

    /// The calls that a person's answer may be about.
    pub fn stopped(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter(|(_, state)| *state == State::Stopped).map(|(call, _)| call)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome of each call in a story of events that share a pseudonym.
    fn outcomes(story: &str, has_id: bool) -> String {
        let (mut attempts, mut calls) = (Attempts::default(), Vec::new());
        for word in story.split(' ') {
            if let Ok(effect) = word.parse() {
                attempts.add(calls.len(), effect);
                calls.push("none");
            } else if let Some(call) =
                attempts.settle(Reported { outcome: word.parse().unwrap(), has_id })
            {
                calls[call] = word;
            }
        }
        calls.join(" ")
    }

    #[test]
    fn an_outcome_goes_to_one_attempt_with_or_without_an_id() {
        for (story, expected) in [
            ("succeeded passed", "none"),
            ("passed succeeded succeeded", "succeeded"),
            ("passed succeeded failed", "succeeded"),
            ("passed failed succeeded", "succeeded"),
            ("passed passed succeeded", "none succeeded"),
            ("passed succeeded passed succeeded", "succeeded succeeded"),
            ("passed failed passed succeeded succeeded", "failed succeeded"),
            ("asked asked succeeded succeeded", "none succeeded"),
            ("stopped passed stopped succeeded succeeded", "none succeeded none"),
            ("stopped succeeded", "succeeded"),
        ] {
            assert_eq!([outcomes(story, true), outcomes(story, false)], [expected; 2], "{story}");
        }
    }

    #[test]
    fn calls_that_overlap_are_one_only_if_they_share_an_id() {
        assert_eq!(outcomes("passed passed succeeded succeeded", true), "none succeeded");
        assert_eq!(outcomes("passed passed succeeded succeeded", false), "succeeded succeeded");
        assert_eq!(outcomes("passed passed failed succeeded", false), "succeeded failed");
    }
}
