//! The life of a session's evidence, and the override that suspends the evidence pack.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tallygate_core::disk::Workspace;
use tallygate_core::evidence::Ledger;
use tallygate_core::record::{ConfigRecord, OutcomeRecord, Override};
use tallygate_core::{Call, Facts, NoAnswer, Outcome, Prompt, Question, Time};
use tallygate_shell::texts_written;
use tallygate_source::SourceFacts;

use crate::disk::Disk;
use crate::{ActivePolicy, Body, Entry, Error, Gate, Session};

const LASTS: TimeDelta = TimeDelta::minutes(15);
const PHRASE: &str = "hook override";
/// An override from a terminal is filed under this session id, and holds for all.
const EVERY_SESSION: &str = "*";
const GRANTED: &str = "override";
const CLAIMED: &str = "override-claim";
const MAX_CLAIMS: usize = 8;

/// Given a prompt's id, its text if the host's records show that a person wrote it.
pub(crate) type Typed<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Where one session stands with the override.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overrides {
    until: Option<Time>,
    /// The prompts that hold the phrase, by id. The model may have written any of them.
    claims: Vec<(String, Time)>,
}

impl Overrides {
    pub(crate) fn apply(&mut self, record: &ConfigRecord) {
        let Some(Override { until, prompt, .. }) = &record.overriding else { return };
        self.claims.retain(|(claimed, _)| claimed != prompt);
        if record.change == GRANTED {
            self.until = self.until.max(Some(*until));
        } else {
            self.claims.insert(0, (prompt.clone(), *until));
            self.claims.truncate(MAX_CLAIMS);
        }
    }
}

#[doc(hidden)]
impl Session {
    pub fn ledger(&self) -> &Ledger {
        self.state.ledger()
    }

    /// The end of its override, if one holds at `now`. That of the session `*` holds for all.
    pub fn overridden_until(&self, now: Time) -> Option<Time> {
        self.overrides.until.filter(|until| now < *until)
    }
}

/// `disk`, and the answers about the source files that `call` edits by the routes of `policy`.
pub(crate) fn with_source<'a>(
    call: &'a Call,
    policy: Arc<ActivePolicy>,
    mut disk: Disk<'a>,
) -> impl Facts + 'a {
    let mut written = None;
    move |name: &str, subject: &str| {
        if !SourceFacts::covers(name) {
            return disk.answer(name, subject);
        }
        // All layers get the same answer, so the highest that sees a change says what it is.
        let forms = policy.forms(call);
        let form = forms.iter().find(|form| form.may_change_files()).or(forms.first());
        let form = form.ok_or_else(|| NoAnswer::unknown(name, subject))?;
        let written = written.get_or_insert_with(|| texts_written(form, &mut disk));
        SourceFacts::of(form).writing(written).answer(name, subject)
    }
}

#[doc(hidden)]
impl Gate {
    /// Suspends the evidence pack in every session, and returns until when.
    pub fn override_evidence(&self) -> Result<Time, Error> {
        let until = self.now() + LASTS;
        self.record_override(GRANTED, EVERY_SESSION, "", until)?;
        Ok(until)
    }

    /// Adds to an outcome's record the evidence that the policy, and its shadow, find in it.
    pub(crate) fn gather_evidence(
        &self,
        outcome: &Outcome,
        policy: &ActivePolicy,
        project: Option<&str>,
        record: &mut OutcomeRecord,
    ) {
        let mut disk = Disk::new(&outcome.call, &self.home);
        // The call has run, so the files are no longer those that it met.
        let mut facts = |name: &str, subject: &str| match name {
            Workspace::NAME if project.is_some() => disk.answer(name, subject),
            _ => Err(NoAnswer::unknown(name, subject)),
        };
        record.advance.evidence = policy.evidence_in(outcome, &mut facts);
        if let Some(Ok(shadow)) = self.shadow_of(policy, project) {
            record.shadow.evidence = shadow.evidence_in(outcome, &mut facts);
        }
    }

    /// Notes a prompt that holds the phrase. Who wrote it cannot be told until the next call.
    pub(crate) fn hear_override(&self, prompt: &Prompt) -> Result<Vec<String>, Error> {
        if !asks_for_override(&prompt.text)
            || !self.policy(&prompt.cwd).is_ok_and(|policy| policy.gathers_evidence())
        {
            return Ok(Vec::new());
        }
        let Some(id) = &prompt.id else {
            let way = if self.audience.is_local() {
                " Run `tallygate override` in your own terminal."
            } else {
                ""
            };
            return Ok(vec![format!(
                "This agent does not tell who wrote a prompt, so `{PHRASE}` does not count here.{way}"
            )]);
        };
        self.record_override(CLAIMED, &prompt.session, id, self.now() + LASTS).map(|()| Vec::new())
    }

    /// The end of the override that holds for `call`. A claim that proves a person's is granted here.
    pub(crate) fn override_for(
        &self,
        call: &Call,
        typed: Option<Typed<'_>>,
    ) -> Result<Option<Time>, Error> {
        let mut turn = self.begin()?;
        let everyone = turn.session_without_approvals(EVERY_SESSION)?;
        let session = turn.session_without_approvals(&call.session)?;
        drop(turn);
        let granted = everyone.overridden_until(call.at).max(session.overridden_until(call.at));
        let is_a_persons = |id: &str| {
            typed.and_then(|typed| typed(id)).is_some_and(|text| asks_for_override(&text))
        };
        let mut open = session
            .overrides
            .claims
            .iter()
            .filter(|(_, until)| *until > granted.unwrap_or(call.at));
        let Some((id, until)) = open.find(|(id, _)| is_a_persons(id)) else { return Ok(granted) };
        self.record_override(GRANTED, &call.session, id, *until)?;
        Ok(Some(*until))
    }

    fn record_override(
        &self,
        change: &str,
        session: &str,
        prompt: &str,
        until: Time,
    ) -> Result<(), Error> {
        let mut overriding = Override::default();
        (overriding.session, overriding.prompt, overriding.until) =
            (session.to_owned(), prompt.to_owned(), until);
        let end = until.format("%H:%M:%S UTC");
        let mut record = ConfigRecord::default();
        record.detail = match (change, session) {
            (CLAIMED, _) => {
                "a prompt asks to suspend the evidence pack; its author is not yet known".to_owned()
            }
            (_, EVERY_SESSION) => {
                format!("the evidence pack is suspended in every session until {end}")
            }
            _ => {
                format!("the person's prompt suspends the evidence pack in its session until {end}")
            }
        };
        (record.change, record.overriding) = (change.to_owned(), Some(overriding));
        (record.by, record.machine) = (self.person.clone(), self.machine.clone());
        let entry = Entry::new(Body::Config(record), self.now(), None);
        self.commit(self.begin()?, entry, None, change == GRANTED).map(drop)
    }
}

fn asks_for_override(prompt: &str) -> bool {
    prompt.lines().filter_map(|line| line.trim_start().split_at_checked(PHRASE.len())).any(
        |(start, rest)| {
            start.eq_ignore_ascii_case(PHRASE) && !rest.starts_with(char::is_alphanumeric)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_phrase_counts_only_whole_and_at_the_start_of_a_line() {
        let asks = ["hook override", "Go on.\r\nHOOK OVERRIDE: the registry is down"];
        let mentions =
            ["what does hook override do?", "hook overrides worry me", "> hook override"];
        assert_eq!(
            (asks.map(asks_for_override), mentions.map(asks_for_override)),
            ([true; 2], [false; 3])
        );
    }
}
