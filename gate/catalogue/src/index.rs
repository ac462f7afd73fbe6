//! A compiled catalogue, in which a program is found without decoding any other.
//!
//! The bytes are a count, that many offsets in the order of their names, and the records. Each offset
//! leads to a name with the offset of its [`Program`].

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::program::Program;
use crate::reader::Reader;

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
        let (count, rest) = self.0.split_first_chunk()?;
        let (offsets, records) = rest.split_at_checked(4 * u32::from_le_bytes(*count) as usize)?;
        let named = |offset: &[u8; 4]| -> (&[u8], usize) {
            let record = records.get(u32::from_le_bytes(*offset) as usize..).unwrap_or_default();
            postcard::from_bytes(record).unwrap_or_default()
        };
        let offsets = offsets.as_chunks().0;
        let at = offsets.binary_search_by(|offset| named(offset).0.cmp(name.as_bytes())).ok()?;
        postcard::from_bytes(records.get(named(&offsets[at]).1..)?).ok()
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
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let versioned = || Some(unversioned).filter(|it| *it != name).and_then(|it| self.get(it));
        Some((name.into(), gnu.or_else(versioned)?))
    }
}

fn is_file_tool(program: &Program) -> bool {
    use Reader::{Compressor, Find, Tar, Xargs};
    program.is_about_files() || matches!(program.read_as, Some(Find | Xargs | Tar | Compressor))
}

/// `names` gives each name the position of its program.
pub(crate) fn write(names: &BTreeMap<String, usize>, programs: &[Program]) -> Vec<u8> {
    let mut records = Vec::new();
    let mut add = |record: postcard::Result<Vec<u8>>| {
        let offset = records.len();
        records.extend(record.unwrap_or_default());
        offset
    };
    let starts: Vec<usize> = programs.iter().map(|it| add(postcard::to_stdvec(it))).collect();
    let offsets = names.iter().map(|(name, at)| add(postcard::to_stdvec(&(name, starts[*at]))));
    let head = [names.len()].into_iter().chain(offsets).flat_map(|it| (it as u32).to_le_bytes());
    [head.collect(), records].concat()
}
