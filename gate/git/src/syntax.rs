//! The syntax of git's files of settings, as git-config describes it.

use crate::files::{take, take_until, without_bom};
use crate::sure;

/// Each setting's full name and its value, in order. A name that stands alone is true.
pub(crate) fn settings_in(text: &[u8]) -> Option<Vec<(Vec<u8>, Vec<u8>)>> {
    let lines = without_bom(text).split(|byte| *byte == b'\n');
    let mut text = Vec::with_capacity(text.len() + 1);
    for line in lines {
        text.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
        text.push(b'\n');
    }
    sure(!text.iter().any(|byte| matches!(byte, 0 | b'\r')))?;
    let (mut rest, mut section, mut settings) = (text.as_slice(), Vec::new(), Vec::new());
    loop {
        take_while(&mut rest, |byte| matches!(byte, b' ' | b'\t' | b'\n'));
        match rest {
            [] => return Some(settings),
            [b'#' | b';', ..] => drop(take_until(&mut rest, b'\n')),
            [b'[', inside @ ..] => {
                rest = inside;
                section = take_section(&mut rest)?;
            }
            [first, ..] => {
                sure(first.is_ascii_alphabetic())?;
                let key = take_while(&mut rest, is_in_name).to_ascii_lowercase();
                take_while(&mut rest, is_blank);
                let value = match take(&mut rest)? {
                    [b'\n'] => b"true".to_vec(),
                    [b'='] => take_value(&mut rest)?,
                    _ => return None,
                };
                settings.push(([&section[..], b".", &key].concat(), value));
            }
        }
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn take_while<'b>(bytes: &mut &'b [u8], is_wanted: impl Fn(u8) -> bool) -> &'b [u8] {
    let taken;
    (taken, *bytes) = bytes.split_at(bytes.iter().take_while(|byte| is_wanted(**byte)).count());
    taken
}

fn take_section(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut name = take_while(rest, |byte| is_in_name(byte) || byte == b'.').to_ascii_lowercase();
    sure(!name.is_empty())?;
    if !take_while(rest, is_blank).is_empty() {
        sure(take(rest)? == *b"\"")?;
        name.push(b'.');
        loop {
            let [byte] = match take(rest)? {
                [b'"'] => break,
                [b'\\'] => take(rest)?,
                byte => byte,
            };
            sure(byte != b'\n')?;
            name.push(byte);
        }
    }
    (take(rest)? == *b"]").then_some(name)
}

fn take_value(rest: &mut &[u8]) -> Option<Vec<u8>> {
    // `kept` leaves out the blanks at the end that no quotes hold.
    let (mut value, mut kept, mut is_quoted) = (Vec::new(), 0, false);
    loop {
        match take(rest)? {
            [b'\n'] => break,
            [b'#' | b';'] if !is_quoted => {
                take_until(rest, b'\n')?;
                break;
            }
            [byte] if is_blank(byte) && !is_quoted => {
                value.extend((!value.is_empty()).then_some(byte));
                continue;
            }
            [b'"'] => is_quoted = !is_quoted,
            [b'\\'] => value.extend(match take(rest)? {
                [b'\n'] => None,
                [b'n'] => Some(b'\n'),
                [b't'] => Some(b'\t'),
                [b'b'] => Some(8),
                [byte @ (b'"' | b'\\')] => Some(byte),
                _ => return None,
            }),
            [byte] => value.push(byte),
        }
        kept = value.len();
    }
    value.truncate(kept);
    (!is_quoted).then_some(value)
}
