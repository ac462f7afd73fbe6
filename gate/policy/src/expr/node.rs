//! A checked expression, as the arena holds it.

use serde::{Deserialize, Serialize};

use super::regex::Pattern;
use super::texts::Texts;
use crate::arena::{At, Seq};
use crate::library::EntryId;

#[derive(Serialize, Deserialize)]
pub(crate) enum Node {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Box<str>),
    /// A table of the policy.
    Json(Box<str>),
    List(Seq),
    Texts(Box<Texts>),
    /// The same for a function that only goes through them, and so needs no list to be built.
    TextsArgument(Box<Texts>),
    /// Globs that were not known at load, and so must be validated now.
    Globs(At),
    /// A variable, by its position among those of its rule or definition.
    Variable(usize),
    /// The same throughout a call, and so evaluated only once.
    Once(At),
    /// One field of the call's input.
    Input(Box<str>),
    HasInput(Box<str>),
    Member(At, Box<str>),
    HasMember(At, Box<str>),
    Index(At, At),
    /// Whether a field of the library is not null.
    Present(At),
    /// A field of the library that is an error to read while it is null; with its path.
    Needed(At, Box<str>),
    Native(EntryId, Seq),
    /// A field of a variable. This and the next are most of what a rule over many runs does.
    Field(EntryId, usize),
    /// Whether a value equals a constant text.
    IsText(At, Box<str>),
    /// Whether a value is one of some constant texts.
    IsAmong(At, Box<Texts>),
    /// A definition's body, and its arguments.
    Apply(At, Seq),
    Matches(At, Box<Pattern>),
    Not(At),
    Negate(At),
    Binary(Operator, At, At),
    And(Seq),
    Or(Seq),
    Choice(At, At, At),
    /// A list, and the body that sees each element as one more variable.
    Each(Macro, At, At),
    /// What the earlier calls with this call's key have added up to, by a [`crate::keyed::Keyed`].
    Keyed(At),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(super) fn sign(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::Unequal => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::In => "in",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Macro {
    Exists,
    All,
    ExistsOne,
    Filter,
    Map,
}

impl Macro {
    pub(super) const NAMED: [(&'static str, Self); 5] = [
        ("exists", Self::Exists),
        ("all", Self::All),
        ("exists_one", Self::ExistsOne),
        ("filter", Self::Filter),
        ("map", Self::Map),
    ];
}
