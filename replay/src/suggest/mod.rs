//! Narrow exceptions for the noisiest rules. They are printed, and never applied.
//!
//! One pass counts each rule's hits and keeps the latest. Conditions are chosen on those, and a
//! second pass tries each exception on every call.

mod back_test;
mod choose;
mod conditions;
mod exception;
mod hits;
mod store;
mod summary;
mod withheld;

use std::process::ExitCode;

use anyhow::Result;
use chrono::{Days, Utc};
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_view::console::print;
use tallygate_view::page::{Format, Page};

use exception::Terms;
use summary::Summary;
use withheld::why_withheld;

const EXAMPLES: &str = "\
Examples:
  tallygate-replay suggest
  tallygate-replay suggest laptops/* --rule guard.git.force-push --days 90

Without a STORE it reads your own, or the imported history if no call has been made since.
The output is TOML, with each back-test in comments. Read it, then paste what you accept.";

/// Propose narrow exceptions for the noisiest rules, each with a back-test
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How to print the result
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Output,
    /// Only for the rule with this id. May be repeated
    #[arg(long, value_name = "RULE")]
    rule: Vec<String>,
    /// How many of the noisiest rules to look at
    #[arg(long, value_name = "RULES", default_value_t = 5)]
    top: usize,
    /// The fewest hits that are worth an exception
    #[arg(long, value_name = "HITS", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    min_hits: u16,
    /// How long the exceptions last
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    days: u16,
    /// Who answers for them
    #[arg(
        long,
        value_name = "NAME",
        env = "USER",
        default_value = "unknown",
        hide_default_value = true
    )]
    owner: String,
    #[command(flatten)]
    pub(crate) stores: StoreArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Output {
    #[default]
    #[value(aliases = ["text", "table"])]
    Toml,
    Json,
}

pub(crate) fn run(args: &Args, backend: Option<&'static dyn Backend>) -> Result<ExitCode> {
    let (stores, source) = store::choose(&args.stores)?;
    let stores = stores.open(backend)?;
    let expires = Utc::now().date_naive() + Days::new(args.days.into());
    let terms = Terms { owner: args.owner.clone(), expires };

    let (mut rules, seen, integrity) = hits::collect(&stores, &args.rule)?;
    // A rule for which nothing is ever proposed takes no place from one that could gain an exception.
    let mut places = 0..args.top;
    rules.retain(|noisy| why_withheld(&noisy.rule).is_some() || places.next().is_some());
    let choose = |rule| choose::exceptions(rule, args.min_hits.into(), &terms);
    let exceptions: Vec<_> = rules.iter().flat_map(choose).collect();
    let tests = back_test::run(&stores, &exceptions)?;

    let summary = Summary::new(source, seen, &rules, exceptions.into_iter().zip(tests), integrity);
    match args.format {
        Output::Toml => print(&summary.toml(args.min_hits))?,
        Output::Json => Page::new().print(Format::Json, &summary)?,
    }
    Ok(summary.integrity.conclude())
}
