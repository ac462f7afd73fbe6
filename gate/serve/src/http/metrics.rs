//! Counters in Prometheus's text format. They hold no name, so they need no key.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tallygate_core::{Finding, GateAction, Ruling, Verdict};

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];

#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Clone, Default)]
struct Counts {
    checks: BTreeMap<(Verdict, GateAction), u64>,
    failures: u64,
    refusals: BTreeMap<u16, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    spent: Duration,
    policy_broken: bool,
}

impl Metrics {
    pub(super) fn count_check(&self, ruling: &Ruling, took: Duration) {
        // A stop without a receipt is always a failure, though it may lack the finding.
        let failed = ruling.findings.iter().any(|finding| finding.rule == Finding::ERROR)
            || (ruling.receipt.is_none() && !ruling.proceed());
        let mut counts = self.0.lock();
        *counts.checks.entry((ruling.verdict, ruling.effect)).or_default() += 1;
        counts.failures += u64::from(failed);
        counts.spent += took;
        for (count, limit) in counts.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(took.as_secs_f64() <= limit);
        }
    }

    pub(super) fn count_refusal(&self, status: StatusCode) {
        *self.0.lock().refusals.entry(status.as_u16()).or_default() += 1;
    }

    pub(super) fn set_policy_loads(&self, loads: bool) {
        self.0.lock().policy_broken = !loads;
    }
}

impl Display for Metrics {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = self.0.lock().clone();
        heading(f, "checks_total", "counter", "Checks answered.")?;
        for verdict in [Verdict::Allow, Verdict::Escalate, Verdict::Block] {
            let possible = [GateAction::Passed, GateAction::Asked, GateAction::Stopped];
            for effect in possible
                .into_iter()
                .filter(|effect| verdict != Verdict::Allow || *effect == possible[0])
            {
                let count = counts.checks.get(&(verdict, effect)).unwrap_or(&0);
                writeln!(
                    f,
                    r#"tallygate_checks_total{{verdict="{verdict}",effect="{effect}"}} {count}"#
                )?;
            }
        }
        heading(
            f,
            "check_failures_total",
            "counter",
            "Checks that could not be decided or recorded.",
        )?;
        writeln!(f, "tallygate_check_failures_total {}", counts.failures)?;

        heading(
            f,
            "check_duration_seconds",
            "histogram",
            "Time from a read request to its recorded ruling.",
        )?;
        let total: u64 = counts.checks.values().sum();
        for (count, limit) in counts.within.iter().zip(BUCKET_SECONDS) {
            writeln!(f, r#"tallygate_check_duration_seconds_bucket{{le="{limit}"}} {count}"#)?;
        }
        writeln!(f, r#"tallygate_check_duration_seconds_bucket{{le="+Inf"}} {total}"#)?;
        writeln!(f, "tallygate_check_duration_seconds_sum {}", counts.spent.as_secs_f64())?;
        writeln!(f, "tallygate_check_duration_seconds_count {total}")?;

        heading(
            f,
            "refused_requests_total",
            "counter",
            "Requests refused for their key, size or slowness.",
        )?;
        for (status, count) in &counts.refusals {
            writeln!(f, r#"tallygate_refused_requests_total{{status="{status}"}} {count}"#)?;
        }
        heading(f, "policy_loaded", "gauge", "1 while the policy loads.")?;
        writeln!(f, "tallygate_policy_loaded {}", u8::from(!counts.policy_broken))
    }
}

fn heading(f: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(f, "# HELP tallygate_{name} {help}\n# TYPE tallygate_{name} {kind}")
}
