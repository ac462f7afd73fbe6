//! A home's note of the keys that its log last told of. While it exists, the service is never open,
//! so that losing the key file or leaving out `--keys` does not open it at the next start.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tallygate_engine::{Gate, Home};

use super::edit;
use super::file::KeyFile;

/// The `change` of the receipts about keys.
pub(super) const CHANGE: &str = "key";
const MAX_LISTED: usize = 50;

pub(crate) fn path(home: &Home) -> PathBuf {
    home.dir().join("keys.seen")
}

/// Writes a receipt if `keys` are not the ones in the note, and brings the note up to date.
pub(crate) fn record_changes(gate: &Gate, keys: &KeyFile) -> Result<()> {
    let noted = fs::read_to_string(path(gate.home())).ok();
    let current = lines_of(keys);
    if noted.as_ref() == Some(&current) {
        return Ok(());
    }
    let before: BTreeSet<&str> = noted.as_deref().unwrap_or_default().lines().collect();
    let after: BTreeSet<&str> = current.lines().collect();
    let gone = before.difference(&after).map(|key| format!("no longer the {key}"));
    let mut changes: Vec<String> =
        gone.chain(after.difference(&before).map(|key| format!("the {key}"))).collect();
    if changes.len() > MAX_LISTED {
        let unlisted = changes.drain(MAX_LISTED..).count();
        changes.push(format!("and {unlisted} more changes"));
    }
    keep(gate.home(), keys)?;
    if !changes.is_empty() {
        gate.record_change(CHANGE, &format!("the key file holds {}", changes.join("; ")))?;
    }
    Ok(())
}

pub(super) fn keep(home: &Home, keys: &KeyFile) -> Result<()> {
    let path = path(home);
    edit::replace(&path, &lines_of(keys))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn lines_of(file: &KeyFile) -> String {
    let unrevoked = file.keys.iter().filter(|key| key.revoked.is_none());
    unrevoked.map(|key| format!("{key}\n")).collect()
}
