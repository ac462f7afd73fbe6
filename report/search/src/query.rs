//! Which receipts a person asks for.

use clap::builder::NonEmptyStringValueParser;
use memchr::memmem;
use tallygate_analysis::{Extent, FilterArgs};
use tallygate_core::Verdict;
use tallygate_core::text::lowercase;
use tallygate_core::wildcard::like;
use tallygate_receipts::{Kind, Receipt};
use tallygate_view::Filter;
use tallygate_view::body::{self, CallBody, Names, Origin};

use crate::effects::EffectFilter;
use crate::paths::PathPattern;
use crate::sample::Seed;

/// A shorter start of a hash could be taken for the id of an approval.
const SHORTEST_HASH: usize = 12;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters", about = None, long_about = None)]
pub(crate) struct QueryArgs {
    #[command(flatten)]
    filter: FilterArgs,
    /// Only this machine's calls
    #[arg(long, value_name = "PATTERN")]
    machine: Option<String>,
    /// Only calls that came to the service with the key of this name. May be repeated
    #[arg(long, value_name = "PATTERN")]
    caller: Vec<String>,
    /// Only calls of this tool, such as Bash or 'mcp__github__*'. May be repeated
    #[arg(long, value_name = "PATTERN")]
    tool: Vec<String>,
    /// Only calls that start this program, also from a script. May be repeated
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    program: Vec<String>,
    /// Only calls that read, write or delete such a file or folder. May be repeated
    #[arg(long, value_name = "GLOB", value_parser = PathPattern::parse)]
    path: Vec<PathPattern>,
    /// Only calls made by this agent, such as codex, or that contact this host. May be repeated
    #[arg(long, value_name = "PATTERN")]
    host: Vec<String>,
}

/// The receipts that are looked at, before any filter.
pub(crate) enum Scope {
    /// Calls, answers, changes and gaps.
    Notable,
    /// Those, with how sessions ended and the outcomes that belong to no call.
    Story,
    All,
    Stops,
    /// The one that goes by this number, hash or id.
    Named(String),
}

pub(crate) struct Query {
    pub(crate) scope: Scope,
    /// With a seed, only calls are taken, and the lowest-ranking are kept in the place of the newest.
    pub(crate) seed: Option<Seed>,
    pub(crate) filter: Filter,
    machine: Option<String>,
    callers: Vec<String>,
    tools: Vec<String>,
    effects: EffectFilter,
}

impl Query {
    pub(crate) fn new(args: &QueryArgs, scope: Scope) -> Self {
        Self {
            scope,
            seed: None,
            filter: args.filter.clone().into(),
            machine: args.machine.clone(),
            callers: args.caller.iter().map(|caller| caller.to_lowercase()).collect(),
            tools: args.tool.iter().map(|tool| tool.to_lowercase()).collect(),
            effects: EffectFilter::new(&args.program, &args.path, &args.host),
        }
    }

    pub(crate) fn extent(&self) -> Extent {
        self.filter.since.map_or(Extent::Whole, Extent::Since)
    }

    /// Whether a filter asks what only the body of a call can tell.
    pub(crate) fn needs_bodies(&self) -> bool {
        !self.effects.is_empty() || !self.callers.is_empty() || self.filter.project.is_some()
    }

    /// Whether a filter asks what only a call has.
    pub(crate) fn is_about_calls(&self) -> bool {
        let Filter { rule, verdict, .. } = &self.filter;
        self.needs_bodies() || !self.tools.is_empty() || !rule.is_empty() || !verdict.is_empty()
    }

    pub(crate) fn asks_who(&self) -> bool {
        self.filter.person.is_some() || self.machine.is_some()
    }

    pub(crate) fn has_filters(&self) -> bool {
        self.is_about_calls() || self.asks_who() || self.filter.describe().is_some()
    }

    pub(crate) fn takes_person_and_machine(&self, origin: &Origin) -> bool {
        self.filter.has_person(&origin.person)
            && self.machine.as_deref().is_none_or(|machine| like(machine, &origin.machine))
    }

    /// Tests what the chain line tells, and so is quick.
    pub(crate) fn takes_line(&self, receipt: &Receipt<'_>) -> bool {
        let is_in_scope = match (&self.scope, receipt.kind) {
            (_, kind) if kind != Kind::Call && self.seed.is_some() => false,
            (Scope::Stops, _) => receipt.verdict.is_some_and(|verdict| verdict != Verdict::Allow),
            (_, Kind::Call) => true,
            _ if self.is_about_calls() => false,
            (Scope::All | Scope::Named(_), _) => true,
            (Scope::Story, kind) => kind != Kind::Carry,
            (_, Kind::Open | Kind::Outcome | Kind::Session | Kind::Carry) => false,
            _ => !self.asks_who(),
        };
        is_in_scope
            && self.filter.has_time(receipt.at)
            && self.filter.has_verdict(receipt.verdict.unwrap_or(Verdict::Allow))
    }

    /// Tests the rest, apart from the session and the origin. `None` if only a body could tell.
    pub(crate) fn takes_contents(
        &self,
        receipt: &Receipt<'_>,
        body: Option<&[u8]>,
    ) -> Option<bool> {
        if !self.has_rule(receipt, body) || !self.has_name(receipt, body) {
            return Some(false);
        }
        if !self.tools.is_empty() {
            let tool =
                receipt.tool.clone().or_else(|| body.map(|_| Names::of(body).tool.into()))?;
            if !self.tools.iter().any(|pattern| like(pattern, &lowercase(&tool))) {
                return Some(false);
            }
        }
        Some(
            !self.needs_bodies()
                || body.map(|it| {
                    self.has_caller(it) && (self.effects.is_empty() || self.effects.takes(it))
                })?,
        )
    }

    fn has_caller(&self, body: &[u8]) -> bool {
        let is_wanted = |name: String| self.callers.iter().any(|it| like(it, &lowercase(&name)));
        self.callers.is_empty() || body::caller_of(body).is_some_and(is_wanted)
    }

    fn has_rule(&self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> bool {
        let in_body = |body: CallBody<'_>| {
            body.decision.findings.iter().any(|finding| self.filter.has_rule(&finding.rule))
        };
        self.filter.rule.is_empty()
            || receipt.rules.iter().any(|rule| self.filter.has_rule(rule))
            || receipt.details().more_rules.is_some() && body::parse(body).is_some_and(in_body)
    }

    fn has_name(&self, receipt: &Receipt<'_>, body: Option<&[u8]>) -> bool {
        let Scope::Named(name) = &self.scope else { return true };
        let (log, number) = name.split_once(':').unwrap_or(("", name));
        let has_id =
            |body: CallBody<'_>| [body.call.id.as_deref(), body.approval()].contains(&Some(name));
        let may_have_id = |body: &&[u8]| {
            receipt.kind == Kind::Call
                && (name.contains(['"', '\\']) || memmem::find(body, name.as_bytes()).is_some())
        };
        number.parse() == Ok(receipt.seq) && receipt.log.starts_with(log)
            || name.len() >= SHORTEST_HASH && receipt.hash.starts_with(name)
            || body::parse(body.filter(may_have_id)).is_some_and(has_id)
    }
}
