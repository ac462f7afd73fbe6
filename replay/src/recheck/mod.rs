//! The identical check: does each receipt hold when its call is decided again?

mod service;
mod summary;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use tallygate_analysis::export::{Replayed, Replays, ReplaysPart};
use tallygate_analysis::{Integrity, Stores};
use tallygate_core::RELEASE;
use tallygate_policy::{Policy, STACK_BYTES};
use tallygate_receipts::{Body, Kind, Reader, Receipt, Status, Step, Store};
use tallygate_recheck::policies::{PolicyCache, StorePolicies};
use tallygate_recheck::stored::{Example, Gone, StoredCall};
use tallygate_recheck::{CallLine, Checked, Claim, Examined, Redecision, Standing, records_a_call};

pub(crate) use service::Service;
pub(crate) use summary::Summary;
pub use summary::{Listed, Tally};

#[derive(Clone, Copy, Default)]
pub(crate) struct Options<'a> {
    /// A service that decides the calls under its own policy, in the place of the recorded one.
    pub(crate) service: Option<&'a Service>,
    pub(crate) parquet: Option<&'a Path>,
    /// Whether the result lists every call of note, and not only the first few.
    pub(crate) lists_all: bool,
}

/// Decides every call again.
pub(crate) fn run(mut stores: Stores, options: Options<'_>) -> Result<Summary> {
    let Options { service, parquet, lists_all } = options;
    let mut replays = None;
    if let Some(dir) = parquet {
        stores = stores.exporting(dir, false)?;
        let run = if service.is_some() { "against" } else { "identical" };
        replays = Some(Replays::new(dir, run, stores.backend()?)?);
    }
    let policies = PolicyCache::default();
    let recheck = Recheck { service, lists_all, policies, replays: replays.as_ref() };
    let (tally, integrity) = recheck.pass_over(&stores)?;
    replays.map(Replays::finish).transpose()?;
    Ok(Summary { tally, against: service.map(|service| service.url().to_owned()), integrity })
}

/// The identical check alone, for a caller that says itself whether the stores verify.
pub fn recheck_all(stores: &Stores) -> Result<Tally> {
    Ok(Recheck::default().pass_over(stores)?.0)
}

#[derive(Default)]
struct Recheck<'a> {
    service: Option<&'a Service>,
    lists_all: bool,
    policies: PolicyCache<Policy>,
    replays: Option<&'a Replays>,
}

struct Segment<'a> {
    policies: StorePolicies<'a, Policy>,
    /// Whether its calls were judged afterwards, from transcripts.
    is_imported: bool,
    tally: Tally,
    rows: Option<ReplaysPart<'a>>,
}

impl<'a> Reader for &'a Recheck<'a> {
    type Segment = Segment<'a>;
    type Error = anyhow::Error;
    const STACK_BYTES: usize = STACK_BYTES;

    fn begin(&self, store: &Store) -> Segment<'a> {
        let rows = self.replays.map(Replays::part);
        let tally = Tally::new(self.lists_all);
        Segment { policies: self.policies.of(store), is_imported: false, tally, rows }
    }

    fn visit(
        &self,
        segment: &mut Segment<'a>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        if receipt.kind == Kind::Open {
            segment.is_imported = receipt.details().imported;
        }
        if !records_a_call(receipt, body) {
            return Ok(());
        }
        let named = receipt.policy.as_deref().map(|hash| segment.policies.get(hash, Ok));
        let policy = named.transpose()?.flatten();
        let line =
            CallLine { receipt, policy: policy.as_deref(), is_imported: segment.is_imported };
        match line.check(body) {
            Checked::Decided(stored, mut examined) => {
                self.ask_service(&stored, &mut examined)?;
                segment.count(line, &stored, examined)
            }
            Checked::Undecided(gone, false_claims) => {
                segment.count_without_body(receipt, gone, false_claims)
            }
        }
    }

    fn end(&self, segment: &mut Segment<'a>, _: Status) -> Result<()> {
        segment.rows.take().map_or(Ok(()), ReplaysPart::finish)
    }
}

impl Recheck<'_> {
    fn pass_over(&self, stores: &Stores) -> Result<(Tally, Integrity)> {
        let mut tally = Tally::new(self.lists_all);
        let integrity = stores.scan_and_export(&self, |_, step| {
            if let Step::Segment(segment) = step {
                tally.absorb(segment.tally);
            }
            Ok(())
        })?;
        Ok((tally, integrity))
    }

    fn ask_service(&self, stored: &StoredCall<'_>, examined: &mut Examined) -> Result<()> {
        // A failure is no question for a service, since it was the local gate that failed. Nor is
        // a receipt that does not hold under its own policy.
        let is_sound = stored.failure.is_none() && examined.false_claims.is_empty();
        if let Some(service) = self.service.filter(|_| is_sound) {
            let answer = service.decide(stored, &stored.effects_to_reuse(None))?;
            examined.hold_against(answer, stored);
        }
        Ok(())
    }
}

impl Segment<'_> {
    fn count_without_body(
        &mut self,
        receipt: &Receipt<'_>,
        gone: Gone,
        false_claims: BTreeSet<Claim>,
    ) -> Result<()> {
        if false_claims.is_empty() {
            self.tally.count_gone(gone);
            return self.export(receipt, gone.as_str(), None);
        }
        self.tally.count(Standing::Different, || Listed {
            call: Example::of_line(receipt),
            recorded: receipt.verdict,
            recorded_rules: receipt.rules.iter().map(ToString::to_string).collect(),
            false_claims,
            again: None,
        });
        self.export(receipt, Standing::Different.status(), None)
    }

    fn count(
        &mut self,
        line: CallLine<'_>,
        stored: &StoredCall<'_>,
        examined: Examined,
    ) -> Result<()> {
        let (receipt, standing) = (line.receipt, examined.standing());
        let Examined { again, by_todays_reader, false_claims, .. } = examined;
        self.export(receipt, standing.status(), Some(&again))?;

        let tally = &mut self.tally;
        tally.gate_failures += u64::from(stored.failure.is_some());
        tally.from_transcripts += u64::from(line.is_imported);
        tally.from_other_releases += u64::from(receipt.engine != RELEASE);
        tally.under_another_policy +=
            u64::from(again.policy.as_deref() != receipt.policy.as_deref());
        let by_todays_reader = by_todays_reader.filter(|_| standing == Standing::ReadOtherwise);
        tally.count(standing, || Listed {
            call: stored.example(&receipt.log, receipt.seq),
            recorded: receipt.verdict,
            recorded_rules: match receipt.details().more_rules {
                Some(_) => stored.decision().rules().into_iter().map(str::to_owned).collect(),
                None => receipt.rules.iter().map(ToString::to_string).collect(),
            },
            false_claims,
            again: Some(by_todays_reader.unwrap_or(again)),
        });
        Ok(())
    }

    fn export(
        &mut self,
        receipt: &Receipt<'_>,
        status: &str,
        again: Option<&Redecision>,
    ) -> Result<()> {
        let Some(rows) = &mut self.rows else { return Ok(()) };
        let mut row = Replayed::new(&receipt.log, receipt.seq, receipt.at, status);
        row.recorded = receipt.verdict;
        if let Some(again) = again {
            (row.at_least, row.at_most) = (Some(again.range.at_least), Some(again.range.at_most));
            (row.policy, row.missing_facts) = (again.policy.as_deref(), &again.missing_facts);
        }
        rows.push(&row)
    }
}
