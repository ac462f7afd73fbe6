//! Any bytes in the place of a store's files are verified without a crash.
//!
//! The input is a chain, its bodies and a checkpoint, parted by NUL bytes.
#![no_main]

use std::io::{self, ErrorKind, Read};

use libfuzzer_sys::fuzz_target;
use tallygate_receipts::{Files, Receipt, Scan, Store};

const NAMES: [&str; 3] = [
    "00000000000000000000.receipts.jsonl",
    "00000000000000000000.bodies.jsonl",
    "checkpoints/00000000000000000001-20260101T000000Z.note",
];

struct InMemory(Vec<(&'static str, Vec<u8>)>);

impl Files for InMemory {
    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.0.iter().map(|(name, _)| (*name).to_owned()).collect())
    }

    fn open(&self, wanted: &str) -> io::Result<Box<dyn Read + '_>> {
        let (_, bytes) =
            self.0.iter().find(|(name, _)| *name == wanted).ok_or(ErrorKind::NotFound)?;
        Ok(Box::new(bytes.as_slice()))
    }
}

/// A fuzzer cannot guess hashes, so a line gets its right one unless an `x` stands there.
fn seal(line: &mut [u8]) {
    if line.len() > 75 && line[9] != b'x' {
        let hash = blake3::hash(&line[75..]).to_hex();
        line[9..73].copy_from_slice(hash.as_bytes());
    }
}

fuzz_target!(|bytes: &[u8]| {
    let parts = bytes.splitn(NAMES.len(), |byte| *byte == 0).map(<[u8]>::to_vec);
    let mut files = InMemory(NAMES.into_iter().zip(parts).collect());
    files.0[0].1.split_inclusive_mut(|byte| *byte == b'\n').for_each(seal);
    let lines = files.0[0].1.split_inclusive(|byte| *byte == b'\n');
    let readable = lines.filter(|line| Receipt::parse(line).is_some()).count() as u64;
    for verification in Scan::of(&[Store::new("fuzz", files)]).verify().unwrap_or_default() {
        assert!(!verification.intact || verification.receipts <= readable);
    }
});
