//! The suggestions as TOML. Serialised, they are the JSON, so no field is renamed or removed.

use std::cmp::Reverse;

use serde::Serialize;
use tallygate_analysis::Integrity;
use tallygate_core::Verdict;
use tallygate_core::text::one_line;
use tallygate_view::page::{count, counted};

use super::back_test::{BackTest, Lifted};
use super::exception::Exception;
use super::hits::{CallCounts, NoisyRule};
use super::store::Source;
use super::withheld::why_withheld;

#[derive(Serialize)]
pub(super) struct Summary {
    source: Source,
    #[serde(flatten)]
    seen: CallCounts,
    /// The rules that were looked at, noisiest first.
    rules: Vec<Rule>,
    suggestions: Vec<Suggestion>,
    #[serde(flatten)]
    pub(super) integrity: Integrity,
}

#[derive(Serialize)]
struct Rule {
    rule: String,
    hits: u64,
    /// Why no exception to it is ever proposed.
    #[serde(skip_serializing_if = "Option::is_none")]
    withheld: Option<&'static str>,
}

#[derive(Serialize)]
struct Suggestion {
    #[serde(flatten)]
    exception: Exception,
    toml: String,
    /// The calls to which the rule would no longer object.
    lifts: u64,
    people: u64,
    /// The calls that the exception lifts, the commonest first.
    lets_through: Vec<Lifted>,
}

impl Summary {
    pub(super) fn new(
        source: Source,
        seen: CallCounts,
        rules: &[NoisyRule],
        tested: impl Iterator<Item = (Exception, BackTest)>,
        integrity: Integrity,
    ) -> Self {
        let suggestion = |(exception, test): (Exception, BackTest)| {
            let mut lets_through: Vec<Lifted> = test.lifted.into_values().collect();
            lets_through.sort_by_key(|lifted| Reverse(lifted.calls));
            let people = test.people.len() as u64;
            Suggestion {
                toml: exception.toml(),
                exception,
                lifts: test.calls,
                people,
                lets_through,
            }
        };
        let rules = rules.iter().map(|noisy| Rule {
            rule: noisy.rule.clone(),
            hits: noisy.hits,
            withheld: why_withheld(&noisy.rule),
        });
        Self {
            source,
            seen,
            rules: rules.collect(),
            suggestions: tested.map(suggestion).collect(),
            integrity,
        }
    }

    pub(super) fn toml(&self, min_hits: u16) -> String {
        let mut text = String::new();
        if !self.integrity.is_intact() {
            text += &comment("THE INPUT DOES NOT VERIFY. What was altered is left out.");
        }
        let (proposed, calls) =
            (counted(self.suggestions.len() as u64, "exception"), counted(self.seen.calls, "call"));
        text += &comment(&format!("{proposed} proposed from {calls}. Nothing has been applied."));
        text.extend(self.source.describe().map(|words| comment(&words)));
        if self.seen.unread_stops > 0 {
            let stops = counted(self.seen.unread_stops, "stop");
            text +=
                &comment(&format!("Careful: hits and back-tests leave out {stops} with no body."));
        }
        if !self.suggestions.is_empty() {
            text +=
                &comment("Read each back-test, write the real reason, and paste what you accept.");
        }
        for Rule { rule, hits, withheld } in &self.rules {
            text += "\n";
            text += &comment(&format!("{rule}: {}", counted(*hits, "hit")));
            let own =
                self.suggestions.iter().filter(|suggestion| suggestion.exception.rule == *rule);
            let own: Vec<String> = own.map(|suggestion| suggestion.described(*hits)).collect();
            if let Some(why) = withheld {
                text += &comment(why);
            } else if own.is_empty() {
                text += &comment(&format!(
                    "No narrow exception would lift {min_hits} or more of them."
                ));
            }
            text += &own.join("\n");
        }
        text
    }
}

impl Suggestion {
    fn described(&self, hits_of_rule: u64) -> String {
        let (calls, people) = (counted(self.lifts, "call"), counted(self.people, "person"));
        let mut text =
            comment(&format!("Back-test: this lifts the rule from {calls} by {people}."));
        let (meant, others): (Vec<&Lifted>, Vec<_>) = self
            .lets_through
            .iter()
            .partition(|lifted| lifted.example.target == self.exception.example);
        text.extend(meant.iter().map(|lifted| listed(lifted)));
        let unlisted =
            self.lifts - self.lets_through.iter().map(|lifted| lifted.calls).sum::<u64>();
        text += &comment(match others.is_empty() && unlisted == 0 {
            true => "It would have let nothing else through.",
            false => "It would also have let through:",
        });
        text.extend(others.iter().map(|lifted| listed(lifted)));
        if unlisted > 0 {
            text += &comment(&format!("… and {} more, too varied to list.", count(unlisted)));
        }
        if self.exception.is_wide {
            text += &comment("Careful: this excuses a kind of call, and not only those above.");
        }
        if self.exception.verdict == Verdict::Block {
            text += &comment(
                "Careful: this rule blocks. The agent may need to change, not the policy.",
            );
        } else if self.lifts >= hits_of_rule {
            text += &comment("That is every hit that the rule has had.");
        }
        let layers: Vec<&str> = self.exception.layers.iter().map(|layer| layer.as_str()).collect();
        text + &comment(&format!("For the {} policy:", layers.join(" and the "))) + &self.toml
    }
}

fn listed(lifted: &Lifted) -> String {
    let still = match lifted.verdict {
        Verdict::Allow => String::new(),
        verdict => format!("(still {verdict}) "),
    };
    format!(
        "# {:>6} × {still}{}\n",
        count(lifted.calls),
        one_line(&lifted.example.target, usize::MAX)
    )
}

/// The comment is put on one line, so that no text of an agent's can end it.
fn comment(text: &str) -> String {
    format!("# {}\n", one_line(text, usize::MAX))
}
