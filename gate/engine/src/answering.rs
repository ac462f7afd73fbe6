//! Listing and answering the calls that wait for a person.

use tallygate_core::Time;
use tallygate_core::record::ApprovalRecord;

use crate::{Approval, ApprovalStatus, Body, Entry, Error, Gate, Transaction};

/// A person's answer to a staged call.
#[derive(Clone, Copy)]
pub struct Answering<'a> {
    pub approve: bool,
    pub by: &'a str,
    /// The name of the key that it came with. Answers with one key are one person's.
    pub key: Option<&'a str>,
    pub comment: &'a str,
}

impl Answering<'_> {
    /// In characters.
    pub const MAX_COMMENT: usize = 2000;
}

impl Gate {
    /// Every approval on record, oldest first.
    #[doc(hidden)]
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        self.begin()?.approvals(None)
    }

    /// The approvals that a person can still answer or take back, oldest first.
    #[doc(hidden)]
    pub fn open_approvals(&self) -> Result<Vec<Approval>, Error> {
        let now = self.now();
        let mut approvals = self.begin()?.approvals(Some(now))?;
        approvals.retain(|approval| approval.status(now).is_open());
        Ok(approvals)
    }

    /// The approval with this id of its own. Nothing is locked for long, and nothing is written.
    #[doc(hidden)]
    pub fn approval(&self, id: &str) -> Result<Option<Approval>, Error> {
        self.begin()?.approval(&id.to_ascii_lowercase())
    }

    /// Answers the approval with this id, or with this call id, in the name of `by`. Where a rule
    /// demands several approvers, it stays pending until that many different names have approved.
    pub fn answer(&self, id: &str, approve: bool, by: &str) -> Result<Approval, Error> {
        self.answer_with(id, Answering { approve, by, key: None, comment: "" })
    }

    #[doc(hidden)]
    pub fn answer_with(&self, id: &str, answering: Answering<'_>) -> Result<Approval, Error> {
        let Answering { approve, by, key, comment } = answering;
        if comment.chars().count() > Answering::MAX_COMMENT {
            let limit = Answering::MAX_COMMENT;
            return Err(Error::Refused(format!("the comment is over {limit} characters")));
        }
        let now = self.now();
        let mut turn = self.begin()?;
        let session = find(&mut *turn, id, now)?.session;
        turn.lock_state(&session, &[])?;
        let approval = find(&mut *turn, id, now)?;
        // An approval that is not yet spent can still be taken back.
        let status = approval.status(now);
        if status != ApprovalStatus::Pending && (approve || status != ApprovalStatus::Approved) {
            return Err(Error::Refused(format!("approval {} is already {status}", approval.id)));
        }
        let mut record = ApprovalRecord::default();
        (record.session, record.approval) = (session, approval.id.clone());
        (record.approved, record.by) = (approve, by.to_owned());
        (record.key, record.comment) = (key.map(str::to_owned), comment.trim().to_owned());
        if approve && approval.was_answered_by_giver_of(&record) {
            let (giver, id) = (key.unwrap_or(by), &approval.id);
            return Err(Error::Refused(format!(
                "{giver} has already approved {id}, which needs someone else too"
            )));
        }
        let answered = approval.answered(&record, now);
        record.awaits = answered.awaits();
        let mut entry = Entry::new(Body::Approval(record), now, None);
        entry.line.call.clone_from(&answered.call);
        self.commit(turn, entry, None, true)?;
        Ok(answered)
    }
}

/// The open approval that `id` names, or else the latest.
fn find(turn: &mut dyn Transaction, id: &str, now: Time) -> Result<Approval, Error> {
    if let Some(approval) = turn.approval(&id.to_ascii_lowercase())? {
        return Ok(approval);
    }
    let mut all = turn.approvals(Some(now))?;
    if !all.iter().any(|it| it.is_named(id) && it.status(now).is_open()) {
        all = turn.approvals(None)?;
    }
    all.retain(|a| a.is_named(id));
    let open: Vec<&Approval> = all.iter().filter(|a| a.status(now).is_open()).collect();
    if let [_, _, ..] = open[..] {
        let ids: Vec<&str> = open.iter().map(|approval| approval.id.as_str()).collect();
        return Err(Error::Refused(format!(
            "{id} names several calls; choose one of {}",
            ids.join(", ")
        )));
    }
    let found = open.first().copied().or(all.last()).cloned();
    found.ok_or_else(|| {
        Error::Refused(format!("there is no approval {id}; `tallygate list` shows what waits"))
    })
}
