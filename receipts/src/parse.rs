//! Checking one chain line against its own hash, and reading it.

use std::borrow::Cow;

use chrono::NaiveDate;
use serde::Deserialize;
use tallygate_core::text::split_plain_string;
use tallygate_core::{GateAction, Mode, Time, Verdict};

use crate::receipt::{Details, Kind, NO_DETAILS, Receipt, Replay};
use crate::verification::Status;

/// The `v` that this release writes and reads.
pub(crate) const FORMAT: u64 = 1;
/// A line's hash covers its bytes from here on.
pub(crate) const HASHED_FROM: usize = 75;
const MAX_SEQ: u64 = (1 << 53) - 1;

/// Why a complete line is no receipt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadLine {
    #[error("does not match its hash")]
    Altered,
    #[error("is no receipt: {0}")]
    Malformed(String),
    #[error("is in format {0}, which this release does not know; upgrade Tallygate")]
    Unsupported(u64),
}

impl BadLine {
    pub(crate) fn status(&self) -> Status {
        if matches!(self, Self::Unsupported(_)) { Status::Unsupported } else { Status::Damaged }
    }
}

/// Reads `line`, which ends in its LF, if its hash is right.
pub(crate) fn receipt(line: &[u8]) -> Result<Receipt<'_>, BadLine> {
    hashed_receipt(line, &blake3::hash(hashed_part(line)))
}

pub(crate) fn hashed_part(line: &[u8]) -> &[u8] {
    line.get(HASHED_FROM..).unwrap_or_default()
}

/// As [`receipt`], given the hash of the line's [`hashed_part`].
pub(crate) fn hashed_receipt<'a>(
    line: &'a [u8],
    hash: &blake3::Hash,
) -> Result<Receipt<'a>, BadLine> {
    let sealed = line.len() > HASHED_FROM
        && line.starts_with(br#"{"hash":""#)
        && spells(&line[9..73], hash)
        && &line[73..HASHED_FROM] == br#"","#;
    if !sealed {
        return Err(BadLine::Altered);
    }
    Ok(Receipt { line, ..usual(line).map_or_else(|| any(line), Ok)? })
}

/// Whether `hex` is `hash` in lowercase hex.
pub(crate) fn spells(hex: &[u8], hash: &blake3::Hash) -> bool {
    hex == spelled(hash)
}

/// With no branch or table, this is seven times as fast as `to_hex`. A scan does it three times for
/// each receipt.
#[inline]
pub(crate) fn spelled(hash: &blake3::Hash) -> [u8; 64] {
    let digit = |nibble: u8| nibble + b'0' + u8::from(nibble > 9) * (b'a' - b'0' - 10);
    let mut spelled = [0; 64];
    for (pair, byte) in spelled.chunks_exact_mut(2).zip(hash.as_bytes()) {
        pair.copy_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
    }
    spelled
}

/// Whether bytes with no final LF are a whole receipt whose LF was overwritten: no crash does that.
pub(crate) fn lost_its_newline(bytes: &[u8]) -> bool {
    bytes.split_last().is_some_and(|(_, rest)| receipt(&[rest, b"\n"].concat()).is_ok())
}

/// Reads any valid line.
pub(crate) fn any(line: &[u8]) -> Result<Receipt<'static>, BadLine> {
    #[derive(Deserialize)]
    struct Version {
        v: u64,
    }
    let malformed = |error: serde_json::Error| BadLine::Malformed(error.to_string());
    let line = str::from_utf8(line).map_err(|error| BadLine::Malformed(error.to_string()))?;
    let Version { v } = serde_json::from_str(line).map_err(malformed)?;
    if v != FORMAT {
        return Err(BadLine::Unsupported(v));
    }
    let mut receipt: Receipt = serde_json::from_str(line).map_err(malformed)?;
    if receipt.seq > MAX_SEQ {
        return Err(BadLine::Malformed("`seq` is too large".into()));
    }
    let details: Details = serde_json::from_str(line).map_err(malformed)?;
    receipt.details = (details != *NO_DETAILS).then(|| Box::new(details));
    Ok(receipt)
}

/// Reads a line that has the usual fields in the usual order and no escapes, faster than [`any`].
pub(crate) fn usual(line: &[u8]) -> Option<Receipt<'_>> {
    let line = str::from_utf8(line.strip_suffix(b"\n")?).ok()?;
    let mut rest = Cursor(line.get(HASHED_FROM..)?);
    let receipt = Receipt {
        hash: line.get(9..73)?.into(),
        log: rest.text(r#""v":1,"log":""#)?,
        seq: rest.number(r#","seq":"#)?,
        prev: rest.text(r#","prev":""#)?,
        at: time(rest.text(r#","at":""#)?.as_bytes())?,
        kind: rest.word(r#","kind":""#, &[Kind::Call, Kind::Outcome], Kind::as_str)?,
        session: rest.text(r#","session":""#),
        call: rest.text(r#","call":""#),
        actor: rest.text(r#","actor":""#),
        tool: rest.text(r#","tool":""#),
        mode: rest.word(r#","mode":""#, Mode::ALL, Mode::as_str),
        verdict: rest.word(r#","verdict":""#, Verdict::ALL, Verdict::as_str),
        effect: rest.word(r#","effect":""#, GateAction::ALL, GateAction::as_str),
        rules: rest.rules()?,
        policy: rest.text(r#","policy":""#),
        engine: rest.text(r#","engine":""#)?,
        replay: rest.word(r#","replay":""#, Replay::ALL, Replay::as_str),
        counted: rest.0.strip_prefix(COUNTED).inspect(|after| rest.0 = after).is_some(),
        body: rest.text(r#","body":""#),
        line: &[],
        details: None,
    };
    (rest.0 == "}").then_some(receipt)
}

pub(crate) const COUNTED: &str = r#","counted":true"#;

/// The unread part of a line. It moves only when it finds what was asked for.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn text(&mut self, opening: &str) -> Option<Cow<'a, str>> {
        let (text, rest) = split_plain_string(self.0.strip_prefix(opening)?)?;
        self.0 = rest;
        Some(text.into())
    }

    #[inline(always)]
    fn word<T: Copy>(
        &mut self,
        opening: &str,
        all: &[T],
        spell: fn(T) -> &'static str,
    ) -> Option<T> {
        let rest = self.0.strip_prefix(opening)?;
        all.iter().copied().find(|&word| {
            let after = rest.strip_prefix(spell(word)).and_then(|rest| rest.strip_prefix('"'));
            after.inspect(|after| self.0 = after).is_some()
        })
    }

    fn number(&mut self, opening: &str) -> Option<u64> {
        let rest = self.0.strip_prefix(opening)?;
        let (digits, rest) = rest.split_at(rest.bytes().position(|b| !b.is_ascii_digit())?);
        self.0 = rest;
        digits.parse().ok().filter(|&number| number <= MAX_SEQ && !digits.starts_with('0'))
    }

    fn rules(&mut self) -> Option<Vec<Cow<'a, str>>> {
        let mut rules = Vec::new();
        if let Some(rest) = self.0.strip_prefix(r#","rules":["#) {
            self.0 = rest;
            while let Some(rule) = self.text(if rules.is_empty() { "\"" } else { ",\"" }) {
                rules.push(rule);
            }
            self.0 = self.0.strip_prefix(']')?;
        }
        Some(rules)
    }
}

fn time(text: &[u8]) -> Option<Time> {
    const SHAPE: &[u8; 27] = b"0000-00-00T00:00:00.000000Z";
    let text: &[u8; 27] = text.try_into().ok()?;
    let fits =
        |(byte, shape): (&u8, &u8)| (byte == shape) | (*shape == b'0') & byte.is_ascii_digit();
    if !text.iter().zip(SHAPE).fold(true, |all, pair| all & fits(pair)) {
        return None;
    }
    let number = |from: usize, to: usize| {
        text[from..to].iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
    };
    let day = NaiveDate::from_ymd_opt(number(0, 4).cast_signed(), number(5, 7), number(8, 10))?;
    let moment =
        day.and_hms_micro_opt(number(11, 13), number(14, 16), number(17, 19), number(20, 26));
    Some(moment?.and_utc())
}
