//! Chains, notes and manifests with the hashes and signatures that a fuzzer cannot guess.
//!
//! An input marks where each belongs, and the files are filled in from first to last:
//!
//! | Mark | Stands for |
//! |---|---|
//! | `@machine@`, `@collector@`, `@releaser@`, `@label@` | The public keys, and the machine's label |
//! | `@hash@,` at the start of a line | The start of a chain line, with its hash |
//! | `@prev@`, `@0@`, `@1@` … | The hash of the last chain line, of the first, of the second … |
//! | `@body@` | The hash of the next line of the bodies |
//! | `@policy@` | The hash of the file `policies/@policy@` |
//! | `@signed@` as a line | The signature of the lines before it, by the key of their kind |
//! | `@link@` | The hash of the last text that was signed |
//! | `@file@`, `@files@` | The hash of the last file, and those of all but the segments |
//! | `@signature@` | The signature of the `bundle.json` that holds it |

use std::collections::{BTreeMap, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};
use tallygate_receipts::{Receipt, Signed};

use crate::keys::{COLLECTOR, MACHINE, RELEASER};
use crate::{InMemory, chosen_by, files_in, tampered};

const CHAIN: &str = ".receipts.jsonl";
const BODIES: &str = ".bodies.jsonl";

#[derive(Default)]
struct Filler {
    marks: BTreeMap<String, String>,
    bodies: VecDeque<String>,
    receipts: usize,
    hashes: BTreeMap<String, String>,
}

/// The files of `input`, filled in.
pub fn filled(input: &str) -> InMemory {
    let mut filler = Filler::default();
    for (mark, key) in [("machine", &MACHINE), ("collector", &COLLECTOR), ("releaser", &RELEASER)] {
        filler.set(mark, key.public());
    }
    filler.set("label", MACHINE.public().label());
    filler.set("prev", "0".repeat(64));
    let files = files_in(input).1.into_iter().map(|(name, text)| filler.file(name, text));
    InMemory(files.collect())
}

/// The same files with one bit of one receipt changed, if they hold a log's first segment.
pub fn with_a_changed_receipt(files: &InMemory) -> Option<InMemory> {
    let (name, chain) = files.0.iter().find(|(name, _)| is_a_chain(name))?;
    let mut lines = Vec::from_iter(chain.split_inclusive(|byte| *byte == b'\n'));
    let place = chosen_by(chain, lines.len().max(1));
    let line = tampered(lines.get(place).filter(|line| Receipt::parse(line).is_some())?);
    lines[place] = &line;
    let mut changed = files.clone();
    changed.0.insert(name.clone(), lines.concat());
    Some(changed)
}

fn is_a_chain(path: &str) -> bool {
    let first = path.rsplit('/').next().and_then(|name| name.strip_suffix(CHAIN));
    first.is_some_and(|first| first.len() == 20 && first.bytes().all(|it| it == b'0'))
}

impl Filler {
    fn set(&mut self, mark: &str, value: impl ToString) {
        self.marks.insert(mark.to_owned(), value.to_string());
    }

    fn file(&mut self, name: &str, template: &str) -> (String, Vec<u8>) {
        let (mut text, mut unsigned) = (String::new(), String::new());
        for line in template.split_inclusive('\n') {
            if line == "@signed@\n" {
                text += &self.signed(std::mem::take(&mut unsigned));
            } else {
                unsigned += &self.line(line);
            }
        }
        text += &unsigned;
        if text.contains("@signature@") {
            text = text.replace("@signature@", &signature_of_manifest(&text));
        }
        let hash = blake3::hash(text.as_bytes()).to_string();
        if name.starts_with("policies/") {
            self.set("policy", &hash);
        }
        let name = self.line(name);
        if name.ends_with(BODIES) {
            let lines = text.split_inclusive('\n');
            self.bodies = lines.map(|line| blake3::hash(line.as_bytes()).to_string()).collect();
        } else if !name.ends_with(CHAIN) {
            self.hashes.insert(name.clone(), hash.clone());
        }
        self.set("file", hash);
        (name, text.into())
    }

    fn line(&mut self, template: &str) -> String {
        let unsealed = template.strip_prefix("@hash@,");
        let mut line = String::new();
        for (place, part) in unsealed.unwrap_or(template).split('@').enumerate() {
            line += &match part {
                _ if place % 2 == 0 => part.to_owned(),
                "body" => self.bodies.pop_front().unwrap_or_default(),
                "files" => json!(self.hashes).to_string(),
                mark => self.marks.get(mark).cloned().unwrap_or_else(|| format!("@{mark}@")),
            };
        }
        if unsealed.is_none() {
            return line;
        }
        let hash = blake3::hash(line.as_bytes());
        self.set("prev", hash);
        self.set(&self.receipts.to_string(), hash);
        self.receipts += 1;
        format!(r#"{{"hash":"{hash}",{line}"#)
    }

    fn signed(&mut self, text: String) -> String {
        let key = match text.split('/').next() {
            Some("tallygate-chain") => &MACHINE,
            Some("tallygate-release") => &RELEASER,
            _ => &COLLECTOR,
        };
        self.set("link", blake3::hash(text.as_bytes()));
        Signed::new(text, key).to_string()
    }
}

/// It is of the manifest's values, and lacks the key's id that a note's signature starts with.
fn signature_of_manifest(text: &str) -> String {
    let manifest: Value = serde_json::from_str(text).unwrap_or_default();
    let at = |pointer| manifest.pointer(pointer).cloned().unwrap_or_default();
    let head = ["/head/log", "/head/count", "/head/hash"].map(at);
    let head = manifest["head"].is_object().then_some(head);
    let removed = ["/removed/erased", "/removed/first_body", "/removal_receipts"].map(at);
    let values =
        json!([at("/v"), at("/first"), at("/count"), head, at("/bodies"), at("/key"), removed]);
    let note = Signed::new(format!("tallygate-bundle/v1\n{values}\n"), &MACHINE).to_string();
    let signature = BASE64.decode(note.split_whitespace().last().unwrap()).unwrap();
    BASE64.encode(&signature[4..])
}
