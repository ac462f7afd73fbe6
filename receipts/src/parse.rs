//! Checking one chain line against its own hash, and reading it.

use serde::Deserialize;

use crate::receipt::Receipt;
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
    receipt_and_hash(line).map(|(receipt, _)| receipt)
}

pub(crate) fn receipt_and_hash(line: &[u8]) -> Result<(Receipt<'_>, blake3::Hash), BadLine> {
    let hash = blake3::hash(line.get(HASHED_FROM..).unwrap_or_default());
    let sealed = line.len() > HASHED_FROM
        && line.starts_with(br#"{"hash":""#)
        && spells(&line[9..73], &hash)
        && &line[73..HASHED_FROM] == br#"","#;
    if !sealed {
        return Err(BadLine::Altered);
    }
    Ok((fields_of(line)?, hash))
}

/// Whether `hex` is `hash` in lowercase hex.
pub(crate) fn spells(hex: &[u8], hash: &blake3::Hash) -> bool {
    // With no branch or table, this is seven times as fast as `to_hex`. A scan does it three times
    // for each receipt.
    let digit = |nibble: u8| nibble + b'0' + u8::from(nibble > 9) * (b'a' - b'0' - 10);
    let mut spelled = [0; 64];
    for (pair, byte) in spelled.chunks_exact_mut(2).zip(hash.as_bytes()) {
        pair.copy_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
    }
    hex == spelled
}

/// Whether bytes with no final LF are a whole receipt whose LF was overwritten: no crash does that.
pub(crate) fn lost_its_newline(bytes: &[u8]) -> bool {
    bytes.split_last().is_some_and(|(_, rest)| receipt(&[rest, b"\n"].concat()).is_ok())
}

fn fields_of(line: &[u8]) -> Result<Receipt<'_>, BadLine> {
    #[derive(Deserialize)]
    struct Version {
        v: u64,
    }
    let line = str::from_utf8(line).map_err(|error| BadLine::Malformed(error.to_string()))?;
    match serde_json::from_str::<Receipt<'_>>(line) {
        Ok(receipt) if receipt.format != FORMAT => Err(BadLine::Unsupported(receipt.format)),
        Ok(receipt) if receipt.seq > MAX_SEQ => {
            Err(BadLine::Malformed("`seq` is too large".into()))
        }
        Ok(receipt) => Ok(receipt),
        // A later format may have other fields, which is no damage.
        Err(error) => Err(match serde_json::from_str(line) {
            Ok(Version { v }) if v != FORMAT => BadLine::Unsupported(v),
            _ => BadLine::Malformed(error.to_string()),
        }),
    }
}
