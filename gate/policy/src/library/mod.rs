//! Every field and function that expressions can name. The checker, the evaluator and the state
//! reference all follow from these tables.

mod branches;
mod calls;
pub(crate) mod company;
mod definitions;
mod evidence;
mod exposures;
mod guard;
mod keys;
mod lists;
mod losses;
mod state;
mod targets;
mod text;
mod time;

pub(crate) use definitions::HINTS;
pub use exposures::LineFilter;
pub(crate) use keys::places as places_of_the_gate;
use serde::{Deserialize, Serialize};
pub(crate) use targets::{covers, covers_as_spelled, fits};

use crate::arena::Damaged;
use crate::decide::Scope;
use crate::expr::{Outcome, Type, Value};
use crate::format::Key;

pub(crate) const NAMESPACES: [&str; 7] =
    ["tool", "session", "case", "platform", "workspace", "mandate", company::COMPANY];
/// The fields for which every call of a session must be counted.
pub(crate) const CALL_COUNTS: [&str; 3] =
    ["session.calls", "session.tools.*", "session.families.*"];

/// Of two functions with one name, the first that takes the arguments is chosen.
#[rustfmt::skip]
static LIBRARIES: &[Library] = &[
    calls::LIBRARY,
    definitions::LIBRARY,
    state::LIBRARY,
    text::LIBRARY,
    lists::LIBRARY,
    time::LIBRARY,
    targets::LIBRARY,
    crate::tiers::LIBRARY,
    evidence::LIBRARY,
    guard::LIBRARY,
    keys::LIBRARY,
    branches::LIBRARY,
    losses::LIBRARY,
    exposures::LIBRARY,
    company::LIBRARY,
];

/// What one subject adds to the language and to the policy format.
pub(crate) struct Library {
    pub(crate) entries: &'static [Entry],
    /// Top-level tables of a policy. See [`Scope::settings`] and [`crate::Policy::tables`].
    pub(crate) tables: &'static [Key],
}

/// A field of a record gets the record as its one argument, and a field of a namespace none.
pub(crate) type Native = for<'a> fn(&mut Scope<'a>, &[Value<'a>]) -> Outcome<'a>;
/// Says what is wrong with a text.
type Validator = fn(&str) -> Result<(), String>;

pub(crate) struct Entry {
    /// A function's name, or a field's path: `tool.name`, `run.program`.
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) takes: &'static [Type],
    pub(crate) gives: Type,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test writes it into the manual"))]
    pub(crate) about: &'static str,
    pub(crate) run: Native,
    /// Tried at load on the constant texts in a function's last argument.
    pub(crate) validate: Option<Validator>,
    /// Whether that argument holds globs, which are validated even if they are no constants.
    pub(crate) takes_globs: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Field,
    /// A field that is missing while it gives null.
    Optional,
    /// A field whose path ends in `*`, which gets the name that stands there.
    Keyed,
    /// A field of a record that is held as a map.
    Member,
    Function,
}

impl Entry {
    pub(crate) const fn field(
        name: &'static str,
        gives: Type,
        about: &'static str,
        run: Native,
    ) -> Self {
        Self {
            name,
            role: Role::Field,
            takes: &[],
            gives,
            about,
            run,
            validate: None,
            takes_globs: false,
        }
    }

    pub(crate) const fn optional(
        name: &'static str,
        gives: Type,
        about: &'static str,
        run: Native,
    ) -> Self {
        Self { role: Role::Optional, ..Self::field(name, gives, about, run) }
    }

    pub(crate) const fn keyed(
        name: &'static str,
        gives: Type,
        about: &'static str,
        run: Native,
    ) -> Self {
        Self { role: Role::Keyed, ..Self::field(name, gives, about, run) }
    }

    pub(crate) const fn member(name: &'static str, gives: Type, about: &'static str) -> Self {
        Self { role: Role::Member, ..Self::field(name, gives, about, |_, _| Ok(Value::Null)) }
    }

    /// `name(a, b)` and `a.name(b)` are the same call.
    pub(crate) const fn function(
        name: &'static str,
        takes: &'static [Type],
        gives: Type,
        about: &'static str,
        run: Native,
    ) -> Self {
        Self { role: Role::Function, takes, ..Self::field(name, gives, about, run) }
    }

    pub(crate) const fn validating(self, validate: Validator) -> Self {
        Self { validate: Some(validate), ..self }
    }

    pub(crate) const fn over_globs(self) -> Self {
        Self { takes_globs: true, ..self.validating(crate::glob::validate) }
    }

    pub(crate) fn is_function(&self) -> bool {
        self.role == Role::Function
    }

    /// How a function is written.
    pub(crate) fn usage(&self) -> String {
        let takes: Vec<String> = self.takes.iter().map(Type::to_string).collect();
        let is_conversion =
            self.takes == [Type::ANY] || [Type::TIME, Type::DURATION].contains(&self.gives);
        match &takes[..] {
            [first, rest @ ..] if !is_conversion && !first.contains(' ') => {
                format!("`{first}.{}({})`", self.name, rest.join(", "))
            }
            all => format!("`{}({})`", self.name, all.join(", ")),
        }
    }
}

/// An entry's place in the tables of this build.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct EntryId(u8, u8);

impl EntryId {
    pub(crate) fn get(self) -> Result<&'static Entry, Damaged> {
        let library = LIBRARIES.get(usize::from(self.0)).ok_or(Damaged)?;
        library.entries.get(usize::from(self.1)).ok_or(Damaged)
    }
}

pub(crate) fn entries() -> impl Iterator<Item = (EntryId, &'static Entry)> {
    LIBRARIES.iter().zip(0..).flat_map(|(library, outer)| {
        library.entries.iter().zip(0..).map(move |(entry, inner)| (EntryId(outer, inner), entry))
    })
}

pub(crate) fn tables() -> impl Iterator<Item = &'static Key> {
    LIBRARIES.iter().flat_map(|library| library.tables)
}

pub(crate) fn field_of(owner: &str, name: &str) -> Option<(EntryId, &'static Entry)> {
    entries().find(|(_, entry)| inside(owner, entry) == Some(name))
}

/// The names that may follow `owner` and a dot.
pub(crate) fn names_in(owner: &str) -> impl Iterator<Item = &'static str> {
    entries().filter_map(move |(_, entry)| inside(owner, entry)?.split('.').next())
}

fn inside(owner: &str, entry: &Entry) -> Option<&'static str> {
    entry.name.strip_prefix(owner)?.strip_prefix('.')
}
