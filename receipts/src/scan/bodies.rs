//! Finding each receipt's body, or the reason why it has none.

use std::sync::Arc;

use super::account::Account;
use super::plan::Plan;
use super::removed::Removed;
use crate::body::seq_of;
use crate::error::{Result, if_found};
use crate::receipt::Receipt;
use crate::store::stream::Stream;
use crate::{layout, parse};

/// A receipt's body, or why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Body<'a> {
    /// The receipt never had one, or lies outside the period of an excerpt.
    None,
    /// The whole line, whose hash is right.
    Present(&'a [u8]),
    Erased,
    /// Removed under the retention policy.
    Expired,
    /// Left out of this copy, such as a bundle without bodies.
    Omitted,
    /// Gone with no receipt to say why. The store does not verify.
    Missing,
    /// Not what the receipt's hash says. The store does not verify.
    Altered,
}

impl<'a> Body<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Present(bytes) => Some(bytes),
            _ => None,
        }
    }
}

/// Walks a body file in step with its chain. Lines that no receipt names are what crashes leave.
pub(super) struct Bodies<'a> {
    plan: &'a Plan<'a>,
    lines: Option<Stream<'a>>,
    removed: Option<Arc<Removed>>,
    /// Whether `removed` is newer than the file, and so explains all that can be explained.
    searched: bool,
    /// Whether the reason for an absent body is sought even where the store never had any.
    is_thorough: bool,
    /// How many lines no receipt has named.
    strays: u64,
    /// How many bodies were excused by a bundle's word alone.
    pub(super) claimed: u64,
}

impl<'a> Bodies<'a> {
    pub(super) fn open(plan: &'a Plan<'a>, first: u64, is_thorough: bool) -> Result<Self> {
        let lines = if_found(plan.store.lines(&layout::bodies(first)))?;
        Ok(Self { plan, lines, removed: None, searched: false, is_thorough, strays: 0, claimed: 0 })
    }

    pub(super) fn of(&mut self, receipt: &Receipt<'_>) -> Result<Body<'_>> {
        let Some(hash) = &receipt.body else { return Ok(Body::None) };
        let excerpt = self.plan.store.excerpt();
        if excerpt.is_some_and(|excerpt| !excerpt.own.contains(&receipt.seq)) {
            return Ok(Body::None);
        }
        let is_left_out = || excerpt.is_some_and(|excerpt| excerpt.omits_body(receipt.seq));
        let found = match &mut self.lines {
            Some(lines) => seek(lines, receipt.seq, hash, &mut self.strays)?,
            // Searching the whole log for a better reason would mean fetching it twice.
            None if !self.is_thorough && (self.plan.store.bodies_optional || is_left_out()) => {
                return Ok(Body::Omitted);
            }
            None => Err(Body::Missing),
        };
        match found {
            Ok(size) => {
                Ok(self.lines.as_mut().map_or(Body::Missing, |l| Body::Present(l.take(size))))
            }
            Err(Body::Missing) if self.plan.bodies_optional || is_left_out() => {
                Ok(self.excuse(receipt.seq)?.unwrap_or(Body::Omitted))
            }
            Err(lack) => Ok(self.excuse(receipt.seq)?.unwrap_or(lack)),
        }
    }

    /// Whether the file has a line that no receipt named. Ask after the last.
    pub(super) fn has_strays(&mut self) -> Result<bool> {
        let rest = self.lines.as_mut().map(|lines| lines.peek(0)).transpose()?;
        Ok(self.strays > 0 || rest.is_some_and(|line| !line.is_empty()))
    }

    fn excuse(&mut self, seq: u64) -> Result<Option<Body<'static>>> {
        let mut excuse = self.removed.as_ref().and_then(|removed| removed.excuse(seq));
        if excuse.is_none() && !self.searched {
            excuse = self.removed.insert(self.plan.removals.covering(seq)?).excuse(seq);
            self.searched = excuse.is_none();
        }
        let claims = self.plan.account.as_ref().and_then(Account::claimed);
        let claimed = claims.filter(|_| excuse.is_none()).and_then(|claims| claims.excuse(seq));
        self.claimed += u64::from(claimed.is_some());
        Ok(excuse.or(claimed))
    }
}

/// Moves up to the body of receipt `seq` and gives its size, or else says how it is lacking.
fn seek(
    lines: &mut Stream<'_>,
    seq: u64,
    hash: &str,
    passed: &mut u64,
) -> Result<std::result::Result<usize, Body<'static>>> {
    let mut lack = Body::Missing;
    loop {
        let (line, own_hash) = lines.peek_hashed(0)?;
        let size = line.len();
        match seq_of(line) {
            Some(own) if own == seq && parse::spells(hash.as_bytes(), &own_hash) => {
                return Ok(Ok(size));
            }
            None if size == 0 => return Ok(Err(lack)),
            Some(earlier) if earlier < seq => {}
            // A later receipt's, unless the line after it shows that it is out of place.
            Some(later) if later > seq && seq_of(lines.peek(size)?).is_none_or(|n| n >= later) => {
                return Ok(Err(lack));
            }
            _ => lack = Body::Altered,
        }
        lines.take(size);
        *passed += 1;
    }
}
