//! Reading and doctoring the files of a bucket or of an unpacked bundle, as their keeper could.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tallygate_core::Time;
use tallygate_receipts::{Head, KeyFile, Kind, Note, Receipt, Signed, body_seq};
use tallygate_tests::files_under;

use crate::fleet::{BUCKET, Fleet, KEYS, MONTH, UNPACKED};

const RECEIPTS: &str = ".receipts.jsonl";
const BODIES: &str = ".bodies.jsonl";
const CHECKPOINTS: &str = "checkpoints";
/// Five signed lines, a blank one and the signature.
const LINES_OF_A_CHECKPOINT: usize = 7;

pub(crate) struct Evidence<'a> {
    fleet: &'a Fleet,
    folder: PathBuf,
    /// Those that were there at the start, in order.
    files: Vec<PathBuf>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn bucket(fleet: &'a Fleet) -> Self {
        Self::at(fleet, BUCKET)
    }

    pub(crate) fn bundle(fleet: &'a Fleet) -> Self {
        Self::at(fleet, UNPACKED)
    }

    fn at(fleet: &'a Fleet, name: &str) -> Self {
        let folder = fleet.path(name);
        Self { fleet, files: files_under(&folder), folder }
    }

    /// The files whose paths hold each of these words.
    fn named(&self, words: &[&str]) -> Vec<&Path> {
        let is_named = |file: &&Path| {
            let name = file.to_str().unwrap().strip_prefix(self.folder.to_str().unwrap()).unwrap();
            words.iter().all(|word| name.contains(word)) && file.exists()
        };
        self.files.iter().map(PathBuf::as_path).filter(is_named).collect()
    }

    pub(crate) fn logs(&self) -> Vec<String> {
        let folder = |file: &Path| file.parent()?.file_name()?.to_str().map(str::to_owned);
        let folders = self.named(&[RECEIPTS]).into_iter().filter_map(folder);
        let mut logs: Vec<_> = folders.map(|name| name.replace("log=", "")).collect();
        logs.dedup();
        logs
    }

    /// The name of the key that signs a log.
    pub(crate) fn signer_of(&self, log: &str) -> String {
        let notes = read(self.named(&[log, CHECKPOINTS])[0]);
        let name = notes.split_once("— ").unwrap().1.split_once(' ').unwrap().0;
        let keys = KeyFile::read(&[self.fleet.path(KEYS)]).unwrap().machines;
        keys.iter().find(|it| it.key.name() == name).unwrap().key.label()
    }

    fn log_of(&self, laptop: u32) -> String {
        self.fleet.log(laptop).remembered_id().unwrap().unwrap()
    }

    /// The time of each receipt, and the head that it makes.
    pub(crate) fn chain(&self, log: &str) -> Vec<(Time, Head)> {
        let text: String = self.named(&[log, RECEIPTS]).into_iter().map(read).collect();
        text.split_inclusive('\n').map(receipt).map(|it| (it.at, it.head())).collect()
    }

    /// Puts each line through `edit`. A file of which nothing stays is removed.
    fn edit_lines(&self, words: &[&str], mut edit: impl FnMut(&str) -> Option<String>) {
        for file in self.named(words) {
            write(
                file,
                &read(file).split_inclusive('\n').filter_map(&mut edit).collect::<String>(),
            );
        }
    }

    fn edit_checkpoints(&self, log: &str, edit: impl Fn(Note) -> Option<String>) {
        for file in self.named(&[log, CHECKPOINTS]) {
            let text = read(file);
            let lines: Vec<&str> = text.split_inclusive('\n').collect();
            let notes = lines.chunks(LINES_OF_A_CHECKPOINT).map(|it| it.concat().parse().unwrap());
            write(file, &notes.filter_map(&edit).collect::<String>());
        }
    }

    pub(crate) fn drop_machine(&self, laptop: u32) {
        self.named(&[&self.log_of(laptop)]).into_iter().for_each(|file| write(file, ""));
    }

    /// Takes out the receipts of these days, with their bodies and the checkpoints that end in them.
    pub(crate) fn drop_days(&self, laptop: u32, days: &Range<i64>) {
        let (log, days) = (self.log_of(laptop), self.fleet.days(days));
        let chain = self.chain(&log).into_iter().filter(|(at, _)| days.contains(at));
        let dropped: Vec<u64> = chain.map(|(_, head)| head.count - 1).collect();
        assert!(!dropped.is_empty());
        let unless_dropped = |seq, text: &str| (!dropped.contains(&seq)).then(|| text.to_owned());
        self.edit_lines(&[&log, RECEIPTS], |line| unless_dropped(receipt(line).seq, line));
        self.edit_lines(&[&log, BODIES], |line| unless_dropped(body_seq(line.as_bytes())?, line));
        self.edit_checkpoints(&log, |it| unless_dropped(it.head().count - 1, &it.to_string()));
        for entry in self.named(&[&log, "index/"]) {
            if dropped
                .contains(&entry.file_name().unwrap().to_str().unwrap()[..20].parse().unwrap())
            {
                fs::remove_file(entry).unwrap();
            }
        }
    }

    pub(crate) fn drop_digests(&self, days: &Range<i64>) {
        let name = |day| format!("{}.note", self.fleet.day(day).date_naive());
        let files = days.clone().flat_map(|day| self.named(&["digests/", &name(day)]));
        assert!(files.map(|file| write(file, "")).count() > 0);
    }

    fn first_call(&self, log: &str, day: i64) -> (u64, String) {
        let text: String = self.named(&[log, RECEIPTS]).into_iter().map(read).collect();
        let mut calls = text.split_inclusive('\n').map(receipt).filter(|it| it.kind == Kind::Call);
        let call = calls.find(|call| call.at >= self.fleet.day(day)).unwrap();
        (call.seq, call.policy.unwrap().into_owned())
    }

    /// Changes who made one call of that day.
    pub(crate) fn rewrite(&self, laptop: u32, day: i64) {
        let (seq, _) = self.first_call(&self.log_of(laptop), day);
        self.forge(laptop, |old, line| match old.actor.as_deref().filter(|_| old.seq == seq) {
            Some(actor) => line.replace(actor, "someone else"),
            None => line.to_owned(),
        });
    }

    /// Adds `shift` to the `seq` of every receipt.
    pub(crate) fn renumber(&self, laptop: u32, shift: u64) {
        let field = |seq| format!(r#""seq":{seq},"#);
        self.forge(laptop, |old, line| line.replace(&field(old.seq), &field(old.seq + shift)));
    }

    /// Edits a chain's lines, hashes them again, and signs its checkpoints with the laptop's key.
    fn forge(&self, laptop: u32, edit: impl Fn(&Receipt<'_>, &str) -> String) {
        let log = self.log_of(laptop);
        let mut new_heads = HashMap::<String, Head>::new();
        self.edit_lines(&[&log, RECEIPTS], |line| {
            let old = receipt(line);
            let prev = new_heads.get(&*old.prev).map_or(&*old.prev, |head| &head.hash);
            let rest = edit(&old, line).split_once(',')?.1.replace(&*old.prev, prev);
            let line = format!(r#"{{"hash":"{}",{rest}"#, blake3::hash(rest.as_bytes()));
            new_heads.insert(old.hash.into_owned(), receipt(&line).head());
            Some(line)
        });
        let key = self.fleet.key(laptop);
        self.edit_checkpoints(&log, |note| {
            let Head { count, hash, .. } = &new_heads[&note.head().hash];
            let at = note.at().format("%FT%TZ");
            let text = format!("tallygate-chain/v1\n{log}\n{count}\n{hash}\n{at}\n");
            Some(Signed::new(text, &key).to_string())
        });
    }

    pub(crate) fn hide_body(&self, laptop: u32, day: i64) {
        let log = self.log_of(laptop);
        let (seq, _) = self.first_call(&log, day);
        let is_kept = |line: &str| body_seq(line.as_bytes()) != Some(seq);
        self.edit_lines(&[&log, BODIES], |line| is_kept(line).then(|| line.to_owned()));
    }

    /// Adds a second body for the day's first call, which says something else.
    pub(crate) fn plant_body(&self, laptop: u32, day: i64) {
        let log = self.log_of(laptop);
        let (seq, _) = self.first_call(&log, day);
        self.edit_lines(&[&log, BODIES], |line| {
            let is_it = body_seq(line.as_bytes()) == Some(seq);
            Some(if is_it { line.to_owned() + &line.replace("dev-", "ops-") } else { line.into() })
        });
    }

    /// Puts another laptop's policy in the place of this one's.
    pub(crate) fn swap_policy(&self, laptop: u32, other: u32) {
        let [own, other] = [laptop, other].map(|it| self.first_call(&self.log_of(it), 0).1);
        assert_ne!(own, other);
        write(self.named(&["policies/", &own])[0], &read(self.named(&["policies/", &other])[0]));
    }

    /// Takes the signature off a bundle's manifest, and makes all that it says fit the files.
    pub(crate) fn make_manifest_match(&self) {
        write(&self.folder.join("fleet.note"), "");
        let file = self.folder.join("fleet.json");
        let mut manifest: Value = serde_json::from_str(&read(&file)).unwrap();
        manifest["files"].as_object_mut().unwrap().retain(|name, hash| {
            let content = fs::read(self.folder.join(name));
            content.map(|content| *hash = blake3::hash(&content).to_string().into()).is_ok()
        });
        let keys = self.fleet.keys();
        let is_enrolled = |row: &Value| keys.contains(row["key"].as_str().unwrap());
        manifest["keys"].as_array_mut().unwrap().retain(is_enrolled);
        manifest["logs"].as_array_mut().unwrap().retain_mut(|entry| self.make_entry_match(entry));
        write(&file, &manifest.to_string());
    }

    /// Says whether anything of the log is left.
    fn make_entry_match(&self, entry: &mut Value) -> bool {
        let log = entry["log"].as_str().unwrap().to_owned();
        let chain = self.chain(&log);
        let Some((_, last)) = chain.last() else { return false };
        let first_from = |day| {
            let first = chain.iter().find(|(at, _)| *at >= self.fleet.day(day));
            first.map_or(last.count, |(_, head)| head.count - 1)
        };
        let own = first_from(MONTH.start)..first_from(MONTH.end);
        let bodies: String = self.named(&[&log, BODIES]).into_iter().map(read).collect();
        let held: Vec<u64> = bodies.lines().filter_map(|it| body_seq(it.as_bytes())).collect();
        let without =
            own.clone().filter(|seq| !held.contains(seq)).map(|seq| json!([seq, seq + 1]));
        entry["without_bodies"] = without.collect();
        (entry["first"], entry["end"]) = (json!(chain[0].1.count - 1), json!(last.count));
        (entry["from"], entry["to"]) = (json!(own.start), json!(own.end));
        entry["hash"] = json!(last.hash);
        for segment in self.named(&[&log, RECEIPTS]) {
            let first = receipt(read(segment).split_inclusive('\n').next().unwrap()).seq;
            let bodies = segment.to_str().unwrap().replace(RECEIPTS, BODIES);
            for (file, suffix) in [(segment, RECEIPTS), (Path::new(&bodies), BODIES)] {
                if file.exists() {
                    fs::rename(file, file.with_file_name(format!("{first:020}{suffix}"))).unwrap();
                }
            }
        }
        true
    }
}

fn receipt(line: &str) -> Receipt<'_> {
    Receipt::parse(line.as_bytes()).unwrap()
}

fn is_packed(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "zst")
}

fn read(file: &Path) -> String {
    let bytes = fs::read(file).unwrap();
    String::from_utf8(if is_packed(file) { zstd::decode_all(&*bytes).unwrap() } else { bytes })
        .unwrap()
}

/// With no text the file goes, and so does each folder that is then empty.
fn write(file: &Path, text: &str) {
    if text.is_empty() {
        fs::remove_file(file).unwrap();
        let _ = file.ancestors().skip(1).try_for_each(fs::remove_dir);
    } else if !is_packed(file) {
        fs::write(file, text).unwrap();
    } else if read(file) != text {
        fs::write(file, zstd::encode_all(text.as_bytes(), 0).unwrap()).unwrap();
    }
}
