//! The second pass: everything that each exception would have let through.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use tallygate_analysis::Stores;
use tallygate_core::Verdict;
use tallygate_core::text::one_line;
use tallygate_policy::{Policy, STACK_BYTES};
use tallygate_receipts::{Body, Kind, Reader, Receipt, Step, Store};
use tallygate_recheck::policies::{PolicyCache, StorePolicies};
use tallygate_recheck::stored::{Example, LONGEST, StoredCall};

use super::exception::Exception;

/// An exception that lifts more different calls than this is too wide to review.
const MOST_LISTED: usize = 1000;

#[derive(Default)]
pub(super) struct BackTest {
    pub(super) calls: u64,
    pub(super) people: BTreeSet<String>,
    /// The lifted calls, grouped by their target and by the verdict that other rules leave them.
    pub(super) lifted: BTreeMap<(String, Verdict), Lifted>,
}

/// Calls that are alike. The example is the first of them.
#[derive(Serialize)]
pub(super) struct Lifted {
    pub(super) calls: u64,
    #[serde(flatten)]
    pub(super) example: Example,
    /// The reason that the rule had given.
    pub(super) reason: String,
    /// The verdict with the exception. Another rule may still object.
    pub(super) verdict: Verdict,
}

impl BackTest {
    fn add(&mut self, lifted: Lifted) {
        self.calls += 1;
        self.people.insert(lifted.example.person.clone());
        let key = (lifted.example.target.clone(), lifted.verdict);
        if let Some(alike) = self.lifted.get_mut(&key) {
            alike.calls += 1;
        } else if self.lifted.len() < MOST_LISTED {
            self.lifted.insert(key, lifted);
        }
    }
}

/// One back-test for each of `exceptions`.
pub(super) fn run(stores: &Stores, exceptions: &[Exception]) -> Result<Vec<BackTest>> {
    let mut tests: Vec<BackTest> = exceptions.iter().map(|_| BackTest::default()).collect();
    if exceptions.is_empty() {
        return Ok(tests);
    }
    stores.scan(&&Tester { exceptions, pasted: PolicyCache::default() }, |_, step| {
        if let Step::Segment(segment) = step {
            segment.lifted.into_iter().for_each(|(number, lifted)| tests[number].add(lifted));
        }
        Ok(())
    })?;
    Ok(tests)
}

/// A recorded policy with each of the exceptions in turn.
type PoliciesWithException = Vec<Option<Policy>>;

struct Tester<'a> {
    exceptions: &'a [Exception],
    pasted: PolicyCache<PoliciesWithException>,
}

struct Segment<'a> {
    pasted: StorePolicies<'a, PoliciesWithException>,
    lifted: Vec<(usize, Lifted)>,
}

impl<'a> Reader for &'a Tester<'a> {
    type Segment = Segment<'a>;
    type Error = anyhow::Error;
    const STACK_BYTES: usize = STACK_BYTES;

    fn begin(&self, store: &Store) -> Segment<'a> {
        Segment { pasted: self.pasted.of(store), lifted: Vec::new() }
    }

    fn visit(
        &self,
        segment: &mut Segment<'a>,
        receipt: &Receipt<'_>,
        body: Body<'_>,
    ) -> Result<()> {
        // An exception changes nothing for a call that no rule objected to.
        if receipt.kind != Kind::Call || receipt.verdict == Some(Verdict::Allow) {
            return Ok(());
        }
        let (Ok(stored), Some(hash)) = (StoredCall::of(body), &receipt.policy) else {
            return Ok(());
        };
        let paste =
            |policy| Ok(self.exceptions.iter().map(|one| one.pasted_into(&policy)).collect());
        let Some(pasted) = segment.pasted.get(hash, paste)? else { return Ok(()) };

        let findings = stored.findings();
        for (number, (exception, pasted)) in self.exceptions.iter().zip(&*pasted).enumerate() {
            if let Some(finding) = findings.iter().find(|finding| finding.rule == exception.rule)
                && let Some(now) =
                    pasted.as_ref().and_then(|pasted| exception.lifts(pasted, &stored))
            {
                let (example, reason) =
                    (stored.example(&receipt.log, receipt.seq), one_line(&finding.reason, LONGEST));
                segment
                    .lifted
                    .push((number, Lifted { calls: 1, example, reason, verdict: now.verdict() }));
            }
        }
        Ok(())
    }
}
