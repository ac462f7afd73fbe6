//! The part of a call that a rule objected to.
//!
//! A finding does not store its place in the command, but its reason names the program or the path.
//! Only the stored body is read, so nothing comes back that redaction removed.

use tallygate_core::Finding;
use tallygate_core::effects::Run;

use crate::body::CallBody;

impl<Facts> CallBody<'_, Facts> {
    /// The one program of a longer command that `finding` is about, or else the call's whole target.
    pub fn offending_part(&self, finding: &Finding) -> String {
        let effects = self.decision.effects();
        let runs = effects.values().map(|effects| effects.own_runs()).find(|runs| runs.len() > 1);
        runs.and_then(|runs| likeliest(runs, finding)).unwrap_or_else(|| self.call.target())
    }
}

/// The runs that the finding says most about, if it says anything about one. Where it fits several
/// alike, all are shown, since a wrong one would mislead.
fn likeliest(runs: &[Run], finding: &Finding) -> Option<String> {
    let weights: Vec<usize> = runs.iter().map(|run| likeness(run, finding)).collect();
    let most = weights.iter().max().filter(|most| **most > 0)?;
    let best = runs.iter().zip(&weights).filter(|(_, weight)| *weight == most);
    let mut parts: Vec<String> = best.map(|(run, _)| written(run)).collect();
    parts.dedup();
    Some(parts.join(" … "))
}

fn likeness(run: &Run, finding: &Finding) -> usize {
    let is_said = |word: &str| has_word(&finding.reason, word);
    let is_named = |word: &str| {
        let name = word.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let is_asked_about =
            || finding.missing.iter().any(|fact| has_word(fact, &format!("/{name}")));
        // A plain word such as `the` or `read` may stand in any reason.
        let is_telling = name.contains(|c: char| !c.is_alphabetic()) && is_said(name);
        name.contains(char::is_alphanumeric)
            && (is_telling || is_said(&format!("/{name}")) || is_asked_about())
    };
    let words = run.args.iter().chain(run.redirects.iter().map(|redirect| &redirect.target));
    let names_a_word = words.map(String::as_str).chain([run.as_named()]).any(is_named);
    let starts_reason = |start: &str| finding.reason.starts_with(&format!("{start} "));
    let with_verb = run.operands().next().map(|verb| format!("{} {verb}", run.program));
    let line = [run.program.clone()].iter().chain(&run.args).cloned().collect::<Vec<_>>().join(" ");
    let is_actor = starts_reason(&run.program)
        || run.redirects.iter().any(|redirect| starts_reason(&redirect.op));
    [
        (8, !run.args.is_empty() && is_said(&line)),
        (4, with_verb.is_some_and(|words| is_said(&words))),
        (3, is_actor),
        (2, names_a_word),
        (1, is_said(&run.program)),
    ]
    .into_iter()
    .filter_map(|(weight, holds)| holds.then_some(weight))
    .sum()
}

/// Whether `word` stands in `text`, and not only as a piece of a longer name.
fn has_word(text: &str, word: &str) -> bool {
    let continues = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let stands_alone = |(at, _): (usize, &str)| {
        let after = &text[at + word.len()..];
        (word.starts_with('/') || !text[..at].ends_with(continues))
            && !after.starts_with(continues)
            && !after.starts_with('/')
    };
    !word.is_empty() && text.match_indices(word).any(stands_alone)
}

/// The run as a person would write it, with its variables filled in.
fn written(run: &Run) -> String {
    let parts_words = |c: char| c.is_whitespace() || "|;&<>".contains(c);
    let quoted = |word: &String| match word.is_empty() || word.contains(parts_words) {
        true => format!("'{word}'"),
        false => word.clone(),
    };
    let redirects = run.redirects.iter().map(|it| format!("{}{}", it.op, it.target));
    let words = [run.as_named().to_owned()].into_iter().chain(run.args.iter().map(quoted));
    words.chain(redirects).collect::<Vec<_>>().join(" ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use tallygate_core::{Layer, Verdict};

    use super::*;

    fn part(lines: &[&str], reason: &str, missing: &[&str]) -> Option<String> {
        let run = |line: &&str| {
            let mut words = line.split(' ').map(str::to_owned);
            Run::new(words.next().unwrap(), words.collect())
        };
        let mut finding = Finding::new("a.b", Verdict::Block, Layer::User, reason.into());
        finding.missing = missing.iter().map(|&fact| fact.to_owned()).collect();
        likeliest(&lines.iter().map(run).collect::<Vec<_>>(), &finding)
    }

    #[test]
    fn of_two_runs_of_one_program_the_one_that_the_reason_names_is_chosen() {
        let runs = ["cd app", "cat README.md", "cat .env", "git add .", "git push -f"];
        let secret = "cat would read /home/ada/app/.env, which holds secrets";
        assert_eq!(part(&runs, secret, &[]).unwrap(), "cat .env");
        assert_eq!(part(&runs, "git push -f may overwrite commits", &[]).unwrap(), "git push -f");
    }

    #[test]
    fn a_finding_in_doubt_is_placed_by_the_fact_that_it_lacks() {
        let fact = r#"unsaved:{"path":"/app/notes","spare":["build"]}"#;
        let found = part(&["rm -r build", "rm -r notes"], "rm would delete …", &[fact]);
        assert_eq!(found.unwrap(), "rm -r notes");
    }

    #[test]
    fn runs_that_fit_alike_are_all_shown() {
        assert_eq!(
            part(&["tool a", "other", "tool b"], "tool is unsure", &[]).unwrap(),
            "tool a … tool b"
        );
    }

    #[test]
    fn a_reason_that_names_no_part_picks_none() {
        assert_eq!(part(&["echo not", "ls"], "This is not allowed", &[]), None);
    }
}
