//! Rules out most of a list of globs with one pass over a path. A glob mostly spells out some part
//! of a name, and a path that lacks four bytes of that part cannot fit it.

use serde::{Deserialize, Serialize};

use super::without_braces;

type Quad = u32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sieve {
    /// Sorted. A path can fit a glob only if it holds one of the quads that stand with its place.
    quads: Vec<(Quad, u8)>,
    /// The [`bit_of`] each quad, which spares most searches among them.
    bits: [u64; 16],
    /// The globs that spell out too little to be ruled out.
    unsifted: Candidates,
}

/// Some globs of a list, by their places in it. In a long list, several share one place.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Candidates(u64);

impl Candidates {
    pub(crate) const ALL: Self = Self(u64::MAX);

    pub(crate) fn holds(self, index: usize) -> bool {
        self.0 >> place_of(index) & 1 == 1
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Sieve {
    pub(crate) fn new<'g>(globs: impl Iterator<Item = &'g str>) -> Self {
        let mut sieve = Self::default();
        for (index, glob) in globs.enumerate() {
            let Some(quads) = quads_of(glob) else {
                sieve.unsifted.0 |= 1 << place_of(index);
                continue;
            };
            for quad in quads {
                let (word, bit) = bit_of(quad);
                sieve.bits[word] |= bit;
                sieve.quads.push((quad, place_of(index)));
            }
        }
        sieve.quads.sort_unstable();
        sieve.quads.dedup();
        sieve
    }

    /// The globs that could fit one of `paths`, or what follows a slash in one. Both the paths and
    /// the globs are taken to be in small letters.
    pub(crate) fn sift<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Candidates {
        let mut found = self.unsifted;
        for path in paths {
            let mut quad = Quad::from(b'/');
            let mut step = |byte: u8| {
                quad = quad << 8 | Quad::from(byte);
                let (word, bit) = bit_of(quad);
                if self.bits[word] & bit != 0 {
                    found.0 |= self.places_of(quad);
                }
            };
            path.bytes().for_each(&mut step);
            step(b'/');
        }
        found
    }

    fn places_of(&self, quad: Quad) -> u64 {
        let from = &self.quads[self.quads.partition_point(|(other, _)| *other < quad)..];
        let same = from.iter().take_while(|(other, _)| *other == quad);
        same.fold(0, |places, (_, place)| places | 1 << (place % 64))
    }
}

fn place_of(index: usize) -> u8 {
    (index % 64) as u8
}

fn bit_of(quad: Quad) -> (usize, u64) {
    let hash = quad.wrapping_mul(0x9e37_79b1) >> 22;
    (hash as usize / 64, 1 << (hash % 64))
}

/// One quad for each choice of the glob's braces.
fn quads_of(glob: &str) -> Option<Vec<Quad>> {
    if !glob.is_ascii() || glob.contains(['[', '\\', '!']) {
        return None;
    }
    without_braces(&glob.to_ascii_lowercase()).iter().map(|choice| quad_of(choice)).collect()
}

fn quad_of(choice: &str) -> Option<Quad> {
    // Slashes stand for the two ends, since `a/**` fits `a` and `**/a` does too.
    let whole = ["/", super::below("~", choice).unwrap_or(choice), "/"].concat();
    let is_plain = |name: &str| name == "**" || !name.contains("**") && !name.contains(['{', '}']);
    if !whole.split('/').all(is_plain) {
        return None;
    }
    let quads = whole.split(['*', '?']).flat_map(|spelled| spelled.as_bytes().array_windows());
    // Few paths have a hidden name. Failing that, the end of a glob says the most.
    let rarest = quads.max_by_key(|quad| quad.starts_with(b"/."))?;
    Some(Quad::from_be_bytes(*rarest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::glob::{matches, validate};

    #[test]
    fn no_glob_that_fits_is_ruled_out_and_most_others_are() {
        const GLOBS: [&str; 17] = [
            "ab",
            "ab",
            "/",
            "/",
            ".a",
            "*",
            "?",
            "**/",
            "/**",
            "**",
            "{ab,.a}",
            "{,**/}",
            "{/**,}",
            "{a,{b,/}}",
            "[ab]",
            "{*,}",
            ",",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        let mut made_of = |parts: &[&str]| -> String {
            (0..random.usize(1..5)).map(|_| parts[random.usize(..parts.len())]).collect()
        };
        let (mut fitting, mut ruled_out) = (0, 0);
        for _ in 0..3000 {
            let glob = made_of(&GLOBS);
            let sieve = Sieve::new([glob.as_str()].into_iter());
            for _ in (0..30).filter(|_| validate(&glob).is_ok()) {
                let path = made_of(&["ab", "/ab", "/", ".a", "/.a", "a", ","]);
                let is_candidate = sieve.sift([path.as_str()].into_iter()).holds(0);
                assert!(is_candidate || !matches(&glob, &path), "{glob} on {path}");
                fitting += usize::from(sieve.unsifted.is_empty() && matches(&glob, &path));
                ruled_out += usize::from(!is_candidate);
            }
        }
        assert!(fitting > 300 && ruled_out > 10_000, "{fitting} fit, {ruled_out} were ruled out");
    }
}
