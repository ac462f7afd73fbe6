//! Regular expressions. Compiling one costs more than a hundred rules do, so it is put off until
//! the text holds every word that a match needs.

use std::sync::OnceLock;

use regex_lite::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::value::Stop;

const MAX_COMPILED_BYTES: usize = 1 << 20;

pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| format!("this is not a regular expression: {error}"))
}

/// A constant regular expression.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pattern {
    pub(super) source: String,
    pub(super) needs: Vec<Need>,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, String>>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Self {
        let (needs, any_case) = needs(source);
        let needs = needs.into_iter().map(|words| Need { words, any_case }).collect();
        Self { source: source.to_owned(), needs, compiled: OnceLock::new() }
    }

    pub(super) fn regex(&self) -> Result<&Regex, Stop> {
        let compiled = self.compiled.get_or_init(|| compile(&self.source));
        compiled.as_ref().map_err(|cause| Stop::Failed(cause.clone()))
    }
}

/// Words of which a matching text holds at least one.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Need {
    /// Parted by [`Need::BETWEEN`].
    words: String,
    any_case: bool,
}

impl Need {
    const BETWEEN: char = '\0';

    pub(super) fn is_met_by(&self, text: &str) -> bool {
        self.words.split(Self::BETWEEN).any(|word| match self.any_case {
            true => {
                text.as_bytes().windows(word.len()).any(|w| w.eq_ignore_ascii_case(word.as_bytes()))
            }
            false => text.contains(word),
        })
    }
}

/// The words of each [`Need`] of a pattern, the rarest first, and whether letter case is ignored.
fn needs(pattern: &str) -> (Vec<String>, bool) {
    let (pattern, any_case) =
        pattern.strip_prefix("(?i)").map_or((pattern, false), |rest| (rest, true));
    let parsed = ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern);
    let mut needs = parsed.map(|tree| needs_of(&tree)).unwrap_or_default();
    needs.sort_by_key(|words| std::cmp::Reverse(shortest(words)));
    (needs, any_case)
}

fn needs_of(tree: &Hir) -> Vec<String> {
    match tree.kind() {
        HirKind::Literal(literal) if literal.0.iter().all(|byte| (1..128).contains(byte)) => {
            vec![String::from_utf8_lossy(&literal.0).into_owned()]
        }
        HirKind::Capture(group) => needs_of(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => needs_of(&repeat.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(needs_of).collect(),
        HirKind::Alternation(choices) => {
            let best = |choice| needs_of(choice).into_iter().max_by_key(|words| shortest(words));
            let words: Option<Vec<String>> = choices.iter().map(best).collect();
            words.map(|words| words.join(&Need::BETWEEN.to_string())).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

fn shortest(words: &str) -> usize {
    words.split(Need::BETWEEN).map(str::len).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_a_match_needs_are_found() {
        let found = needs(r"(?i)\bgit\s+(push|fetch)( -f)?");
        assert_eq!(found, (vec!["push\0fetch".to_owned(), "git".to_owned()], true));
    }

    #[test]
    fn no_text_that_matches_is_turned_away() {
        const PARTS: [&str; 20] = [
            "a", "b", "ab", "B", "é", ".", "*", "+", "?", "|", "(", ")", "[ab]", r"\b", "^", "$",
            "(?i)", "{0,2}", "(?-i)", r"\x41",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        let mut pick = |from: &[&str]| -> String {
            (0..random.usize(1..7)).map(|_| from[random.usize(..from.len())]).collect()
        };
        let mut matched = 0;
        for _ in 0..5000 {
            let (pattern, text) = (pick(&PARTS), pick(&["a", "b", "A", "B", "é", " "]));
            if compile(&pattern).is_ok_and(|regex| regex.is_match(&text)) {
                let met = Pattern::new(&pattern).needs.iter().all(|need| need.is_met_by(&text));
                assert!(met, "{pattern} on {text}");
                matched += 1;
            }
        }
        assert!(matched > 500);
    }
}
