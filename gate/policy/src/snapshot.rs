//! What a policy is compiled from, in the form that is stored with receipts.
//!
//! Every later release must open this. It holds no paths, comments, examples or keys, so the same
//! policy has the same snapshot on every machine.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::Layer;

use crate::document::Item;

pub(crate) const FORMAT: u32 = 1;

/// Which meaning the policy's keys and functions have. A snapshot keeps the meaning that it was
/// written with, so that a mended function does not change a recorded verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Semantics(u32);

impl Semantics {
    /// The meaning in release 0.1, whose snapshots name none.
    pub(crate) const FIRST: Self = Self(1);
    /// Raise it in any release in which the same policy, effects and facts can give another finding.
    pub(crate) const CURRENT: Self = Self(2);

    pub(crate) fn is_first(&self) -> bool {
        *self == Self::FIRST
    }
}

impl Default for Semantics {
    fn default() -> Self {
        Self::FIRST
    }
}

/// What decides nothing, or is secret.
const LEFT_OUT: [&str; 4] =
    ["serve", "scenario", "contract.constraint.hits", "contract.constraint.passes"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) format: u32,
    #[serde(default, skip_serializing_if = "Semantics::is_first")]
    pub(crate) semantics: Semantics,
    pub(crate) layers: Vec<StoredLayer>,
    /// Absent only in a cache, where those of this build are meant.
    pub(crate) built_in: Option<BuiltIn>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredLayer {
    pub(crate) layer: Layer,
    pub(crate) trusted: bool,
    pub(crate) policy: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BuiltIn {
    pub(crate) routes: Value,
    /// The files of the packs that some layer loads, each with its pack's name.
    pub(crate) packs: Vec<(String, Value)>,
    /// The catalogue's entries that the evidence pack reads, if some layer loads it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) programs: Vec<Value>,
}

/// Compressed, since the hook reads the whole cache on every call and hardly ever needs this part.
impl Origin {
    pub(crate) fn pack(&self) -> Vec<u8> {
        lz4_flex::compress_prepend_size(&serde_json::to_vec(self).unwrap_or_default())
    }

    pub(crate) fn unpack(packed: &[u8]) -> Option<Self> {
        serde_json::from_slice(&lz4_flex::decompress_size_prepended(packed).ok()?).ok()
    }
}

pub(crate) fn stored(file: &Item) -> Value {
    let mut file = file.clone();
    LEFT_OUT.iter().for_each(|path| file.remove(path));
    file.to_json()
}
