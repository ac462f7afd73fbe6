//! The feed's flags, and what it says of a run.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_view::console::inform;
use tallygate_view::page::{Format, Page, counted};

use crate::cursor::CursorFile;
use crate::event::Selection;
use crate::outbox::{Outbox, Totals};
use crate::run::Run;
use crate::sink::{Receiver, Sink, Stdout};
use crate::standard::Standard;

/// The flags of `tallygate-report feed`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct FeedArgs {
    /// The form of the events
    #[arg(long = "as", value_name = "STANDARD", ignore_case = true)]
    standard: Standard,
    /// The file that remembers what was sent. Without one yet, everything is new
    #[arg(long, value_name = "FILE")]
    cursor: PathBuf,
    /// Post the events here [default: one line of JSON for each on stdout]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// Also verify again all that was sent before
    #[arg(long)]
    recheck: bool,
    /// The most events in one request
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..))]
    batch: u64,
    /// How often to repeat a request while the receiver is busy or out of reach
    #[arg(long, value_name = "N", default_value_t = 5)]
    retries: u32,
    /// How to print the summary that --to gives: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    stores: StoreArgs,
}

/// What a run did. Serialised, it is the object that `--format json` prints.
#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    totals: Totals,
    /// Whether what this run read verifies.
    intact: bool,
}

impl FeedArgs {
    /// Sends what is new. The exit code is 1 if there is a finding, or the receiver rejected events.
    pub fn run(&self, backend: &'static dyn Backend) -> Result<ExitCode> {
        let sink = match &self.to {
            Some(url) => Sink::Receiver(Box::new(Receiver::at(url, self.standard, self.retries)?)),
            None => Sink::Stdout(Stdout::open()?),
        };
        let mut outbox =
            Outbox::new(sink, self.standard, self.batch, CursorFile::lock(&self.cursor)?);
        let Self { stores, selection, recheck, .. } = self;
        let sent =
            Run { stores, backend, selection: *selection, recheck: *recheck }.feed(&mut outbox);
        // What the receiver took before a failure need not be sent again.
        let saved = outbox.save();
        let integrity = sent?;
        saved?;

        let summary = Summary { totals: outbox.totals, intact: integrity.is_intact() };
        if self.to.is_some() {
            summary.page().print(self.format, &summary)?;
        } else if let Some(alarm) = summary.alarm() {
            inform(alarm);
        }
        let code = integrity.conclude();
        let Totals { findings, rejected, .. } = summary.totals;
        Ok(if findings > 0 || rejected > 0 { ExitCode::FAILURE } else { code })
    }
}

impl Summary {
    fn alarm(&self) -> Option<String> {
        let findings = self.totals.findings;
        (findings > 0).then(|| format!("Sent {} about the chain", counted(findings, "finding")))
    }

    fn page(&self) -> Page {
        let mut page = Page::new();
        self.alarm().into_iter().for_each(|alarm| page.alarm(alarm));
        let Totals { events, rejected, .. } = self.totals;
        page.headline(match (events, rejected) {
            (0, _) => "Nothing new to send".to_owned(),
            (_, 0) => format!("Sent {}", counted(events, "event")),
            _ => format!("Sent {}; the receiver rejected {rejected}", counted(events, "event")),
        });
        page
    }
}
