//! Sessions, approvals and totals as named records, folded from receipts. The cache beside a log and
//! the state that replicas share both file them in this way.
//!
//! A session is filed under its pseudonym, because that is all a chain line says of it once the body
//! is gone. Each approval and each key's total is a record of its own, so a call costs the same
//! however many there are.

use std::mem;

use serde::{Deserialize, Serialize};
use tallygate_core::keyed::{Movement, Totals, Window};
use tallygate_core::pins::Pin;
use tallygate_core::record::Settlement;
use tallygate_core::session::Lost;
use tallygate_core::{Call, Time};

use super::tree::{Name, Rank, Stale, name_of};
use super::{Body, Entry};
use crate::gate::pseudonym;
use crate::{Approval, Session, keyed};

/// An open approval ranks by its expiry, and so above the closed ones and the pins.
pub(super) const ANY_APPROVAL: Rank = 1;
/// Above all approvals rank the sessions whose part of the totals by key is lost.
pub(super) const ANY_LOSS: Rank = 1 << 62;

/// Replicas store these as JSON, so a field may only be added, with a default.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Session(Box<Filed>),
    Approval {
        session: String,
        approval: Box<Approval>,
    },
    /// The pseudonym of a session, or the id of an approval.
    Pointer(String),
    Total {
        key: String,
        window: Window,
    },
    /// Only the cache beside a log has these. `seq` is that of the latest receipt to tell of it.
    Pin {
        pin: Box<Pin>,
        seq: u64,
    },
}

/// A session without its approvals, and without its sums by key.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Filed {
    pub(super) session: Session,
    /// The pseudonym derived from the session's id, if its chain lines carry a different one.
    pub(super) known_as: Option<String>,
    /// How many of the log's breaks are reflected in it.
    breaks: u32,
    has_approvals: bool,
    pub(super) may_have_open_approvals: bool,
}

impl Record {
    pub(super) fn rank(&self) -> Rank {
        match self {
            Self::Approval { approval, .. } => approval.open_until().map_or(ANY_APPROVAL, rank_at),
            Self::Session(filed) if filed.session.keyed.lost_at.is_some() => ANY_LOSS,
            Self::Pin { .. } => ANY_APPROVAL,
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

pub(super) fn session_name(pseudonym: &str) -> Name {
    name(&[pseudonym])
}

pub(super) fn running_name(session: &str, call_id: &str) -> Name {
    name(&["running", session, call_id])
}

pub(super) fn total_name(key: &str) -> Name {
    name(&["total", key])
}

pub(super) fn pin_name(server: &str, tool: &str) -> Name {
    name(&["pin", server, tool])
}

/// A place for records. All else is built on the first few methods.
pub(super) trait Records {
    fn key(&self) -> &[u8; 32];

    /// A change to the record is kept only along with [`Records::mark_changed`].
    fn get(&mut self, name: &Name) -> Result<Option<&mut Record>, Stale>;

    fn mark_changed(&mut self, name: &Name);

    fn put(&mut self, name: Name, record: Record);

    /// Visits the records of at least `rank`, in no order.
    fn visit(&mut self, rank: Rank, visit: impl FnMut(Record)) -> Result<(), Stale>;

    /// How often the log from which they are folded was found to lack receipts.
    fn breaks(&self) -> u32;

    /// The pseudonym for a session's first receipt. Its id gives it again after an erasure.
    fn keyed_pseudonym(&self, id: &str) -> String {
        session_pseudonym(self.key(), id)
    }

    fn pseudonym_for(&mut self, id: &str) -> Result<String, Stale> {
        let keyed = self.keyed_pseudonym(id);
        let filed_under = self.resolve(&keyed)?;
        let known = self.filed(&filed_under)?.and_then(|filed| filed.session.pseudonym.clone());
        Ok(known.unwrap_or(keyed))
    }

    fn session_without_approvals(&mut self, id: &str) -> Result<Session, Stale> {
        let pseudonym = self.resolve(&self.keyed_pseudonym(id))?;
        Ok(self.filed(&pseudonym)?.map(|filed| filed.session.clone()).unwrap_or_default())
    }

    fn session(&mut self, id: &str) -> Result<Session, Stale> {
        let mut session = self.session_without_approvals(id)?;
        let pseudonym = session.pseudonym.clone().unwrap_or_default();
        if self.filed(&pseudonym)?.is_some_and(|filed| filed.has_approvals) {
            session.approvals.0 = self.approvals(None)?;
            session.approvals.0.retain(|approval| approval.session == id);
        }
        Ok(session)
    }

    /// Every approval, or at least those that are open at some time. The oldest comes first.
    fn approvals(&mut self, open_at: Option<Time>) -> Result<Vec<Approval>, Stale> {
        let found = self.approvals_from(open_at.map_or(ANY_APPROVAL, rank_at))?;
        let mut approvals: Vec<_> = found.into_iter().map(|(_, approval)| approval).collect();
        approvals.sort_by_key(|approval| approval.staged);
        Ok(approvals)
    }

    /// The first approval that was closed under the call's id, and the latest with its digest.
    fn approvals_for(&mut self, call: &Call, digest: &str) -> Result<Vec<Approval>, Stale> {
        let session = self.resolve(&self.keyed_pseudonym(&call.session))?;
        let closed = call.id.iter().map(|id| name(&["closed", &session, id]));
        let mut approvals = Vec::new();
        for pointer in closed.chain([name(&["digest", digest])]) {
            if let Some(id) = self.pointer(&pointer)? {
                approvals.extend(self.approval_in(&session, &id)?);
            }
        }
        Ok(approvals)
    }

    fn approval(&mut self, id: &str) -> Result<Option<Approval>, Stale> {
        let Some(session) = self.pointer(&name(&["id", id]))? else { return Ok(None) };
        self.approval_in(&session, id)
    }

    fn windows(&mut self, keys: &[String]) -> Result<Totals, Stale> {
        let mut totals = Totals::default();
        for key in keys {
            if let Some(Record::Total { window, .. }) = self.get(&total_name(key))? {
                totals.windows.insert(key.clone(), window.clone());
            }
        }
        Ok(totals)
    }

    /// Folds an entry into the session with this pseudonym. Returns whether it moved a total that
    /// is filed under an earlier key of the store, where no rule will find it.
    fn file(&mut self, session: &str, entry: &Entry<'_>) -> Result<bool, Stale> {
        let named = approval_named_by(&entry.body);
        let touched = named.map(|id| self.approval_in(session, id)).transpose()?.flatten();
        let was_closed = touched.as_ref().is_some_and(|approval| approval.open_until().is_none());

        let filed = self.filed_to_change(session)?;
        filed.session.approvals.0.extend(touched);
        let movements = filed.session.take(entry);
        if let Some(approval) = filed.session.approvals.0.pop() {
            filed.has_approvals = true;
            filed.may_have_open_approvals |= approval.open_until().is_some();
            if named.is_none() {
                self.put(name(&["digest", &approval.digest]), Record::Pointer(approval.id.clone()));
                self.put(name(&["id", &approval.id]), Record::Pointer(session.to_owned()));
            } else if approval.open_until().is_none() {
                // A retry adds at most one id, and the earlier ones are already filed.
                self.file_closed_ids(session, &approval, if was_closed { 1 } else { usize::MAX })?;
            }
            self.put_approval(session.to_owned(), approval);
        }
        self.move_totals(&movements, entry.line.at)?;
        Ok(movements.iter().any(|movement| !keyed::is_made_with(self.key(), &movement.key)))
    }

    fn file_closed_ids(
        &mut self,
        session: &str,
        approval: &Approval,
        latest: usize,
    ) -> Result<(), Stale> {
        for call_id in approval.call_ids.iter().rev().take(latest) {
            let closed = name(&["closed", session, call_id]);
            if self.pointer(&closed)?.is_none() {
                self.put(closed, Record::Pointer(approval.id.clone()));
            }
        }
        Ok(())
    }

    fn move_totals(&mut self, movements: &[Movement], now: Time) -> Result<(), Stale> {
        for movement in movements {
            let mut window = match self.get(&total_name(&movement.key))? {
                Some(Record::Total { window, .. }) => mem::take(window),
                _ => Window::default(),
            };
            window.apply(movement, now);
            self.put_window(movement.key.clone(), window);
        }
        Ok(())
    }

    fn put_window(&mut self, key: String, window: Window) {
        self.put(total_name(&key), Record::Total { key, window });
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

    fn approval_in(&mut self, session: &str, id: &str) -> Result<Option<Approval>, Stale> {
        Ok(match self.get(&name(&["approval", session, id]))? {
            Some(Record::Approval { approval, .. }) => Some(Approval::clone(approval)),
            _ => None,
        })
    }

    fn put_approval(&mut self, session: String, approval: Approval) {
        let name = name(&["approval", &session, &approval.id]);
        self.put(name, Record::Approval { session, approval: Box::new(approval) });
    }

    fn pointer(&mut self, name: &Name) -> Result<Option<String>, Stale> {
        Ok(match self.get(name)? {
            Some(Record::Pointer(target)) => Some(target.clone()),
            _ => None,
        })
    }

    /// The pseudonym under which a session is filed.
    fn resolve(&mut self, pseudonym: &str) -> Result<String, Stale> {
        Ok(self.pointer(&session_name(pseudonym))?.unwrap_or_else(|| pseudonym.to_owned()))
    }

    fn filed(&mut self, pseudonym: &str) -> Result<Option<&mut Filed>, Stale> {
        let breaks = self.breaks();
        let Some(Record::Session(filed)) = self.get(&session_name(pseudonym))? else {
            return Ok(None);
        };
        if mem::replace(&mut filed.breaks, breaks) < breaks {
            filed.session.lose(Lost::Everything);
        }
        Ok(Some(filed))
    }

    fn filed_to_change(&mut self, pseudonym: &str) -> Result<&mut Filed, Stale> {
        let name = session_name(pseudonym);
        if self.filed(pseudonym)?.is_none() {
            let mut filed = Filed { breaks: self.breaks(), ..Filed::default() };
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
            Some(
                Settlement::Held { approval }
                | Settlement::Approved { approval, .. }
                | Settlement::Superseded { approval },
            ) => Some(approval),
            _ => None,
        },
        _ => None,
    }
}
