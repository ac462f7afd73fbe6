//! The imported stores in the gate's home. They hold commands too, so removals must reach them.

use anyhow::{Context, Result};
use chrono::Utc;
use tallygate_engine::Gate;
use tallygate_receipts::{Log, Receipt};
use walkdir::WalkDir;

/// Finds the imports wherever `--store` put them, and those that a killed import left unfinished.
pub(super) fn find(gate: &Gate) -> Vec<Log> {
    let own = gate.home().store_dir();
    let entries = WalkDir::new(gate.home().dir()).sort_by_file_name().into_iter();
    let folders = entries.filter_entry(|entry| entry.file_type().is_dir() && entry.path() != own);
    let logs = folders.flatten().map(|folder| Log::at(folder.path()).imported());
    logs.filter(Log::starts_as_import).collect()
}

/// Erases the bodies that `picks` chooses from an import, and counts them.
pub(super) fn erase(
    import: &Log,
    gate: &Gate,
    dry_run: bool,
    picks: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> bool,
) -> Result<u64> {
    let erasure = match dry_run {
        true => import.would_erase(picks),
        false => import.upkeep(Utc::now(), None).erase(gate.person(), picks),
    };
    Ok(erasure.with_context(|| format!("in the import {}", import.dir().display()))?.erased)
}
