//! What only the cache beside a log does with records: taking in its receipts, among them carries
//! and those whose bodies are gone, and telling what is then unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use tallygate_core::keyed::Totals;
use tallygate_core::record::CarryRecord;
use tallygate_core::session::{Carried, Lost};
use tallygate_core::{GateAction, Time};
use tallygate_receipts::{Kind, Receipt};

use super::cache::{Cache, Mark};
use super::records::{ANY_APPROVAL, ANY_LOSS, Filed, Record, Records, session_name};
use super::running::RunningCalls;
use super::tree::Stale;
use super::{Body, Entry};
use crate::{Session, keyed};

/// The release whose lines have no `counted` field, so that any of its calls may have counted.
const RELEASE_WITHOUT_COUNTED: &str = "0.1.0";

impl Cache {
    /// Every session whose id is still on record. The totals by key come last, as those of a
    /// session without a name, so that a store which wraps this one finds them.
    pub(super) fn sessions(&mut self) -> Result<Vec<Session>, Stale> {
        let (mut sessions, mut keyed) = (BTreeMap::new(), self.totals(&[])?);
        self.visit(0, |record| match record {
            Record::Session(filed) if !filed.session.id.is_empty() => {
                sessions.insert(filed.session.id.clone(), filed.session);
            }
            Record::Total { key, window } => drop(keyed.windows.insert(key, window)),
            _ => {}
        })?;
        for approval in self.approvals(None)? {
            if let Some(session) = sessions.get_mut(&approval.session) {
                session.approvals.0.push(approval);
            }
        }
        let mut nameless = Session::default();
        nameless.keyed = keyed;
        Ok(sessions
            .into_values()
            .chain(Some(nameless).filter(|it| *it != Session::default()))
            .collect())
    }

    /// The session without its approvals, and with only those running calls that have `call_id`.
    pub(super) fn session_for_call(&mut self, id: &str, call_id: &str) -> Result<Session, Stale> {
        let pseudonym = self.resolve(&self.keyed_pseudonym(id))?;
        let Some(Filed { session, .. }) = self.filed(&pseudonym)? else {
            return Ok(Session::default());
        };
        let all = RunningCalls::default().swap_into(session);
        let mut copy = session.clone();
        all.with_id(call_id).swap_into(&mut copy);
        all.swap_into(session);
        Ok(copy)
    }

    pub(super) fn totals(&mut self, keys: &[String]) -> Result<Totals, Stale> {
        if mem::take(&mut self.mark.losses.is_overstated) {
            let mut latest = None;
            self.visit(ANY_LOSS, |record| {
                if let Record::Session(filed) = record {
                    latest = latest.max(filed.session.keyed.lost_at);
                }
            })?;
            self.mark.losses.in_sessions = latest;
        }
        let lost_at = self.mark.losses.in_sessions.max(self.mark.losses.of_receipts());
        Ok(Totals { lost_at, ..self.windows(keys)? })
    }

    /// What has to be written down before the bodies of the session with this pseudonym go. `keys`
    /// are those that it has added to.
    pub(super) fn carry_of(
        &mut self,
        pseudonym: &str,
        keys: &BTreeSet<String>,
        now: Time,
    ) -> Result<Option<CarryRecord>, Stale> {
        let pseudonym = self.resolve(pseudonym)?;
        let mut keyed = Totals::default();
        for key in keys {
            keyed.windows.extend(self.windows(std::slice::from_ref(key))?.windows);
            self.trim();
        }
        keyed.windows.values_mut().for_each(|window| window.forget_lapsed(now));
        keyed.windows.retain(|_, window| window.end().is_some());
        Ok(self.filed(&pseudonym)?.and_then(|filed| {
            let mut record = filed.session.to_carry(now)?;
            record.known_as.clone_from(&filed.known_as);
            record.keyed = Totals { lost_at: filed.session.keyed.lost_at, ..keyed };
            Some(record)
        }))
    }

    pub(super) fn take_entry(&mut self, entry: &Entry<'_>) -> Result<(), Stale> {
        if let (Body::Config(record), Some(policy)) = (&entry.body, &entry.line.policy) {
            self.mark.policies.insert(record.project.clone(), policy.clone());
        }
        if let Body::Config(record) = &entry.body
            && let Some(release) = &record.release
        {
            self.mark.release = Mark::of_release(release);
        }
        let (Some(id), Some(on_line)) = (entry.body.session(), &entry.line.session) else {
            return Ok(());
        };
        if matches!(&entry.body, Body::Call(record) if record.shared_state.is_some()) {
            // It counts with the replicas, and its approvals are theirs.
            return Ok(());
        }
        let session = self.resolve(on_line)?;
        self.link(self.keyed_pseudonym(id), &session)?;
        if self.file(&session, entry)? {
            self.lose_keyed(&session, entry.line.at)?;
        }
        Ok(())
    }

    pub(super) fn take_carry(
        &mut self,
        on_line: &str,
        mut record: CarryRecord,
        at: Time,
    ) -> Result<(), Stale> {
        let session = self.resolve(on_line)?;
        if let Some(known_as) = record.known_as.clone()
            && self.filed(&session)?.is_none_or(|filed| filed.known_as.is_none())
        {
            self.link(known_as, &session)?;
        }
        let is_counted = !record.is_empty();
        let Totals { windows, mut lost_at } = mem::take(&mut record.keyed);
        for (key, window) in windows {
            if !keyed::is_made_with(self.key(), &key) {
                lost_at = lost_at.max(Some(at));
            }
            self.put_window(key, window);
        }
        let state = &mut self.filed_to_change(&session)?.session;
        state.resume(record);
        state.is_counted = is_counted;
        self.mark.losses.is_overstated |= state.keyed.lost_at.take().is_some();
        lost_at.map_or(Ok(()), |lost_at| self.lose_keyed(&session, lost_at))
    }

    /// Takes in a receipt whose body is gone. What that may have changed is unknown from here on.
    pub(super) fn take_bare_line(&mut self, receipt: &Receipt<'_>) -> Result<(), Stale> {
        let Some(on_line) = &receipt.session else { return Ok(()) };
        if receipt.kind == Kind::Carry {
            let mut record = CarryRecord::default();
            if receipt.body.is_some() {
                (record.state, record.shadow) = (Carried::unknown(), Carried::unknown());
                record.keyed.lost_at = Some(receipt.at);
            }
            return self.take_carry(on_line, record, receipt.at);
        }
        let session = self.resolve(on_line)?;
        if receipt.counted {
            self.lose_keyed(&session, receipt.at)?;
        }
        let filed = self.filed_to_change(&session)?;
        let may_have_closed_an_approval = match receipt.kind {
            Kind::Call if receipt.effect != Some(GateAction::Stopped) => {
                let may_count = receipt.counted || receipt.engine == RELEASE_WITHOUT_COUNTED;
                filed.session.lose(if may_count { Lost::Everything } else { Lost::ToolCounts });
                filed.session.is_counted |= receipt.counted;
                true
            }
            Kind::Outcome => {
                if filed.session.state.has_reservations() {
                    filed.session.lose(Lost::Everything);
                }
                filed.session.state.close_running_calls();
                false
            }
            kind => kind == Kind::Approval,
        };
        if may_have_closed_an_approval && mem::take(&mut filed.may_have_open_approvals) {
            self.void_approvals(|of| of == session)?;
        }
        Ok(())
    }

    /// Takes in that receipts are missing before `at`. They may have been of any session so far.
    pub(super) fn take_break(&mut self, at: Time) -> Result<(), Stale> {
        self.mark.breaks += 1;
        self.mark.losses.in_chain = self.mark.losses.in_chain.max(Some(at));
        self.void_approvals(|_| true)
    }

    /// Notes that the session may have added to some key at `at`. A later carry can clear that up.
    fn lose_keyed(&mut self, session: &str, at: Time) -> Result<(), Stale> {
        let lost_at = &mut self.filed_to_change(session)?.session.keyed.lost_at;
        *lost_at = (*lost_at).max(Some(at));
        self.mark.losses.in_sessions = self.mark.losses.in_sessions.max(Some(at));
        Ok(())
    }

    fn void_approvals(&mut self, of_session: impl Fn(&str) -> bool) -> Result<(), Stale> {
        for (session, approval) in self.approvals_from(ANY_APPROVAL + 1)? {
            if of_session(&session) {
                self.put_approval(session, approval.voided());
            }
        }
        Ok(())
    }

    /// Release 0.1.0 drew pseudonyms at random, and a key that is replaced gives new ones.
    fn link(&mut self, keyed: String, session: &str) -> Result<(), Stale> {
        if self.resolve(&keyed)? != session {
            self.put(session_name(&keyed), Record::Pointer(session.to_owned()));
            self.filed_to_change(session)?.known_as = Some(keyed);
        }
        Ok(())
    }
}
