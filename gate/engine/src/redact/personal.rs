//! The ready patterns for personal data. A number that has check digits counts only if they are right.

use std::ops::Range;

use tallygate_policy::PersonalData;

use super::find::{Found, Kind, passes_luhn};

/// The ways in which an id is written, with `9` for a digit, `A` for a capital and `X` for either, and
/// the test that its digits and capitals must pass.
type NationalId = (&'static [&'static str], fn(&str) -> bool);

const NATIONAL_IDS: &[NationalId] = &[
    (&["999-99-9999"], is_of_united_states),
    (&["AA999999A", "AA 99 99 99 A"], is_of_united_kingdom),
    (&["999-999-999", "999 999 999"], passes_luhn), // Canada
    (&["999999-9999", "99999999-9999"], |id| passes_luhn(&id[id.len() - 10..])), // Sweden
    (&["X9999999A", "X9999999-A"], is_of_spain),
    (&["999999999999999", "9 99 99 99 999 999 99"], is_of_france),
    (&["AAAAAA99A99A999A"], |_| true), // Italy
    (&["999.999.999-99"], is_of_brazil),
    (&["99999999999999999X"], is_of_china),
];

pub(super) fn find(kind: PersonalData, text: &str, found: &mut Vec<Found>) {
    let is_part = |c: char| c.is_ascii_alphanumeric();
    let starts =
        text.match_indices(is_part).map(|(at, _)| at).filter(|at| !text[..*at].ends_with(is_part));
    let mut add = |label, spans: &mut dyn Iterator<Item = Range<usize>>| {
        found.extend(spans.map(|span| Found { span, kind: Kind::Personal(label) }));
    };
    let sized =
        |size_of: fn(&str) -> Option<usize>| move |at: usize| Some(at..at + size_of(&text[at..])?);
    match kind {
        PersonalData::Email => {
            // In a URL the sign is escaped.
            let signs = text.match_indices("@").chain(text.match_indices("%40"));
            add("EMAIL", &mut signs.filter_map(|(at, sign)| email(text, at, at + sign.len())));
        }
        PersonalData::Iban => add("IBAN", &mut starts.filter_map(sized(iban))),
        PersonalData::NationalId => {
            let is_alone = |at: &usize| {
                !text[..*at].strip_suffix(['-', '.']).is_some_and(|it| it.ends_with(is_part))
            };
            add("NATIONAL_ID", &mut starts.filter(is_alone).filter_map(sized(national_id)));
        }
    }
}

/// The address whose `@` reaches from `at` to `domain_at`.
fn email(text: &str, at: usize, domain_at: usize) -> Option<Range<usize>> {
    // The bound keeps a long run of escapes from taking quadratic time.
    const LONGEST_NAME: usize = 256;
    let near = text.ceil_char_boundary(at.saturating_sub(LONGEST_NAME));
    let lead =
        text[near..at].trim_end_matches(|c: char| c.is_alphanumeric() || "._%+-".contains(c));
    let before = &text[..near + lead.len()];
    // The letter of an escape such as `\n` is no part of it.
    let start = before.len()
        + usize::from(before.ends_with('\\') && text[before.len()..].starts_with(['n', 't']));
    let after = &text[domain_at..];
    let size =
        after.find(|c: char| !c.is_alphanumeric() && !".-".contains(c)).unwrap_or(after.len());
    let domain = after[..size].trim_end_matches(['.', '-']);
    let (name, top) = domain.rsplit_once('.')?;
    let is_domain = top.len() >= 2 && top.chars().all(char::is_alphabetic);
    // `git@github.com`, `icon@2x.png` and `zod@4.0.0-beta.rc` are nobody's.
    let is_other = &text[start..at] == "git"
        || matches!(name, "2x" | "3x")
        || name.split_once('.').is_some_and(|(first, _)| first.parse::<u8>().is_ok());
    (start < at && is_domain && !is_other).then_some(start..domain_at + domain.len())
}

/// The length of the IBAN with which `text` starts, in one word or in groups of four.
fn iban(text: &str) -> Option<usize> {
    const LENGTHS: Range<usize> = 15..35;
    let head = text.get(..4).filter(|head| fits(&head.to_ascii_uppercase(), "AA99"))?;
    let add = |rest: u32, c: char| {
        c.to_digit(36).map_or(rest, |n| (rest * if n < 10 { 10 } else { 100 } + n) % 97)
    };
    let (mut rest, mut count) = (0, head.len());
    for (at, c) in text.char_indices().skip(head.len()) {
        if c.is_ascii_alphanumeric() && count < LENGTHS.end {
            (rest, count) = (add(rest, c), count + 1);
        } else if c != ' ' || !count.is_multiple_of(4) || text[..at].ends_with(' ') {
            return None;
        }
        let ends_here = c != ' ' && !text[at + 1..].starts_with(char::is_alphanumeric);
        // A commit id in small letters would pass the check now and then.
        let is_hexadecimal = || {
            text[..=at].bytes().all(|it| it.is_ascii_hexdigit())
                && head.starts_with(char::is_lowercase)
        };
        if ends_here
            && LENGTHS.contains(&count)
            && head.chars().fold(rest, add) == 1
            && !is_hexadecimal()
        {
            return Some(at + 1);
        }
    }
    None
}

/// The length of the id with which `text` starts.
fn national_id(text: &str) -> Option<usize> {
    NATIONAL_IDS.iter().find_map(|(layouts, is_valid)| {
        let id = layouts
            .iter()
            .find_map(|layout| text.get(..layout.len()).filter(|id| fits(id, layout)))?;
        let after = &text[id.len()..];
        let goes_on =
            after.strip_prefix(['-', '.']).unwrap_or(after).starts_with(char::is_alphanumeric);
        (!goes_on && is_valid(&id.replace([' ', '-', '.'], ""))).then_some(id.len())
    })
}

fn fits(text: &str, layout: &str) -> bool {
    text.bytes().zip(layout.bytes()).all(|(byte, wanted)| match wanted {
        b'9' => byte.is_ascii_digit(),
        b'A' => byte.is_ascii_uppercase(),
        b'X' => byte.is_ascii_digit() || byte.is_ascii_uppercase(),
        _ => byte == wanted,
    })
}

fn digits(id: &str) -> impl Iterator<Item = u32> {
    id.chars().filter_map(|c| c.to_digit(10))
}

/// A Social Security number, or a taxpayer's number, which starts with 9.
fn is_of_united_states(id: &str) -> bool {
    !matches!(&id[..3], "000" | "666") && &id[3..5] != "00" && &id[5..] != "0000"
}

/// A National Insurance number.
fn is_of_united_kingdom(id: &str) -> bool {
    id.ends_with(['A', 'B', 'C', 'D'])
}

/// A DNI, or an NIE, whose first letter stands for a digit.
fn is_of_spain(id: &str) -> bool {
    let (number, letter) = id.split_at(8);
    let number = number.replace('X', "0").replace('Y', "1").replace('Z', "2").parse::<usize>();
    number.is_ok_and(|number| "TRWAGMYFPDXBNJZSQVHLCKE"[number % 23..].starts_with(letter))
}

/// A social security number, which starts with the holder's sex.
fn is_of_france(id: &str) -> bool {
    let (number, key) = id.split_at(13);
    id.starts_with(['1', '2'])
        && number.parse::<u64>().is_ok_and(|number| key.parse() == Ok(97 - number % 97))
}

/// A CPF.
fn is_of_brazil(id: &str) -> bool {
    [9, 10].into_iter().all(|count| {
        let sum: u32 =
            digits(id).zip((2..count + 2).rev()).map(|(digit, weight)| digit * weight).sum();
        digits(id).nth(count as usize) == Some(sum * 10 % 11 % 10)
    })
}

/// A resident's identity number, which holds the year of birth.
fn is_of_china(id: &str) -> bool {
    let rest = digits(&id[..17]).fold(0, |rest, digit| (rest + digit) * 2 % 11);
    matches!(&id[6..8], "19" | "20") && "10X98765432"[rest as usize..].starts_with(&id[17..])
}
