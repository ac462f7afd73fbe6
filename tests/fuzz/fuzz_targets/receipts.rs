//! Any bytes in the place of a store's files are verified without a crash.
//!
//! The input is a chain, its bodies and a checkpoint, parted by NUL bytes.
#![no_main]

use libfuzzer_sys::fuzz_target;
use tallygate_fuzz::InMemory;
use tallygate_receipts::{Receipt, Scan, Store};

const NAMES: [&str; 3] = [
    "00000000000000000000.receipts.jsonl",
    "00000000000000000000.bodies.jsonl",
    "checkpoints/00000000000000000001-20260101T000000Z.note",
];

/// A fuzzer cannot guess hashes, so a line gets its right one unless an `x` stands there.
fn seal(line: &mut [u8]) {
    if line.len() > 75 && line[9] != b'x' {
        let hash = blake3::hash(&line[75..]).to_hex();
        line[9..73].copy_from_slice(hash.as_bytes());
    }
}

fuzz_target!(|bytes: &[u8]| {
    let parts = bytes.splitn(NAMES.len(), |byte| *byte == 0).map(<[u8]>::to_vec);
    let mut parts = Vec::from_iter(parts);
    parts[0].split_inclusive_mut(|byte| *byte == b'\n').for_each(seal);
    let lines = parts[0].split_inclusive(|byte| *byte == b'\n');
    let readable = lines.filter(|line| Receipt::parse(line).is_some()).count() as u64;
    let files = InMemory(NAMES.map(str::to_owned).into_iter().zip(parts).collect());
    for verification in Scan::of(&[Store::new("fuzz", files)]).verify().unwrap_or_default() {
        assert!(!verification.intact || verification.receipts <= readable);
    }
});
