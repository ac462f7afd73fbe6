//! Tests of the log as a whole. `verify` is the judge of each.

mod bundles;
mod parts;
mod reading;
mod removal;
mod survival;
mod tampering;

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use tallygate_core::{GateAction, Mode, ReceiptRef, Time, Verdict};
use tempfile::TempDir;

use rustix::io::Errno;

use crate::error::Result;
use crate::faults::{self, Fault};
use crate::{Draft, Kind, Log, Receipt, Scan, Status, Store, Verification};

/// A log in a scratch folder, and the clock that its receipts read.
struct Scratch {
    home: TempDir,
    log: Log,
    now: Time,
}

impl Scratch {
    fn new() -> Self {
        let home = TempDir::new().unwrap();
        let log = Log::at(home.path().join("receipts")).signed_by(home.path().join("keys/key"));
        Self { home, log, now: "2030-01-01T12:00:00Z".parse().unwrap() }
    }

    /// So many calls on each of some days. A day's `open` receipt comes before its calls.
    fn with_days(days: &[usize]) -> Self {
        let mut scratch = Self::new();
        for (day, &calls) in days.iter().enumerate() {
            scratch.now += TimeDelta::days((day > 0).into());
            (0..calls).for_each(|_| drop(scratch.call("text")));
        }
        scratch
    }

    fn draft(&self) -> Draft {
        let mut draft = Draft::new(Kind::Call, self.now);
        (draft.tool, draft.mode) = (Some("Bash".into()), Some(Mode::Observe));
        (draft.verdict, draft.effect) = (Some(Verdict::Allow), Some(GateAction::Passed));
        draft
    }

    /// As the gate does it: the call is answered only if this succeeds.
    fn try_call(&self, text: &str) -> Result<ReceiptRef> {
        let mut writer = self.log.lock(Instant::now() + Duration::from_secs(30))?;
        let mut draft = self.draft();
        draft.policy = Some(self.log.put_policy(b"policy")?);
        let receipt = writer.append(&draft, Some(format!(r#"{{"text":"{text}"}}"#).as_bytes()))?;
        writer.unlock().sync().map(|()| receipt)
    }

    fn call(&self, text: &str) -> ReceiptRef {
        self.try_call(text).unwrap()
    }

    /// The same store and key in another folder.
    fn copy(&self) -> Self {
        let copy = Self { now: self.now, ..Self::new() };
        for file in self.files() {
            let target = copy.home.path().join(file.strip_prefix(self.home.path()).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(file, target).unwrap();
        }
        copy
    }

    fn files(&self) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![self.home.path().to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { folders.push(path) } else { files.push(path) }
            }
        }
        files.sort();
        files
    }

    fn files_ending(&self, suffix: &str) -> Vec<PathBuf> {
        self.files().into_iter().filter(|file| file.to_str().unwrap().ends_with(suffix)).collect()
    }

    /// Whether any file at all holds `text`.
    fn holds(&self, text: &str) -> bool {
        let holds = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text);
        self.files().into_iter().any(holds)
    }

    /// The hash of each receipt, and whether its body is there.
    fn readable(&self) -> Vec<(String, bool)> {
        let mut receipts = Vec::new();
        let visit = |receipt: &Receipt<'_>, body: Option<&[u8]>| {
            receipts.push((receipt.hash.to_string(), body.is_some()));
            ControlFlow::Continue(())
        };
        self.log.read_from(0, visit).unwrap();
        receipts
    }

    fn verify(&self) -> Verification {
        self.verify_with(|scan| scan)
    }

    fn verify_with(&self, options: impl FnOnce(Scan<'_>) -> Scan<'_>) -> Verification {
        let stores = [self.log.store()];
        let scan = Scan::of(&stores).key(self.log.public_key().unwrap());
        options(scan).verify().unwrap().remove(0)
    }

    /// The status, and the first receipt that has a problem.
    fn finding(&self) -> (Status, Option<u64>) {
        let result = self.verify();
        (result.status, result.problems.first().map(|problem| problem.seq))
    }
}

fn lines_of(file: &Path) -> Vec<String> {
    fs::read_to_string(file).unwrap().split_inclusive('\n').map(str::to_owned).collect()
}

fn edit_lines(file: &Path, edit: impl FnOnce(&mut Vec<String>)) {
    let mut lines = lines_of(file);
    edit(&mut lines);
    fs::write(file, lines.concat()).unwrap();
}

/// A forger's line: edited, with its own hash made right again.
fn forged(line: &str, from: &str, to: &str) -> String {
    assert!(line.contains(from));
    let rest = line[75..].replace(from, to);
    format!(r#"{{"hash":"{}",{rest}"#, blake3::hash(rest.as_bytes()))
}

fn statuses(stores: &[Store]) -> Vec<Status> {
    Scan::of(stores).verify().unwrap().iter().map(|result| result.status).collect()
}

const FAULTS: [Fault; 3] = [Fault::Kill, Fault::Once(Errno::IO), Fault::Once(Errno::NOSPC)];

/// Runs `work` on a fresh copy of `scratch` with each fault at each of its file operations, and
/// hands each outcome to `judge`. Returns how many runs had a fault.
fn with_every_fault<T>(
    scratch: &Scratch,
    work: impl Fn(&Scratch) -> T,
    judge: impl Fn(&Scratch, T, &str),
) -> usize {
    let mut runs = 0;
    for fault in FAULTS {
        for operation in 0.. {
            let copy = scratch.copy();
            let (outcome, struck) = faults::inject(fault, operation, || work(&copy));
            judge(&copy, outcome, &format!("{fault:?} at operation {operation}"));
            if !struck {
                break;
            }
            runs += 1;
        }
    }
    runs
}
