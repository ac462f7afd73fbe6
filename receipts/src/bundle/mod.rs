//! The auditor's bundle: a period of the log as one tar archive, which is a store in its own right.

mod packer;

use std::path::Path;

use serde::Serialize;
use tallygate_core::{RELEASE, Time};

use self::packer::Packer;
use crate::error::{Error, Result, if_found};
use crate::files::Handle;
use crate::key::PublicKey;
use crate::layout;
use crate::log::Log;
use crate::manifest::Manifest;
use crate::parse::{self, FORMAT};
use crate::receipt::Head;
use crate::scan::{Removed, Scan};
use crate::store::Store;
use crate::verification::Verification;

/// Checks one log without Tallygate. The verifier of a fleet's bundle builds on it.
pub const PYTHON_VERIFIER: &[u8] = include_bytes!("verify.py");

/// What goes into a bundle: each segment that has a receipt in the period, and those between them.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub without_bodies: bool,
}

/// The verifier's results, as the bundle holds them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bundled {
    pub release: &'static str,
    pub at: Time,
    pub bundle: Verification,
    /// The whole store, since the bundle cannot show what was lost just outside its period.
    pub source: Verification,
}

/// The part of the log that goes into a bundle.
struct Period {
    first: u64,
    /// The `seq` at which it ends, unless it runs to the head.
    end: Option<u64>,
    /// The last undamaged receipt that goes into the bundle.
    last: Option<Head>,
}

impl Log {
    /// Signs the head, and writes a bundle to `file`, which must not exist.
    pub fn bundle(&self, file: &Path, contents: Contents, now: Time) -> Result<Bundled> {
        let Period { first, end, last } = self.period(contents)?;
        let mut packer = Packer::new(file, now)?;
        let signing_key = self.signing_key()?;
        let key = signing_key.public();
        // A store that cannot be written can still be bundled. The result says how far it is signed.
        let note = end.is_none().then(|| self.checkpoint(now).ok()).flatten();
        let head = note.map(|note| note.head().clone()).or(last);

        let store = self.store();
        let names = store.names()?;
        let inside = |seq: u64| seq >= first && end.is_none_or(|end| seq < end);
        let mut copied = Vec::new();
        for name in &names {
            match (layout::first_of(name), layout::count_of_note(name)) {
                (Some(segment), _) if inside(segment) => {
                    copied.push(name.clone());
                    copied.extend((!contents.without_bodies).then(|| layout::bodies(segment)));
                }
                (_, Some(count @ 1..)) if inside(count - 1) => copied.push(name.clone()),
                // Every policy is copied, because a body can name one that no chain line does.
                _ => copied.extend(layout::hash_of_policy(name).map(|_| name.clone())),
            }
        }
        for name in copied {
            if let Some(handle) = if_found(Handle::read_only(self.dir().join(&name)))? {
                packer.copy(&name, handle)?;
            }
        }

        let removal_receipts = Removed::lines_in(&store, first)?;
        let mut manifest = Manifest {
            v: FORMAT,
            first,
            count: end.or(head.as_ref().map(|head| head.count)).unwrap_or(first + 1),
            head,
            bodies: !contents.without_bodies,
            key: Some(key.to_string()),
            removed: Removed::of_lines(&removal_receipts),
            removal_receipts,
            signature: None,
        };
        manifest.sign(&signing_key);
        packer.add_json(layout::MANIFEST, &manifest)?;
        packer.add("key.pub", format!("{key}\n").as_bytes())?;
        packer.add("verify.py", PYTHON_VERIFIER)?;

        let mut bundle = verified(packer.so_far()?, &key)?;
        let mut source = verified(store, &key)?;
        // The real paths are left out, because they would name the account that made the bundle.
        (bundle.store, source.store) = ("bundle".into(), "source".into());
        let readme = readme(&bundle, &self.start_hash(first)?);
        let bundled = Bundled { release: RELEASE, at: now, bundle, source };
        packer.add_json("verification.json", &bundled)?;
        packer.add("README.txt", readme.as_bytes())?;
        packer.finish()?;
        Ok(bundled)
    }

    fn period(&self, contents: Contents) -> Result<Period> {
        let (mut first, mut end, mut last) = (None, None, None);
        for span in self.survey(|receipt| receipt.at)? {
            let span = span?;
            let inside = match span.receipts {
                Some((from, to, _)) => {
                    contents.since.is_none_or(|since| to >= since)
                        && contents.until.is_none_or(|until| from < until)
                }
                None => contents.since.is_none() && contents.until.is_none(),
            };
            end = if inside { None } else { end.or(Some(span.first)) };
            first = first.or(inside.then_some(span.first));
            last = span.receipts.filter(|_| inside).map(|(.., head)| head).or(last);
        }
        Ok(Period { first: first.ok_or(Error::NothingToBundle)?, end, last })
    }

    fn start_hash(&self, first: u64) -> Result<String> {
        let store = self.store();
        let mut lines = store.lines(&layout::chain(first))?;
        let receipt = lines.next_line()?.and_then(|line| parse::receipt(line).ok());
        Ok(receipt.map_or_else(|| "START".into(), |receipt| receipt.prev.into_owned()))
    }
}

fn verified(store: Store, key: &PublicKey) -> Result<Verification> {
    Ok(Scan::of(&[store]).key(key.clone()).verify()?.pop().unwrap_or_default())
}

fn readme(bundle: &Verification, start: &str) -> String {
    // The hash goes into a command that the auditor will paste, so nothing else may stand there.
    let start = if layout::is_hash(start) { start } else { "START" };
    let head = bundle.head.as_ref().map_or("HEAD", |head| &head.hash);
    format!(include_str!("README.txt"), result = bundle, start = start, head = head)
}
