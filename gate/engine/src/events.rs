//! The events that need no verdict: outcomes, and the turns of a session's life.

use tallygate_core::record::{OutcomeRecord, SessionEvent, SessionRecord};
use tallygate_core::{Event, Outcome};

use crate::approval::identity_of;
use crate::{Body, Entry, Error, Gate};

#[doc(hidden)]
impl Gate {
    /// Takes note of an event, and returns warnings for the person. A call is left to
    /// [`Gate::check`].
    pub fn note(&self, event: &Event) -> Vec<String> {
        self.try_note(event).unwrap_or_else(|error| {
            self.store.missed(&format!("an outcome or a session event: {error}"));
            vec![format!("Tallygate could not record an event: {error}")]
        })
    }

    /// Like [`Gate::note`], for a caller that must know whether the event is on record.
    pub fn try_note(&self, event: &Event) -> Result<Vec<String>, Error> {
        match event {
            Event::Outcome(outcome) => self.note_outcome(outcome)?,
            Event::BatchEnd { session } => self.turn_session(session, SessionEvent::Released)?,
            Event::Prompt(prompt) => {
                self.turn_session(&prompt.session, SessionEvent::Released)?;
                return self.hear_override(prompt);
            }
            Event::SessionStart { session, cwd, cleared } => {
                let event = if *cleared { SessionEvent::Cleared } else { SessionEvent::Released };
                self.turn_session(session, event)?;
                let broken =
                    |error: Error| vec![format!("Tallygate cannot decide: {}", error.summary())];
                return Ok(self
                    .policy(cwd)
                    .map_or_else(broken, |policy| policy.warnings(self.now())));
            }
            Event::SessionEnd { session, .. } => {
                self.turn_session(session, SessionEvent::Ended)?;
                self.store.checkpoint(self.now())?;
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    fn note_outcome(&self, outcome: &Outcome) -> Result<(), Error> {
        let call = &outcome.call;
        let project = self.project_of(&call.cwd, call.started_in.as_deref());
        // A broken policy is reported on calls; what ran is recorded all the same.
        let policy = self.load_policy(project.as_deref()).ok();
        let mut record = OutcomeRecord::default();
        if let Some(policy) = &policy {
            self.gather_evidence(outcome, policy, project.as_deref(), &mut record);
        }
        let mut turn = self.begin()?;
        let teaches = !record.advance.is_empty() || !record.shadow.is_empty();
        let quiet = !teaches && policy.as_ref().is_some_and(|policy| policy.is_quiet(&call.tool));
        if quiet && !turn.session_without_approvals(&call.session)?.state.has_reservations() {
            return Ok(());
        }
        (record.session, record.call_id) = (call.session.clone(), call.id.clone());
        (record.tool, record.succeeded) = (call.tool.clone(), outcome.succeeded);

        let entry = Entry::new(Body::Outcome(record), call.at, policy.as_deref());
        self.commit(turn, entry, Some(&identity_of(call)), false).map(drop)
    }

    /// Writes a receipt only if the event changes something.
    fn turn_session(&self, id: &str, event: SessionEvent) -> Result<(), Error> {
        let mut turn = self.begin()?;
        let session = turn.session_without_approvals(id)?;
        let matters = match event {
            SessionEvent::Released => session.state.has_reservations(),
            _ => !session.id.is_empty(),
        };
        if !matters {
            return Ok(());
        }
        let body = Body::Session(SessionRecord { session: id.to_owned(), event });
        self.commit(turn, Entry::new(body, self.now(), None), None, false).map(drop)
    }
}
