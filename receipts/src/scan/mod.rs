//! Verifying stores, and reading them on the way.
//!
//! Segments are checked in parallel, each on its own. What spans them is checked as their results
//! are folded, in order.

mod account;
mod bodies;
mod in_order;
mod links;
mod notes;
mod plan;
mod removed;
mod segment;

use std::collections::BTreeMap;
use std::thread;

pub use self::bodies::Body;
use self::in_order::InOrder;
use self::links::Links;
use self::plan::Plan;
pub(crate) use self::removed::Removed;
use crate::error::Error;
use crate::key::PublicKey;
use crate::note::Note;
use crate::receipt::{Head, Receipt};
use crate::store::Store;
use crate::verification::{Status, Verification};

/// What is done with each receipt. It runs on several threads, each on one segment at a time.
pub trait Reader: Sync {
    /// What is made of one segment.
    type Segment: Send;
    type Error: From<Error> + Send;
    /// The stack that [`visit`](Self::visit) needs.
    const STACK_BYTES: usize = 2 << 20;
    /// Whether it visits the receipts around an excerpt's period too, and learns why a body is
    /// absent even where finding that out means reading the log twice.
    const IS_THOROUGH: bool = false;

    fn begin(&self, store: &Store) -> Self::Segment;

    /// Gets receipts from before the period of an [excerpt](crate::Excerpt), by which the reader
    /// can tell how the machine stood when it began.
    fn recall(&self, _segment: &mut Self::Segment, _receipt: &Receipt<'_>) {}

    /// Gets each receipt whose own hash is right, in order of `seq`.
    fn visit(
        &self,
        segment: &mut Self::Segment,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<(), Self::Error>;

    /// `status` is that of the segment alone: how it joins the others is not known yet.
    fn end(&self, _segment: &mut Self::Segment, _status: Status) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// What a scan hands back, on the thread that runs it.
#[derive(Debug)]
pub enum Step<S> {
    /// The next segment of a log.
    Segment(S),
    /// The log has ended. Further segments belong to another.
    End,
}

/// One pass over some stores.
///
/// Stores that hold the same log are copies. All are verified, and compared with each other, but
/// each receipt is visited once.
#[must_use]
pub struct Scan<'a> {
    stores: &'a [Store],
    trust: Trust,
    progress: &'a dyn Fn(u64, u64),
}

/// What the verifier brings from outside the stores.
#[derive(Default)]
struct Trust {
    keys: Vec<PublicKey>,
    /// Whether the keys must have signed each store, and every checkpoint in it.
    only_these_keys: bool,
    notes: Vec<Note>,
    /// How far each log has been read before.
    read_before: BTreeMap<String, Head>,
}

impl<'a> Scan<'a> {
    pub fn of(stores: &'a [Store]) -> Self {
        Self { stores, trust: Trust::default(), progress: &|_, _| () }
    }

    /// Checks the checkpoints that this key signed. Those of other signers anchor nothing.
    pub fn key(mut self, key: PublicKey) -> Self {
        self.trust.keys.push(key);
        self
    }

    /// Makes it a problem if none of the given keys signed a store, or one of its checkpoints.
    pub fn only_these_keys(mut self) -> Self {
        self.trust.only_these_keys = true;
        self
    }

    /// Holds the stores against a checkpoint that was kept elsewhere.
    pub fn checkpoint(mut self, note: Note) -> Self {
        self.trust.notes.push(note);
        self
    }

    /// Goes on where an earlier scan of each log ended. Only later receipts are visited. The segment
    /// that holds a head is verified again, and those before it are not read.
    pub fn after(mut self, heads: impl IntoIterator<Item = Head>) -> Self {
        self.trust.read_before.extend(heads.into_iter().map(|head| (head.log.clone(), head)));
        self
    }

    /// Calls `progress` with the number of segments that are done, and the number of all.
    pub fn progress(self, progress: &'a dyn Fn(u64, u64)) -> Self {
        Self { progress, ..self }
    }

    /// Verifies, and reads nothing.
    pub fn verify(self) -> Result<Vec<Verification>, Error> {
        self.run(&Nothing, |_, _| Ok(()))
    }

    /// Verifies and reads. There is a result for each store, copies of a log side by side, and one
    /// for each log of which only a checkpoint was given.
    pub fn run<R: Reader>(
        self,
        reader: &R,
        mut fold: impl FnMut(&Store, Step<R::Segment>) -> Result<(), R::Error>,
    ) -> Result<Vec<Verification>, R::Error> {
        let (plans, absent_logs) = Plan::all(self.stores, &self.trust)?;
        let jobs = plans.iter().flat_map(|plan| (0..plan.segments.len()).map(move |n| (plan, n)));
        let jobs: Vec<_> = jobs.collect();
        let check = |&(plan, number): &(&Plan<'_>, usize)| segment::check(plan, number, reader);
        thread::scope(|scope| {
            let mut outputs = InOrder::start(scope, &jobs, &check, R::STACK_BYTES)?;
            let (mut done, mut verifications) = (0, Vec::new());
            for plan in &plans {
                let mut links = Links::new(plan);
                for _ in &plan.segments {
                    (self.progress)(done as u64, jobs.len() as u64);
                    // If an output is lacking its thread has panicked, and the scope passes that on.
                    let Some(output) = outputs.next() else { return Ok(Vec::new()) };
                    let (checked, segment) = output?;
                    links.add(checked)?;
                    fold(plan.store, Step::Segment(segment))?;
                    done += 1;
                }
                let mut verification = links.finish()?;
                if let (None, Some(log)) = (&verification.head, &plan.store.expected) {
                    let gone = format!("the whole log {log} is gone");
                    verification.add(crate::Problem::new(crate::Status::Shorter, 0, gone));
                }
                verifications.push(verification);
                if plan.ends_its_log {
                    fold(plan.store, Step::End)?;
                }
            }
            (self.progress)(done as u64, done as u64);
            verifications.extend(absent_logs);
            Ok(verifications)
        })
    }
}

struct Nothing;

impl Reader for Nothing {
    type Segment = ();
    type Error = Error;

    fn begin(&self, _: &Store) {}

    fn visit(&self, (): &mut (), _: &Receipt<'_>, _: Body<'_>) -> Result<(), Error> {
        Ok(())
    }
}
