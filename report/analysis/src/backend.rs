//! What this crate leaves to others, because it takes minutes to compile: buckets and Parquet.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use tallygate_core::Time;
use tallygate_receipts::{Enrolled, Head, Problem};

use crate::Stores;
use crate::export::table::{Encoder, Layout};

/// The folder that marks a place as one that machines ship to. The name is stored.
pub const EVIDENCE: &str = "evidence/v1";

/// The one folder in a fleet's bundle, and the file that marks it. The names are stored.
pub const BUNDLE_FOLDER: &str = "tallygate-fleet-bundle";
pub const BUNDLE_MANIFEST: &str = "fleet.json";

/// How much of each log a command needs.
#[derive(Clone, Debug, Default)]
pub enum Extent {
    #[default]
    Whole,
    /// The receipts from this time on, and what tells how each machine stands. More may be read.
    Since(Time),
    /// Only what follows these heads, by the id of their logs.
    After(BTreeMap<String, Head>),
}

impl Extent {
    /// How far the log has been read before.
    pub fn head(&self, log: &str) -> Option<&Head> {
        if let Self::After(heads) = self { heads.get(log) } else { None }
    }
}

/// Reads buckets and encodes Parquet. `tallygate-fleet` implements it.
pub trait Backend: Sync {
    /// Adds every log that was shipped to `place`, or bundled in it. `bodies` is the URL of bodies that lie apart.
    fn add_bucket(&self, stores: &mut Stores, place: &Path, bodies: Option<&str>) -> Result<()>;

    fn encoder(&self, layout: &'static Layout) -> Box<dyn Encoder>;
}

/// What a bucket's listing says of one log.
pub struct ListedLog {
    pub log: String,
    /// The enrolled name of its machine, or else its folder's.
    pub name: String,
    /// The enrolled key that signs its checkpoints.
    pub signer: Option<Enrolled>,
    /// When it last signed one. A clock that runs ahead cannot postpone that past its arrival.
    pub heard: Option<Time>,
    /// The `seq` that follows its last receipt, by the names of the objects.
    pub end: u64,
    /// Whether there are receipts to verify. Those of an unknown key are not read at all.
    pub is_read: bool,
    /// What is wrong with the objects themselves, which the verifier cannot see.
    pub problems: Mutex<Vec<Problem>>,
}

impl ListedLog {
    /// Notes a problem once, however often the log is read.
    pub fn report(&self, problem: Problem) {
        let mut problems = self.problems.lock().unwrap_or_else(PoisonError::into_inner);
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    /// The list is complete once the log has been read.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
