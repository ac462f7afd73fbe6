//! Listing and answering the calls that wait for a person.

use tallygate_core::record::ApprovalRecord;

use crate::{Approval, ApprovalStatus, Body, Entry, Error, Gate};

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

    /// Answers the approval with this id, or with this call id, in the name of `by`.
    pub fn answer(&self, id: &str, approve: bool, by: &str) -> Result<Approval, Error> {
        let now = self.now();
        let mut turn = self.begin()?;
        let mut candidates = turn.approvals(Some(now))?;
        if !candidates.iter().any(|it| it.is_named(id) && it.status(now).is_open()) {
            candidates = turn.approvals(None)?;
        }
        let approval = find(candidates, id, now)?;
        // An approval that is not yet spent can still be taken back.
        let status = approval.status(now);
        if status != ApprovalStatus::Pending && (approve || status != ApprovalStatus::Approved) {
            return Err(Error::Refused(format!("approval {} is already {status}", approval.id)));
        }
        let mut record = ApprovalRecord::default();
        (record.session, record.approval) = (approval.session.clone(), approval.id.clone());
        (record.approved, record.by) = (approve, by.to_owned());
        let mut entry = Entry::new(Body::Approval(record.clone()), now, None);
        entry.line.call.clone_from(&approval.call);
        self.commit(turn, entry, None, true)?;
        Ok(approval.answered(&record, now))
    }
}

fn find(mut all: Vec<Approval>, id: &str, now: tallygate_core::Time) -> Result<Approval, Error> {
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
