//! What a bundle says about itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::key::{PublicKey, SigningKey};
use crate::receipt::Head;
use crate::scan::Removed;

/// The only release whose bundles have no signature on their manifest.
pub(crate) const UNSIGNING_RELEASE: &str = "0.1.0";
/// The first line of what is signed, so that a signature cannot pass for a checkpoint's.
const ORIGIN: &str = "tallygate-bundle/v1";

/// A bundle's own account of which receipts it holds, and of which bodies it lacks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) v: u64,
    /// The `seq` of its first receipt.
    pub(crate) first: u64,
    /// How many receipts the log had up to its last.
    pub(crate) count: u64,
    /// Its last receipt, which ties the signature to this chain.
    #[serde(default)]
    pub(crate) head: Option<Head>,
    pub(crate) bodies: bool,
    /// The key that its maker signs with.
    pub(crate) key: Option<String>,
    /// The bodies that are gone. Only `removal_receipts` prove that.
    pub(crate) removed: Removed,
    /// The chain lines that erased or expired bodies, which may come after the bundle's last.
    #[serde(default)]
    pub(crate) removal_receipts: Vec<String>,
    #[serde(default)]
    pub(crate) signature: Option<String>,
}

impl Manifest {
    pub(crate) fn sign(&mut self, key: &SigningKey) {
        self.signature = Some(BASE64.encode(key.sign(&self.statement())));
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        let signature = self.signature.as_ref().and_then(|text| BASE64.decode(text).ok());
        signature.is_some_and(|bytes| key.signed(&self.statement(), &bytes))
    }

    /// What is signed: the values and not the file's bytes, so that its layout does not count.
    fn statement(&self) -> String {
        let head = self.head.as_ref().map(|head| (&head.log, head.count, &head.hash));
        let removed = (&self.removed.erased, self.removed.first_body, &self.removal_receipts);
        let values = json!([self.v, self.first, self.count, head, self.bodies, self.key, removed]);
        format!("{ORIGIN}\n{values}\n")
    }
}
