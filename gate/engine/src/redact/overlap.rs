//! The parts of a long withheld text that can matter to what is kept of the call.
//!
//! A secret in withheld text is sought only in case it stands in the kept text too, and then the two
//! share its bytes. Finding shared bytes takes a tenth of the time that finding secrets does.

use std::borrow::Cow;
use std::ops::Range;

/// A shorter secret counts as a common word, and is replaced only where it is recognised.
pub(super) const SHORTEST_FOLLOWED: usize = 6;
/// So much is taken on either side, since a secret is told by what stands around it.
const CONTEXT: usize = 2048;
const FILTER_WORDS: usize = 512;

/// `text` without the long stretches that share nothing with `kept`.
pub(super) fn around_shared<'t>(text: &'t str, kept: &str) -> Cow<'t, str> {
    if text.len() < 2 * CONTEXT.max(kept.len()) {
        return text.into();
    }
    let (mut known, mut filter) = (Vec::from_iter(runs(kept)), [0; FILTER_WORDS]);
    known.sort_unstable();
    known.iter().map(|run| place(*run)).for_each(|(word, bit)| filter[word] |= bit);
    let is_shared = |run: u64| {
        let (word, bit) = place(run);
        filter[word] & bit != 0 && known.binary_search(&run).is_ok()
    };

    let mut spans: Vec<Range<usize>> = Vec::new();
    for (at, _) in runs(text).enumerate().filter(|(_, run)| is_shared(*run)) {
        let (start, end) = (at.saturating_sub(CONTEXT), at + CONTEXT);
        match spans.last_mut().filter(|last| last.end >= start) {
            Some(last) => last.end = end,
            None => spans.push(start..end),
        }
    }
    let part = |span: Range<usize>| {
        &text[text.floor_char_boundary(span.start)..text.floor_char_boundary(span.end)]
    };
    Vec::from_iter(spans.into_iter().map(part)).join("\n").into()
}

/// Each run of [`SHORTEST_FOLLOWED`] bytes, as a number.
fn runs(text: &str) -> impl Iterator<Item = u64> {
    text.as_bytes().array_windows::<SHORTEST_FOLLOWED>().map(|run| {
        let mut bytes = [0; 8];
        bytes[..SHORTEST_FOLLOWED].copy_from_slice(run);
        u64::from_le_bytes(bytes)
    })
}

fn place(run: u64) -> (usize, u64) {
    let hash = (run.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
    (hash / 64 % FILTER_WORDS, 1 << (hash % 64))
}
