//! How far a bundle's account of itself is believed.

use super::removed::Removed;
use crate::key::PublicKey;
use crate::manifest::Manifest;

/// A bundle's manifest, once its signature has been checked.
pub(super) struct Account {
    pub(super) manifest: Manifest,
    pub(super) seal: Seal,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seal {
    Good,
    /// There is no signature. That is honest only if the first release made the bundle.
    Absent,
    /// It is signed by the key that it names, which is not one to check with.
    Foreign,
    Broken,
}

impl Account {
    /// `maker` is the key that the manifest names, and `trusted` are those to check with.
    pub(super) fn of(manifest: Manifest, maker: Option<&PublicKey>, trusted: &[PublicKey]) -> Self {
        let seal = match maker.filter(|key| manifest.is_signed_by(key)) {
            Some(key) if trusted.contains(key) => Seal::Good,
            Some(_) => Seal::Foreign,
            None if manifest.signature.is_none() => Seal::Absent,
            None => Seal::Broken,
        };
        Self { manifest, seal }
    }

    /// The removals whose receipts it lists. Without a signature, the chain has to be searched.
    pub(super) fn listed(&self) -> Option<Removed> {
        (self.seal != Seal::Absent).then(|| Removed::of_lines(&self.manifest.removal_receipts))
    }

    /// The removals that only an unsigned manifest vouches for.
    pub(super) fn claimed(&self) -> Option<&Removed> {
        (self.seal == Seal::Absent).then_some(&self.manifest.removed)
    }
}
