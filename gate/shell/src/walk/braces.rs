//! Brace expansion: `{a,b}` and `{1..9}`.

use super::Walker;
use crate::limits::MAX_BRACE_WORDS;
use crate::syntax::Part;

/// One unquoted character, or a part that braces do not look into.
#[derive(Clone, Copy)]
pub(super) enum Atom<'w> {
    Char(char),
    Part(&'w Part),
}

impl Atom<'_> {
    fn char(&self) -> Option<char> {
        match self {
            Self::Char(c) => Some(*c),
            Self::Part(_) => None,
        }
    }
}

/// A pair of braces that expands.
struct Group {
    /// The positions of its braces and of the commas between them.
    bounds: Vec<usize>,
    range: Option<Range>,
}

struct Range {
    first: i64,
    last: i64,
    step: u64,
    /// The least number of digits, or none for letters.
    width: Option<usize>,
}

impl Range {
    fn parse(atoms: &[Atom]) -> Option<Self> {
        const LONGEST: usize = 64;
        let text: String = atoms.iter().take(LONGEST).map(Atom::char).collect::<Option<_>>()?;
        let (first, rest) = text.split_once("..")?;
        let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
        let step = step.parse::<i64>().ok()?.unsigned_abs().max(1);
        if let ([first], [last]) = (first.as_bytes(), last.as_bytes())
            && first.is_ascii_alphabetic()
            && last.is_ascii_alphabetic()
        {
            return Some(Self { first: (*first).into(), last: (*last).into(), step, width: None });
        }
        let padded = |end: &str| if end.len() > 1 && end.starts_with('0') { end.len() } else { 0 };
        let width = Some(padded(first).max(padded(last)));
        Some(Self { first: first.parse().ok()?, last: last.parse().ok()?, step, width })
    }

    fn words(&self) -> impl Iterator<Item = Vec<Atom<'static>>> {
        (0..=self.first.abs_diff(self.last) / self.step).map(|at| {
            let offset = i128::from(at * self.step) * if self.last < self.first { -1 } else { 1 };
            let number = i128::from(self.first) + offset;
            match self.width {
                Some(width) => format!("{number:0width$}").chars().map(Atom::Char).collect(),
                None => u8::try_from(number).into_iter().map(|c| Atom::Char(c.into())).collect(),
            }
        })
    }
}

fn leftmost_group(atoms: &[Atom]) -> Option<Group> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut leftmost: Option<Group> = None;
    for (at, atom) in atoms.iter().enumerate() {
        match (atom.char(), open.last_mut()) {
            (Some('{'), _) => open.push(vec![at]),
            (Some(','), Some(bounds)) => bounds.push(at),
            (Some('}'), Some(_)) => {
                let mut bounds = open.pop()?;
                let start = bounds[0];
                let range = Range::parse(&atoms[start + 1..at]).filter(|_| bounds.len() == 1);
                bounds.push(at);
                let expands = range.is_some() || bounds.len() > 2;
                if expands && leftmost.as_ref().is_none_or(|group| start < group.bounds[0]) {
                    leftmost = Some(Group { bounds, range });
                }
            }
            _ => {}
        }
    }
    leftmost
}

impl Walker<'_> {
    pub(super) fn braces<'w>(&mut self, word: Vec<Atom<'w>>) -> Vec<Vec<Atom<'w>>> {
        let (mut waiting, mut done) = (vec![word], Vec::new());
        while let Some(word) = waiting.pop().filter(|_| !self.halted) {
            let Some(Group { bounds, range }) = leftmost_group(&word) else {
                done.push(word);
                continue;
            };
            let (before, after) = (&word[..bounds[0]], &word[bounds[bounds.len() - 1] + 1..]);
            let listed = bounds.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec());
            let middles: Vec<_> = match range {
                Some(range) => range.words().take(MAX_BRACE_WORDS + 1).collect(),
                None => listed.collect(),
            };
            if done.len() + waiting.len() + middles.len() > MAX_BRACE_WORDS {
                self.give_up("its braces expand to more than 10,000 words");
            }
            // An atom is larger than the character that it holds.
            self.charge(4 * (word.len() + middles.len() * (before.len() + after.len() + 4)));
            if self.halted {
                return Vec::new();
            }
            waiting.extend(middles.iter().rev().map(|middle| [before, middle, after].concat()));
        }
        done
    }

    /// The globs that a tool's glob with braces stands for.
    pub(crate) fn alternatives(&mut self, glob: &str) -> Vec<String> {
        self.charge(16 * glob.len());
        if self.halted {
            return Vec::new();
        }
        let words = self.braces(glob.chars().map(Atom::Char).collect());
        words.iter().map(|atoms| atoms.iter().filter_map(Atom::char).collect()).collect()
    }
}
