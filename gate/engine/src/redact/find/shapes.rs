//! Secrets that are told by their own shape: issued tokens, private keys, and passwords in URLs.

use std::ops::Range;

use super::names::Name;
use super::{Found, Kind, Word, in_word, values};
use crate::redact::SERVICE_KEY_PREFIX;

/// Prefixes that nothing else has, with their issuer.
const SURE_PREFIXES: &[(&str, &str)] = &[
    ("ghp_", "GITHUB"),
    ("gho_", "GITHUB"),
    ("ghu_", "GITHUB"),
    ("ghs_", "GITHUB"),
    ("ghr_", "GITHUB"),
    ("github_pat_", "GITHUB"),
    ("glpat-", "GITLAB"),
    ("glrt-", "GITLAB"),
    ("AKIA", "AWS"),
    ("AIza", "GOOGLE"),
    ("ya29.", "GOOGLE"),
    ("GOCSPX-", "GOOGLE"),
    ("sk-ant-", "ANTHROPIC"),
    ("sk-proj-", "OPENAI"),
    ("sk_live_", "STRIPE"),
    ("sk_test_", "STRIPE"),
    ("rk_live_", "STRIPE"),
    ("whsec_", "STRIPE"),
    ("xoxb-", "SLACK"),
    ("xoxp-", "SLACK"),
    ("xoxa-", "SLACK"),
    ("xoxs-", "SLACK"),
    ("xapp-", "SLACK"),
    ("dop_v1_", "DIGITALOCEAN"),
    ("dckr_pat_", "DOCKER"),
    ("shpat_", "SHOPIFY"),
    ("lin_api_", "LINEAR"),
    ("pypi-AgE", "PYPI"),
    ("AGE-SECRET-KEY-", "AGE"),
    (SERVICE_KEY_PREFIX, "TALLYGATE"),
];
const SURE_TAIL: usize = 8;

/// Prefixes that ordinary names have too, so what follows must look random.
const LIKELY_PREFIXES: &[(&str, &str)] = &[
    ("sk-", "API_KEY"),
    ("ASIA", "AWS"),
    ("npm_", "NPM"),
    ("hf_", "HUGGINGFACE"),
    ("gsk_", "GROQ"),
    ("hvs.", "VAULT"),
    ("SG.", "SENDGRID"),
    ("eyJ", "JWT"),
];
const LIKELY_TAIL: usize = 16;

/// Addresses whose path is the secret.
const WEBHOOKS: &[&str] = &["hooks.slack.com/services/", "discord.com/api/webhooks/"];

/// Which bytes a prefix can start with, so that most words cost one look.
const STARTS_A_PREFIX: [bool; 256] = {
    let (mut table, mut n) = ([false; 256], 0);
    while n < SURE_PREFIXES.len() + LIKELY_PREFIXES.len() {
        let sure = SURE_PREFIXES.len();
        let (prefix, _) = if n < sure { SURE_PREFIXES[n] } else { LIKELY_PREFIXES[n - sure] };
        table[prefix.as_bytes()[0] as usize] = true;
        n += 1;
    }
    table
};

pub(super) fn find(word: &Word<'_>, found: &mut Vec<Found>) {
    let rest = &word.text.as_bytes()[word.span.start..];
    if STARTS_A_PREFIX[usize::from(rest[0])]
        && (word.span.len() > SURE_TAIL || word.after().starts_with('.'))
    {
        found.extend(issued(word));
    } else if word.as_str().ends_with("-----BEGIN") {
        found.extend(
            private_key(word).into_iter().map(|span| Found { span, kind: Kind::PrivateKey }),
        );
    }
    if word.after().starts_with("://") {
        found.extend(in_url(word.text, word.span.end + 3));
    } else if word.after().starts_with(':') {
        found.extend(after_user(word).map(|span| Found { span, kind: Kind::Password }));
    }
}

/// The password in an address without a scheme: `user:password@host:3128`, Go's
/// `user:password@tcp(host)`, or JDBC's `thin:user/password@host`.
fn after_user(user: &Word<'_>) -> Option<Range<usize>> {
    const LONGEST: usize = 128;
    let after = &user.after()[1..];
    let address =
        after[..after.floor_char_boundary(LONGEST)].split([' ', '\n', '"', '\'']).next()?;
    let (mut password, host) = address.rsplit_once('@')?;
    if user.as_str() == "thin" {
        password = password.split_once('/')?.1;
    } else if !["tcp(", "unix(", "/"].iter().any(|start| host.starts_with(start)) {
        // Packages, images and mail addresses are written much alike.
        let is_host = host.starts_with(char::is_alphabetic)
            && (host.contains(['.', ':']) || host.starts_with("localhost"))
            && !host.starts_with("sha256:");
        Some(())
            .filter(|()| is_host && Name::Spoken.accepts(password) && user.as_str() != "mailto")?;
    }
    let start = values::offset_in(user.text, password);
    values::is_literal(password).then_some(start..start + password.len())
}

fn issued(word: &Word<'_>) -> Option<Found> {
    let rest = &word.text.as_bytes()[word.span.start..];
    let starts = |(prefix, _): &&(&str, &str)| {
        prefix.as_bytes()[0] == rest[0] && rest.starts_with(prefix.as_bytes())
    };
    let sure = SURE_PREFIXES.iter().find(starts);
    let (prefix, issuer) = sure.or_else(|| LIKELY_PREFIXES.iter().find(starts))?;

    let dotted = prefix.ends_with('.') || *issuer == "JWT";
    let tail = &rest[prefix.len()..];
    let tail = &tail[..tail.iter().take_while(|&&b| in_word(b) || (dotted && b == b'.')).count()];
    let random = |part: &[u8]| {
        part.len() >= LIKELY_TAIL
            && part.iter().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase())
    };
    let is_token = match sure {
        Some(_) => tail.len() >= SURE_TAIL,
        None => {
            tail.split(|byte| !byte.is_ascii_alphanumeric()).any(random)
                || tail.len() >= 3 * LIKELY_TAIL
        }
    };
    let span = word.span.start..word.span.start + prefix.len() + tail.len();
    is_token.then_some(Found { span, kind: Kind::Issued(issuer) })
}

/// The key material after a PEM heading. Only base64 is taken, so no command can hide in it.
fn private_key(word: &Word<'_>) -> Vec<Range<usize>> {
    const SHORTEST_LINE: usize = 16;
    let mut spans: Vec<Range<usize>> = Vec::new();
    let Some((label, rest)) = word.after().split_once("-----") else { return spans };
    if label.len() > 40 || !label.contains("PRIVATE KEY") {
        return spans;
    }
    let (text, start) = (word.text, word.offset_of(rest));
    let end = rest.find("-----").map_or(text.len(), |size| start + size);
    let is_gap = |gap: &str| gap.replace("\\n", "").replace("\\r", "").trim().is_empty();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);

    let mut at = start;
    while at < end {
        let size = text.as_bytes()[at..end].iter().take_while(|byte| is_base64(byte)).count();
        if size == 0 {
            at += if text.as_bytes()[at] == b'\\' { 2 } else { 1 };
            continue;
        }
        let line = at..at + size;
        at = line.end;
        let near_the_end = end < text.len() && end - at < SHORTEST_LINE;
        if size >= SHORTEST_LINE || (near_the_end && is_gap(&text[at..end])) {
            match spans.last_mut() {
                Some(last) if is_gap(&text[last.end..line.start]) => last.end = line.end,
                _ => spans.push(line),
            }
        }
    }
    spans
}

/// The password in `user:password@host`, a token in place of the user, or a webhook's path.
fn in_url(text: &str, start: usize) -> Option<Found> {
    const LONGEST_USER: usize = 24;
    const LONGEST_AUTHORITY: usize = 512;
    let rest = &text[start..text.floor_char_boundary(start + LONGEST_AUTHORITY)];
    if let Some(hook) = WEBHOOKS.iter().find(|hook| rest.starts_with(*hook)) {
        let span = values::at(text, start + hook.len())?;
        return values::is_literal(&text[span.clone()])
            .then_some(Found { span, kind: Kind::Token });
    }
    let url = &rest[..rest.find([' ', '\t', '\n', '"', '\'', '`', '\\']).unwrap_or(rest.len())];
    let host = &url[..url.find('/').unwrap_or(url.len())];
    // People leave slashes in passwords unescaped. What has a port or a query before the `@` is none.
    let has_port = host
        .rsplit_once(':')
        .is_none_or(|(_, port)| port.starts_with('$') || port.bytes().all(|b| b.is_ascii_digit()));
    let at = host.rfind('@').or_else(|| url.find('@').filter(|_| !has_port))?;
    let (span, kind) = match url[..at].find(':') {
        Some(colon) => (colon + 1..at, Kind::Password),
        None if at > LONGEST_USER => (0..at, Kind::Token),
        None => return None,
    };
    values::is_literal(&url[span.clone()])
        .then_some(Found { span: start + span.start..start + span.end, kind })
}
