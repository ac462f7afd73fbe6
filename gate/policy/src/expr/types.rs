//! What is known of a value when the policy loads.

use std::fmt;

use super::node::Operator;

/// A kind of value, inside some number of lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    lists: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// Not known until the call, as anything in a tool's input.
    Any,
    /// Null, or what an empty list holds. It goes with everything.
    Nothing,
    Bool,
    Number,
    Text,
    /// One text or a list of them. Only parameters are of this kind.
    Texts,
    Time,
    Duration,
    Map,
    /// Its fields are the library's entries that start with this name.
    Record(&'static str),
    /// The same type as the first argument has. Only results are of this kind.
    Same,
}

impl Type {
    pub(crate) const ANY: Self = Self::of(Kind::Any);
    pub(crate) const BOOL: Self = Self::of(Kind::Bool);
    pub(crate) const NUMBER: Self = Self::of(Kind::Number);
    pub(crate) const TEXT: Self = Self::of(Kind::Text);
    pub(crate) const TEXTS: Self = Self::of(Kind::Texts);
    pub(crate) const TIME: Self = Self::of(Kind::Time);
    pub(crate) const DURATION: Self = Self::of(Kind::Duration);
    pub(crate) const MAP: Self = Self::of(Kind::Map);
    pub(crate) const SAME: Self = Self::of(Kind::Same);
    pub(crate) const RUN: Self = Self::record("run");
    pub(crate) const TARGET: Self = Self::record("target");
    pub(crate) const WORK: Self = Self::record("work");

    pub(crate) const fn of(kind: Kind) -> Self {
        Self { kind, lists: 0 }
    }

    pub(crate) const fn record(name: &'static str) -> Self {
        Self::of(Kind::Record(name))
    }

    /// A list of these.
    pub(crate) const fn list(self) -> Self {
        Self { kind: self.kind, lists: self.lists.saturating_add(1) }
    }

    pub(super) fn is_list(self) -> bool {
        self.lists > 0
    }

    pub(super) fn is_open(self) -> bool {
        !self.is_list() && matches!(self.kind, Kind::Any | Kind::Nothing)
    }

    /// What going through it gives: a list's elements, or a map's keys.
    pub(super) fn element(self) -> Option<Self> {
        match self {
            Self::MAP => Some(Self::TEXT),
            _ if self.is_open() => Some(Self::ANY),
            _ => Some(Self { kind: self.kind, lists: self.lists.checked_sub(1)? }),
        }
    }

    /// Whether a value of type `other` could be one of this type.
    pub(crate) fn admits(self, other: Self) -> bool {
        let open = |ty: Self| matches!(ty.kind, Kind::Any | Kind::Nothing);
        match self {
            Self::TEXTS => Self::TEXT.admits(other) || Self::TEXT.list().admits(other),
            _ => {
                self == other
                    || open(self) && self.lists <= other.lists
                    || open(other) && other.lists <= self.lists
            }
        }
    }

    /// The type of a value that is of one or the other.
    pub(super) fn or(self, other: Self) -> Self {
        let fills = |a: Self, b: Self| a.kind == Kind::Nothing && a.lists <= b.lists;
        match () {
            () if self == other || fills(other, self) => self,
            () if fills(self, other) => other,
            () => Self { kind: Kind::Any, lists: self.lists.min(other.lists) },
        }
    }

    /// The type of `left OPERATOR right`, if the two can go together.
    pub(super) fn of_binary(operator: Operator, left: Self, right: Self) -> Option<Self> {
        use Operator::*;
        const ORDERED: [Type; 5] =
            [Type::NUMBER, Type::TEXT, Type::TIME, Type::DURATION, Type::BOOL];
        let (number, time, span) = (Self::NUMBER, Self::TIME, Self::DURATION);
        let both = |ty: Self| ty.admits(left) && ty.admits(right);
        let signatures: &[[Self; 3]] = match operator {
            Equal | Unequal => return left.admits(right).then_some(Self::BOOL),
            In => return right.element()?.admits(left).then_some(Self::BOOL),
            Less | AtMost | Greater | AtLeast => {
                return ORDERED.into_iter().any(both).then_some(Self::BOOL);
            }
            Add if left.is_list() || right.is_list() => {
                return both(Self::ANY.list()).then(|| left.or(right));
            }
            Add => {
                &[[number; 3], [Self::TEXT; 3], [span; 3], [time, span, time], [span, time, time]]
            }
            Subtract => &[[number; 3], [span; 3], [time, span, time], [time, time, span]],
            Multiply | Divide | Remainder => &[[number; 3]],
        };
        let fitting = signatures.iter().filter(|[a, b, _]| a.admits(left) && b.admits(right));
        fitting.map(|[.., result]| *result).reduce(Self::or)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.kind {
            Kind::Any | Kind::Nothing if self.lists == 1 => return f.write_str("list"),
            Kind::Any | Kind::Nothing => "any",
            Kind::Bool => "bool",
            Kind::Number => "number",
            Kind::Text => "text",
            Kind::Texts => "texts",
            Kind::Time => "time",
            Kind::Duration => "duration",
            Kind::Map => "map",
            Kind::Record(name) => name,
            Kind::Same => "list",
        };
        write!(f, "{}{name}", "list of ".repeat(self.lists.into()))
    }
}
