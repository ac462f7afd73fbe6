//! The value of a simple expression: strings, joined paths, lists and variables that hold them.

use std::collections::BTreeMap;

use super::tokens::OWN;
use super::tokens::Token::{self, Name, Sign, Text};
use crate::limits::MAX_PATH;
use crate::{marks, paths};

/// How many tokens of a call's arguments are looked at, which also bounds the recursion.
pub(super) const MAX_TOKENS: usize = 120;

/// The comma-separated parts up to the bracket that closes, and the tokens after that.
pub(super) fn arguments<'t, 'c>(
    tokens: &'t [Token<'c>],
) -> (Vec<&'t [Token<'c>]>, &'t [Token<'c>]) {
    let (mut parts, mut start, mut open) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate().take(MAX_TOKENS) {
        match token {
            Sign('(' | '[' | '{') => open += 1,
            Sign(')' | ']' | '}') if open > 0 => open -= 1,
            Sign(sign @ (',' | ')' | ']' | '}')) if open == 0 => {
                parts.extend(Some(trimmed(&tokens[start..at])).filter(|part| !part.is_empty()));
                start = at + 1;
                if *sign != ',' {
                    return (parts, &tokens[start..]);
                }
            }
            _ => {}
        }
    }
    (parts, &[])
}

fn trimmed<'t, 'c>(mut tokens: &'t [Token<'c>]) -> &'t [Token<'c>] {
    while let [Sign('\n'), rest @ ..] | [rest @ .., Sign('\n')] = tokens {
        tokens = rest;
    }
    tokens
}

pub(super) struct Values<'c> {
    pub(super) variables: BTreeMap<&'c str, String>,
    pub(super) home: String,
    /// The path of the script and its arguments. Empty for code that is in no file.
    pub(super) words: Vec<String>,
}

impl<'c> Values<'c> {
    /// The text that all of `tokens` comes to.
    pub(super) fn text(&self, tokens: &[Token<'c>]) -> String {
        match self.leading(tokens) {
            (value, []) => value,
            _ => marks::unknown(""),
        }
    }

    /// The texts in a list, if `tokens` is one.
    pub(super) fn list(&self, tokens: &[Token<'c>]) -> Option<Vec<String>> {
        match tokens {
            [Text(line), Sign('.'), Name("split"), Sign('('), ..]
            | [Name("shlex"), Sign('.'), Name("split"), Sign('('), Text(line), Sign(')')] => Some(
                line.split_whitespace()
                    .map(|word| word.trim_matches(['"', '\'']).to_owned())
                    .collect(),
            ),
            [Sign('[' | '('), rest @ ..] => {
                Some(arguments(rest).0.iter().map(|item| self.text(item)).collect())
            }
            _ => None,
        }
    }

    /// The value of the expression that `tokens` starts with, and the tokens after it.
    pub(super) fn leading<'t>(&self, tokens: &'t [Token<'c>]) -> (String, &'t [Token<'c>]) {
        let (mut value, mut rest) = self.term(tokens);
        let end = tokens.len().saturating_sub(MAX_TOKENS);
        while let [Sign(sign @ ('+' | '/')), after @ ..] = rest
            && value.len() <= MAX_PATH
            && rest.len() > end
        {
            let (next, after) = self.term(after);
            value = if *sign == '+' { value + &next } else { joined(&value, &next) };
            rest = after;
        }
        (value, rest)
    }

    fn term<'t>(&self, tokens: &'t [Token<'c>]) -> (String, &'t [Token<'c>]) {
        let (mut value, mut rest) = match tokens {
            [Text(text), rest @ ..] => (self.interpolated(text), rest),
            [Name("__file__" | "__filename"), rest @ ..] => (self.word("0", 0), rest),
            [Name("__dirname"), rest @ ..]
            | [
                Name("import"),
                Sign('.'),
                Name("meta"),
                Sign('.'),
                Name("dirname" | "dir"),
                rest @ ..,
            ] => (parent(&self.word("0", 0)), rest),
            [
                Name("import"),
                Sign('.'),
                Name("meta"),
                Sign('.'),
                Name("url" | "filename"),
                rest @ ..,
            ] => (self.word("0", 0), rest),
            [
                Name(module @ ("sys" | "process")),
                Sign('.'),
                Name("argv"),
                Sign('['),
                Name(at),
                Sign(']'),
                rest @ ..,
            ] => (self.word(at, usize::from(*module == "process")), rest),
            [
                Name("os"),
                Sign('.'),
                Name("environ"),
                Sign('['),
                Text(name),
                Sign(']'),
                rest @ ..,
            ] if name == "HOME" => (self.home.clone(), rest),
            [Name("process"), Sign('.'), Name("env"), Sign('.'), Name("HOME"), rest @ ..] => {
                (self.home.clone(), rest)
            }
            [Name(name), rest @ ..] if self.variables.contains_key(name) => {
                (self.variables[name].clone(), rest)
            }
            [Name(_), Sign('('), ..] => self.call(None, tokens),
            [Name(_), rest @ ..] => (marks::unknown(""), rest),
            [Sign('('), rest @ ..] => {
                let (parts, rest) = arguments(rest);
                (self.text(parts.first().copied().unwrap_or_default()), rest)
            }
            _ => return (marks::unknown(""), tokens),
        };
        for _ in 0..MAX_TOKENS {
            match rest {
                [Sign('.'), Name(method), Sign('('), ..] if !super::is_path_method(method) => {
                    (value, rest) = self.call(Some(&value), &rest[1..]);
                }
                [Sign('.'), Name("path" | "Path"), Sign('.'), ..] => rest = &rest[2..],
                [Sign('.'), Name("parent"), after @ ..] => (value, rest) = (parent(&value), after),
                [Sign('.'), Name("parents"), Sign('['), Name(level), Sign(']'), after @ ..] => {
                    let levels = 0..=level.parse::<u8>().unwrap_or(u8::MAX);
                    (value, rest) = (levels.fold(value, |path, _| parent(&path)), after);
                }
                _ => break,
            }
        }
        (value, rest)
    }

    /// The script's word at `position`, counted with `skipped` words before the script's own path.
    fn word(&self, position: &str, skipped: usize) -> String {
        let at = position.parse::<usize>().ok().and_then(|at| at.checked_sub(skipped));
        at.and_then(|at| self.words.get(at)).cloned().unwrap_or_else(|| marks::unknown(""))
    }

    /// A string with the values of the plain names that are put into it.
    fn interpolated(&self, text: &str) -> String {
        marks::fill(text, |name| match name {
            "HOME" => Some(self.home.clone()),
            _ => {
                let own = self.variables.get(name.strip_suffix(OWN)?);
                Some(
                    own.filter(|value| value.len() <= MAX_PATH)
                        .cloned()
                        .unwrap_or_else(|| marks::unknown("")),
                )
            }
        })
    }

    /// `name(…)`, perhaps as a method of `receiver`.
    fn call<'t>(
        &self,
        receiver: Option<&str>,
        tokens: &'t [Token<'c>],
    ) -> (String, &'t [Token<'c>]) {
        let [Name(name), _, rest @ ..] = tokens else { return (marks::unknown(""), &[]) };
        let (parts, rest) = arguments(rest);
        let receiver = receiver.filter(|receiver| !marks::is_open(receiver));
        let path = || {
            let given = parts.iter().map(|part| self.text(part));
            let parts = receiver.map(str::to_owned).into_iter().chain(given);
            parts.reduce(|path, part| joined(&path, &part)).unwrap_or_else(|| ".".to_owned())
        };
        let value = match *name {
            "Path" | "PurePath" | "str" | "joinpath" | "resolve" | "abspath" | "realpath"
            | "absolute" | "fileURLToPath" | "normpath" => path(),
            "dirname" => parent(&path()),
            "join" if receiver.is_none() => path(),
            "expanduser" | "expand_path" => {
                let path = path();
                paths::below(&path, "~")
                    .map_or_else(|| path.clone(), |rest| [&self.home, rest].concat())
            }
            "home" | "homedir" => self.home.clone(),
            "cwd" | "getcwd" => ".".to_owned(),
            "tmpdir" | "gettempdir" => "/tmp".to_owned(),
            "mkdtemp" | "mkdtempSync" => "/tmp/tmp.XXXXXXXXXX".to_owned(),
            _ => marks::unknown(""),
        };
        (value, rest)
    }
}

fn joined(folder: &str, name: &str) -> String {
    if name.starts_with('/') { name.to_owned() } else { [folder, "/", name].concat() }
}

fn parent(path: &str) -> String {
    match marks::is_open(path) || matches!(paths::name(path), "." | "..") {
        true => [path, "/.."].concat(),
        false => paths::parent(path).to_owned(),
    }
}
