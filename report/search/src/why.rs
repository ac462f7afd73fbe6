//! `why`: one receipt in full.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tallygate_analysis::{Backend, StoreArgs, is_bucket};
use tallygate_core::text::{one_line, printable};
use tallygate_receipts::{Kind, Store};
use tallygate_view::body::DecisionBytes;
use tallygate_view::console::{complain, inform, stream};
use tallygate_view::page::shell_word;

use crate::FormatFlag;
use crate::query::{Query, QueryArgs, Scope};
use crate::row::Row;
use crate::search::{Learned, search};
use crate::story::{LONGEST, course};

/// How many receipts of one name are looked at, to tell whether they lie in several logs.
const NAMESAKES: usize = 100;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct WhyArgs {
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    pub(crate) stores: StoreArgs,
    #[command(flatten)]
    query: QueryArgs,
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

        let (mut logs, mut last, store_words) = (BTreeSet::new(), None, self.store_words());
        found.each(|row| {
            logs.insert(row.receipt.log.to_string());
            last =
                Some((row.number(), explain(row, &store_words), serde_json::to_value(row.json())?));
            Ok(())
        })?;
        if let (Some(name), Some((number, ..)), 2..) = (&name, &last, logs.len()) {
            bail!(
                "several logs have a receipt {name}. Give its number in `tallygate log`, such as {number}"
            );
        }
        stream(|out| match (&last, &name) {
            _ if self.format.is_json() => {
                writeln!(out, "{:#}", json!({ "receipt": last.as_ref().map(|(.., json)| json) }))
            }
            (Some((_, text, _)), _) => writeln!(out, "{}", printable(text)),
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
        Ok(if lacking.is_some() { ExitCode::FAILURE } else { code })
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

/// What `--program`, `--path` and `--host` go by.
fn effects(decision: DecisionBytes<'_>) -> Vec<String> {
    let lists: [(_, BTreeSet<String>); 3] = [
        ("Programs", decision.programs().filter(|it| !it.is_empty()).map(Into::into).collect()),
        ("Paths", decision.targets().map(|target| target.path).collect()),
        ("Hosts", decision.contacts().map(|contact| contact.host).collect()),
    ];
    let line =
        |(title, list)| format!("{title}: {}", one_line(&Vec::from_iter(list).join(", "), LONGEST));
    lists.into_iter().filter(|(_, list)| !list.is_empty()).map(line).collect()
}

fn explain(row: &Row<'_>, store_words: &str) -> String {
    let receipt = &row.receipt;
    let start =
        format!("Receipt {}, {}: {}", row.number(), receipt.at.format("%F %T UTC"), row.heading());
    let who = one_line(&format!("By {} on {}", row.origin.person, row.origin.machine), usize::MAX);
    if receipt.kind != Kind::Call {
        return format!("{start}\n{who}\n\n{}", row.summary());
    }
    let mut lines = vec![format!("{start}, {}", course(row)), who];
    match &row.call {
        None => {
            let cause = match row.integrity.is_intact() {
                true => "was erased, has expired or was not shipped",
                false => "is gone or was altered, in a log that does not verify",
            };
            lines.push(format!("\nIts body {cause}. Rules: {}", receipt.rules.join(", ")));
        }
        Some(record) => {
            let (call, decision) = (&record.call, &record.decision);
            lines.push(format!(
                "\n{} in {}\n  {}",
                call.tool,
                call.cwd,
                call.target().replace('\n', "\n  ")
            ));
            lines.extend(row.body.map(DecisionBytes::of).into_iter().flat_map(effects));
            for finding in &decision.findings {
                let (verdict, layer) = (finding.verdict, finding.layer.as_str());
                lines.push(format!(
                    "\n{verdict} {} ({layer} policy)\n  {}",
                    finding.rule, finding.reason
                ));
                if !finding.is_certain() {
                    lines.push(format!("  Unknown: {}", finding.missing.join(", ")));
                }
                if !finding.remedy.is_empty() {
                    lines.push(format!("  Remedy: {}", finding.remedy));
                }
            }
            for excused in &decision.excused {
                lines.push(format!(
                    "\nExcused {} by {}: {}",
                    excused.rule, excused.exception, excused.reason
                ));
            }
        }
    }
    if let Some(session) = row.session().filter(|session| !session.is_empty()) {
        lines.push(format!(
            "\nIts session: tallygate log{store_words} --session {}",
            shell_word(&one_line(&session, usize::MAX))
        ));
    }
    lines.join("\n")
}
