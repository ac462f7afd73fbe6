//! Choosing the checkpoints that a bundle carries.
//!
//! A busy machine signs every few minutes. One for each day proves as much, so the others are left
//! out, but only once they have been found sound.

use std::ops::Range;

use anyhow::Result;
use tallygate_core::Time;
use tallygate_receipts::{Note, Problem, PublicKey, Status};

use super::survey::Survey;
use crate::bucket::names::{heard, number_of};
use crate::bucket::{Bucket, Object};

const FETCHED_AT_ONCE: usize = 256;

/// A checkpoint, as the listing tells of it.
pub(super) struct Listed<'a> {
    object: &'a Object,
    pub(super) count: u64,
    pub(super) heard: Time,
}

impl<'a> Listed<'a> {
    /// In order of their counts.
    pub(super) fn among(objects: &'a [Object]) -> Vec<Self> {
        let listed = |object: &'a Object| {
            let count = number_of(object).filter(|count| *count > 0)?;
            let heard = heard(object).unwrap_or(Time::MIN_UTC);
            Some(Self { object, count, heard })
        };
        objects.iter().filter_map(listed).collect()
    }
}

/// Which of a log's checkpoints are wanted.
pub(super) struct Choice<'a> {
    pub(super) log: &'a str,
    pub(super) key: &'a PublicKey,
    pub(super) survey: &'a Survey,
    /// The receipts in the bundle.
    pub(super) part: Range<u64>,
    /// The checkpoint that shows the period to be over, if there is one.
    pub(super) closing: Option<&'a Listed<'a>>,
}

impl Choice<'_> {
    /// The text of those to carry, and a problem for each that is none.
    pub(super) fn fetch(
        &self,
        bucket: &Bucket,
        all: &[Listed<'_>],
    ) -> Result<(Vec<u8>, Vec<Problem>)> {
        // If the period is not closed, one beyond the chain's end tells what has been dropped.
        let is_wanted = |it: &&Listed<'_>| match self.closing {
            Some(closing) => (it.count, it.heard) <= (self.part.end, closing.heard),
            None => true,
        };
        let wanted =
            Vec::from_iter(all.iter().filter(|it| it.count > self.part.start).filter(is_wanted));
        let (mut text, mut problems) = (Vec::new(), Vec::new());
        let mut next = wanted.iter().skip(1);
        for batch in wanted.chunks(FETCHED_AT_ONCE) {
            for (listed, bytes) in
                batch.iter().zip(bucket.get_all(batch.iter().map(|it| it.object))?)
            {
                let ends_its_day =
                    next.next().is_none_or(|it| it.heard.date_naive() != listed.heard.date_naive());
                let closes = self.closing.is_some_and(|it| it.object.path == listed.object.path);
                let name = listed.object.name();
                match String::from_utf8_lossy(&bytes).parse::<Note>() {
                    Ok(note) if note.head().count != listed.count => {
                        let what = format!("{name} covers another count than its name says");
                        problems.push(Problem::new(Status::BadCheckpoint, listed.count - 1, what));
                    }
                    Ok(note) if ends_its_day || closes || !self.is_sound(&note) => {
                        text.extend(note.to_string().bytes())
                    }
                    Ok(_) => {}
                    Err(error) => problems.push(Problem::new(
                        Status::BadCheckpoint,
                        listed.count - 1,
                        format!("{name} is {error}"),
                    )),
                }
            }
        }
        Ok((text, problems))
    }

    fn is_sound(&self, note: &Note) -> bool {
        let head = note.head();
        head.log == self.log
            && self
                .survey
                .hashes
                .get(&head.count)
                .is_some_and(|hash| hash.as_ref() == Some(&head.hash))
            && note.is_signed_by(self.key)
    }
}
