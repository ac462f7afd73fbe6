//! BLAKE3 of many short inputs at once, one in each lane of the processor's vectors.
//!
//! `blake3::hash` uses the lanes only for inputs of several KiB, and hashing lines one by one was
//! most of a scan's time. The crate does not promise that `platform` will stay, so a test holds
//! this to `blake3::hash` at every length.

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

type Alike = fn(&[&[u8]], &[usize], &mut [Hash]);

/// By the number of whole blocks before an input's last.
#[rustfmt::skip]
const BY_BLOCKS: [Alike; CHUNK_LEN / BLOCK_LEN] = [
    singly, together::<64>, together::<128>, together::<192>,
    together::<256>, together::<320>, together::<384>, together::<448>,
    together::<512>, together::<576>, together::<640>, together::<704>,
    together::<768>, together::<832>, together::<896>, together::<960>,
];

/// What `blake3::hash` gives for each input.
pub(super) fn hash_each(inputs: &[&[u8]]) -> Vec<Hash> {
    let mut groups: [Vec<usize>; BY_BLOCKS.len()] = Default::default();
    for (place, input) in inputs.iter().enumerate() {
        let blocks = input.len().saturating_sub(1) / BLOCK_LEN;
        groups[if blocks < BY_BLOCKS.len() { blocks } else { 0 }].push(place);
    }
    let mut hashes = vec![Hash::from_bytes([0; OUT_LEN]); inputs.len()];
    BY_BLOCKS.iter().zip(&groups).for_each(|(hash, places)| hash(inputs, places, &mut hashes));
    hashes
}

fn singly(inputs: &[&[u8]], places: &[usize], hashes: &mut [Hash]) {
    places.iter().for_each(|&place| hashes[place] = blake3::hash(inputs[place]));
}

/// For inputs whose last block starts at `START`. That block differs in length, so it goes alone.
fn together<const START: usize>(inputs: &[&[u8]], places: &[usize], hashes: &mut [Hash]) {
    let platform = Platform::detect();
    let starts: Vec<&[u8; START]> =
        places.iter().filter_map(|&at| inputs[at].first_chunk()).collect();
    let mut states = vec![[0; OUT_LEN]; starts.len()];
    let out = states.as_flattened_mut();
    platform.hash_many(&starts, &IV, 0, IncrementCounter::No, 0, CHUNK_START, 0, out);
    for (&place, state) in places.iter().zip(&states) {
        let (rest, mut block) = (&inputs[place][START..], [0; BLOCK_LEN]);
        block[..rest.len()].copy_from_slice(rest);
        let mut words = words_from_le_bytes_32(state);
        platform.compress_in_place(&mut words, &block, rest.len() as u8, 0, CHUNK_END | ROOT);
        hashes[place] = le_bytes_from_words_32(&words).into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_hashes_as_it_does_alone() {
        let mut noise = [0; 3 * CHUNK_LEN];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        let inputs: Vec<&[u8]> = (0..2100).map(|length| &noise[length % 97..][..length]).collect();
        for batch in [1, 3, 21, inputs.len()].into_iter().flat_map(|size| inputs.chunks(size)) {
            assert_eq!(hash_each(batch), Vec::from_iter(batch.iter().map(|one| blake3::hash(one))));
        }
    }
}
