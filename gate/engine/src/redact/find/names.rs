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
    /// A short code with digits, such as a PIN.
    Code,
    /// A password in prose, where only a word that mixes letters and digits counts.
    Spoken,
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
    ("passcode", Name::Password),
    ("masterauth", Name::Password),
    ("mnemonic", Name::Token),
    ("seed_phrase", Name::Token),
    ("seedphrase", Name::Token),
    ("secret", Name::Token),
    ("secret-string", Name::Token),
    ("secret_string", Name::Token),
    ("secret-binary", Name::Token),
    ("secret-value", Name::Token),
    ("key-data", Name::Token),
    ("dockerconfigjson", Name::Token),
    ("secretstring", Name::Token),
    ("secretvalue", Name::Token),
    ("secret_value", Name::Token),
    ("token", Name::Token),
    ("apikey", Name::Token),
    ("authorization", Name::Authorization),
    ("cookie", Name::Cookie),
    ("credential", Name::Key),
    ("credentials", Name::Key),
    ("creds", Name::Key),
    ("authident", Name::Key),
    ("salt", Name::Key),
    ("cardnumber", Name::Code),
    ("card_number", Name::Code),
    ("securitycode", Name::Code),
    ("security_code", Name::Code),
    ("pincode", Name::Code),
    ("pin_code", Name::Code),
    ("cvc", Name::Code),
    ("cvv", Name::Code),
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
/// Words that end as `DBPASS` does, and are no passwords.
const NO_PASSWORDS: &[&str] =
    &["bypass", "compass", "askpass", "renderpass", "multipass", "OLDPWD"];
/// Last parts of the names under which ids, digests and addresses are given.
const OF_IDENTIFIERS: &[&str] = &[
    "id",
    "ids",
    "uuid",
    "sha",
    "sha256",
    "sha512",
    "h1",
    "hash",
    "digest",
    "checksum",
    "integrity",
    "fingerprint",
    "etag",
    "cursor",
    "revision",
    "address",
    "wallet",
    "recipient",
    "branch",
    "ed25519",
    "rsa",
    "nistp256",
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
        let last_letter = name.bytes().next_back()?.to_ascii_lowercase();
        let mut endings = ENDINGS.iter().filter(|(it, _)| it.as_bytes().ends_with(&[last_letter]));
        if let Some((_, name)) = endings.find(|(ending, _)| strip_end(name, ending).is_some()) {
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
        let ends = |endings: &[&str]| endings.iter().any(|it| strip_end(name, it).is_some());
        // Many programs take any start of a long option for the whole.
        let abbreviates =
            |whole: &str| word.starts_with("--") && last.len() >= 3 && whole.starts_with(last);
        if (is(&["pass", "pw", "pwd"]) && name != "PWD")
            || abbreviates("password")
            || abbreviates("passphrase")
        {
            Some(Self::Password)
        } else if (is(&["auth", "oauth", "pat"]) && name != "pat")
            || (ends(&["pass", "pwd"]) && name != "PWD" && !ends(NO_PASSWORDS))
            || abbreviates("token")
            || (abbreviates("secret") && last != "sec")
            || is_of_gem_server(name)
        {
            Some(Self::Key)
        } else if is(&["pin", "otp", "totp"]) {
            Some(Self::Code)
        } else if is(&["sig"]) {
            Some(Self::Vague)
        } else {
            let telling = |part| matches!(part, "PASSWORD" | "SECRET" | "TOKEN");
            (in_capitals && !ABOUT.contains(&last) && name.split('_').any(telling))
                .then_some(Self::Key)
        }
    }

    /// As [`of`](Self::of), where only a space parts the word from `rest`. Also gives the text that
    /// starts with the value.
    pub(super) fn before_a_space<'r>(word: &Word<'_>, rest: &'r str) -> Option<(Self, &'r str)> {
        let (text, quoted) = (word.as_str(), rest.starts_with('\'') || rest.starts_with("\\'"));
        let is_spoken = |noun: &&str| text.eq_ignore_ascii_case(noun);
        let name = if rest.starts_with("FOR ") || rest.starts_with("for ") {
            None
        } else if text.starts_with('-')
            || text == "_authToken"
            || matches!(word.previous, "set" | "SET" | "ENV" | "setenv" | "setx")
            || ["set -x ", "set -gx ", "set -Ux "].iter().any(|fish| word.before().ends_with(fish))
        {
            Self::of(text)
        } else if let Some(value) = rest.strip_prefix("is ")
            && ["password", "passphrase", "passcode", "secret", "token"].iter().any(is_spoken)
        {
            return Some((Self::Spoken, value));
        } else if text.eq_ignore_ascii_case("password") {
            // SQL, or a line of `.netrc`.
            let before = word.before();
            let near = &before[before.ceil_char_boundary(before.len().saturating_sub(120))..];
            let is_certain = quoted || (near.contains("machine ") && near.contains("login "));
            Some(if is_certain { Self::Password } else { Self::Spoken })
        } else if matches!(text, "requirepass" | "masterauth") {
            Some(Self::Spoken)
        } else {
            (text == "Bearer").then_some(Self::Vague)
        };
        Some((name?, rest))
    }

    pub(super) fn kind(self) -> Kind {
        if matches!(self, Self::Password | Self::Code | Self::Spoken) {
            Kind::Password
        } else {
            Kind::Token
        }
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
        let has_digit = value.bytes().any(|byte| byte.is_ascii_digit());
        match self {
            Self::Password => true,
            Self::Token | Self::Authorization | Self::Cookie => !is_word,
            Self::Key => !is_word && !is_path,
            Self::Code => {
                let in_code = |b: u8| b.is_ascii_alphanumeric() || b" -".contains(&b);
                (3..32).contains(&value.len()) && has_digit && value.bytes().all(in_code)
            }
            Self::Spoken => {
                let has_letter = value.bytes().any(|byte| byte.is_ascii_alphabetic());
                !is_word && has_digit && has_letter && !value.contains(['/', '.', '='])
            }
            Self::Vague => {
                let in_token = |b: u8| b.is_ascii_alphanumeric() || b"-_.+/=%".contains(&b);
                let digits = value.bytes().filter(u8::is_ascii_digit).count();
                let file = value.contains('/') && value.contains('.');
                value.len() >= 16 && digits >= 2 && value.bytes().all(in_token) && !is_path && !file
            }
        }
    }
}

/// Whether `name` says that its value identifies something, however random that looks.
pub(super) fn is_of_identifier(name: &str) -> bool {
    OF_IDENTIFIERS.iter().any(|ending| {
        strip_end(name, ending).is_some_and(|rest| {
            let starts_a_hump = name[rest.len()..].starts_with(char::is_uppercase)
                && rest.ends_with(char::is_lowercase);
            rest.is_empty() || rest.ends_with(['_', '-']) || starts_a_hump
        })
    })
}

/// Bundler takes a server's credentials from `BUNDLE_GEMS__EXAMPLE__COM`.
fn is_of_gem_server(name: &str) -> bool {
    let first = name.strip_prefix("BUNDLE_").and_then(|host| host.split_once("__"));
    first.is_some_and(|(first, _)| !matches!(first, "BUILD" | "LOCAL" | "MIRROR" | "GEM"))
}

fn strip_end<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    let start = name.len().checked_sub(ending.len())?;
    // From the end, the first byte settles nearly every case.
    let mut pairs = name.bytes().rev().zip(ending.bytes().rev());
    pairs.all(|(own, wanted)| own.eq_ignore_ascii_case(&wanted)).then(|| name.get(..start))?
}
