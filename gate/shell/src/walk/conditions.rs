//! What a test tells about the branches behind it.
//!
//! On a command line every branch counts. A script often does one of several jobs, as its arguments
//! say, so there a branch that cannot be taken is left out.

use std::mem;

use super::{Ended, Input, Walker};
use crate::syntax::{List, Word};
use crate::{marks, paths};

/// Turns of a script's `while` that are followed one by one.
const MAX_KNOWN_TURNS: usize = 32;
/// Holds how many options `getopts` has given. No variable of a shell can have this name.
pub(super) const OPTIONS_TAKEN: &str = "options taken";

impl Walker<'_> {
    /// `words` are those of `test`, `[` or `[[`, without the brackets.
    pub(super) fn apply_test(&mut self, words: &[String], takes_globs: bool, ended: &mut Ended) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (is_negated, words) = match words.split_first() {
            Some((&"!", rest)) if !rest.is_empty() => (true, rest),
            _ => (false, &words[..]),
        };
        if let ["-e" | "-f" | "-s", file] = words
            && let [path] = self.absolute(file).as_slice()
            && !marks::has_marks(path)
        {
            self.on_branch(is_negated, ended, |walker| {
                walker.memory().absent.push(paths::tidy(path))
            });
        } else if let Some(holds) = outcome(words, takes_globs).filter(|_| self.scripts.is_inside())
        {
            self.rule_out(holds == is_negated, ended);
        }
    }

    /// Notes that the command cannot succeed, or that it cannot fail.
    pub(super) fn rule_out(&mut self, success: bool, ended: &mut Ended) {
        self.on_branch(success, ended, |walker| walker.state.left = true);
    }

    fn on_branch(&mut self, success: bool, ended: &mut Ended, change: impl FnOnce(&mut Self)) {
        if success {
            return change(self);
        }
        mem::swap(&mut self.state, &mut ended.failed);
        change(self);
        mem::swap(&mut self.state, &mut ended.failed);
    }

    /// A script's `getopts`, if its arguments are known. A letter in an option's value counts too.
    pub(super) fn next_option(&mut self, operands: &[&str]) -> Option<Ended> {
        let words = self.values("@");
        let [_, name] = operands else { return None };
        let taken =
            self.assigned(OPTIONS_TAKEN).map_or(Some(0), |taken| taken.parse::<usize>().ok())?;
        if !self.scripts.is_inside() || words.iter().any(|word| marks::has_marks(word)) {
            return None;
        }
        let letter =
            words.iter().filter_map(|word| word.strip_prefix('-')).flat_map(str::chars).nth(taken);
        self.set(OPTIONS_TAKEN, vec![letter.map_or(0, |_| taken + 1).to_string()]);
        self.set(name, vec![letter.unwrap_or('?').to_string()]);
        let mut ended = self.ended(String::new());
        self.rule_out(letter.is_none(), &mut ended);
        Some(ended)
    }

    /// Whether the arm of a `case` with these patterns is taken, if that is known.
    pub(super) fn takes_arm(&mut self, subject: &str, patterns: &[Word]) -> Option<bool> {
        let patterns: Vec<String> = patterns.iter().map(|pattern| self.text(pattern)).collect();
        let is_known =
            !marks::has_marks(subject) && !patterns.iter().any(|it| marks::has_marks(it));
        // The syntax does not tell which arms fall through to the next.
        (is_known && self.scripts.lacks(";&")).then(|| patterns.iter().any(|it| fits(it, subject)))
    }

    /// Follows the turns of a script's loop for as long as its condition is known. Gives their output,
    /// and whether the loop has ended.
    pub(super) fn known_turns(
        &mut self,
        condition: &List,
        body: &List,
        input: &Input,
    ) -> (String, bool) {
        let mut output = String::new();
        // The syntax does not tell `until` from `while`.
        for _ in (0..MAX_KNOWN_TURNS).take_while({
            let is_while = self.scripts.lacks("until ");
            move |_| is_while
        }) {
            let before = self.state.clone();
            let tested = self.condition(condition, input);
            if self.state.left {
                self.state = tested.failed;
                return (output, true);
            } else if !tested.failed.left {
                self.state = before;
                break;
            }
            let (text, may_break) = self.enclosed(|walker| walker.list(body, input));
            output += &text;
            if may_break {
                break;
            }
        }
        (output, false)
    }
}

fn outcome(words: &[&str], takes_globs: bool) -> Option<bool> {
    if words.iter().any(|word| marks::has_marks(word)) {
        return None;
    }
    let numbers = |one: &str, other: &str| Some(one.parse::<i64>().ok()?.cmp(&other.parse().ok()?));
    let equal = |text, pattern| if takes_globs { fits(pattern, text) } else { text == pattern };
    Some(match *words {
        [text] | ["-n", text] => !text.is_empty(),
        ["-z", text] => text.is_empty(),
        [one, "=" | "==", other] => equal(one, other),
        [one, "!=", other] => !equal(one, other),
        [one, "-eq", other] => numbers(one, other)?.is_eq(),
        [one, "-ne", other] => numbers(one, other)?.is_ne(),
        [one, "-lt", other] => numbers(one, other)?.is_lt(),
        [one, "-le", other] => numbers(one, other)?.is_le(),
        [one, "-gt", other] => numbers(one, other)?.is_gt(),
        [one, "-ge", other] => numbers(one, other)?.is_ge(),
        _ => return None,
    })
}

/// Whether `text` fits a shell's pattern, whose `*` crosses slashes.
pub(super) fn fits(pattern: &str, text: &str) -> bool {
    let flat = |text: &str| text.replace('/', "\u{1}");
    pattern == text || fast_glob::glob_match(flat(pattern), flat(text))
}
