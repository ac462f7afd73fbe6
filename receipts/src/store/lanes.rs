//! BLAKE3 of many short inputs at once, one in each lane of the processor's vectors.
//!
//! `blake3::hash` uses the lanes only for inputs of several KiB, and hashing lines one by one was
//! most of a scan's time. The crate does not promise that `platform` will stay, so a test holds
//! this to `blake3::hash` at every length.

use blake3::hazmat::{ChainingValue, Mode, merge_subtrees_non_root, merge_subtrees_root};
use blake3::platform::{Platform, le_bytes_from_words_32, words_from_le_bytes_32};
use blake3::{BLOCK_LEN, CHUNK_LEN, Hash, IncrementCounter, OUT_LEN};

// From the BLAKE3 specification.
const IV: [u32; 8] = [
    0x6A09_E667,
    0xBB67_AE85,
    0x3C6E_F372,
    0xA54F_F53A,
    0x510E_527F,
    0x9B05_688C,
    0x1F83_D9AB,
    0x5BE0_CD19,
];
const CHUNK_START: u8 = 1;
const CHUNK_END: u8 = 2;
const ROOT: u8 = 8;

/// A longer input has enough chunks of its own for the lanes.
const LONGEST: usize = 8 * CHUNK_LEN;

/// Takes chunks of one [`Shape`] through their whole blocks.
type Together = fn(&Platform, &[Chunk<'_>], &mut [ChainingValue]);

/// By the number of those blocks, from one.
#[rustfmt::skip]
const BY_BLOCKS: [Together; CHUNK_LEN / BLOCK_LEN] = [
    together::<64>, together::<128>, together::<192>, together::<256>,
    together::<320>, together::<384>, together::<448>, together::<512>,
    together::<576>, together::<640>, together::<704>, together::<768>,
    together::<832>, together::<896>, together::<960>, together::<1024>,
];

/// What chunks must have in common to share the lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    /// The chunk's number in its input.
    number: u8,
    /// Its blocks, less an input's last. That one differs in length, so it goes alone.
    blocks: u8,
}

struct Chunk<'a> {
    bytes: &'a [u8],
    shape: Shape,
    is_only: bool,
    /// Its place among the chunks of all inputs.
    place: usize,
}

/// What `blake3::hash` gives for each input.
pub(super) fn hash_each(inputs: &[&[u8]]) -> Vec<Hash> {
    let mut chunks = Vec::with_capacity(2 * inputs.len());
    for input in inputs {
        let count = chunks_in(input);
        for (number, bytes) in input.chunks(CHUNK_LEN).take(count).enumerate() {
            let blocks = (bytes.len() - usize::from(number + 1 == count)) / BLOCK_LEN;
            let shape = Shape { number: number as u8, blocks: blocks as u8 };
            chunks.push(Chunk { bytes, shape, is_only: count == 1, place: chunks.len() });
        }
    }
    let values = values_of(chunks);
    let mut rest = &values[..];
    let hash = |input: &&[u8]| match rest.split_off(..chunks_in(input)).unwrap_or_default() {
        [] => blake3::hash(input),
        [only] => Hash::from_bytes(*only),
        several => joined(several, merge_subtrees_root),
    };
    inputs.iter().map(hash).collect()
}

/// How many chunks of the input go through the lanes: all, or none.
fn chunks_in(input: &[u8]) -> usize {
    if input.len() <= LONGEST { input.len().div_ceil(CHUNK_LEN) } else { 0 }
}

/// The value of each chunk, at its place.
fn values_of(mut chunks: Vec<Chunk<'_>>) -> Vec<ChainingValue> {
    let platform = Platform::detect();
    let mut values = vec![[0; OUT_LEN]; chunks.len()];
    let mut states = Vec::new();
    chunks.sort_unstable_by_key(|chunk| chunk.shape);
    for alike in chunks.chunk_by(|one, other| one.shape == other.shape) {
        // Spare lanes cost nothing, while a remainder would take several narrower passes.
        let lanes = alike.len().next_multiple_of(platform.simd_degree());
        states.clear();
        states.resize(lanes, le_bytes_from_words_32(&IV));
        if let Some(index) = usize::from(alike[0].shape.blocks).checked_sub(1) {
            BY_BLOCKS[index](&platform, alike, &mut states);
        }
        for (chunk, state) in alike.iter().zip(&states) {
            values[chunk.place] = chunk.finish(&platform, state);
        }
    }
    values
}

fn together<const BYTES: usize>(
    platform: &Platform,
    chunks: &[Chunk<'_>],
    states: &mut [ChainingValue],
) {
    let mut starts: Vec<&[u8; BYTES]> = Vec::with_capacity(states.len());
    starts.extend(chunks.iter().filter_map(|chunk| chunk.bytes.first_chunk()));
    starts.resize(states.len(), &[0; BYTES]);
    let (number, out) = (chunks[0].shape.number.into(), states.as_flattened_mut());
    let end = if BYTES == CHUNK_LEN { CHUNK_END } else { 0 };
    platform.hash_many(&starts, &IV, number, IncrementCounter::No, 0, CHUNK_START, end, out);
}

impl Chunk<'_> {
    /// `state` is what its whole blocks have led to.
    fn finish(&self, platform: &Platform, state: &ChainingValue) -> ChainingValue {
        let Shape { number, blocks } = self.shape;
        let (rest, mut block) = (&self.bytes[usize::from(blocks) * BLOCK_LEN..], [0; BLOCK_LEN]);
        if rest.is_empty() {
            return *state;
        }
        block[..rest.len()].copy_from_slice(rest);
        let flags =
            (CHUNK_START * u8::from(blocks == 0)) | CHUNK_END | (ROOT * u8::from(self.is_only));
        let mut words = words_from_le_bytes_32(state);
        platform.compress_in_place(&mut words, &block, rest.len() as u8, number.into(), flags);
        le_bytes_from_words_32(&words)
    }
}

/// Merges the two halves of the tree over several chunks.
fn joined<T>(values: &[ChainingValue], merge: fn(&ChainingValue, &ChainingValue, Mode) -> T) -> T {
    let of_subtree = |values: &[ChainingValue]| match values {
        [only] => *only,
        several => joined(several, merge_subtrees_non_root),
    };
    let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
    merge(&of_subtree(left), &of_subtree(right), Mode::Hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_hashes_as_it_does_alone() {
        let mut noise = [0; LONGEST + CHUNK_LEN];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let input = |length: usize| &noise[length % 97..][..length];
        let inputs: Vec<&[u8]> = (0..LONGEST + 100).map(input).collect();
        for batch in [1, 3, 21, inputs.len()].into_iter().flat_map(|size| inputs.chunks(size)) {
            assert_eq!(hash_each(batch), Vec::from_iter(batch.iter().map(|one| blake3::hash(one))));
        }
    }
}
