//! A compiled catalogue, in which a program is found without decoding any other.
//!
//! The bytes are a filter, a count, that many offsets in the order of their names, and the records. Each
//! offset leads to a name with the offset of its [`Program`].

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::program::Program;
use crate::reader::Reader;

/// As a subcommand's name it is any that is not listed, and as its parent any program.
pub(crate) const ANY: &str = "*";

/// The filter has a bit set for each name under which a program takes secrets.
const FILTER_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub struct Catalogue<'a>(&'a [u8]);

impl<'a> Catalogue<'a> {
    pub const EMPTY: Self = Self(&[]);

    /// `bytes` are those that `compile` gave in this very build.
    pub const fn from_compiled(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The entry of a program, or of a subcommand such as `git push`.
    pub fn get(self, name: &str) -> Option<Program<'a>> {
        let (count, rest) = self.0.get(FILTER_BYTES..)?.split_first_chunk()?;
        let (offsets, records) = rest.split_at_checked(4 * u32::from_le_bytes(*count) as usize)?;
        let named = |offset: &[u8; 4]| -> (&[u8], usize) {
            let record = records.get(u32::from_le_bytes(*offset) as usize..).unwrap_or_default();
            postcard::from_bytes(record).unwrap_or_default()
        };
        let offsets = offsets.as_chunks().0;
        let at = offsets.binary_search_by(|offset| named(offset).0.cmp(name.as_bytes())).ok()?;
        postcard::from_bytes(records.get(named(&offsets[at]).1..)?).ok()
    }

    /// The entry that is `recognised_by` this word, wherever it stands in a command.
    pub fn recognised_by(self, word: &str) -> Option<Program<'a>> {
        self.get(&[ANY, " ", word].concat())
    }

    /// Redaction asks this of every word in a call. It spares nearly all of them the search.
    pub fn may_take_secrets(self, word: &str) -> bool {
        let (byte, bit) = place_in_filter(word);
        self.0.get(byte).is_some_and(|bits| bits & bit != 0)
    }

    /// The entries for `word` that take secrets.
    pub fn taking_secrets(self, word: &str) -> impl Iterator<Item = Program<'a>> {
        let entries = [self.find(word).map(|(_, program)| program), self.recognised_by(word)];
        entries.into_iter().flatten().filter(|program| program.takes_secrets)
    }

    /// The entry of a program as a command may spell it, and the name by which rules know it.
    pub fn find<'n>(self, name: &'n str) -> Option<(Cow<'n, str>, Program<'a>)> {
        // Only the entry of a subcommand has a space in its name.
        if name.contains(' ') {
            return None;
        }
        if let Some(program) = self.get(name) {
            return Some((name.into(), program));
        }
        // macOS finds `RM`, though not `CD`.
        if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            let lower = name.to_ascii_lowercase();
            let found = self.get(&lower).filter(|it| it.read_as != Some(Reader::Builtin));
            if let Some(program) = found {
                return Some((lower.into(), program));
            }
        }
        // Homebrew names GNU's tools `grm` and `gsed`.
        let gnu = name.strip_prefix('g').and_then(|plain| self.get(plain)).filter(is_file_tool);
        let versioned =
            || Some(unversioned(name)).filter(|it| *it != name).and_then(|it| self.get(it));
        Some((name.into(), gnu.or_else(versioned)?))
    }
}

fn unversioned(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// The byte and the bit of a name, which are the same in any letter case and with any version.
fn place_in_filter(name: &str) -> (usize, u8) {
    let letters = unversioned(name).bytes().map(|byte| usize::from(byte.to_ascii_lowercase()));
    let hash = letters.fold(0_usize, |hash, letter| hash.wrapping_mul(31).wrapping_add(letter));
    (hash / 8 % FILTER_BYTES, 1 << (hash % 8))
}

fn is_file_tool(program: &Program) -> bool {
    use Reader::{Compressor, Find, Tar, Xargs};
    program.is_about_files() || matches!(program.read_as, Some(Find | Xargs | Tar | Compressor))
}

/// `names` gives each name the position of its program.
pub(crate) fn write(names: &BTreeMap<String, usize>, programs: &[Program]) -> Vec<u8> {
    let mut filter = vec![0; FILTER_BYTES];
    for (name, _) in names.iter().filter(|(_, at)| programs[**at].takes_secrets) {
        let first = name.split(' ').find(|word| *word != ANY).unwrap_or(ANY);
        let (byte, bit) = place_in_filter(first);
        filter[byte] |= bit;
    }
    let mut records = Vec::new();
    let mut add = |record: postcard::Result<Vec<u8>>| {
        let offset = records.len();
        records.extend(record.unwrap_or_default());
        offset
    };
    let starts: Vec<usize> = programs.iter().map(|it| add(postcard::to_stdvec(it))).collect();
    let offsets = names.iter().map(|(name, at)| add(postcard::to_stdvec(&(name, starts[*at]))));
    let head = [names.len()].into_iter().chain(offsets).flat_map(|it| (it as u32).to_le_bytes());
    [filter, head.collect(), records].concat()
}
