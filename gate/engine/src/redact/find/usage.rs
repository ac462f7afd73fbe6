//! Secrets among a program's operands, as the `usage` of its entry places them.

use std::ops::Range;

use tallygate_catalogue::Args;

use super::names::Name;
use super::values;

/// At either end of a usage, it stands for any further operands.
const MORE: &str = "...";

/// The secrets in `args`, whose words lie in `text`, if those have the form of `usage`.
pub(super) fn secrets(text: &str, usage: &str, args: &Args<'_>) -> Vec<Range<usize>> {
    let words = usage.split(' ').filter(|word| *word != MORE);
    let (options, form): (Vec<&str>, Vec<&str>) = words.partition(|word| word.starts_with('-'));
    if form.is_empty() || !options.iter().all(|option| args.has(option)) {
        return Vec::new();
    }
    let own = args.operands.iter().take_while(|operand| !ends_arguments(text, operand)).count();
    let windows = args.operands[..own].windows(form.len()).enumerate();
    let placed = windows.filter(|(at, _)| {
        (*at == 0 || usage.starts_with(MORE)) && (at + form.len() == own || usage.ends_with(MORE))
    });
    placed.filter_map(|(_, operands)| matched(text, &form, operands)).flatten().collect()
}

/// Whether the word starts a redirect or a comment.
fn ends_arguments(text: &str, word: &str) -> bool {
    let is_quoted = text[..values::offset_in(text, word)].ends_with(['"', '\'']);
    let is_redirect = word.trim_start_matches(char::is_numeric).starts_with(['<', '>']);
    !is_quoted && (is_redirect || word.starts_with(['#', ')', ']', '}']))
}

/// The secrets among `operands`, if each fits its word of the `form`.
fn matched(text: &str, form: &[&str], operands: &[&str]) -> Option<Vec<Range<usize>>> {
    let (mut secrets, mut setting) = (Vec::new(), None);
    for (word, operand) in form.iter().zip(operands) {
        let value = || values::span_of(text, operand);
        if *word == "SETTING" {
            setting = Name::of(operand.rsplit(['.', ':', '/']).next()?);
        } else if *word == "VALUE" {
            secrets.push(
                value().filter(|span| setting.is_some_and(|it| it.accepts(&text[span.clone()])))?,
            );
        } else if let Some(lead) = word.strip_suffix("SECRET") {
            let (lead, is_doubtful) =
                lead.strip_suffix("MAYBE_").map_or((lead, false), |it| (it, true));
            let span = match lead.chars().next_back() {
                Some(sign) => values::after_sign(text, value()?, &[sign])?,
                None => value()?,
            };
            let secret = &text[span.clone()];
            // A dash stands for the input, and `@` comes before the name of a file.
            let is_elsewhere = secret == "-" || secret.starts_with('@');
            secrets.extend((!(is_elsewhere || is_doubtful && is_ordinary(secret))).then_some(span));
        } else if *word == "NAME" && operand.contains('=') {
            return None;
        } else if !word.starts_with(char::is_uppercase) {
            let fits = word.strip_suffix('*').map_or_else(
                || word.eq_ignore_ascii_case(operand),
                |start| operand.starts_with(start),
            );
            fits.then_some(())?;
        }
    }
    Some(secrets)
}

/// Whether the value of a setting is a plain word, a number, a host, a path or an address.
fn is_ordinary(value: &str) -> bool {
    let is_one_kind = |part: &str| {
        part.len() < 4
            || part.bytes().all(|byte| byte.is_ascii_digit())
            || part.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    value.contains("://") || value.split(['-', '_', '.', '/', ':', ',', ' ']).all(is_one_kind)
}
