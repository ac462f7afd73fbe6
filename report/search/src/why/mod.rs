//! `why`: one receipt in full.

mod account;
mod evidence;
mod replayed;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use tallygate_analysis::{Backend, StoreArgs, is_bucket};
use tallygate_core::text::{one_line, printable};
use tallygate_receipts::Store;
use tallygate_recheck::with_stack_to_decide;
use tallygate_view::console::{complain, inform, stream};
use tallygate_view::page::shell_word;

use crate::FormatFlag;
use crate::query::{Query, QueryArgs, Scope};
use crate::row::Row;
use crate::search::{Learned, search};
use evidence::Evidence;
use replayed::Replayed;

/// How many receipts of one name are looked at, to tell whether they lie in several logs.
const NAMESAKES: usize = 100;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct WhyArgs {
    /// Show every fact in full, and all the definitions that a rule uses
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    pub(crate) stores: StoreArgs,
    #[command(flatten)]
    query: QueryArgs,
}

/// Serialised, this is the JSON.
#[derive(Default, Serialize)]
struct Explained {
    receipt: Value,
    #[serde(flatten)]
    replayed: Replayed,
    #[serde(skip)]
    text: String,
}

/// The call and the stores come in any order, so they are one list to the parser.
pub(crate) fn describe_words(words: clap::Arg) -> clap::Arg {
    words.value_name("CALL | STORE").help(
        "Another call: its number in `tallygate log`, its hash, its approval id or its tool_use_id. \
         And where to look: a receipts/ folder, a bundle or a fleet's URL [default: your own]",
    )
}

impl WhyArgs {
    pub(crate) fn run(mut self, backend: Option<&'static dyn Backend>) -> Result<ExitCode> {
        let name = self.take_name()?;
        let mut query = Query::new(&self.query, name.clone().map_or(Scope::Stops, Scope::Named));
        if name.is_none() && !query.filter.verdict.is_empty() {
            query.scope = Scope::Notable;
        }
        let stores = self.stores.open_quietly(backend, query.extent())?;
        let limit = if name.is_some() { NAMESAKES } else { 1 };
        let found = search(&stores, &query, limit, &Learned::default())?;

        // An id that one session has in several logs names one call, which met several replicas.
        let is_number = name.as_ref().is_some_and(|name| name.parse::<u64>().is_ok());
        let (mut logs, mut sessions) = (BTreeSet::new(), BTreeSet::new());
        found.each(|row| {
            logs.insert(row.receipt.log.to_string());
            sessions.insert(row.receipt.session.as_deref().map(str::to_owned));
            Ok(())
        })?;
        let is_ambiguous = logs.len() > 1 && (is_number || sessions.len() > 1);
        if let (Some(name), Some(number), true) =
            (&name, found.last(|row| row.number())?, is_ambiguous)
        {
            bail!(
                "several logs have a receipt {name}. Give its number in `tallygate log`, such as {number}"
            );
        }
        let last = found.last(|row| with_stack_to_decide(|| Ok(self.explain(row))))?.transpose()?;
        stream(|out| match (&last, &name) {
            _ if self.format.is_json() => {
                writeln!(out, "{:#}", json!(last.as_ref().unwrap_or(&Explained::default())))
            }
            (Some(Explained { text, .. }), _) => writeln!(out, "{}", printable(text)),
            (None, None) if found.contradicted == 0 && query.has_filters() => {
                writeln!(out, "No such call has been stopped, or would have been.")
            }
            (None, None) if found.contradicted == 0 => {
                writeln!(out, "No call has been stopped, or would have been.")
            }
            (None, _) => Ok(()),
        })?;
        let lacking = name.filter(|_| found.matched == 0);
        lacking.iter().for_each(|name| complain(format_args!("no call in the log goes by {name}")));
        found.caveats().for_each(inform);
        let code = found.integrity.conclude();
        let differs = last.is_some_and(|last| last.replayed.is_a_finding());
        Ok(if lacking.is_some() || differs { ExitCode::FAILURE } else { code })
    }

    fn explain(&self, row: &Row<'_>) -> Explained {
        let replayed = Replayed::of(row);
        let evidence = Evidence::of(&replayed, self.full);
        let (stores, word) =
            (self.store_words(), |text: &str| shell_word(&one_line(text, usize::MAX)));
        let (session, policy) = (row.session().filter(|it| !it.is_empty()), &row.receipt.policy);
        let further = [
            evidence.is_cut.then(|| {
                format!("All of this: tallygate why {}{stores} --full", word(&row.number()))
            }),
            policy.as_deref().map(|hash| {
                format!(
                    "Its policy: tallygate policy show {}{stores}",
                    word(&format!("{hash:.12}"))
                )
            }),
            session.map(|id| format!("Its session: tallygate log{stores} --session {}", word(&id))),
        ];
        let mut paragraphs = vec![account::explain(row)];
        paragraphs.extend(evidence.paragraphs);
        paragraphs.push(Vec::from_iter(further.into_iter().flatten()).join("\n"));
        let text = paragraphs.join("\n\n").trim_end().to_owned();
        Explained { receipt: json!(row.json()), replayed, text }
    }

    /// Takes the word that is no store out of the list of stores.
    fn take_name(&mut self) -> Result<Option<String>> {
        let is_name = |word: &mut PathBuf| {
            let text = word.to_string_lossy();
            let is_path = text.contains('/') && (word.exists() || text.starts_with(['/', '.']));
            text.parse::<u64>().is_ok()
                || !is_path && !is_bucket(word) && Store::open(&word).is_err()
        };
        let names = self.stores.stores.extract_if(.., is_name);
        let mut names: Vec<String> =
            names.map(|word| word.to_string_lossy().into_owned()).collect();
        ensure!(
            names.len() < 2,
            "expected one call, but none of these is a store: {}",
            names.join(", ")
        );
        // The listing marks the numbers of a log that does not verify.
        Ok(names.pop().map(|name| name.trim_end_matches('!').to_owned()))
    }

    /// The stores, as a command to paste names them.
    fn store_words(&self) -> String {
        let StoreArgs { stores, keys, bodies, home } = &self.stores;
        let word = |flag, path: &Path| format!(" {flag}{}", shell_word(&path.to_string_lossy()));
        let words = (stores.iter().map(|store| word("", store)))
            .chain(keys.iter().map(|file| word("--keys ", file)))
            .chain(bodies.iter().map(|url| word("--bodies ", url.as_ref())))
            .chain(home.iter().map(|folder| word("--home ", folder)));
        words.collect()
    }
}
