//! The key file's text, and the rules that its entries keep.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use blake3::Hash;
use chrono::SecondsFormat;
use serde::Deserialize;
use tallygate_core::spelling::folded;
use tallygate_core::{Time, text, when};

use super::{Holder, Key, holds_secret};

const MAX_BYTES: u64 = 16 << 20;
const MAX_NAME: usize = 100;
const MAX_FIXED_VALUE: usize = 1024;
/// What the two shared keys are called, in letters alone and after any `the` or `tallygate`.
const SHARED_KEYS: [&str; 2] = ["apikey", "approverkey"];

#[derive(Default)]
pub(crate) struct KeyFile {
    pub(super) keys: Vec<Key>,
    places: HashMap<Hash, usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    key: Vec<toml::Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    name: String,
    role: String,
    #[serde(default)]
    platform: BTreeMap<String, String>,
    added: Option<toml::Value>,
    expires: Option<toml::Value>,
    revoked: Option<toml::Value>,
    blake3: Option<String>,
}

impl KeyFile {
    /// An error names the line and never shows it, since someone may have pasted a secret there.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let text = &text::plain(text);
        let line_at = |offset: usize| {
            format!("line {}", text.bytes().take(offset).filter(|it| *it == b'\n').count() + 1)
        };
        let document: Document = toml::from_str(text).map_err(|error| {
            let cause =
                if holds_secret(error.message()) { "it holds a secret" } else { error.message() };
            anyhow!("{}: {cause}", line_at(error.span().map_or(0, |span| span.start)))
        })?;
        let (mut file, mut ids, mut names) = (Self::default(), HashSet::new(), HashMap::new());
        for entry in document.key {
            let start = entry.span().start;
            let take = || {
                let key = entry.into_inner().into_key(&mut names)?;
                ensure!(ids.insert(key.id.clone()), "another key has the id {}", key.id);
                let twin = key.hash.and_then(|hash| file.places.insert(hash, file.keys.len()));
                ensure!(twin.is_none(), "another key has the same hash");
                file.keys.push(key);
                Ok(())
            };
            take().with_context(|| line_at(start))?;
        }
        Ok(file)
    }

    pub(crate) fn find(&self, hash: &Hash) -> Option<&Key> {
        self.keys.get(*self.places.get(hash)?)
    }
}

impl Entry {
    /// `names` holds the first holder of each name, whose spelling all its keys take.
    fn into_key(self, names: &mut HashMap<String, Arc<Holder>>) -> Result<Key> {
        let (id, name) = (self.id.trim().to_ascii_lowercase(), self.name.trim());
        check_name(&id).context("`id`")?;
        check_name(name)?;
        check_platform(&self.platform)?;
        let role =
            self.role.parse().map_err(|_| anyhow!("`role` is neither caller nor approver"))?;
        let first = names.get(&folded(name));
        if let Some(first) = first.filter(|first| first.role != role) {
            bail!("{name} has the role {}, and one name cannot have both", first.role);
        }
        let spelling = first.and_then(|first| first.name.clone()).or_else(|| Some(name.to_owned()));
        let holder = Arc::new(Holder { name: spelling, role, platform: self.platform });
        names.entry(folded(name)).or_insert_with(|| holder.clone());

        let hash = self.blake3.map(|hex| Hash::from_hex(hex.trim())).transpose();
        let hash = hash.map_err(|_| anyhow!("`blake3` is not 64 hexadecimal digits"))?;
        let revoked = time("revoked", self.revoked)?;
        ensure!(hash.is_some() || revoked.is_some(), "the key has neither `blake3` nor `revoked`");
        let (added, expires) = (time("added", self.added)?, time("expires", self.expires)?);
        Ok(Key { id, holder, added, expires, revoked, hash })
    }
}

pub(super) fn check_name(name: &str) -> Result<()> {
    // A letter of another script can look like a Latin one, and its name like someone else's.
    let fits = |letter: char| letter.is_ascii_alphanumeric() || "._-@+".contains(letter);
    ensure!(
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(fits)
            && name.chars().count() <= MAX_NAME,
        "a name starts with an ASCII letter or a digit, and has up to {MAX_NAME} of those and of . _ - @ +"
    );
    ensure!(!holds_secret(name), "that is the secret of a key, and no name");
    let letters = folded(name).replace(|letter: char| !letter.is_alphanumeric(), "");
    let bare = letters.trim_start_matches("the").trim_start_matches("tallygate");
    ensure!(!SHARED_KEYS.contains(&bare), "{name} would be taken for one of the two shared keys");
    Ok(())
}

pub(super) fn check_platform(fields: &BTreeMap<String, String>) -> Result<()> {
    let mut names = HashSet::new();
    for (name, value) in fields {
        let fits = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        ensure!(
            !name.is_empty() && name.chars().all(fits),
            "a field of `platform` is named with letters, digits, _ and -, such as `tenant`"
        );
        ensure!(names.insert(folded(name)), "`platform.{name}` is given twice");
        ensure!(
            !value.is_empty() && text::one_line(value, MAX_FIXED_VALUE) == *value,
            "`platform.{name}` must be one line of 1 to {MAX_FIXED_VALUE} characters, with no spare spaces"
        );
    }
    Ok(())
}

fn time(field: &str, value: Option<toml::Value>) -> Result<Option<Time>> {
    let read = |value| match value {
        toml::Value::Datetime(time) => when::dated(&time.to_string()),
        other => when::dated(other.as_str()?),
    };
    let unreadable = || format!("`{field}` is not a time, such as 2026-03-01T09:00:00Z");
    value.map(|value| read(value).with_context(unreadable)).transpose()
}

pub(super) fn written(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// The file's text as it was saved, or `None` if there is no file. A link that leads nowhere is an error.
pub(super) fn read(path: &Path) -> io::Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if is_absence(&error) && !path.is_symlink() => return Ok(None),
        metadata => metadata?,
    };
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {MAX_BYTES} bytes")));
    }
    let (text, has_strays) = text::decode(&fs::read(path)?);
    // A lost letter would change a tenant's name, and an edit would lose it for good.
    let is_harmed = |line: &str| line.contains(char::REPLACEMENT_CHARACTER);
    if let Some(index) = text.lines().position(is_harmed).filter(|_| has_strays) {
        return Err(io::Error::other(format!("line {} is not UTF-8; save it as UTF-8", index + 1)));
    }
    Ok(Some(text))
}

pub(super) fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn unusable(path: &Path) -> String {
    format!("the key file {} cannot be used", path.display())
}
