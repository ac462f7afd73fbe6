//! A compiled catalogue, in which a program is found without decoding any other.
//!
//! The bytes are a filter, a count, that many keys in the order of their hashes and then their names, and
//! the records. A key is four numbers: the hash of a name, where that name starts and ends among the
//! records, and where its [`Program`] starts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::program::Program;
use crate::reader::Reader;

/// As a subcommand's name it is any that is not listed, and as its parent any program.
pub(crate) const ANY: &str = "*";

/// The filter has a bit set for each name under which a program takes secrets, and one for that name
/// with each first argument after which it does.
const FILTER_BYTES: usize = 2048;

type Key = [[u8; 4]; 4];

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
        self.get_joined(&[name])
    }

    fn get_joined(self, parts: &[&str]) -> Option<Program<'a>> {
        let (count, rest) = self.0.get(FILTER_BYTES..)?.split_first_chunk()?;
        let (keys, records) = rest.split_at_checked(size_of::<Key>() * number(*count))?;
        let keys: &[Key] = keys.as_chunks().0.as_chunks().0;
        let wanted = || parts.iter().flat_map(|part| part.bytes());
        let hash = hash_of(wanted());
        let from_hash = &keys[keys.partition_point(|[own, ..]| u32::from_le_bytes(*own) < hash)..];
        // Names with one hash are rare, unless a project's policy has made them so.
        let has_hash = |key: &Key| u32::from_le_bytes(key[0]) == hash;
        let alike = match from_hash.get(1).is_some_and(has_hash) {
            true => from_hash.partition_point(has_hash),
            false => from_hash.first().is_some_and(has_hash).into(),
        };
        let at = from_hash[..alike].binary_search_by(|[_, start, end, _]| {
            let name = records.get(number(*start)..number(*end)).unwrap_or_default();
            name.iter().copied().cmp(wanted())
        });
        let [.., program] = from_hash[at.ok()?];
        postcard::from_bytes(records.get(number(program)..)?).ok()
    }

    /// The entry that is `recognised_by` this word, wherever it stands in a command.
    pub fn recognised_by(self, word: &str) -> Option<Program<'a>> {
        self.get_joined(&[ANY, " ", word])
    }

    /// The entry of the subcommand `name`, or else that of the program's unlisted subcommands.
    pub(crate) fn subcommand_named(self, program: &Program, name: &str) -> Option<Program<'a>> {
        let entry = |name| self.get_joined(&[program.path, " ", name]);
        Some(name).filter(|name| !has_space(name)).and_then(entry).or_else(|| entry(ANY))
    }

    /// False if only subcommands of `word` take secrets, and its `first` argument names none of those.
    /// Many such programs are everyday words, so this spares redaction much of any prose.
    pub fn may_take_secrets_after(self, word: &str, first: &str) -> bool {
        let is_listed = |first| self.is_in_filter(hash_of_use(word, first));
        first.starts_with(['-', '+']) || is_listed(ANY) || is_listed(first)
    }

    #[inline]
    fn is_in_filter(self, hash: u32) -> bool {
        let (byte, bit) = place_in_filter(hash);
        self.0.get(byte).is_some_and(|bits| bits & bit != 0)
    }

    /// Redaction asks this of every word in a call. It spares nearly all of them the search.
    #[inline]
    pub fn may_take_secrets(self, word: &str) -> bool {
        self.is_in_filter(hash_of_name(word))
    }

    /// The entries for `word` that take secrets.
    pub fn taking_secrets(self, word: &str) -> impl Iterator<Item = Program<'a>> {
        let entries = [self.find(word).map(|(_, program)| program), self.recognised_by(word)];
        entries.into_iter().flatten().filter(|program| program.takes_secrets)
    }

    /// The entry of a program as a command may spell it, and the name by which rules know it.
    pub fn find<'n>(self, name: &'n str) -> Option<(Cow<'n, str>, Program<'a>)> {
        // Only the entry of a subcommand has a space in its name.
        if has_space(name) {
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

fn number(bytes: [u8; 4]) -> usize {
    u32::from_le_bytes(bytes) as usize
}

fn has_space(name: &str) -> bool {
    name.bytes().any(|byte| byte == b' ')
}

#[inline]
fn unversioned(name: &str) -> &str {
    let last = name.bytes().rposition(|byte| !byte.is_ascii_digit() && byte != b'.');
    &name[..last.map_or(0, |last| last + 1)]
}

#[inline]
fn hash_of(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()))
}

/// It is the same in any letter case and with any version.
#[inline]
fn hash_of_name(name: &str) -> u32 {
    const SMALL_LETTER: u8 = b'a' ^ b'A';
    hash_of(unversioned(name).bytes().map(|byte| byte | SMALL_LETTER))
}

fn hash_of_use(name: &str, first: &str) -> u32 {
    hash_of(hash_of_name(name).to_le_bytes().into_iter().chain(first.bytes()))
}

/// A byte, and a bit in it.
#[inline]
fn place_in_filter(hash: u32) -> (usize, u8) {
    (hash as usize / 8 % FILTER_BYTES, 1 << (hash % 8))
}

fn filter_of(names: &BTreeMap<String, usize>, programs: &[Program]) -> Vec<u8> {
    let mut filter = vec![0; FILTER_BYTES];
    let mut add = |hash| {
        let (byte, bit) = place_in_filter(hash);
        filter[byte] |= bit;
    };
    for (name, at) in names.iter().filter(|(_, at)| programs[**at].takes_secrets) {
        let mut words = name.strip_prefix("* ").unwrap_or(name).split(' ');
        let (word, program) = (words.next().unwrap_or(ANY), &programs[*at]);
        add(hash_of_name(word));
        // Subcommands are listed under a program's first name only.
        let is_untold =
            program.takes_own_secrets() || program.own_operands > 0 || name != program.path;
        if let Some(first) = words.next().or(is_untold.then_some(ANY)) {
            add(hash_of_use(word, first));
        }
    }
    filter
}

fn is_file_tool(program: &Program) -> bool {
    use Reader::{Compressor, Find, Tar, Xargs};
    program.is_about_files() || matches!(program.read_as, Some(Find | Xargs | Tar | Compressor))
}

/// `names` gives each name the position of its program.
pub(crate) fn write(names: &BTreeMap<String, usize>, programs: &[Program]) -> Vec<u8> {
    let mut records = Vec::new();
    let mut add = |record: &[u8]| {
        let start = records.len();
        records.extend(record);
        [start as u32, records.len() as u32]
    };
    let encoded = programs.iter().map(|it| postcard::to_stdvec(it).unwrap_or_default());
    let starts: Vec<u32> = encoded.map(|record| add(&record)[0]).collect();
    let key = |(name, at): (&String, &usize)| {
        let [start, end] = add(name.as_bytes());
        [hash_of(name.bytes()), start, end, starts[*at]]
    };
    let mut keys: Vec<_> = names.iter().map(key).collect();
    // The sort is stable, and the names were in order.
    keys.sort_by_key(|[hash, ..]| *hash);
    let head = [keys.len() as u32].into_iter().chain(keys.into_iter().flatten());
    [filter_of(names, programs), head.flat_map(u32::to_le_bytes).collect(), records].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_filter_spares_only_a_first_argument_that_leads_to_no_secret() {
        let secret = json!({ "--key": "secret" });
        let entries = [
            json!({ "name": ["shop", "store"] }),
            json!({ "name": ["login", "signin"], "subcommand_of": "shop", "options": secret }),
            json!({ "name": "remote", "own_operands": 1 }),
            json!({ "name": "login", "subcommand_of": "remote", "options": secret }),
            json!({ "recognised_by": "item create", "options": secret }),
        ];
        let bytes = crate::compile(&entries, Catalogue::EMPTY).unwrap();
        let may = |line: &str| {
            let (word, first) = line.split_once(' ').unwrap();
            Catalogue::from_compiled(&bytes).may_take_secrets_after(word, first)
        };
        let lines = ["shop login", "SHOP2 signin", "shop -v", "store login", "remote host"];
        assert!(lines.into_iter().chain(["item create"]).all(may));
        assert!(!may("shop list") && !may("item in"));
    }

    #[test]
    fn names_with_one_hash_are_told_apart() {
        let names = ["BBAa", "AaAa", "other", "BBBB"];
        assert_eq!(hash_of(names[0].bytes()), hash_of("AaBB".bytes()));
        let entries = names.map(|name| json!({ "name": name }));
        let bytes = crate::compile(&entries, Catalogue::EMPTY).unwrap();
        let path = |name| Catalogue::from_compiled(&bytes).get(name).map(|it| it.path);
        assert_eq!(names.map(path), names.map(Some));
        assert_eq!(path("AaBB"), None);
    }
}
