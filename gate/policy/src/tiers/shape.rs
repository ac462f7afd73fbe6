//! An allowlist entry's glob, taken apart into the commands and redirects that it names.

use tallygate_core::effects::{Redirect, Run};

/// One command of an entry. Its globs know `*`, `?` and the backslash.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Shape {
    words: Vec<String>,
    /// Each operator with its target.
    redirects: Vec<(String, String)>,
}

/// The commands that `glob` names, in order.
pub(super) fn shapes(glob: &str) -> Vec<Shape> {
    let mut reader = Reader::default();
    let (mut chars, mut quote) = (glob.chars().peekable(), None);
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\\', _) => reader.word.extend([c, chars.next().unwrap_or(c)]),
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => reader.word.push(c),
            ('&', None) if chars.peek() == Some(&'>') => reader.word.push(c),
            ('<' | '>', None) => {
                let more = std::iter::from_fn(|| chars.next_if(|c| "<>&|".contains(*c)));
                reader.start_redirect([c].into_iter().chain(more).collect());
            }
            (';' | '&' | '|' | '\n', None) => reader.end_command(),
            (' ' | '\t', None) => reader.end_word(),
            _ => reader.word.push(c),
        }
    }
    reader.end_command();
    reader.done
}

#[derive(Default)]
struct Reader {
    done: Vec<Shape>,
    shape: Shape,
    word: String,
    /// The operator that waits for its target.
    operator: Option<String>,
}

impl Reader {
    fn start_redirect(&mut self, operator: String) {
        if !self.word.chars().all(|c| c.is_ascii_digit() || c == '&') {
            self.end_word();
        }
        self.operator = Some(std::mem::take(&mut self.word) + &operator);
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() {
            let word = std::mem::take(&mut self.word);
            match self.operator.take() {
                Some(operator) => self.shape.redirects.push((operator, word)),
                None => self.shape.words.push(word),
            }
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let shape = std::mem::take(&mut self.shape);
        self.done.extend(Some(shape).filter(|shape| *shape != Shape::default()));
    }
}

impl Shape {
    pub(super) fn admits(&self, run: &Run) -> bool {
        self.admits_from(0, run)
    }

    /// Whether it spells out `inner` as what its program starts: `npx jest*` names `jest`, while
    /// `env *` names nothing.
    pub(super) fn names_inside(&self, inner: &Run) -> bool {
        let spelled = |start: &usize| !self.words[*start].starts_with(['*', '?']);
        (1..self.words.len()).filter(spelled).any(|start| self.admits_from(start, inner))
    }

    fn admits_from(&self, start: usize, run: &Run) -> bool {
        fits(&self.words[start..].join(" "), &line_of(run))
            && run.redirects.iter().all(|redirect| is_harmless(redirect) || self.names(redirect))
    }

    fn names(&self, Redirect { op, target, .. }: &Redirect) -> bool {
        // No wildcard may lead out of the folder that the entry has in mind.
        let strays = target.contains('$') || target.split('/').any(|part| part == "..");
        self.redirects
            .iter()
            .filter(|(named, _)| named == op)
            .any(|(_, glob)| op == "<<" || glob == target || (!strays && fits(glob, target)))
    }
}

/// A run as an entry must match it: with its assignments, and its program as it was named.
pub(super) fn line_of(run: &Run) -> String {
    let program = if run.written.is_empty() { &run.program } else { &run.written };
    let words =
        run.env.iter().chain(Some(program).filter(|name| !name.is_empty())).chain(&run.args);
    words.map(String::as_str).collect::<Vec<_>>().join(" ")
}

fn is_harmless(Redirect { op, target, .. }: &Redirect) -> bool {
    let joins_streams = op.ends_with('&') && matches!(target.as_str(), "1" | "2" | "-");
    joins_streams || target == "/dev/null"
}

/// Whether `glob` has no wildcard and stands for exactly `text`.
pub(super) fn spells(glob: &str, text: &str) -> bool {
    pieces(glob).into_iter().eq(text.chars().map(Piece::Exactly))
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    AnyRun,
    AnyOne,
    Exactly(char),
}

fn pieces(glob: &str) -> Vec<Piece> {
    let mut chars = glob.chars();
    let next = || match chars.next()? {
        '*' => Some(Piece::AnyRun),
        '?' => Some(Piece::AnyOne),
        '\\' => Some(Piece::Exactly(chars.next().unwrap_or('\\'))),
        c => Some(Piece::Exactly(c)),
    };
    std::iter::from_fn(next).collect()
}

/// Whether all of `text` matches `glob`, in which `*` crosses spaces and slashes.
pub(super) fn fits(glob: &str, text: &str) -> bool {
    let pieces = pieces(glob);
    let (mut at, mut rest, mut last_star) = (0, text.chars(), None);
    loop {
        if pieces.get(at) == Some(&Piece::AnyRun) {
            at += 1;
            last_star = Some((at, rest.clone()));
            continue;
        }
        match (pieces.get(at), rest.next()) {
            (None, None) => return true,
            (Some(piece), Some(c)) if [Piece::AnyOne, Piece::Exactly(c)].contains(piece) => at += 1,
            _ => {
                // Let the last `*` take one more character.
                let Some((after, taken)) = &mut last_star else { return false };
                if taken.next().is_none() {
                    return false;
                }
                (at, rest) = (*after, taken.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_is_anchored_and_knows_three_special_characters() {
        for (glob, text) in [("a*", "a b/c"), ("a?c", "aéc"), (r"a\*", "a*"), ("[a]{b}", "[a]{b}")]
        {
            assert!(fits(glob, text), "{glob} {text}");
        }
        for (glob, text) in [("a", "ab"), ("b*", "ab"), (r"a\*", "ab"), ("*a*b", "ba"), ("A", "a")]
        {
            assert!(!fits(glob, text), "{glob} {text}");
        }
    }

    #[test]
    fn an_entry_falls_into_commands_and_redirects() {
        let owned = |word: &&str| (*word).to_owned();
        let shape = |words: &[&str], redirects: &[[&str; 2]]| Shape {
            words: words.iter().map(owned).collect(),
            redirects: redirects.iter().map(|[op, to]| (owned(op), owned(to))).collect(),
        };
        let expected = [
            shape(&["a", "b; *"], &[["2>&", "1"]]),
            shape(&["c"], &[[">>", "*.log"]]),
            shape(&["d"], &[["&>", "e"]]),
        ];
        assert_eq!(shapes("a 'b; *' 2>&1 | c>> *.log && d &>e"), expected);
    }
}
