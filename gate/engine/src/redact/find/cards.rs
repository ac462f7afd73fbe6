//! The numbers of payment cards, told from other long numbers by issuer, length and check digit.

use std::ops::{Range, RangeInclusive};

use super::Word;

/// No card's number is smaller.
pub(super) const LEAST: u64 = 10_u64.pow(13);

/// The first four digits of each scheme's numbers, and their length. Timestamps start otherwise.
const SCHEMES: &[(RangeInclusive<u32>, usize)] = &[
    (4000..=4999, 16), // Visa
    (5100..=5599, 16), // Mastercard
    (2221..=2720, 16), // Mastercard
    (2200..=2204, 16), // Mir
    (3400..=3499, 15), // American Express
    (3700..=3799, 15), // American Express
    (3000..=3059, 14), // Diners Club
    (3600..=3699, 14), // Diners Club
    (3800..=3999, 14), // Diners Club
    (3528..=3589, 16), // JCB
    (6000..=6999, 16), // Discover, UnionPay, RuPay and Maestro
    (6200..=6299, 19), // UnionPay
];

/// How the digits are grouped, if they are.
const GROUPINGS: &[&[usize]] =
    &[&[16], &[15], &[14], &[19], &[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];

/// The card number that starts with `word`.
pub(super) fn at(word: &Word<'_>) -> Option<Range<usize>> {
    word.as_str().bytes().next().filter(u8::is_ascii_digit)?;
    let rest = &word.text[word.span.start..];
    let first: u32 = rest.get(..4)?.parse().ok()?;
    let is_fraction =
        word.before().strip_suffix('.').is_some_and(|it| it.ends_with(char::is_numeric));
    let number = GROUPINGS.iter().filter(|_| !is_fraction).find_map(|groups| {
        let (number, count) = (grouped(rest, groups)?, groups.iter().sum::<usize>());
        let is_issued =
            SCHEMES.iter().any(|(starts, length)| starts.contains(&first) && *length == count);
        (is_issued && passes_luhn(number)).then_some(number)
    })?;
    // With more after it, it is part of a longer word or of a file's name.
    let after = &rest[number.len()..];
    let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(char::is_alphanumeric);
    (number.len() >= word.span.len() && !goes_on)
        .then_some(word.span.start..word.span.start + number.len())
}

/// The start of `text`, if that is digits in groups of these sizes.
fn grouped<'t>(text: &'t str, groups: &[usize]) -> Option<&'t str> {
    let mut rest = text;
    for (at, size) in groups.iter().enumerate() {
        let group = if at == 0 { rest } else { rest.strip_prefix([' ', '-'])? };
        let (digits, after) = group.split_at_checked(*size)?;
        rest = Some(after).filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    }
    Some(&text[..text.len() - rest.len()]).filter(|_| !rest.starts_with(char::is_numeric))
}

/// Whether the last of the digits in `number` is their Luhn check digit.
pub(in crate::redact) fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|c| c.to_digit(10));
    let weighed = digits.zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighed.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}
