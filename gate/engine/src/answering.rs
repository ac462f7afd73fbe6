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
    const MAX_COMMENT: usize = 2000;

    pub fn check_comment(comment: &str) -> Result<(), Error> {
        let limit = Self::MAX_COMMENT;
        if comment.chars().count() > limit {
            return Err(Error::Other(format!("the comment is over {limit} characters")));
        }
        Ok(())
    }
}

impl Gate {
    /// Every approval on record, oldest first.
    #[doc(hidden)]
    pub fn approvals(&self) -> Result<Vec<Approval>, Error> {
        let approvals = self.begin()?.approvals(None)?;
        Ok(approvals.into_iter().map(|it| self.reworded(it)).collect())
    }

    /// The approvals that a person can still answer or take back, oldest first.
    #[doc(hidden)]
    pub fn open_approvals(&self) -> Result<Vec<Approval>, Error> {
        let now = self.now();
        let mut approvals = self.begin()?.approvals(Some(now))?;
        approvals.retain(|approval| approval.status(now).is_open());
        Ok(approvals.into_iter().map(|it| self.reworded(it)).collect())
    }

    /// The approval with this id of its own. Nothing is locked for long, and nothing is written.
    #[doc(hidden)]
    pub fn approval(&self, id: &str) -> Result<Option<Approval>, Error> {
        let approval = self.begin()?.approval(&id.to_ascii_lowercase())?;
        Ok(approval.map(|it| self.reworded(it)))
    }

    /// The approval with this id, or with this call id, among those that are `visible`.
    #[doc(hidden)]
    pub fn approval_among(
        &self,
        id: &str,
        visible: &dyn Fn(&Approval) -> bool,
    ) -> Result<Option<Approval>, Error> {
        let approval = find_among(&mut *self.begin()?, id, self.now(), visible)?;
        Ok(approval.map(|it| self.reworded(it)))
    }

    /// Answers the approval with this id, or with this call id, in the name of `by`. Where a rule
    /// demands several approvers, it stays pending until that many different names have approved.
    pub fn answer(&self, id: &str, approve: bool, by: &str) -> Result<Approval, Error> {
        self.answer_with(id, Answering { approve, by, key: None, comment: "" })
    }

    #[doc(hidden)]
    pub fn answer_with(&self, id: &str, answering: Answering<'_>) -> Result<Approval, Error> {
        let Answering { approve, by, key, comment } = answering;
        Answering::check_comment(comment)?;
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
        Ok(self.reworded(answered))
    }
}

fn find(turn: &mut dyn Transaction, id: &str, now: Time) -> Result<Approval, Error> {
    find_among(turn, id, now, &|_| true)?.ok_or_else(|| {
        Error::Refused(format!("there is no approval {id}; `tallygate list` shows what waits"))
    })
}

/// The open approval that `id` names, or else the latest.
fn find_among(
    turn: &mut dyn Transaction,
    id: &str,
    now: Time,
    visible: &dyn Fn(&Approval) -> bool,
) -> Result<Option<Approval>, Error> {
    if let Some(approval) = turn.approval(&id.to_ascii_lowercase())?.filter(visible) {
        return Ok(Some(approval));
    }
    let is_meant = |approval: &Approval| approval.is_named(id) && visible(approval);
    let mut open = turn.approvals(Some(now))?;
    open.retain(|approval| is_meant(approval) && approval.status(now).is_open());
    match &open[..] {
        [] => Ok(turn.approvals(None)?.into_iter().rfind(is_meant)),
        [_] => Ok(open.pop()),
        several => {
            let ids: Vec<&str> = several.iter().map(|approval| approval.id.as_str()).collect();
            let ids = ids.join(", ");
            Err(Error::Refused(format!("{id} names several calls; choose one of {ids}")))
        }
    }
}
