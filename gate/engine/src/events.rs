//! The events that need no verdict: outcomes, and the turns of a session's life.

use tallygate_core::record::{OutcomeRecord, SessionEvent, SessionRecord};
use tallygate_core::session::CallDigests;
use tallygate_core::{Call, Event, Outcome};
use tallygate_policy::Policy;

use crate::approval::identity_of;
use crate::disk::Disk;
use crate::gate::pseudonym;
use crate::known_files::{self, Expected};
use crate::{Body, Entry, Error, Gate};

#[doc(hidden)]
impl Gate {
    /// Takes note of an event, and returns warnings for the person. A call is left to
    /// [`Gate::check`].
    pub fn note(&self, event: &Event) -> Vec<String> {
        self.try_note(event).unwrap_or_else(|error| {
            self.store.missed(&format!("an outcome or a session event: {error}"));
            vec![format!("Tallygate could not record an event: {}", self.audience.error(&error))]
        })
    }

    /// Like [`Gate::note`], for a caller that must know whether the event is on record.
    pub fn try_note(&self, event: &Event) -> Result<Vec<String>, Error> {
        match event {
            Event::Outcome(outcome) => self.note_outcome(outcome)?,
            Event::BatchEnd { session, calls } => {
                self.turn_session_for(session, SessionEvent::Released, calls)?;
            }
            Event::Prompt(prompt) => {
                self.turn_session(&prompt.session, SessionEvent::Released)?;
                return self.hear_override(prompt);
            }
            Event::SessionStart { session, cwd, cleared } => {
                let event = if *cleared { SessionEvent::Cleared } else { SessionEvent::Released };
                self.turn_session(session, event)?;
                let (audience, now) = (&self.audience, self.now());
                return Ok(match self.policy(cwd) {
                    Ok(policy) => audience.warnings(&policy.warnings(now), &policy, now),
                    Err(error) => {
                        vec![format!("Tallygate cannot decide: {}", audience.error(&error))]
                    }
                });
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
        let project = self.project_of(call.host_folder(), call.started_in.as_deref());
        // A broken policy is reported on calls; what ran is recorded all the same.
        let policy = self.load_policy(project.as_deref()).ok();
        let mut record = OutcomeRecord::default();
        if let Some(policy) = &policy {
            self.gather_evidence(outcome, policy, project.as_deref(), &mut record);
        }
        let is_on_this_disk = self.acts && project.is_some();
        let quiet = policy.as_ref().filter(|policy| policy.is_quiet(&call.tool));
        let unrecorded = quiet.filter(|_| is_on_this_disk).map(|it| self.files_of_quiet(call, it));

        let mut turn = self.begin()?;
        turn.focus_on(call);
        turn.lock_state(&call.session, &[])?;
        let (key, identity) = (turn.key()?, identity_of(call));
        let session = turn.session_without_approvals(&call.session)?;
        if is_on_this_disk {
            let on_line =
                pseudonym(&key, &[session.pseudonym.as_deref().unwrap_or_default(), &identity]);
            let expected = Some(session.files.expected(&on_line)).filter(|it| !it.is_empty());
            record.files = known_files::after(
                &key,
                expected.or(unrecorded.as_deref()).unwrap_or_default(),
                outcome,
            );
        }
        let teaches =
            !record.advance.is_empty() || !record.shadow.is_empty() || !record.files.is_empty();
        let is_open = session.has_open_call(call.id.as_deref().unwrap_or_default());
        record.digest = is_open.then(|| session.whole_digest(CallDigests::of(&key, call).outcome));
        if quiet.is_some() && !teaches && !is_open && !session.state.has_reservations() {
            return Ok(());
        }
        (record.session, record.call_id) = (call.session.clone(), call.id.clone());
        (record.tool, record.succeeded) = (call.tool.clone(), outcome.succeeded);
        record.interrupted = outcome.was_cut_short();
        record.caller.clone_from(&call.caller);

        let entry = Entry::new(Body::Outcome(record), call.at, policy.as_deref());
        // A power cut must not make a call that has run free to retry.
        self.commit(turn, entry, Some(&identity), is_open).map(drop)
    }

    fn files_of_quiet(&self, call: &Call, policy: &Policy) -> Vec<Expected> {
        let mut disk = Disk::new(call, &self.home);
        // By now a shell may be in another folder than the one that it started in.
        let form = policy.forms(call).pop().filter(|form| form.family != "command");
        let effects = form.map(|form| tallygate_shell::effects_of(&form, &[], &mut disk));
        known_files::expected_of_quiet(&effects.unwrap_or_default(), &mut disk)
    }

    fn turn_session(&self, id: &str, event: SessionEvent) -> Result<(), Error> {
        self.turn_session_for(id, event, &[])
    }

    /// Writes a receipt only if the event changes something. If `listed` has ids, it leaves the
    /// waiting calls that have others alone.
    fn turn_session_for(
        &self,
        id: &str,
        event: SessionEvent,
        listed: &[String],
    ) -> Result<(), Error> {
        let mut turn = self.begin()?;
        let session = turn.session_without_approvals(id)?;
        let is_over =
            |id: &&str| listed.is_empty() || id.is_empty() || listed.iter().any(|it| it == id);
        let mut calls: Vec<String> =
            session.state.waiting_ids().filter(is_over).map(str::to_owned).collect();
        let matters = match event {
            SessionEvent::Released => !calls.is_empty(),
            _ => !session.id.is_empty(),
        };
        if !matters {
            return Ok(());
        }
        if listed.is_empty() {
            calls.clear();
        }
        let body = Body::Session(SessionRecord { session: id.to_owned(), event, calls });
        self.commit(turn, Entry::new(body, self.now(), None), None, false).map(drop)
    }
}
