//! One machine's bundle verifies the same packed and unpacked, and never with a changed receipt.
//!
//! The input is its files, as [`tallygate_fuzz::evidence`] fills them in, or else a tar archive.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use tallygate_fuzz::keys::MACHINE;
use tallygate_fuzz::{InMemory, evidence, on_disk};
use tallygate_receipts::{Scan, Store, Verification};

fn verify(store: Store) -> Option<Verification> {
    let mut found =
        Scan::of(&[store]).key(MACHINE.public()).only_these_keys().verify().ok()?.pop()?;
    assert!(!found.to_string().is_empty());
    found.store.clear();
    Some(found)
}

fn verify_archive(archive: &[u8]) -> Option<Verification> {
    on_disk(archive, |path| verify(Store::open(path).ok()?))
}

fn packed(files: &InMemory) -> Option<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in &files.0 {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, format!("bundle/{name}"), &bytes[..]).ok()?;
    }
    archive.into_inner().ok()
}

/// A fuzzer cannot guess the checksum of a header.
fn with_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for block in archive.as_chunks_mut::<512>().0 {
        let mut header = tar::Header::from_byte_slice(block).clone();
        if header.as_gnu().is_some() || header.as_ustar().is_some() {
            header.set_cksum();
            *block = *header.as_bytes();
        }
    }
    archive
}

/// Whether packing leaves the name as it is, and in the bundle's own folder.
fn is_plain(name: &str) -> bool {
    let name = name.strip_prefix("checkpoints/").or(name.strip_prefix("policies/")).unwrap_or(name);
    name.starts_with(char::is_alphanumeric) && !name.contains(['/', '\0']) && name.len() < 256
}

fuzz_target!(|bytes: &[u8]| {
    let Some(input) = str::from_utf8(bytes).ok().filter(|text| text.starts_with("==> ")) else {
        let found = verify_archive(&with_checksums(bytes));
        return assert!(found.is_none_or(|it| it.anchored == 0), "nobody has signed it");
    };
    let mut files = evidence::filled(input);
    files.0.retain(|name, _| is_plain(name));
    let Some(found) = packed(&files).and_then(|archive| verify_archive(&archive)) else { return };
    if !found.intact {
        return;
    }
    let unpacked = |files| verify(Store::new("bundle", files));
    if let Some(changed) = evidence::with_a_changed_receipt(&files).and_then(unpacked) {
        assert!(!changed.intact, "a changed receipt verifies");
    }
    assert_eq!(json!(unpacked(files)), json!(found));
});
