//! The archives of one machine and of a fleet.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use serde_json::{Value, json};
use tallygate_audit::bundle::Bundle;
use tallygate_receipts::Store;
use tempfile::NamedTempFile;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Why a tar archive is refused whose second file claims this name and size.
fn refusal_of_tar(name: &str, size: u64) -> String {
    let file = NamedTempFile::new().unwrap();
    let mut archive = tar::Builder::new(file.as_file());
    for (name, size) in [("00000000000000000000.receipts.jsonl", 0), (name, size)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        archive.append_data(&mut header, name, &[][..]).unwrap();
    }
    archive.finish().unwrap();
    Store::open(file.path()).unwrap_err().to_string()
}

#[test]
fn a_machines_bundle_past_a_limit_is_refused_with_the_cause() {
    assert!(refusal_of_tar("bundle.json", (64 << 20) + 1).ends_with("bundle.json is over 64 MiB"));
    assert!(refusal_of_tar(&"a".repeat(4_097), 0).ends_with("longer than 4,096 bytes"));
    assert!(refusal_of_tar("00000000000000000000.bodies.jsonl", 1 << 60).ends_with("cut short"));
}

fn zip_of(logs: &[Value], add: impl FnOnce(&mut ZipWriter<File>)) -> NamedTempFile {
    let (day, next) = ("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z");
    let manifest = json!({
        "v": 1, "release": "", "made": next, "since": day, "until": next,
        "keys": [], "logs": logs, "remarks": [], "files": {},
    });
    let file = NamedTempFile::new().unwrap();
    let mut zip = ZipWriter::new(File::options().read(true).write(true).open(&file).unwrap());
    zip.start_file("fleet.json", SimpleFileOptions::default()).unwrap();
    zip.write_all(manifest.to_string().as_bytes()).unwrap();
    add(&mut zip);
    zip.finish().unwrap();
    file
}

fn refusal_of_zip(file: &NamedTempFile) -> Option<String> {
    Bundle::open(file.path()).err().map(|error| format!("{error:#}"))
}

/// Has the archive's list say that its last file unpacks to `size` bytes.
fn claiming(mut file: NamedTempFile, size: u32) -> NamedTempFile {
    const SIZE_IN_ENTRY: usize = 24;
    let entry =
        std::fs::read(&file).unwrap().windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    file.seek(SeekFrom::Start((entry + SIZE_IN_ENTRY) as u64)).unwrap();
    file.write_all(&size.to_le_bytes()).unwrap();
    file
}

#[test]
fn a_fleets_bundle_past_a_limit_is_refused_with_the_cause() {
    let log = json!({
        "log": "a", "key": "k", "first": 0, "end": 1, "from": 0, "to": 1, "without_bodies": [], "problems": [],
    });
    assert_eq!(refusal_of_zip(&zip_of(std::slice::from_ref(&log), |_| ())), None);
    for (file, cause) in [
        (zip_of(&[log.clone(), log], |_| ()), "it lists a log twice"),
        (
            zip_of(&[], |zip| zip.shallow_copy_file("fleet.json", "copy").unwrap()),
            "its files overlap",
        ),
        (claiming(zip_of(&[], |_| ()), 65 << 20), "more than 100 times its size"),
        // A file cannot get past that limit by claiming to be small.
        (claiming(zip_of(&[], |_| ()), 10), "fleet.json is damaged"),
    ] {
        let refusal = refusal_of_zip(&file).unwrap();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
