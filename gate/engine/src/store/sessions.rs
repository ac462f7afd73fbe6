//! Sessions and their approvals as records of the cache, folded from the log's receipts.
//!
//! A session is filed under its pseudonym, because that is all a chain line says of it once the body
//! is gone. Each approval is a record of its own, so a call costs the same however many there are.

use std::mem;

use serde::{Deserialize, Serialize};
use tallygate_core::record::{CarryRecord, Settlement};
use tallygate_core::session::{Carried, Lost};
use tallygate_core::{Call, GateAction, Time};
use tallygate_receipts::{Kind, Receipt};

use super::cache::{Cache, Mark};
use super::tree::{Name, Rank, Stale, name_of};
use super::{Body, Entry};
use crate::gate::pseudonym;
use crate::{Approval, Session};

/// The release whose lines have no `counted` field, so that any of its calls may have counted.
const RELEASE_WITHOUT_COUNTED: &str = "0.1.0";

/// Only approvals have a rank. An open one ranks by its expiry, and so above the closed ones.
const ANY_APPROVAL: Rank = 1;

#[derive(Serialize, Deserialize)]
pub(super) enum Record {
    Session(Box<Filed>),
    Approval {
        session: String,
        approval: Box<Approval>,
    },
    /// The pseudonym of a session, or the id of an approval.
    Pointer(String),
}

/// A session without its approvals.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Filed {
    session: Session,
    /// The pseudonym derived from the session's id, if its chain lines carry a different one.
    known_as: Option<String>,
    /// How many of the log's breaks are reflected in it.
    breaks: u32,
    has_approvals: bool,
    may_have_open_approvals: bool,
}

impl Record {
    pub(super) fn rank(&self) -> Rank {
        match self {
            Self::Approval { approval, .. } => approval.open_until().map_or(ANY_APPROVAL, rank_at),
            _ => 0,
        }
    }
}

fn rank_at(time: Time) -> Rank {
    time.timestamp().max(0).cast_unsigned() + ANY_APPROVAL + 1
}

pub(super) fn session_pseudonym(key: &[u8; 32], id: &str) -> String {
    pseudonym(key, &["session", id])
}

fn name(parts: &[&str]) -> Name {
    name_of(parts.join("\0").as_bytes())
}

/// Looking up sessions and approvals.
impl Cache {
    /// The pseudonym for a session's first receipt. Its id gives it again after an erasure.
    pub(super) fn keyed_pseudonym(&self, id: &str) -> String {
        session_pseudonym(&self.key, id)
    }

    pub(super) fn session_without_approvals(&mut self, id: &str) -> Result<Session, Stale> {
        let pseudonym = self.resolve(&self.keyed_pseudonym(id))?;
        Ok(self.filed(&pseudonym)?.map(|filed| filed.session.clone()).unwrap_or_default())
    }

    pub(super) fn session(&mut self, id: &str) -> Result<Session, Stale> {
        let mut session = self.session_without_approvals(id)?;
        let pseudonym = session.pseudonym.clone().unwrap_or_default();
        if self.filed(&pseudonym)?.is_some_and(|filed| filed.has_approvals) {
            session.approvals.0 = self.approvals(None)?;
            session.approvals.0.retain(|approval| approval.session == id);
        }
        Ok(session)
    }

    /// Every session whose id is still on record.
    pub(super) fn sessions(&mut self) -> Result<Vec<Session>, Stale> {
        let mut sessions = std::collections::BTreeMap::new();
        self.visit(0, |record| {
            if let Record::Session(filed) = record
                && !filed.session.id.is_empty()
            {
                sessions.insert(filed.session.id.clone(), filed.session);
            }
        })?;
        for approval in self.approvals(None)? {
            if let Some(session) = sessions.get_mut(&approval.session) {
                session.approvals.0.push(approval);
            }
        }
        Ok(sessions.into_values().collect())
    }

    /// Every approval, or at least those that are open at some time. The oldest comes first.
    pub(super) fn approvals(&mut self, open_at: Option<Time>) -> Result<Vec<Approval>, Stale> {
        let found = self.approvals_from(open_at.map_or(ANY_APPROVAL, rank_at))?;
        let mut approvals: Vec<_> = found.into_iter().map(|(_, approval)| approval).collect();
        approvals.sort_by_key(|approval| approval.staged);
        Ok(approvals)
    }

    /// The first approval that was closed under the call's id, and the latest with its digest.
    pub(super) fn approvals_for(
        &mut self,
        call: &Call,
        digest: &str,
    ) -> Result<Vec<Approval>, Stale> {
        let session = self.resolve(&self.keyed_pseudonym(&call.session))?;
        let closed = call.id.iter().map(|id| name(&["closed", &session, id]));
        let mut approvals = Vec::new();
        for pointer in closed.chain([name(&["digest", digest])]) {
            if let Some(id) = self.pointer(&pointer)? {
                approvals.extend(self.approval(&session, &id)?);
            }
        }
        Ok(approvals)
    }

    /// What has to be written down before the bodies of the session with this pseudonym go.
    pub(super) fn carry_of(
        &mut self,
        pseudonym: &str,
        now: Time,
    ) -> Result<Option<CarryRecord>, Stale> {
        let pseudonym = self.resolve(pseudonym)?;
        Ok(self.filed(&pseudonym)?.and_then(|filed| {
            let mut record = filed.session.to_carry(now)?;
            record.known_as.clone_from(&filed.known_as);
            Some(record)
        }))
    }

    fn approvals_from(&mut self, rank: Rank) -> Result<Vec<(String, Approval)>, Stale> {
        let mut found = Vec::new();
        self.visit(rank, |record| {
            if let Record::Approval { session, approval } = record {
                found.push((session, *approval));
            }
        })?;
        Ok(found)
    }

    fn approval(&mut self, session: &str, id: &str) -> Result<Option<Approval>, Stale> {
        Ok(match self.get(&name(&["approval", session, id]))? {
            Some(Record::Approval { approval, .. }) => Some(Approval::clone(approval)),
            _ => None,
        })
    }

    fn pointer(&mut self, name: &Name) -> Result<Option<String>, Stale> {
        Ok(match self.get(name)? {
            Some(Record::Pointer(target)) => Some(target.clone()),
            _ => None,
        })
    }

    /// The pseudonym under which a session is filed.
    fn resolve(&mut self, pseudonym: &str) -> Result<String, Stale> {
        Ok(self.pointer(&name(&[pseudonym]))?.unwrap_or_else(|| pseudonym.to_owned()))
    }

    fn filed(&mut self, pseudonym: &str) -> Result<Option<&mut Filed>, Stale> {
        let breaks = self.mark.breaks;
        let Some(Record::Session(filed)) = self.get(&name(&[pseudonym]))? else { return Ok(None) };
        if mem::replace(&mut filed.breaks, breaks) < breaks {
            filed.session.lose(Lost::Everything);
        }
        Ok(Some(filed))
    }
}

/// Updating sessions and approvals from receipts.
impl Cache {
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
        let session = self.resolve(on_line)?;
        self.link(self.keyed_pseudonym(id), &session)?;
        let touched = approval_named_by(&entry.body).map(|id| self.approval(&session, id));
        let touched = touched.transpose()?.flatten();
        let was_closed = touched.as_ref().is_some_and(|approval| approval.open_until().is_none());

        let filed = self.filed_to_change(&session)?;
        filed.session.approvals.0.extend(touched);
        filed.session.apply(entry);
        let Some(approval) = filed.session.approvals.0.pop() else { return Ok(()) };
        filed.has_approvals = true;
        filed.may_have_open_approvals |= approval.open_until().is_some();
        if approval_named_by(&entry.body).is_none() {
            self.put(name(&["digest", &approval.digest]), Record::Pointer(approval.id.clone()));
        } else if approval.open_until().is_none() {
            // A retry adds at most one id, and the earlier ones are already filed.
            let unfiled = if was_closed { 1 } else { usize::MAX };
            for call_id in approval.call_ids.iter().rev().take(unfiled) {
                let closed = name(&["closed", &session, call_id]);
                if self.pointer(&closed)?.is_none() {
                    self.put(closed, Record::Pointer(approval.id.clone()));
                }
            }
        }
        self.put_approval(session, approval);
        Ok(())
    }

    pub(super) fn take_carry(&mut self, on_line: &str, record: CarryRecord) -> Result<(), Stale> {
        let session = self.resolve(on_line)?;
        if let Some(known_as) = record.known_as.clone()
            && self.filed(&session)?.is_none_or(|filed| filed.known_as.is_none())
        {
            self.link(known_as, &session)?;
        }
        self.filed_to_change(&session)?.session.resume(record);
        Ok(())
    }

    /// Takes in a receipt whose body is gone. What that may have changed is unknown from here on.
    pub(super) fn take_bare_line(&mut self, receipt: &Receipt<'_>) -> Result<(), Stale> {
        let Some(on_line) = &receipt.session else { return Ok(()) };
        let session = self.resolve(on_line)?;
        let filed = self.filed_to_change(&session)?;
        let may_have_closed_an_approval = match receipt.kind {
            Kind::Call if receipt.effect != Some(GateAction::Stopped) => {
                let may_count = receipt.counted || receipt.engine == RELEASE_WITHOUT_COUNTED;
                filed.session.lose(if may_count { Lost::Everything } else { Lost::ToolCounts });
                filed.session.is_counted |= receipt.counted;
                true
            }
            Kind::Outcome if filed.session.state.has_reservations() => {
                filed.session.lose(Lost::Everything);
                false
            }
            Kind::Carry => {
                let mut record = CarryRecord::default();
                if receipt.body.is_some() {
                    (record.state, record.shadow) = (Carried::unknown(), Carried::unknown());
                }
                filed.session.resume(record);
                false
            }
            kind => kind == Kind::Approval,
        };
        if may_have_closed_an_approval && mem::take(&mut filed.may_have_open_approvals) {
            self.void_approvals(|of| of == session)?;
        }
        Ok(())
    }

    /// Takes in that receipts are missing here. They may have been of any session so far.
    pub(super) fn take_break(&mut self) -> Result<(), Stale> {
        self.mark.breaks += 1;
        self.void_approvals(|_| true)
    }

    fn void_approvals(&mut self, of_session: impl Fn(&str) -> bool) -> Result<(), Stale> {
        for (session, approval) in self.approvals_from(ANY_APPROVAL + 1)? {
            if of_session(&session) {
                self.put_approval(session, approval.voided());
            }
        }
        Ok(())
    }

    fn put_approval(&mut self, session: String, approval: Approval) {
        let name = name(&["approval", &session, &approval.id]);
        self.put(name, Record::Approval { session, approval: Box::new(approval) });
    }

    /// Release 0.1.0 drew pseudonyms at random, and a key that is replaced gives new ones.
    fn link(&mut self, keyed: String, session: &str) -> Result<(), Stale> {
        if self.resolve(&keyed)? != session {
            self.put(name(&[&keyed]), Record::Pointer(session.to_owned()));
            self.filed_to_change(session)?.known_as = Some(keyed);
        }
        Ok(())
    }

    fn filed_to_change(&mut self, pseudonym: &str) -> Result<&mut Filed, Stale> {
        let name = name(&[pseudonym]);
        if self.filed(pseudonym)?.is_none() {
            let mut filed = Filed { breaks: self.mark.breaks, ..Filed::default() };
            filed.session.pseudonym = Some(pseudonym.to_owned());
            self.put(name, Record::Session(Box::new(filed)));
        }
        self.mark_changed(&name);
        self.filed(pseudonym)?.ok_or(Stale)
    }
}

/// The earlier approval that a body answers, waits for or spends.
fn approval_named_by(body: &Body) -> Option<&str> {
    match body {
        Body::Approval(record) => Some(&record.approval),
        Body::Call(record) => match &record.settlement {
            Some(Settlement::Held { approval } | Settlement::Approved { approval, .. }) => {
                Some(approval)
            }
            _ => None,
        },
        _ => None,
    }
}
