//! Finding the policy that a word on the command line names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tallygate_analysis::{Backend, Extent, StoreArgs, Stores};
use tallygate_core::Layer;
use tallygate_policy::{Policy, Source};
use tallygate_receipts::Store;

const HASH_DIGITS: usize = 2 * blake3::OUT_LEN;
const LARGEST_SNAPSHOT: u64 = 64 << 20;
/// How many hashes an error lists.
const LISTED: usize = 10;

pub(super) enum Named {
    Stored { hash: String, policy: Box<Policy> },
    File(Source),
}

/// Opens the stores only once a hash is asked for.
pub(super) struct Finder<'a> {
    args: &'a StoreArgs,
    backend: Option<&'static dyn Backend>,
    stores: Option<Stores>,
}

/// Whether `word` is a hash or a snapshot. It reads nothing from a pipe.
pub(super) fn names_a_stored_policy(word: &Path) -> bool {
    let start = || read(word, 1).unwrap_or_default();
    prefix_in(word).is_some() || word.is_file() && is_snapshot(word, &start())
}

impl<'a> Finder<'a> {
    pub(super) fn new(args: &'a StoreArgs, backend: Option<&'static dyn Backend>) -> Self {
        Self { args, backend, stores: None }
    }

    pub(super) fn find(&mut self, word: &Path) -> Result<Named> {
        let (hash, snapshot) = match prefix_in(word) {
            Some(prefix) => self.look_up(&prefix)?,
            None => {
                let cannot_read = || format!("cannot read {}", word.display());
                let bytes = read(word, LARGEST_SNAPSHOT + 1).with_context(cannot_read)?;
                if !is_snapshot(word, &bytes) {
                    let source = Source::read(Layer::User, word.to_string_lossy(), &bytes[..]);
                    return Ok(Named::File(source.with_context(cannot_read)?));
                }
                let is_small = bytes.len() as u64 <= LARGEST_SNAPSHOT;
                ensure!(is_small, "{} is over {} MiB", word.display(), LARGEST_SNAPSHOT >> 20);
                let hash = blake3::hash(&bytes).to_string();
                let is_true = hash_in_name(word).is_none_or(|claimed| claimed == hash);
                ensure!(is_true, "the stored policy {} does not match its hash", word.display());
                (hash, bytes)
            }
        };
        let policy = Policy::from_snapshot(&snapshot)
            .with_context(|| format!("this release cannot read the policy {}", word.display()))?;
        Ok(Named::Stored { hash, policy: Box::new(policy) })
    }

    /// The hash that starts with `prefix`, and its snapshot.
    fn look_up(&mut self, prefix: &str) -> Result<(String, Vec<u8>)> {
        let stores = match &mut self.stores {
            Some(stores) => stores,
            none => none.insert(self.args.open_quietly(self.backend, Extent::Whole)?),
        };
        let mut holders: BTreeMap<String, Vec<&Store>> = BTreeMap::new();
        for store in stores.all() {
            for hash in store.policy_hashes()?.into_iter().filter(|it| it.starts_with(prefix)) {
                holders.entry(hash).or_default().push(store);
            }
        }
        if holders.len() > 1 {
            let hashes = Vec::from_iter(holders.keys().take(LISTED).map(String::as_str));
            bail!(
                "{} policies start with {prefix}. Give more digits:\n  {}",
                holders.len(),
                hashes.join("\n  ")
            );
        }
        let Some((hash, holders)) = holders.pop_first() else {
            let place = match self.args.stores.is_empty() {
                true => "your own receipts. To look elsewhere, name a STORE",
                false => "the stores that you named",
            };
            bail!("there is no file {prefix}, and no policy with such a hash in {place}");
        };
        // Every copy is checked, so that the order of the stores does not hide an altered one.
        let mut snapshot = Vec::new();
        for store in holders {
            snapshot = store.policy(&hash).with_context(|| format!("in {}", store.name()))?;
        }
        Ok((hash, snapshot))
    }
}

/// The start of a hash, unless a file has that name.
fn prefix_in(word: &Path) -> Option<String> {
    hex_digits(word.to_str()?.trim()).filter(|_| !word.is_file())
}

fn hash_in_name(file: &Path) -> Option<String> {
    hex_digits(file.file_name()?.to_str()?).filter(|digits| digits.len() == HASH_DIGITS)
}

fn hex_digits(text: &str) -> Option<String> {
    let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex && (1..=HASH_DIGITS).contains(&text.len())).then(|| text.to_ascii_lowercase())
}

/// No TOML starts with a brace. A file that is named by a hash is held to it, whatever it holds.
fn is_snapshot(file: &Path, start: &[u8]) -> bool {
    start.starts_with(b"{") || hash_in_name(file).is_some()
}

fn read(file: &Path, most_bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)
}
