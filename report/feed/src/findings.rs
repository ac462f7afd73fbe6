//! What is wrong with a chain: in itself, or held against what was sent of it.

use std::collections::BTreeMap;

use chrono::Utc;
use tallygate_analysis::Integrity;
use tallygate_receipts::{Head, Problem, Status, Verification};

use crate::event::{Event, Fields, Happening, Payload};
use crate::reading::Survey;

pub(crate) struct Finding {
    /// The same in every run that finds the same thing. Unless it is standing, it starts with its log's id.
    pub(crate) key: String,
    /// Whether it is a state that may end and come back, and not a thing that happened once.
    pub(crate) is_standing: bool,
    pub(crate) event: Event,
}

/// What the stores now hold of each log.
pub(crate) struct Logs<'a> {
    survey: &'a Survey,
    copies: BTreeMap<&'a str, &'a [Verification]>,
    /// Where each ends in the buckets, of which nothing is read unless it is new.
    shipped_ends: BTreeMap<&'a str, u64>,
}

impl<'a> Logs<'a> {
    pub(crate) fn of(survey: &'a Survey) -> Self {
        let logs = survey.integrity.chains().chunk_by(|a, b| a.log == b.log);
        let copies = logs.filter_map(|copies| Some((copies.first()?.log.as_deref()?, copies)));
        let mut shipped_ends = BTreeMap::new();
        for listed in survey.stores.listed() {
            let end = shipped_ends.entry(listed.log.as_str()).or_default();
            *end = listed.end.max(*end);
        }
        Self { survey, copies: copies.collect(), shipped_ends }
    }

    fn with_receipts(&self, log: &str) -> impl Iterator<Item = &'a Verification> {
        self.copies.get(log).copied().unwrap_or_default().iter().filter(|copy| copy.head.is_some())
    }

    /// How the log has ceased to hold the last receipt that was sent, if it has.
    pub(crate) fn break_with(&self, sent: &Head) -> Option<Status> {
        let ends = || self.with_receipts(&sent.log).filter_map(|copy| copy.head.as_ref());
        let shipped_end = self.shipped_ends.get(sent.log.as_str()).copied();
        if ends().map(|head| head.count).chain(shipped_end).max()? < sent.count {
            return Some(Status::Shorter);
        }
        // A copy that differs beside one that agrees is for verification to report.
        let meeting = ends().chain(self.survey.starts.get(&sent.log));
        let mut meeting = meeting.filter(|head| head.count == sent.count).peekable();
        (meeting.peek().is_some() && meeting.all(|head| head != sent)).then_some(Status::Forked)
    }

    /// A finding if what follows `sent` can no longer be sent.
    pub(crate) fn loss_after(&self, sent: &Head) -> Option<Finding> {
        if !self.copies.contains_key(sent.log.as_str()) {
            let sentence = "A log that was sent before is in none of the stores";
            return Some(Finding {
                is_standing: true,
                ..Finding::after(sent, "vanished", sentence)
            });
        }
        let first = self.with_receipts(&sent.log).map(|copy| copy.first).min()?;
        (first > sent.count).then(|| {
            let (from, to) = (sent.count, first - 1);
            let sentence = format!("Receipts {from} to {to} were removed before they were sent");
            Finding::after(sent, "unsent", &sentence)
        })
    }
}

impl Finding {
    /// The findings of verification. A problem's own text may quote the store, so it is a payload.
    pub(crate) fn all_in(integrity: &Integrity) -> impl Iterator<Item = Self> {
        let chains = integrity.chains().iter();
        chains.flat_map(|chain| chain.problems.iter().map(move |it| Self::of_problem(chain, it)))
    }

    fn of_problem(chain: &Verification, Problem { status, seq, detail, .. }: &Problem) -> Self {
        let (word, log) = (status.as_str(), chain.log.as_ref().unwrap_or(&chain.store));
        let sentence = format!("A log does not verify: {status} at receipt {seq}");
        let payload = Some(Box::new(Payload::of_problem(&chain.store, detail)));
        let fields = Fields { log: chain.log.clone(), seq: *seq, payload, ..Fields::default() };
        // A policy's problem is given at the first receipt that a run reads, which moves.
        let place =
            if detail.starts_with("the policy ") { detail.clone() } else { seq.to_string() };
        let finding = Self::new(&[log, word, &place], word, sentence, fields);
        if *status == Status::Shorter {
            // So does the end of a log that is too short, as the log grows.
            return Self { key: digest(&[log, word]), is_standing: true, ..finding };
        }
        finding
    }

    pub(crate) fn of_break(sent: &Head, status: Status) -> Self {
        let how = if status == Status::Shorter { "cut short" } else { "rewritten" };
        let sentence = format!("A log was {how} after it was sent, so all of it is sent again");
        Self::after(sent, status.as_str(), &sentence)
    }

    /// A finding that names the last receipt that was sent.
    fn after(sent: &Head, word: &'static str, sentence: &str) -> Self {
        let (log, hash) = (Some(sent.log.clone()), Some(sent.hash.clone()));
        let fields = Fields { log, seq: sent.count - 1, hash, ..Fields::default() };
        Self::new(&[&sent.hash, word], word, sentence.to_owned(), fields)
    }

    fn new(identity: &[&str], word: &'static str, sentence: String, fields: Fields) -> Self {
        let (id, happening) = (digest(identity), Happening::Chain(word, sentence));
        let event = Event { id: id.clone(), at: Utc::now(), happening, fields };
        let key = format!("{}:{id}", event.fields.log.as_deref().unwrap_or_default());
        Self { key, is_standing: false, event }
    }
}

fn digest(parts: &[&str]) -> String {
    blake3::hash(parts.join("\n").as_bytes()).to_string()
}
