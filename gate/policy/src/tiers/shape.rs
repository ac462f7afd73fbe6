//! An allowlist entry's glob, taken apart into the commands and redirects that it names.

use tallygate_core::effects::{Redirect, Run};

/// One command of an entry. Its globs know `*`, `?` and the backslash.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Shape {
    words: Vec<String>,
    /// Each operator with its target.
    redirects: Vec<(String, String)>,
}

/// The commands that `glob` names, in order. It names none if the shell's parser refuses it.
pub(super) fn shapes(glob: &str) -> Vec<Shape> {
    let masked = mask(glob);
    // An entry may end within quotes, as `git commit -m "*` does.
    let closed = ["", "\"", "'"].iter().map(|quote| [&masked, *quote].concat());
    let runs = closed.into_iter().find_map(|line| tallygate_shell::outline(&line));
    let shape = |run: Run| Shape {
        words: run.args.iter().filter(|word| !word.is_empty()).map(|word| unmask(word)).collect(),
        redirects: run.redirects.into_iter().map(|it| (it.op, unmask(&it.target))).collect(),
    };
    runs.into_iter().flatten().map(shape).collect()
}

/// The start of 128 characters for private use, which stand for ASCII.
const MASKED: u32 = 0x10_ff00;

/// Nothing in an entry is expanded, and its backslashes are the glob's. So the shell's parser is shown
/// only its quotes, blanks and operators.
fn mask(glob: &str) -> String {
    let mut is_escaped = false;
    let mask = |c: char| {
        let is_shown = !is_escaped && (c.is_ascii_digit() || " \t\n\"'<>&|;".contains(c));
        is_escaped = !is_escaped && c == '\\';
        char::from_u32(MASKED + u32::from(c)).filter(|_| c.is_ascii() && !is_shown).unwrap_or(c)
    };
    glob.chars().map(mask).collect()
}

fn unmask(word: &str) -> String {
    word.chars()
        .map(|c| u32::from(c).checked_sub(MASKED).and_then(char::from_u32).unwrap_or(c))
        .collect()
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
    let program = Some(run.as_named()).filter(|name| !name.is_empty());
    let (env, args) = (run.env.iter().map(String::as_str), run.args.iter().map(String::as_str));
    env.chain(program).chain(args).collect::<Vec<_>>().join(" ")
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
