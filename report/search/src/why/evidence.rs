//! The part of `why` that lets a reader check the verdict: the replay, the rules and the facts.

use tallygate_core::keyed::KeyedTotal;
use tallygate_core::session::{Rate, Total};
use tallygate_core::text::one_line;
use tallygate_core::{Mode, Question, RecordedFacts};
use tallygate_policy::WrittenRule;
use tallygate_recheck::{Redecision, Standing};
use tallygate_view::page::counted;

use super::replayed::{Replay, Replayed};

/// Most readers only want to know why a call was stopped, so the rest waits for `--full`.
const MOST_FACTS: usize = 12;
const LONGEST_PART_OF_A_FACT: usize = 300;
const LONGEST_DEFINITIONS: usize = 400;

/// Paragraphs of text, from which what is long may be left out.
pub(super) struct Evidence {
    pub(super) paragraphs: Vec<String>,
    is_full: bool,
    pub(super) is_cut: bool,
}

impl Evidence {
    pub(super) fn of(replayed: &Replayed, is_full: bool) -> Self {
        let mut evidence = Self { paragraphs: Vec::new(), is_full, is_cut: false };
        evidence.paragraphs.extend(replayed.replay.as_ref().map(outcome));
        evidence.paragraphs.extend(replayed.facts.as_ref().and_then(totals_read));
        let mut rules = Vec::from_iter(&replayed.rules);
        rules.sort_by_key(|rule| &rule.id);
        for alike in rules.chunk_by(|a, b| (&a.toml, &a.uses) == (&b.toml, &b.uses)) {
            evidence.add_rule(alike);
        }
        replayed.facts.iter().for_each(|facts| evidence.add_facts(facts));
        evidence
    }

    /// A rule that several layers have in the same words is shown once.
    fn add_rule(&mut self, alike: &[&WrittenRule]) {
        let Some(WrittenRule { id, pack, toml, uses, .. }) = alike.first() else { return };
        let standing = |rule: &&WrittenRule| {
            let mode = match rule.mode {
                Some(Mode::Enforce) => "enforced",
                Some(Mode::Observe) => "observed",
                None => "off",
            };
            format!("{mode} in the {} policy", rule.layer)
        };
        let built_in = pack.iter().map(|_| "built in".to_owned());
        let about = Vec::from_iter(built_in.chain(alike.iter().map(standing))).join(", ");
        let shows_uses = self.is_full || uses.len() <= LONGEST_DEFINITIONS;
        self.is_cut |= !shows_uses;
        let uses = if shows_uses {
            uses
        } else {
            "# What it uses of [define] and [constants] is left out."
        };
        let title = format!("The rule {id} as it then read ({about})");
        self.paragraphs.push(block(&title, toml.lines().chain(uses.lines())));
        for (rule, exception) in
            alike.iter().flat_map(|rule| rule.exceptions.iter().map(move |it| (rule, it)))
        {
            let title =
                format!("The exception {} as it then read ({} policy)", exception.id, rule.layer);
            self.paragraphs.push(block(&title, exception.toml.lines()));
        }
    }

    fn add_facts(&mut self, facts: &RecordedFacts) {
        if facts.is_empty() {
            return self.paragraphs.push("No facts are stored with it.".into());
        }
        let (most, longest) = if self.is_full {
            (usize::MAX, usize::MAX)
        } else {
            (MOST_FACTS, LONGEST_PART_OF_A_FACT)
        };
        let mut lines = Vec::new();
        for (question, answer) in facts.0.iter().take(most) {
            let answer = answer.to_string();
            self.is_cut |= question.chars().count().max(answer.chars().count()) > longest;
            let (question, answer) = (one_line(question, longest), one_line(&answer, longest));
            lines.push(format!("{question} → {answer}"));
        }
        if let left_out @ 1.. = facts.0.len() - lines.len() {
            self.is_cut = true;
            lines.push(format!("… and {}", counted(left_out as u64, "other fact")));
        }
        self.paragraphs.push(block("The facts that were stored", lines.iter().map(String::as_str)));
    }
}

/// The sums by key and of the session, which the list of facts may be too short to reach.
fn totals_read(facts: &RecordedFacts) -> Option<String> {
    let line = |(fact, sum): (&String, &serde_json::Value)| {
        let (question, name) = fact.split_once(':')?;
        let whose = match question {
            KeyedTotal::NAME => "under this call's key",
            Total::NAME | Rate::NAME => "in this session",
            _ => return None,
        };
        Some(format!("{}: {} {whose}", one_line(name, usize::MAX), sum.as_f64()?))
    };
    let lines: Vec<String> = facts.0.iter().filter_map(line).collect();
    let title = "The totals and rates that were read, before this call";
    (!lines.is_empty()).then(|| block(title, lines.iter().map(String::as_str)))
}

fn outcome(replay: &Replay) -> String {
    let recorded = replay.recorded.map_or("no verdict", |verdict| verdict.as_str());
    let mut text = format!("Recorded {recorded}");
    match (&replay.replayed, replay.standing) {
        (Some(again), Ok(Standing::Different)) => {
            text += &format!(", replayed {}", by_rules(again))
        }
        (Some(again), _) => text += &format!(", replayed {}", again.verdict),
        (None, _) => {}
    }
    match replay.standing {
        Ok(Standing::Identical | Standing::ReadOtherwise) => text += ": identical",
        Ok(Standing::Lossy) => {
            text += ": lossy, since redaction removed something that a rule read"
        }
        Ok(Standing::Different) => {
            let claims = Vec::from_iter(replay.false_claims.iter().map(|claim| claim.as_str()));
            text += &format!(
                ": DIFFERENT. These fields of the receipt do not hold: {}",
                claims.join(", ")
            );
        }
        Err(_) => {}
    }
    if let Some(cause) = &replay.cause {
        text += &format!(". It cannot be replayed: {}", one_line(cause, usize::MAX));
    }
    if let Some(today) = &replay.by_todays_reader {
        text += &format!(". Read afresh by this release, the call would be {}", by_rules(today));
    }
    let mode = replay.mode.map(|mode| format!(", in {mode} mode")).unwrap_or_default();
    let policy = replay.policy.as_deref().unwrap_or("none, since none had loaded");
    format!("{text}.\nPolicy: {}{mode}", one_line(policy, usize::MAX))
}

fn by_rules(decision: &Redecision) -> String {
    match decision.rules.is_empty() {
        true => decision.verdict.to_string(),
        false => format!("{} ({})", decision.verdict, decision.rules.join(", ")),
    }
}

fn block<'a>(title: &str, lines: impl Iterator<Item = &'a str>) -> String {
    let lines = lines.filter(|line| !line.is_empty()).map(|line| format!("\n  {line}"));
    format!("{}:{}", one_line(title, usize::MAX), String::from_iter(lines))
}
