//! Counters in Prometheus's text format. They name rules and nothing else, so they need no key.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use axum::http::StatusCode;
use chrono::Utc;
use parking_lot::Mutex;
use tallygate_core::{Finding, GateAction, Layer, Ruling, Verdict};

use super::backlog::Waiting;

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];
const MAX_RULES: usize = 1000;
/// Anyone can write a project's policy, so its rules get only a small share of the series.
const MAX_PROJECT_RULES: usize = 100;
const MAX_RULE_BYTES: usize = 200;
/// Stands for the rules past those limits. No rule has this id, since each has a dot.
const OTHER_RULES: &str = "other";

#[derive(Default)]
pub(super) struct Metrics(Mutex<Counts>);

#[derive(Clone, Default)]
struct Counts {
    checks: BTreeMap<(Verdict, GateAction), u64>,
    /// For each rule, by verdict and by whether it was enforced.
    findings: BTreeMap<String, BTreeMap<(Verdict, bool), u64>>,
    project_rules: usize,
    retries: u64,
    failures: u64,
    refusals: BTreeMap<u16, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    spent: Duration,
    policy_broken: bool,
}

/// Everything that one scrape shows.
pub(super) struct Scrape {
    counts: Counts,
    waiting: Option<Waiting>,
    dropped_lines: u64,
    is_state_up: Option<bool>,
}

impl Metrics {
    pub(super) fn scrape(
        &self,
        waiting: Option<Waiting>,
        dropped_lines: u64,
        is_state_up: Option<bool>,
    ) -> Scrape {
        Scrape { counts: self.0.lock().clone(), waiting, dropped_lines, is_state_up }
    }

    pub(super) fn count_check(&self, ruling: &Ruling, took: Duration) {
        // A stop without a receipt is always a failure, though it may lack the finding.
        let failed = ruling.findings.iter().any(|finding| finding.rule == Finding::ERROR)
            || (ruling.receipt.is_none() && !ruling.proceed());
        // A rule that objects to several things in one call counts once.
        let mut found: Vec<_> =
            ruling.findings.iter().map(|it| (&it.rule, it.live_verdict(), it.layer)).collect();
        found.sort_unstable();
        found.dedup_by_key(|(rule, verdict, _)| (*rule, *verdict));

        let mut counts = self.0.lock();
        for (rule, verdict, layer) in found {
            let is_enforced = ruling.enforced.contains(rule);
            *counts.of_rule(rule, layer).entry((verdict, is_enforced)).or_default() += 1;
        }
        counts.retries += u64::from(ruling.retry);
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

impl Counts {
    fn of_rule(&mut self, rule: &str, layer: Layer) -> &mut BTreeMap<(Verdict, bool), u64> {
        let (is_known, of_project) = (self.findings.contains_key(rule), layer == Layer::Project);
        let has_room = self.findings.len() < MAX_RULES
            && rule.len() <= MAX_RULE_BYTES
            && (!of_project || self.project_rules < MAX_PROJECT_RULES);
        self.project_rules += usize::from(of_project && has_room && !is_known);
        let label = if is_known || has_room { rule } else { OTHER_RULES };
        self.findings.entry(label.to_owned()).or_default()
    }
}

impl Scrape {
    fn findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        heading(f, "findings_total", "counter", "Checks in which a rule found something.")?;
        for (rule, counts) in &self.counts.findings {
            let rule = rule.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            for ((verdict, enforced), count) in counts {
                let labels = format!(r#"rule="{rule}",verdict="{verdict}",enforced="{enforced}""#);
                writeln!(f, "tallygate_findings_total{{{labels}}} {count}")?;
            }
        }
        Ok(())
    }

    /// A count that could not be taken is left out, since a zero would say that nobody waits.
    fn approvals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(Waiting { count, oldest }) = self.waiting else { return Ok(()) };
        let age = oldest.map_or(0.0, |staged| (Utc::now() - staged).as_seconds_f64().max(0.0));
        single(f, "approvals_waiting", "gauge", "Approvals that wait for a person.", count)?;
        single(f, "approvals_oldest_age_seconds", "gauge", "The longest wait among them.", age)
    }
}

impl Display for Scrape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let counts = &self.counts;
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
        let failures = "Checks that could not be decided or recorded.";
        single(f, "check_failures_total", "counter", failures, counts.failures)?;
        let retries = "Checks that repeated a call, and were not charged again.";
        single(f, "retries_total", "counter", retries, counts.retries)?;
        self.findings(f)?;
        self.approvals(f)?;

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
        let dropped = "Lines of the decision log that stdout did not take.";
        single(f, "log_lines_dropped_total", "counter", dropped, self.dropped_lines)?;
        if let Some(is_up) = self.is_state_up {
            let help = "1 while the database of --state can be used.";
            single(f, "state_up", "gauge", help, u8::from(is_up))?;
        }
        let loads = u8::from(!counts.policy_broken);
        single(f, "policy_loaded", "gauge", "1 while the policy loads.", loads)
    }
}

/// A metric without labels.
fn single(
    f: &mut Formatter<'_>,
    name: &str,
    kind: &str,
    help: &str,
    value: impl Display,
) -> fmt::Result {
    heading(f, name, kind, help)?;
    writeln!(f, "tallygate_{name} {value}")
}

fn heading(f: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(f, "# HELP tallygate_{name} {help}\n# TYPE tallygate_{name} {kind}")
}

#[cfg(test)]
mod tests {
    use tallygate_core::Mode;

    use super::*;

    fn count(metrics: &Metrics, rule: &str, layer: Layer) {
        let mut ruling =
            Ruling::new(Verdict::Block, Mode::Observe, GateAction::Passed, String::new());
        ruling.findings = vec![Finding::new(rule, Verdict::Block, layer, String::new()); 2];
        metrics.count_check(&ruling, Duration::ZERO);
    }

    #[test]
    fn the_rules_of_projects_cannot_crowd_out_the_others_and_a_label_stays_text() {
        let metrics = Metrics::default();
        (0..2 * MAX_RULES).for_each(|n| count(&metrics, &format!("made.up{n}"), Layer::Project));
        count(&metrics, "own.\"a\\\n", Layer::User);
        let text = metrics.scrape(None, 0, None).to_string();
        assert_eq!(text.matches("tallygate_findings_total{").count(), MAX_PROJECT_RULES + 2);
        assert!(text.contains(r#"{rule="other",verdict="BLOCK",enforced="false"} 1900"#), "{text}");
        assert!(
            text.contains(r#"{rule="own.\"a\\\n",verdict="BLOCK",enforced="false"} 1"#),
            "{text}"
        );
    }
}
