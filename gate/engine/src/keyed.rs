//! The pseudonyms under which totals by key are stored, so that no sum names a customer.

use tallygate_core::keyed::Share;
use tallygate_core::record::CallRecord;

const MARK_OF_KEY_LENGTH: usize = 8;

/// Whose counting it is. A shadow policy has sums of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Track {
    Policy,
    Shadow,
}

/// It starts with a mark of the store's key, so that sums under a key that was lost show as such.
pub(crate) fn pseudonym(store_key: &[u8; 32], track: Track, key: &str) -> String {
    let purpose = if track == Track::Shadow { "shadow total" } else { "total" };
    let hash = blake3::keyed_hash(store_key, [purpose, key].join("\0").as_bytes()).to_hex();
    mark_of(store_key) + &hash[..24]
}

pub(crate) fn is_made_with(store_key: &[u8; 32], pseudonym: &str) -> bool {
    pseudonym.starts_with(&mark_of(store_key))
}

/// The part that all pseudonyms of one store's key have in common.
pub fn mark_in(pseudonym: &str) -> &str {
    pseudonym.get(..MARK_OF_KEY_LENGTH).unwrap_or(pseudonym)
}

fn mark_of(store_key: &[u8; 32]) -> String {
    blake3::keyed_hash(store_key, b"totals").to_hex()[..MARK_OF_KEY_LENGTH].to_owned()
}

pub(crate) fn shares(record: &CallRecord) -> impl Iterator<Item = (Track, &Share)> {
    let in_shadow = record.shadow.iter().flat_map(|shadow| &shadow.advance.keyed);
    let own = record.decision.advance.keyed.iter().map(|share| (Track::Policy, share));
    own.chain(in_shadow.map(|share| (Track::Shadow, share)))
}

/// Puts pseudonyms in the place of a fresh decision's keys.
pub(crate) fn disguise(store_key: &[u8; 32], record: &mut CallRecord) {
    let in_shadow = record.shadow.iter_mut().map(|shadow| (Track::Shadow, &mut shadow.advance));
    for (track, advance) in in_shadow.chain([(Track::Policy, &mut record.decision.advance)]) {
        for share in &mut advance.keyed {
            share.key = pseudonym(store_key, track, &share.key);
        }
    }
}
