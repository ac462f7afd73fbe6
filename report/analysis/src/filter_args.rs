//! The flags that choose which calls a command is about.

use chrono::Utc;
use tallygate_core::{Time, Verdict, when};
use tallygate_view::Filter;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub struct FilterArgs {
    /// Only calls from this time on: 30m, 12h, 7d, 4w, a date (UTC) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Time>,
    /// Only calls before this time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Time>,
    /// Only calls that this rule objected to; `*` matches anything. May be repeated
    #[arg(long, value_name = "PATTERN")]
    rule: Vec<String>,
    /// Only calls with this verdict: ALLOW, ESCALATE or BLOCK. May be repeated
    #[arg(long, value_delimiter = ',')]
    verdict: Vec<Verdict>,
    /// Only this session: its id (8 digits of a UUID are enough), a pattern, or its pseudonym
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this person's calls
    #[arg(long, value_name = "PATTERN")]
    person: Option<String>,
    /// Only calls in this project: its path or its folder's name
    #[arg(long, value_name = "PATTERN")]
    project: Option<String>,
}

impl From<FilterArgs> for Filter {
    fn from(args: FilterArgs) -> Self {
        let FilterArgs { since, until, rule, verdict, session, person, project } = args;
        Self { since, until, rule, verdict, session, person, project }
    }
}

/// Reads a flag that takes an age, a date or a time.
pub fn moment(text: &str) -> Result<Time, &'static str> {
    when::moment(text, Utc::now())
}
