//! What a policy is compiled from, in the form that is stored with receipts.
//!
//! Every later release must open this. It holds no paths, comments, examples or keys, so the same
//! policy has the same snapshot on every machine.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::Layer;

use crate::document::Item;

pub(crate) const FORMAT: u32 = 1;

/// What decides nothing, or is secret.
const LEFT_OUT: [&str; 4] =
    ["serve", "scenario", "contract.constraint.hits", "contract.constraint.passes"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) format: u32,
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
