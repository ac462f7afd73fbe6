//! Holding a chain against the heads that checkpoints and other copies claim for it.

use chrono::NaiveDate;
use tallygate_core::Time;

use super::plan::Plan;
use crate::error::{Result, if_found};
use crate::key::PublicKey;
use crate::note::Note;
use crate::receipt::Head;
use crate::verification::{Problem, Status};

pub(super) const BY_ANOTHER_KEY: &str = "is signed by another key than the one to check with";

#[derive(Clone)]
pub(super) struct Claim {
    pub(super) head: Head,
    pub(super) origin: Origin,
    pub(super) signature: Signature,
}

#[derive(Clone, PartialEq)]
pub(super) enum Origin {
    /// A checkpoint that the verifier brought.
    Outside,
    /// The checkpoint of this name in the store.
    Inside(String),
    /// The end of the store of this name.
    Copy(String),
    /// The collector's digest of this day.
    Digest(NaiveDate),
    /// The end that a bundle states.
    Manifest,
    /// Where an earlier scan ended.
    ReadBefore,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Signature {
    /// Made at this time, by the key at this place among those to check with.
    Good(Time, usize),
    Bad,
    /// None of the keys that the verifier has is among the signers.
    Unchecked,
}

impl Claim {
    pub(super) fn of(note: &Note, origin: Origin, keys: &[PublicKey]) -> Self {
        let signature = if let Some(key) = keys.iter().position(|key| note.is_signed_by(key)) {
            Signature::Good(note.at(), key)
        } else if keys.iter().any(|key| note.signed.names(key)) {
            Signature::Bad
        } else {
            Signature::Unchecked
        };
        Self { head: note.head().clone(), origin, signature }
    }

    pub(super) fn unsigned(head: Head, origin: Origin) -> Self {
        Self { head, origin, signature: Signature::Unchecked }
    }

    pub(super) fn problem(&self, status: Status, seq: u64, what: &str) -> Problem {
        let who = match &self.origin {
            Origin::Outside => "the given checkpoint".to_owned(),
            Origin::Inside(name) => name.clone(),
            Origin::Copy(store) => format!("the copy in {store}"),
            Origin::Digest(day) => format!("the digest of {day}"),
            Origin::Manifest => "the bundle's manifest".to_owned(),
            Origin::ReadBefore => "the last reading".to_owned(),
        };
        Problem::new(status, seq, format!("{who} {what}"))
    }

    /// Why the claim itself is not to be believed.
    pub(super) fn doubt(&self, plan: &Plan<'_>) -> Option<Problem> {
        let what = match (self.signature, &self.origin) {
            (Signature::Good(..), _) => return None,
            (_, Origin::Copy(_) | Origin::Digest(_) | Origin::Manifest | Origin::ReadBefore) => {
                return None;
            }
            (Signature::Unchecked, Origin::Inside(_)) if !plan.only_these_keys => return None,
            (Signature::Unchecked, _) => BY_ANOTHER_KEY,
            (Signature::Bad, _) => "does not match its signature",
        };
        Some(self.problem(Status::BadCheckpoint, self.head.count - 1, what))
    }
}

/// What the store's own checkpoints claim, and the problem with each that cannot be read.
pub(super) fn read(plan: &Plan<'_>, notes: &[(u64, String)]) -> Result<(Vec<Claim>, Vec<Problem>)> {
    let (mut claims, mut problems) = (Vec::new(), Vec::new());
    for (count, name) in notes {
        let Some(bytes) = if_found(plan.store.read(name))? else { continue };
        let what = match String::from_utf8_lossy(&bytes).parse::<Note>() {
            Ok(note) if note.head().count == *count => {
                claims.push(Claim::of(&note, Origin::Inside(name.clone()), &plan.keys));
                continue;
            }
            Ok(_) => "covers another count than its name says".to_owned(),
            Err(error) => format!("is {error}"),
        };
        let detail = format!("{name} {what}");
        problems.push(Problem::new(Status::BadCheckpoint, count.saturating_sub(1), detail));
    }
    Ok((claims, problems))
}
