//! From `[[program]]` tables to a catalogue. The built-in ones and a policy's go the same way.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use crate::index::{self, ANY, Catalogue};
use crate::meaning::{Meaning, Meanings};
use crate::options::PackedOptions;
use crate::phrase;
use crate::program::{PackageUse, Program, Starts};

/// The key that takes the place of `name` in an entry that only redaction reads.
const RECOGNISED_BY: &str = "recognised_by";

/// Bytes in an option, a phrase, or a name with those of the programs above it.
const MAX_LENGTH: usize = 256;
/// Levels of subcommands.
const MAX_DEPTH: usize = 16;
/// Options and phrases of one entry, with the options that it inherits.
const MAX_ENTRY_ITEMS: usize = 1_000;
/// Names, options and phrases of all entries. What is inherited or has several parents counts each time.
const MAX_ITEMS: usize = 100_000;

/// What is wrong with an entry.
#[derive(Debug)]
pub struct Fault {
    /// Its position among the entries.
    pub entry: usize,
    pub key: &'static str,
    pub message: String,
}

type Options<'a> = Vec<(&'a str, Meanings)>;

/// A program whose subcommands may be still to come.
struct Draft<'a> {
    path: String,
    program: Program<'a>,
    shared_options: Options<'a>,
    parent: Option<usize>,
}

#[derive(Default)]
struct Drafts<'a> {
    drafts: Vec<Draft<'a>>,
    names: BTreeMap<String, usize>,
    items: usize,
}

/// An entry may be a subcommand of an earlier one, or of a program in `base`.
pub fn compile(entries: &[Value], base: Catalogue) -> Result<Vec<u8>, Fault> {
    let mut drafts = Drafts::default();
    for (at, entry) in entries.iter().enumerate() {
        drafts.add(entry, base).map_err(|(key, message)| Fault { entry: at, key, message })?;
    }
    drafts.add_unlisted_subcommands();
    drafts.add_lowercase_names();
    let programs = drafts.drafts.iter().map(|draft| {
        let Draft { path, program, .. } = draft;
        let options_first = program.options_first
            || program.has_subcommands
            || matches!(program.starts, Some(Starts::Operands | Starts::Line | Starts::Itself))
            || program.packages.is_some_and(PackageUse::starts_package);
        Program { path, options_first, ..program.clone() }
    });
    Ok(index::write(&drafts.names, &programs.collect::<Vec<_>>()))
}

/// The texts in a value that is one text, or a list of them.
pub fn texts(value: &Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).collect()
}

/// The key that is at fault, and why.
type Refusal = (&'static str, String);

impl<'a> Drafts<'a> {
    fn add(&mut self, entry: &'a Value, base: Catalogue<'a>) -> Result<(), Refusal> {
        if !entry[RECOGNISED_BY].is_null() {
            return self.add_for_redaction(entry);
        }
        let names = texts(&entry["name"]);
        let is_wrong = |name: &&&str| name.is_empty() || name.contains([' ', '\t', '\n', '/']);
        if let Some(name) = names.iter().find(is_wrong).or(names.is_empty().then_some(&"")) {
            let help = "write one word without a folder, and use `subcommand_of` for a subcommand";
            return Err(("name", format!("`{name}` cannot be a program's name: {help}")));
        }
        let is_pattern = |name: &&&str| name.contains(['*', '?', '|', ',']) && **name != ANY;
        let is_any = |name: &&&str| **name == ANY && entry["subcommand_of"].is_null();
        if let Some(name) = names.iter().find(|name| is_pattern(name) || is_any(name)) {
            return Err(("name", format!("`{name}` is no pattern here: list each name in full")));
        }
        if let Some(original) = entry["same_as"].as_str() {
            let at = self.position("same_as", original, Catalogue::EMPTY)?;
            return names.iter().try_for_each(|name| self.name((*name).to_owned(), at));
        }
        let (program, shared) = program_of(entry)?;

        let parents = texts(&entry["subcommand_of"]);
        if parents.is_empty() {
            self.admit(None, &names, &program)?;
            return self.place(None, &names, program, shared);
        }
        for parent in parents {
            let parent = self.position("subcommand_of", parent, base)?;
            self.admit(Some(parent), &names, &program)?;
            self.place(Some(parent), &names, program.clone(), shared.clone())?;
        }
        Ok(())
    }

    /// Holds an entry to the limits, before anything is copied for it.
    fn admit(
        &mut self,
        parent: Option<usize>,
        names: &[&str],
        program: &Program,
    ) -> Result<(), Refusal> {
        let parent = parent.map(|at| &self.drafts[at]);
        let (above, inherited) = parent.map_or(("", 0), |it| (&*it.path, it.shared_options.len()));
        let options = program.options.starting_with("").map(|(name, _)| name);
        let items = options.chain(program.contacts.iter().chain(&program.publishes).copied());
        let count = items.clone().count() + inherited;
        self.items += names.len() + count;
        let paths = names.iter().map(|name| above.len() + name.len());
        let message = if count > MAX_ENTRY_ITEMS {
            "it has more than 1,000 options and phrases, with the options that it inherits"
        } else if self.items > MAX_ITEMS {
            "the entries up to here have more than 100,000 names, options and phrases"
        } else if above.split(' ').count() > MAX_DEPTH {
            "its subcommands nest more than 16 levels deep"
        } else if paths.chain(items.map(|item| item.len())).any(|length| length > MAX_LENGTH) {
            "it has an option, a phrase or a full name that is longer than 256 bytes"
        } else {
            return Ok(());
        };
        Err(("name", message.to_owned()))
    }

    /// Such an entry lies below [`ANY`], where the reader never looks. So it can neither change how a
    /// program is read, nor clash with that program's own entry.
    fn add_for_redaction(&mut self, entry: &'a Value) -> Result<(), Refusal> {
        let (program, shared) = program_of(entry)?;
        for words in texts(&entry[RECOGNISED_BY]) {
            let mut parent = self.position(RECOGNISED_BY, ANY, Catalogue::EMPTY)?;
            let mut words = words.split(' ');
            let last = words.next_back().unwrap_or_default();
            for word in words {
                let path = format!("{} {word}", self.drafts[parent].path);
                if !self.names.contains_key(&path) {
                    self.place(Some(parent), &[word], Program::default(), Vec::new())?;
                }
                parent = self.position(RECOGNISED_BY, &path, Catalogue::EMPTY)?;
            }
            self.place(Some(parent), &[last], program.clone(), shared.clone())?;
        }
        Ok(())
    }

    /// Finds an earlier entry. One of `base` is added with its options, and with nothing that it does.
    fn position(
        &mut self,
        key: &'static str,
        path: &str,
        base: Catalogue<'a>,
    ) -> Result<usize, Refusal> {
        if let Some(at) = self.names.get(path) {
            return Ok(*at);
        }
        let Some(known) = base.get(path).or_else(|| (path == ANY).then(Program::default)) else {
            return Err((key, format!("`{path}` is not built in, and no earlier entry names it")));
        };
        let (parent, name) = match path.rsplit_once(' ') {
            Some((parent, name)) => (Some(self.position(key, parent, base)?), name),
            None => (None, path),
        };
        let options = known.options.starting_with("").map(|(name, meanings)| {
            let kept = [
                (Meaning::Value, meanings.takes_value()),
                (Meaning::Folder, meanings.has(Meaning::Folder)),
            ];
            (name, kept.into_iter().filter_map(|(meaning, is)| is.then_some(meaning)).collect())
        });
        let program = Program {
            options: PackedOptions::of(&options.collect::<Options>()),
            single_dash: known.single_dash,
            own_operands: known.own_operands,
            ecosystem: known.ecosystem,
            ..Program::default()
        };
        self.place(parent, &[name], program, Vec::new())?;
        Ok(self.drafts.len() - 1)
    }

    fn place(
        &mut self,
        parent: Option<usize>,
        names: &[&str],
        mut program: Program<'a>,
        mut shared_options: Options<'a>,
    ) -> Result<(), Refusal> {
        let mut prefix = String::new();
        if let Some(parent) = parent.map(|at| &mut self.drafts[at]) {
            if parent.program.has_file_operands() || parent.program.starts.is_some() {
                let cause = "its entry says what its operands are, and a subcommand would be one";
                let help =
                    "move that to a subcommand of its own, which `*` names if it is any other";
                let message = format!("`{}` cannot have subcommands: {cause}; {help}", parent.path);
                return Err(("subcommand_of", message));
            }
            prefix = format!("{} ", parent.path);
            parent.program.has_subcommands = true;
            program.options.extend(&parent.shared_options);
            shared_options.extend(&parent.shared_options);
            program.single_dash |= parent.program.single_dash;
            program.ecosystem = parent.program.ecosystem;
            if !program.explains_operands() {
                program.operands = parent.program.operands;
            }
        }
        if program.packages.is_some() && program.ecosystem.is_empty() {
            let message = "`packages` needs `ecosystem` in the program's entry";
            return Err(("packages", message.to_owned()));
        }
        let takes_secrets = program.takes_own_secrets();
        let at = self.drafts.len();
        let path = prefix.clone() + names[0];
        self.drafts.push(Draft { path, program, shared_options, parent });
        let mut holder = Some(at).filter(|_| takes_secrets);
        while let Some(draft) = holder.map(|at| &mut self.drafts[at]) {
            (draft.program.takes_secrets, holder) = (true, draft.parent);
        }
        names.iter().try_for_each(|name| self.name(prefix.clone() + name, at))
    }

    fn name(&mut self, name: String, at: usize) -> Result<(), Refusal> {
        let message = format!("`{name}` has an entry already");
        self.names.insert(name, at).map_or(Ok(()), |_| Err(("name", message)))
    }

    /// [`Catalogue::find`] also tries a name in lower case, as macOS would find it.
    fn add_lowercase_names(&mut self) {
        for (name, at) in self.names.clone().into_iter().filter(|(name, _)| !name.contains(' ')) {
            self.names.entry(name.to_ascii_lowercase()).or_insert(at);
        }
    }

    /// A subcommand without an entry still has the options that its program shares.
    fn add_unlisted_subcommands(&mut self) {
        for at in 0..self.drafts.len() {
            let Draft { path, program, .. } = &self.drafts[at];
            if program.has_subcommands && !self.names.contains_key(&format!("{path} {ANY}")) {
                _ = self.place(Some(at), &[ANY], Program::default(), Vec::new());
            }
        }
    }
}

/// What an entry says of its program, and the options that its subcommands share.
fn program_of(entry: &Value) -> Result<(Program<'_>, Options<'_>), Refusal> {
    const APART: [&str; 6] =
        ["name", "subcommand_of", "same_as", RECOGNISED_BY, "options", "shared_options"];
    let keys = entry.as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
    let keys = keys.filter(|(key, _)| !APART.contains(key));
    let keys =
        keys.map(|(key, value)| (serde::de::value::BorrowedStrDeserializer::new(key), value));
    let mut program = Program::deserialize(MapDeserializer::<_, serde_json::Error>::new(keys))
        .map_err(|error| ("name", error.to_string()))?;
    let shared = options(entry, "shared_options")?;
    program.options = PackedOptions::of(&[options(entry, "options")?, shared.clone()].concat());
    check_keys(&program)?;
    for (key, phrases) in [("contacts", &program.contacts), ("publishes", &program.publishes)] {
        let check = |text: &&str| phrase::check(text, key == "contacts");
        phrases.iter().try_for_each(check).map_err(|message| (key, message))?;
    }
    Ok((program, shared))
}

/// Refuses a key that the entry's other keys would leave without effect.
fn check_keys(program: &Program) -> Result<(), Refusal> {
    let writes = program.writes.is_some()
        || program.has_option_that(Meaning::Writes)
        || program.has_option_that(Meaning::InPlace);
    let (key, message) = if program.operands.is_some() && program.has_file_operands() {
        ("operands", "`operands` is for a program whose operands are no files")
    } else if program.remote && program.starts.is_none() {
        ("remote", "`remote` needs `starts`")
    } else if program.writing.is_some() && !writes {
        ("writing", "`writing` needs `writes`")
    } else {
        return Ok(());
    };
    Err((key, message.to_owned()))
}

/// Each key of the table names options, parted by spaces, and its value says what they mean.
fn options<'a>(entry: &'a Value, key: &'static str) -> Result<Options<'a>, Refusal> {
    let (mut options, mut listed) = (Options::new(), BTreeSet::new());
    for (names, words) in entry[key].as_object().into_iter().flatten() {
        let meanings = texts(words).into_iter().map(|word| Meaning::deserialize(Value::from(word)));
        let meanings: Meanings =
            meanings.collect::<Result<_, _>>().map_err(|error| (key, error.to_string()))?;
        if meanings == Meanings::default() || meanings.has(Meaning::Flag) && meanings.takes_value()
        {
            return Err((key, format!("`{names}` must either be a `flag` or take a value")));
        }
        for name in names.split_whitespace() {
            if !listed.insert(name) {
                return Err((key, format!("`{name}` is listed twice: give it a list of words")));
            }
            if !name.starts_with('-') || name == "-" || name.contains(['=', ',', '|', '/']) {
                let help = "write it as `-k` or `--keep`, and part several by spaces";
                return Err((key, format!("`{name}` cannot be an option: {help}")));
            }
            options.push((name, meanings));
        }
    }
    Ok(options)
}
