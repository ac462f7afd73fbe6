//! Which store to read when none is named.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::StoreArgs;
use tallygate_core::Time;
use tallygate_engine::Home;
use tallygate_receipts::{Kind, Log};
use tallygate_view::page::shell_word;

use crate::history::usual_store;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Source {
    Named,
    /// The user's own store. It may have imported history beside it.
    Own {
        imported: Option<String>,
    },
    Imported {
        store: String,
    },
}

/// The two stores can hold the same calls, so only the one that was written last is read.
pub(super) fn choose(args: &StoreArgs) -> Result<(StoreArgs, Source)> {
    if !args.stores.is_empty() {
        return Ok((args.clone(), Source::Named));
    }
    let home = Home::from_env()?;
    let imported = usual_store(&home);
    let Some(imported_at) = time_of_import(&imported) else {
        return Ok((args.clone(), Source::Own { imported: None }));
    };
    let store = imported.display().to_string();
    if last_call_in(&home.store_dir()).is_some_and(|at| at > imported_at) {
        return Ok((args.clone(), Source::Own { imported: Some(store) }));
    }
    Ok((StoreArgs { stores: vec![imported], ..args.clone() }, Source::Imported { store }))
}

/// Imported receipts bear the times of their calls, so only the folder tells when it was made.
fn time_of_import(store: &Path) -> Option<Time> {
    let written = fs::metadata(store).and_then(|folder| folder.modified()).ok()?;
    Log::at(store).starts_as_import().then(|| written.into())
}

fn last_call_in(store: &Path) -> Option<Time> {
    let mut last = None;
    let read = Log::at(store).read_back(|receipt, _| {
        last = (receipt.kind == Kind::Call).then_some(receipt.at);
        last.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    });
    read.ok().and(last)
}

impl Source {
    pub(super) fn describe(&self) -> Option<String> {
        match self {
            Self::Named | Self::Own { imported: None } => None,
            Self::Own { imported: Some(store) } => Some(format!(
                "These are your live calls. For imported history: tallygate replay suggest {}",
                shell_word(store)
            )),
            Self::Imported { store } => Some(format!("These are the imported calls in {store}.")),
        }
    }
}
