//! The passages of a command line that look like data.

use std::ops::Range;

use tallygate_core::form::Form;
use tallygate_core::{Decision, patch};
use tallygate_shell::{Layout, Spelled, WrittenText};

use super::code::{self, Language};
use crate::redact::find::offset_in;

/// The spans of one heredoc, one `echo` or one patch, which are withheld together.
pub(super) type Passage = Vec<Range<usize>>;

/// How many shells deep a line is looked into, as in `ssh host 'sh -c "…"'`.
const MOST_NESTED: usize = 3;

/// Most commands fail this, and so are not parsed again.
pub(super) fn may_be_in(line: &str) -> bool {
    line.contains("<<")
        || line.contains(patch::BEGIN)
        || ["echo", "printf"].iter().any(|name| {
            line.split_once(name)
                .is_some_and(|(before, after)| after.contains(['|', '>']) || before.contains("<("))
        })
}

/// `text` is a command of the `form`, or one word of a command that is given as a list.
pub(super) fn of(form: &Form<'_>, text: &str, decision: &Decision) -> Vec<Passage> {
    let is_word = |words: &Vec<&str>| words.len() > 1 && words.contains(&text);
    let mut search = Search { whole: text, scripts: code::scripts(decision), found: Vec::new() };
    match form.commands().find(is_word) {
        Some(words) if !code::takes_shell_code(&words) => {
            search.add(text, std::iter::once(0..text.len()).filter(|_| is_patch(text)));
        }
        _ => search.look_into(text, 0),
    }
    search.found
}

struct Search<'a> {
    /// The text in which all spans are counted.
    whole: &'a str,
    /// The names of the files that the call runs.
    scripts: Vec<&'a str>,
    found: Vec<Passage>,
}

impl Search<'_> {
    fn look_into(&mut self, line: &str, depth: usize) {
        let layout = (depth <= MOST_NESTED && may_be_in(line)).then(|| Layout::of(line));
        let Some(Layout { commands, texts, .. }) = layout.flatten() else { return };
        let unquoted = |word: &Spelled| unquoted(&line[word.span.clone()]);
        let words: Vec<Vec<&str>> =
            commands.iter().map(|words| words.iter().map(unquoted).collect()).collect();
        let languages: Vec<_> = words.iter().map(|words| code::language_of_input(words)).collect();

        for text in texts.iter().filter(|text| text.is_sent) {
            let readers = || text.readers.iter().cloned().flatten();
            let teed = readers().filter(|at| words[*at].contains(&"tee")).flat_map(|at| &words[at]);
            let mut files = text.files.iter().map(|span| &line[span.clone()]).chain(teed.copied());
            let is_script = files.any(|file| self.scripts.contains(&code::file_name(file)));
            match readers().find_map(|at| languages[at]) {
                Some(Language::Shell) => {
                    text.words.iter().for_each(|word| self.look_into(unquoted(word), depth + 1));
                }
                None if !is_script => self.add(line, literals(line, text)),
                _ => {}
            }
        }
        for (spelled, words) in commands.iter().zip(&words) {
            let is_for_a_shell = code::takes_shell_code(words);
            for (Spelled { literals, .. }, word) in spelled.iter().zip(words) {
                if is_patch(word) {
                    self.add(line, literals.iter().cloned());
                } else if is_for_a_shell && !word.starts_with("$(") {
                    self.look_into(word, depth + 1);
                }
            }
        }
    }

    /// Adds the `literals` of `line` as one passage. The headings of a patch stay, since they name files.
    fn add(&mut self, line: &str, literals: impl Iterator<Item = Range<usize>>) {
        let pieces = literals.flat_map(|span| without_headings(&line[span])).map(str::trim);
        let says_something =
            |piece: &&str| piece.len() > 3 || piece.contains(char::is_alphanumeric);
        let span = |piece: &str| {
            let start = offset_in(self.whole, piece);
            start..start + piece.len()
        };
        let passage: Passage = pieces.filter(says_something).map(span).collect();
        if !passage.is_empty() {
            self.found.push(passage);
        }
    }
}

/// The literal parts of a text, but for the options of `echo` and a format with no words of its own.
fn literals<'t>(line: &'t str, text: &'t WrittenText) -> impl Iterator<Item = Range<usize>> + 't {
    let is_manner = |word: &&Spelled| {
        let word = unquoted(&line[word.span.clone()]);
        matches!(word, "-n" | "-e" | "-E" | "-ne" | "-en" | "--" | "%s" | "%s\\n" | "%b")
    };
    text.words.iter().skip_while(is_manner).flat_map(|word| word.literals.iter().cloned())
}

fn unquoted(word: &str) -> &str {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    inside('\'').or_else(|| inside('"')).unwrap_or(word)
}

fn is_patch(text: &str) -> bool {
    text.trim_start().starts_with(patch::BEGIN)
}

/// The runs of lines between those that name the files of a patch or a diff.
fn without_headings(text: &str) -> Vec<&str> {
    if !["*** ", "diff --git ", "\n+++ ", "\n@@"].iter().any(|start| text.contains(start)) {
        return vec![text];
    }
    let outline = patch::outline(text);
    let mut of_patch = outline.lines().skip(1).peekable();
    let (mut pieces, mut start) = (Vec::new(), 0);
    for line in text.lines() {
        let end = offset_in(text, line) + line.len();
        let is_heading = of_patch.next_if_eq(&line).is_some()
            || line.trim() == patch::BEGIN
            || line.starts_with("diff --git ")
            || (line.starts_with("--- ") && text[end..].starts_with("\n+++ "))
            || (line.starts_with("+++ ") && text[end..].starts_with("\n@@"));
        if is_heading {
            pieces.push(&text[start..end - line.len()]);
            start = end;
        }
    }
    pieces.push(&text[start..]);
    pieces
}
