//! A fleet's bundle is refused with a cause or is reviewed, and is never complete once it is changed.
//!
//! The input is its files, as [`tallygate_fuzz::evidence`] fills them in, or else a zip archive.
#![no_main]

use std::io::{Cursor, Write};

use libfuzzer_sys::fuzz_target;
use tallygate_analysis::Stores;
use tallygate_audit::Review;
use tallygate_audit::bundle::Bundle;
use tallygate_fuzz::keys::ENROLLED;
use tallygate_fuzz::{InMemory, evidence, on_disk, tampered};
use tallygate_receipts::KeyFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Does what `tallygate verify` does. With no `keys`, the bundle's own count.
fn is_complete(archive: &[u8], keys: &KeyFile, makes_page: bool) -> bool {
    let review = |path: &_| {
        let (bundle, mut stores) = (Bundle::open(path)?, Stores::new(keys.clone(), None));
        let custody = bundle.add_to(&mut stores, None)?;
        let review = Review::of(&stores, custody)?;
        review.page(true);
        makes_page.then(|| review.auditors_page(&stores, &bundle)).transpose().map(|_| review)
    };
    match on_disk(archive, review) {
        Ok(review) => review.integrity.is_intact() && review.shortfall().is_none(),
        Err(error) => {
            assert!(!error.to_string().is_empty());
            false
        }
    }
}

fn packed(files: &InMemory) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, bytes) in &files.0 {
        if zip.start_file(format!("bundle/{name}"), stored).is_ok() {
            zip.write_all(bytes).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

fuzz_target!(|bytes: &[u8]| {
    let Some(input) = str::from_utf8(bytes).ok().filter(|text| text.starts_with("==> ")) else {
        return assert!(!is_complete(bytes, &ENROLLED, false), "nobody has signed it");
    };
    let mut files = evidence::filled(input);
    let archive = packed(&files);
    if input.len() % 2 == 0 {
        is_complete(&archive, &KeyFile::default(), true);
    } else if is_complete(&archive, &ENROLLED, false) {
        if let Some(changed) = evidence::with_a_changed_receipt(&files) {
            assert!(!is_complete(&packed(&changed), &ENROLLED, false), "with a changed receipt");
        }
        if files.0.contains_key("fleet.note") {
            files.0.entry("fleet.json".into()).and_modify(|bytes| *bytes = tampered(bytes));
            assert!(!is_complete(&packed(&files), &ENROLLED, false), "with a changed manifest");
        }
    }
});
