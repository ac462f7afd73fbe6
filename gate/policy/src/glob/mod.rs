//! Globs in paths, and whether two globs could mean the same path.

mod quads;

pub(crate) use quads::{Quad, Sieve, quads_in, quads_of};

use crate::snapshot::Semantics;

/// How many choices the braces of one glob may multiply to.
const MAX_CHOICES: usize = 1024;

pub(crate) fn validate(glob: &str) -> Result<(), String> {
    fast_glob::validate(glob).map_err(|error| format!("`{glob}` is not a glob: {error}"))?;
    match most_choices(glob) {
        ..=MAX_CHOICES => Ok(()),
        _ => Err(format!("the braces of a glob may make at most {MAX_CHOICES} choices")),
    }
}

pub(crate) fn most_choices(glob: &str) -> usize {
    let choices = glob.split('{').skip(1).map(|group| 1 + group.matches(',').count());
    choices.fold(1, usize::saturating_mul)
}

/// Whether braces leave it open where `glob` starts from, as in `{/etc,~}/a`.
pub(crate) fn starts_with_choice(glob: &str) -> bool {
    glob.strip_prefix('~').unwrap_or(glob).starts_with('{')
}

/// The globs that the braces of `glob` stand for, each of which starts from a place of its own.
pub(crate) fn choices(glob: &str, semantics: Semantics) -> Vec<String> {
    if semantics.is_first() { vec![glob.to_owned()] } else { without_braces(glob) }
}

/// The letter or digit in which every path that fits `glob` ends, if there is one.
pub(crate) fn last_letter(glob: &str) -> Option<u8> {
    match glob.as_bytes() {
        [b'!', ..] | [.., b'\\', _] => None,
        bytes => bytes.last().copied().filter(u8::is_ascii_alphanumeric),
    }
}

/// Whether `path` fits `glob`. `folder/**` takes in the folder itself.
pub(crate) fn matches(glob: &str, path: &str) -> bool {
    fits(glob, path) || glob.strip_suffix("/**").is_some_and(|folder| fits(folder, path))
}

/// `**/name` is the commonest glob, and can only fit the last few names of a path. Giving the
/// matcher only those makes the default packs' globs over twice as fast.
fn fits(glob: &str, path: &str) -> bool {
    let is_plain = |end: &&str| !end.contains("**") && !end.starts_with('!') && !end.is_empty();
    let Some(end) = glob.strip_prefix("**/").filter(is_plain) else {
        return fast_glob::glob_match(glob, path);
    };
    let slashes = path.bytes().enumerate().rev().filter(|(_, byte)| *byte == b'/');
    let starts = slashes.map(|(at, _)| at + 1).chain([0]);
    let names = 1 + end.bytes().filter(|byte| *byte == b'/').count();
    starts.take(names).any(|start| fast_glob::glob_match(end, &path[start..]))
}

/// A glob that matches only `path`.
pub(crate) fn escape(path: &str) -> String {
    path.chars()
        .flat_map(|c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// What is left of `path` below `folder`, if it is that folder or lies in it.
pub(crate) fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether one look shows that neither lies [`below`] the other, in any letter case. `pattern` may
/// be a path or a shell's pattern.
pub(crate) fn lie_apart(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (pattern.as_bytes(), path.as_bytes());
    let is_special = |byte: u8| matches!(byte, b'*' | b'?' | b'[' | b'\\');
    let mut pairs = pattern.iter().zip(path);
    pairs.find(|&(own, other)| own != other || is_special(*own)).is_some_and(|(&own, &other)| {
        let is_plain = |byte: u8| byte.is_ascii() && byte != b'/' && !is_special(byte);
        is_plain(own) && is_plain(other) && !own.eq_ignore_ascii_case(&other)
    })
}

/// Whether some path fits both a shell's pattern, whose wildcards skip a leading dot, and `glob`.
pub(crate) fn overlap(pattern: &str, glob: &str) -> bool {
    let pattern: Vec<&str> = pattern.split('/').collect();
    without_braces(glob).iter().any(|glob| {
        let glob: Vec<&str> = glob.split('/').collect();
        let (deep, hidden) = (|name: &&str| *name == "**", |name: &&str| name.starts_with('.'));
        meet(&pattern, &glob, deep, |own, other| match (deep(own), deep(other)) {
            (_, true) => true,
            _ if hidden(other) && own.starts_with(['*', '?', '[']) => false,
            _ => meet(&pieces(own), &pieces(other), |piece| *piece == "*", pieces_agree),
        })
    })
}

/// Whether two sequences could spell the same thing. One that `repeats` stands for any number.
fn meet<T>(a: &[T], b: &[T], repeats: impl Fn(&T) -> bool, agree: impl Fn(&T, &T) -> bool) -> bool {
    let mut row = vec![false; b.len() + 1];
    row[0] = true;
    for own in a.iter().map(Some).chain([None]) {
        let mut next = vec![false; b.len() + 1];
        let own_repeats = own.is_some_and(&repeats);
        for at in 0..=b.len() {
            if !row[at] {
                continue;
            }
            next[at] |= own_repeats;
            let Some(other) = b.get(at) else { continue };
            let both = own.is_some_and(|own| agree(own, other));
            row[at + 1] |= repeats(other) || both && own_repeats;
            next[at] |= both && repeats(other);
            next[at + 1] |= both;
        }
        if own.is_some() {
            row = next;
        }
    }
    row[b.len()]
}

/// A name's pattern as `*`, `?`, `[…]` and single characters.
fn pieces(mut name: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !name.is_empty() {
        let length = match name.as_bytes()[0] {
            b'[' => name.find(']').map_or(1, |end| end + 1),
            b'\\' => 2,
            _ => 1,
        };
        let (piece, rest) = name.split_at(name.ceil_char_boundary(length));
        pieces.push(piece);
        name = rest;
    }
    pieces
}

fn pieces_agree(a: &&str, b: &&str) -> bool {
    fn plain(piece: &str) -> Option<&str> {
        let is_wild = matches!(piece, "*" | "?") || piece.starts_with('[') && piece.len() > 1;
        (!is_wild).then(|| piece.strip_prefix('\\').unwrap_or(piece))
    }
    match (plain(a), plain(b)) {
        (Some(a), Some(b)) => a == b,
        (Some(plain), None) => !b.starts_with('[') || fast_glob::glob_match(b, plain),
        (None, Some(plain)) => !a.starts_with('[') || fast_glob::glob_match(a, plain),
        (None, None) => true,
    }
}

fn without_braces(glob: &str) -> Vec<String> {
    let unescaped = |(at, _): &(usize, &str)| !glob[..*at].ends_with('\\');
    let innermost = glob.rmatch_indices('{').find(unescaped).and_then(|(open, _)| {
        let (choices, after) = glob[open + 1..].split_once('}')?;
        Some((&glob[..open], choices, after))
    });
    let Some((before, choices, after)) = innermost else { return vec![glob.to_owned()] };
    choices
        .split(',')
        .flat_map(|choice| without_braces(&[before, choice, after].concat()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives texts of one to `most` of the parts that it is handed.
    pub(super) fn random_texts(seed: u64, most: usize) -> impl FnMut(&[&str]) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        move |parts| {
            (0..random.usize(1..=most)).map(|_| parts[random.usize(..parts.len())]).collect()
        }
    }

    #[test]
    fn the_short_way_to_match_agrees_with_the_long_one() {
        let mut made_of = random_texts(3, 5);
        for _ in 0..20_000 {
            let end = made_of(&["a", "b", "/a", "*", "?", "[ab]", "[!a]", "{a,b/a}", "{,.}", "!"]);
            let (glob, path) = (format!("**/{end}"), made_of(&["/a", "/b", "a", "b", "/.a", "!"]));
            assert_eq!(fits(&glob, &path), fast_glob::glob_match(&glob, &path), "{glob} {path}");
            let ends_otherwise =
                last_letter(&glob).is_some_and(|it| !path.ends_with(char::from(it)));
            assert!(!(ends_otherwise && matches(&glob, &path)), "{glob} {path}");
        }
    }

    #[test]
    fn what_lies_apart_is_neither_below_nor_overlapping_in_any_letter_case() {
        let mut text_of = random_texts(7, 4);
        let mut made_of = |parts: &[&str]| format!("/{}", text_of(parts));
        let mut apart = 0;
        for _ in 0..20_000 {
            let pattern = made_of(&["a", "b", "A", "k", "/", "*", "**", "?", "[ab]", "\\a"]);
            let path = made_of(&["a", "b", "B", "\u{212a}", "/", "*"]);
            if lie_apart(&pattern, &path) {
                let (pattern, path) = (pattern.to_lowercase(), path.to_lowercase());
                let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
                let mut holders = ends.map(|end| escape(&path[..end]));
                assert!(below(&pattern, &path).or(below(&path, &pattern)).is_none());
                assert!(!holders.any(|holder| overlap(&pattern, &holder)), "{pattern} {path}");
                assert!(!overlap(&pattern, &(escape(&path) + "/**")), "{pattern} {path}");
                apart += 1;
            }
        }
        assert!(apart > 2000);
    }

    #[test]
    fn patterns_overlap_only_if_one_path_could_fit_both() {
        for (pattern, glob, expected) in [
            ("/p/.e*", "**/.env", true),
            ("/p/*", "**/.env", false),
            ("/p/**", "**/.env", false),
            ("/p/*.md", "**/*.{pem,key}", false),
            ("/p/id*", "**/*.{pem,key}", true),
            ("/h/.ss?/*", "/h/.ssh/**", true),
            ("/h/.ssh", "/h/.ssh/**", true),
            ("/h/.[a-r]sh/x", "/h/.ssh/**", false),
            ("/p/**/a", "/p/x/y/*", true),
            ("/p/*/a", "/p/x/y/*", false),
            ("/p/\\*", "/p/x", false),
        ] {
            assert_eq!(overlap(pattern, glob), expected, "{pattern} and {glob}");
        }
    }
}
