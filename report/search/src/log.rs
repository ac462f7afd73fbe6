//! `log`: the calls that pass some filters.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_core::text::printable;
use tallygate_view::console::{Out, inform, stream};
use tallygate_view::page::{count, counted};

use crate::FormatFlag;
use crate::follow::follow;
use crate::query::{Query, QueryArgs, Scope};
use crate::sample::Seed;
use crate::search::{Found, Learned, search};
use crate::story::Narrator;

const USUAL_LIMIT: usize = 20;
const LIMIT_OF_A_SEARCH: usize = 1000;
/// The flags that cannot go with a sample.
const NO_SAMPLE: [&str; 3] = ["limit", "follow", "all"];

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct LogArgs {
    /// How many of the newest, or `all` [default: 20; 1000 with a filter; all of a session]
    #[arg(short = 'n', long, value_name = "N", value_parser = limit)]
    limit: Option<usize>,
    /// Draw this many of the calls, in a way that anyone can repeat with the seed
    #[arg(long, value_name = "N", value_parser = sample_size, conflicts_with_all = NO_SAMPLE)]
    sample: Option<usize>,
    /// Any text that decides the sample [default: a random one, which is printed]
    #[arg(long, value_name = "TEXT", requires = "sample", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = NO_SAMPLE)]
    seed: Option<String>,
    /// Only calls that were, or would have been, stopped or asked about
    #[arg(long)]
    stops: bool,
    /// Outcomes and the log's own bookkeeping too
    #[arg(long, conflicts_with = "stops")]
    all: bool,
    /// Go on, and show calls as they come. JSON is then one line for each receipt
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    pub(crate) stores: StoreArgs,
    #[command(flatten)]
    query: QueryArgs,
}

fn limit(text: &str) -> Result<usize, &'static str> {
    let all = text.eq_ignore_ascii_case("all").then_some(usize::MAX);
    all.or(text.parse().ok()).ok_or("expected a number, or `all`")
}

fn sample_size(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|size| *size > 0).ok_or("expected a number, 1 or more")
}

#[derive(Serialize)]
struct Sample<'a> {
    size: u64,
    seed: &'a str,
    population: u64,
}

/// The fields of the JSON that follow `receipts`.
#[derive(Serialize)]
struct Account<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    sample: Option<&'a Sample<'a>>,
    matched: u64,
    unsearched: u64,
    contradicted: u64,
    intact: bool,
    chains: &'a [tallygate_receipts::Verification],
}

impl LogArgs {
    pub(crate) fn run(&self, backend: Option<&'static dyn Backend>) -> Result<ExitCode> {
        let mut query = Query::new(&self.query, Scope::Notable);
        query.seed =
            self.sample.map(|_| Seed::given_or_random(self.seed.as_deref())).transpose()?;
        let is_listing = self.format.is_json() || self.all || self.sample.is_some();
        let is_story = query.filter.session.is_some() && !is_listing;
        query.scope = match (self.stops, self.all, is_story) {
            (true, ..) => Scope::Stops,
            (_, true, _) => Scope::All,
            (.., true) => Scope::Story,
            _ => Scope::Notable,
        };
        let limit = self.sample.or(self.limit).unwrap_or(match &query.filter.session {
            Some(_) => usize::MAX,
            None if query.has_filters() && !self.follow => LIMIT_OF_A_SEARCH,
            None => USUAL_LIMIT,
        });
        let stores = self.stores.open_quietly(backend, query.extent())?;
        let found = search(&stores, &query, limit, &Learned::default())?;
        let mut narrator = Narrator::new(is_story, !self.stores.stores.is_empty());
        if self.follow {
            let narrator = (!self.format.is_json()).then_some(narrator);
            return follow(&self.stores, backend, &query, found, narrator);
        }
        let (size, population) = (found.shown(), found.matched);
        let sample =
            query.seed.as_ref().map(|seed| Sample { size, seed: seed.as_str(), population });
        stream(|out| match (self.format.is_json(), &sample) {
            (true, sample) => write_json(out, &found, sample.as_ref()),
            (false, Some(Sample { seed, .. })) => {
                narrator.write_all(out, &found)?;
                let (size, population) = (count(size), counted(population, "call"));
                writeln!(out, "A sample of {size} of {population}, seed {}", printable(seed))
            }
            _ if found.matched == 0 => writeln!(out, "{}", self.why_nothing(&query)),
            _ => narrator.write_all(out, &found),
        })?;
        let is_cut = found.shown() + found.contradicted < found.matched && sample.is_none();
        if is_cut && query.has_filters() {
            let (shown, matched) = (count(found.shown()), count(found.matched));
            inform(format_args!(
                "These are the newest {shown} of {matched}. `-n all` shows them all."
            ));
        }
        if sample.is_some() && stores.listed().next().is_some() {
            inform(
                "The sample is of the calls that are here. `tallygate verify` says whether those are all.",
            );
        }
        found.caveats().for_each(inform);
        Ok(found.integrity.conclude())
    }

    fn why_nothing(&self, query: &Query) -> &'static str {
        match query.has_filters() || !self.stores.stores.is_empty() {
            true => "No receipt matches.",
            false => "No such receipts yet. `tallygate doctor` checks that the hook is wired.",
        }
    }
}

/// The receipts are written one by one, since there may be more than memory holds.
fn write_json(out: &mut Out, found: &Found<'_>, sample: Option<&Sample<'_>>) -> io::Result<()> {
    let mut before = "";
    out.write_all(b"{\n  \"receipts\": [")?;
    found.each(|row| {
        write!(out, "{}\n    ", std::mem::replace(&mut before, ","))?;
        Ok(serde_json::to_writer(&mut *out, &row.json())?)
    })?;
    let Found { matched, unsearched, contradicted, .. } = *found;
    let (intact, chains) = (found.integrity.is_intact(), found.integrity.chains());
    let rest = serde_json::to_string_pretty(&Account {
        sample,
        matched,
        unsearched,
        contradicted,
        intact,
        chains,
    })?;
    writeln!(out, "\n  ],{}", &rest[1..])
}
