//! The one way in which deciding learns about the world, and the record of what it learned.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A source of answers: the live machine, a receipt, or a request.
pub trait Facts {
    /// Answers the question called `name` about `subject`, which is empty if it has none.
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value>;

    /// Like [`Self::answer`], but if there is none, `work` makes it from other answers. Only the
    /// result is recorded, so those others may hold what a receipt must not.
    #[doc(hidden)]
    fn derive(&mut self, name: &str, subject: &str, work: Derivation<'_>) -> Answer<Value> {
        match self.answer(name, subject) {
            Err(NoAnswer::Unknown(_)) => {
                work(&mut Asking(&mut |name, subject| self.answer(name, subject)))
            }
            answer => answer,
        }
    }

    /// The answer, if it is already at hand and no failure. Reading it there spares a copy.
    #[doc(hidden)]
    fn at_hand(&self, _name: &str, _subject: &str) -> Option<&Value> {
        None
    }

    /// All that a caller has vouched for, asked for or not. An approval is bound to it.
    fn vouched_for(&self) -> Option<&RecordedFacts> {
        None
    }
}

/// Any source of answers under one type, which keeps [`Facts::derive`] from nesting types without end.
struct Asking<'a>(&'a mut dyn FnMut(&str, &str) -> Answer<Value>);

impl Facts for Asking<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self.0(name, subject)
    }
}

/// Works out an answer from others.
#[doc(hidden)]
pub type Derivation<'a> = &'a mut dyn FnMut(&mut dyn Facts) -> Answer<Value>;

/// A kind of question. Its name and the shape of its answer are stored, so both are permanent.
pub trait Question {
    const NAME: &'static str;
    type Answer: Serialize + DeserializeOwned;

    fn ask(facts: &mut dyn Facts, subject: &str) -> Answer<Self::Answer> {
        let read = match facts.at_hand(Self::NAME, subject) {
            Some(answer) => Self::Answer::deserialize(answer),
            None => Self::Answer::deserialize(&facts.answer(Self::NAME, subject)?),
        };
        read.map_err(|error| {
            NoAnswer::Failed(format!(
                "the fact `{}` is malformed: {error}",
                key(Self::NAME, subject)
            ))
        })
    }

    /// The stored form of an answer, for those who implement [`Facts`].
    fn reply(answer: Answer<Self::Answer>) -> Answer<Value> {
        serde_json::to_value(answer?).map_err(|error| NoAnswer::Failed(error.to_string()))
    }
}

pub type Answer<T> = Result<T, NoAnswer>;

/// Why a question has no answer. Neither case is "false".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoAnswer {
    /// It was never recorded, was erased, or is about a disk elsewhere. Holds the question's key.
    Unknown(String),
    /// It was asked, and asking failed. Holds the cause.
    Failed(String),
}

impl NoAnswer {
    pub fn unknown(name: &str, subject: &str) -> Self {
        Self::Unknown(key(name, subject))
    }
}

fn key(name: &str, subject: &str) -> String {
    if subject.is_empty() { name.to_owned() } else { [name, ":", subject].concat() }
}

/// Questions and their answers, keyed `name` or `name:subject`. A failure is `{"error": cause}`,
/// and an unknown is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecordedFacts(pub BTreeMap<String, Value>);

impl RecordedFacts {
    /// These facts and one more.
    #[must_use]
    pub fn with<Q: Question>(mut self, subject: &str, answer: Q::Answer) -> Self {
        self.record(Q::NAME, subject, &Q::reply(Ok(answer)));
        self
    }

    pub fn get(&self, name: &str, subject: &str) -> Answer<Value> {
        let key = key(name, subject);
        let Some(value) = self.0.get(&key) else { return Err(NoAnswer::Unknown(key)) };
        failure_in(value).map_or_else(|| Ok(value.clone()), |it| Err(NoAnswer::Failed(it.into())))
    }

    /// The answer as [`Facts::at_hand`] gives it.
    #[doc(hidden)]
    pub fn find(&self, name: &str, subject: &str) -> Option<&Value> {
        let value =
            if subject.is_empty() { self.0.get(name) } else { self.0.get(&key(name, subject)) };
        value.filter(|value| failure_in(value).is_none())
    }

    pub fn record(&mut self, name: &str, subject: &str, answer: &Answer<Value>) {
        let value = match answer {
            Ok(value) => value.clone(),
            Err(NoAnswer::Failed(cause)) => json!({ "error": cause }),
            Err(NoAnswer::Unknown(_)) => return,
        };
        self.0.insert(key(name, subject), value);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn failure_in(value: &Value) -> Option<&str> {
    value.as_object().filter(|fields| fields.len() == 1)?.get("error")?.as_str()
}

impl Facts for RecordedFacts {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self.get(name, subject)
    }

    fn at_hand(&self, name: &str, subject: &str) -> Option<&Value> {
        self.find(name, subject)
    }
}

impl<F: FnMut(&str, &str) -> Answer<Value>> Facts for F {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self(name, subject)
    }
}

/// Asks its source each question once, so that one decision sees one world, and keeps the answers.
pub struct Recorder<'a> {
    source: &'a mut dyn Facts,
    recorded: RecordedFacts,
}

impl<'a> Recorder<'a> {
    pub fn new(source: &'a mut dyn Facts) -> Self {
        Self { source, recorded: RecordedFacts::default() }
    }

    pub fn finish(self) -> RecordedFacts {
        self.recorded
    }

    fn once(
        &mut self,
        name: &str,
        subject: &str,
        ask: impl FnOnce(&mut dyn Facts) -> Answer<Value>,
    ) -> Answer<Value> {
        match self.recorded.get(name, subject) {
            Err(NoAnswer::Unknown(_)) => {
                let answer = ask(self.source);
                self.recorded.record(name, subject, &answer);
                answer
            }
            remembered => remembered,
        }
    }
}

impl Facts for Recorder<'_> {
    fn at_hand(&self, name: &str, subject: &str) -> Option<&Value> {
        self.recorded.find(name, subject)
    }

    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        self.once(name, subject, |source| source.answer(name, subject))
    }

    fn derive(&mut self, name: &str, subject: &str, work: Derivation<'_>) -> Answer<Value> {
        self.once(name, subject, |source| source.derive(name, subject, work))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_keeps_false_failed_and_unknown_apart() {
        let mut asked = 0;
        let mut live = |name: &str, subject: &str| {
            asked += 1;
            match subject {
                "clean" => Ok(json!(false)),
                "slow" => Err(NoAnswer::Failed("timed out".into())),
                _ => Err(NoAnswer::unknown(name, subject)),
            }
        };
        let mut recorder = Recorder::new(&mut live);
        let subjects = ["clean", "slow", "elsewhere", "clean", "slow"];
        let first = subjects.map(|subject| recorder.answer("dirty", subject));
        let stored = serde_json::to_string(&recorder.finish()).unwrap();

        assert_eq!(asked, 3);
        assert_eq!(stored, r#"{"dirty:clean":false,"dirty:slow":{"error":"timed out"}}"#);
        let mut replayed: RecordedFacts = serde_json::from_str(&stored).unwrap();
        assert_eq!(subjects.map(|subject| replayed.answer("dirty", subject)), first);
    }
}
