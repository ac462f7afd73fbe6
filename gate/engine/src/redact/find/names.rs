//! The names under which secrets are given.

use std::ops::Range;

use super::{Kind, Word, values};

/// What a name says of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Password,
    Token,
    /// A secret, unless it is the path of one.
    Key,
    /// A name that is as often something harmless: only a long, mixed value counts.
    Vague,
    Authorization,
    Cookie,
}

/// Endings of a name, whatever comes before them.
const ENDINGS: &[(&str, Name)] = &[
    ("password", Name::Password),
    ("passwd", Name::Password),
    ("passphrase", Name::Password),
    ("sshpass", Name::Password),
    ("storepass", Name::Password),
    ("keypass", Name::Password),
    ("requirepass", Name::Password),
    ("password_confirmation", Name::Password),
    ("secret", Name::Token),
    ("secretstring", Name::Token),
    ("secretvalue", Name::Token),
    ("secret_value", Name::Token),
    ("token", Name::Token),
    ("apikey", Name::Token),
    ("authorization", Name::Authorization),
    ("cookie", Name::Cookie),
    ("credential", Name::Key),
    ("credentials", Name::Key),
    ("signature", Name::Vague),
    ("bearer", Name::Token),
];
/// The parts before `key` that make it a secret one.
const KINDS_OF_KEY: &[&str] = &[
    "api",
    "access",
    "secret",
    "private",
    "auth",
    "account",
    "master",
    "signing",
    "encryption",
    "license",
    "subscription",
    "app",
    "client",
];
/// Last parts that make a variable one about a secret: `TOKEN_FILE`.
const ABOUT: &[&str] = &[
    "FILE", "PATH", "DIR", "NAME", "ID", "ARN", "URL", "URI", "ENDPOINT", "TYPE", "TTL", "LIMIT",
    "COUNT", "LENGTH", "ENV", "VAR",
];
/// What code and configuration put where a secret could stand.
const NO_SECRETS: &[&str] =
    &["true", "false", "null", "none", "nil", "undefined", "string", "str", "await", "new"];
const SCHEMES: &[&str] = &["Bearer ", "Basic ", "Token ", "Bot ", "ApiKey ", "Negotiate "];

impl Name {
    pub(super) fn of(word: &str) -> Option<Self> {
        let name =
            word.trim_start_matches('-').trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        if word.starts_with("--no-") {
            return None;
        }
        if let Some((_, name)) =
            ENDINGS.iter().find(|(ending, _)| strip_end(name, ending).is_some())
        {
            return Some(*name);
        }
        let in_capitals = !name.bytes().any(|byte| byte.is_ascii_lowercase());
        if let Some(rest) = strip_end(name, "key") {
            let kind = rest.trim_end_matches(['_', '-']);
            return match KINDS_OF_KEY.iter().find(|known| strip_end(kind, known).is_some()) {
                Some(&("access" | "account" | "secret")) => Some(Self::Token),
                Some(_) => Some(Self::Key),
                None if in_capitals && rest.ends_with('_') => Some(Self::Key),
                None => Some(Self::Vague),
            };
        }
        let last = name.rsplit(['_', '-']).next()?;
        let is = |options: &[&str]| options.iter().any(|option| last.eq_ignore_ascii_case(option));
        if is(&["pass", "pw", "pwd"]) && name != "PWD" {
            Some(Self::Password)
        } else if is(&["auth", "pat"]) && name != "pat" {
            Some(Self::Key)
        } else if is(&["sig"]) {
            Some(Self::Vague)
        } else {
            let telling = |part| matches!(part, "PASSWORD" | "SECRET" | "TOKEN");
            (in_capitals && !ABOUT.contains(&last) && name.split('_').any(telling))
                .then_some(Self::Key)
        }
    }

    /// As [`of`](Self::of), where only a space parts the word from `rest`. Prose is no secret.
    pub(super) fn before_a_space(word: &Word<'_>, rest: &str) -> Option<Self> {
        let (text, quoted) = (word.as_str(), rest.starts_with('\''));
        if text.starts_with('-')
            || text == "_authToken"
            || matches!(word.previous, "set" | "ENV" | "setenv")
        {
            Self::of(text)
        } else if text.eq_ignore_ascii_case("password") {
            // SQL, or a line of `.netrc`.
            let before = word.before();
            let near = &before[before.ceil_char_boundary(before.len().saturating_sub(120))..];
            (quoted || (near.contains("machine ") && near.contains("login ")))
                .then_some(Self::Password)
        } else if quoted && text.eq_ignore_ascii_case("by") {
            word.previous.eq_ignore_ascii_case("identified").then_some(Self::Password)
        } else {
            (text == "Bearer").then_some(Self::Vague)
        }
    }

    pub(super) fn kind(self) -> Kind {
        if self == Self::Password { Kind::Password } else { Kind::Token }
    }

    /// `span` without the `Bearer` that it may start with.
    pub(super) fn without_scheme(self, text: &str, span: Range<usize>) -> Range<usize> {
        let value = &text.as_bytes()[span.clone()];
        let starts = |scheme: &&&str| {
            value
                .get(..scheme.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(scheme.as_bytes()))
        };
        let scheme = SCHEMES.iter().find(starts).filter(|_| self == Self::Authorization);
        span.start + scheme.map_or(0, |scheme| scheme.len())..span.end
    }

    pub(super) fn accepts(self, value: &str) -> bool {
        if !values::is_literal(value) || NO_SECRETS.iter().any(|no| value.eq_ignore_ascii_case(no))
        {
            return false;
        }
        // Base64 can start with a slash too.
        let is_path = ["/", "./", "../", "~"].iter().any(|start| value.starts_with(start))
            && !value.ends_with('=');
        // `token = "USDC"`, `secret: yes` and `TOKEN_BUDGET=4000`.
        let is_word =
            value.len() < 6 || (value.len() < 8 && value.bytes().all(|b| b.is_ascii_alphabetic()));
        match self {
            Self::Password => true,
            Self::Token | Self::Authorization | Self::Cookie => !is_word,
            Self::Key => !is_word && !is_path,
            Self::Vague => {
                let in_token = |b: u8| b.is_ascii_alphanumeric() || b"-_.+/=%".contains(&b);
                let digits = value.bytes().filter(u8::is_ascii_digit).count();
                let file = value.contains('/') && value.contains('.');
                value.len() >= 16 && digits >= 2 && value.bytes().all(in_token) && !is_path && !file
            }
        }
    }
}

fn strip_end<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    end.eq_ignore_ascii_case(ending).then_some(rest)
}
