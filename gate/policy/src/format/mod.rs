//! The policy format as data. Checking a file and the JSON Schema both follow from it.

mod conform;
mod json_schema;
mod keys;
mod order;

pub(crate) use conform::conform;
pub use json_schema::json_schema;
pub(crate) use keys::{pack_keys, policy_keys};
pub(crate) use order::in_order;

/// What may stand at one place in a policy file.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Any,
    Bool,
    /// A whole number, zero or more.
    Count,
    Number,
    Text,
    /// An expression. A bare number or truth stands for itself.
    Expression,
    /// A name of one's own choosing, which is read in lower case.
    Name,
    /// One of these, in any letter case.
    Word(&'static [&'static str]),
    /// A date or a moment, which is read as RFC 3339 text.
    Date,
    /// `"90s"`, `"1h30m"`, `"7d"` or a number of seconds, which is read as seconds.
    Duration,
    List(&'static Shape),
    /// A list, or one element alone, which is read as a list.
    Several(&'static Shape),
    /// A table with the keys of all these groups.
    Table(&'static [&'static [Key]]),
    /// A table with keys of one's own choosing.
    Map(&'static Shape),
    /// A table, or a bare value, which is read as a table with only the first of its keys.
    Short(&'static [&'static [Key]]),
    /// As [`Self::Short`], but a bare value stays bare, as snapshots have always stored it.
    Bare(&'static [&'static [Key]]),
}

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) about: &'static str,
    required: bool,
}

impl Key {
    pub(crate) const fn optional(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self { name, shape, about, required: false }
    }

    pub(crate) const fn required(name: &'static str, shape: Shape, about: &'static str) -> Self {
        Self { name, shape, about, required: true }
    }
}
