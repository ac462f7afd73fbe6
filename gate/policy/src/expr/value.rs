//! What evaluating an expression gives: a value, an unknown or a failure.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use chrono::TimeDelta;
use serde_json::{Map, Value as Json, json};
use tallygate_core::disk::Work;
use tallygate_core::effects::{Run, Target};
use tallygate_core::{NoAnswer, Time};

use super::texts::{self, Texts};
use crate::arena::Damaged;
use crate::clock;

/// Beyond this, a decimal cannot hold every whole number.
pub(crate) const EXACT: u64 = 1 << 53;

pub(crate) type Outcome<'a, T = Value<'a>> = Result<T, Stop>;

/// Why an expression has no value. Neither case is "false".
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stop {
    /// It depends on these facts, which have no answer.
    Unknown(Vec<String>),
    Failed(String),
}

impl Stop {
    #[cold]
    pub(crate) fn because(cause: &str) -> Self {
        Self::Failed(cause.to_owned())
    }

    /// What two operands without a value leave. An unknown wins, since it may yet decide the whole.
    pub(crate) fn and(earlier: Option<Self>, later: Self) -> Self {
        match (earlier, later) {
            (Some(Self::Unknown(mut all)), Self::Unknown(more)) => {
                let new: Vec<String> =
                    more.into_iter().filter(|fact| !all.contains(fact)).collect();
                all.extend(new.into_iter().take(8usize.saturating_sub(all.len())));
                Self::Unknown(all)
            }
            (None, later) | (_, later @ Self::Unknown(_)) => later,
            (Some(earlier), _) => earlier,
        }
    }
}

impl From<NoAnswer> for Stop {
    fn from(reason: NoAnswer) -> Self {
        match reason {
            NoAnswer::Unknown(fact) => Self::Unknown(vec![fact]),
            NoAnswer::Failed(cause) => Self::Failed(cause),
        }
    }
}

impl From<Damaged> for Stop {
    fn from(Damaged: Damaged) -> Self {
        Self::because("the compiled policy is damaged")
    }
}

/// Borrowed from the call or the policy, or made on the way. Either is cheap to copy.
#[derive(Debug)]
pub(crate) enum Shared<'a, T: ?Sized> {
    Borrowed(&'a T),
    Owned(Rc<T>),
}

impl<T: ?Sized> Clone for Shared<'_, T> {
    fn clone(&self) -> Self {
        match self {
            Self::Borrowed(value) => Self::Borrowed(value),
            Self::Owned(value) => Self::Owned(value.clone()),
        }
    }
}

impl<T: ?Sized> Deref for Shared<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Borrowed(value) => value,
            Self::Owned(value) => value,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Shared<'a, str>),
    Time(Time),
    Duration(TimeDelta),
    List(Rc<[Value<'a>]>),
    /// A constant list, as a function gets it that takes a text or a list of them.
    Texts(&'a Texts),
    Map(Shared<'a, Map<String, Json>>),
    Run(&'a Run),
    Target(Shared<'a, Target>),
}

impl<'a> Value<'a> {
    pub(crate) fn list_of(items: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// A number from JSON or TOML, which do not tell 7 from 7.0.
    pub(super) fn of_whole(number: i64) -> Self {
        if number.unsigned_abs() < EXACT { Self::Float(number as f64) } else { Self::Int(number) }
    }

    #[cold]
    pub(crate) fn is_not(&self, wanted: &str) -> Stop {
        Stop::Failed(format!("expected {wanted}, but found {}", self.kind()))
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "text",
            Self::Time(_) => "a time",
            Self::Duration(_) => "a duration",
            Self::List(_) | Self::Texts(_) => "a list",
            Self::Map(_) => "a map",
            Self::Run(_) => "a run",
            Self::Target(_) => "a target",
        }
    }

    #[inline]
    pub(crate) fn truth(&self) -> Result<bool, Stop> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(self.is_not("a bool")) }
    }

    pub(crate) fn number(&self) -> Result<f64, Stop> {
        match self {
            Self::Int(number) => Ok(*number as f64),
            Self::Float(number) => Ok(*number),
            _ => Err(self.is_not("a number")),
        }
    }

    /// A position or a count.
    pub(crate) fn count(&self) -> Result<usize, Stop> {
        let whole = Some(self.number()?).filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole.map(|n| n as usize).ok_or_else(|| Stop::Failed(format!("{self} is not a position")))
    }

    #[inline]
    pub(crate) fn text(&self) -> Result<&str, Stop> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("text")) }
    }

    /// One text, or each of a list of them.
    pub(crate) fn texts(&self) -> Result<impl Iterator<Item = &str> + Clone, Stop> {
        let (constant, all): (&[Box<str>], &[Self]) = match self {
            Self::Texts(texts) => (&texts.items, &[]),
            Self::List(all) => (&[], all),
            one => (&[], std::slice::from_ref(one)),
        };
        all.iter().try_for_each(|each| each.text().map(drop))?;
        Ok(constant.iter().map(|text| &**text).chain(all.iter().filter_map(|it| it.text().ok())))
    }

    pub(crate) fn list(&self) -> Result<&[Self], Stop> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.is_not("a list")) }
    }

    /// A list's elements, or a map's keys.
    pub(crate) fn elements(&self) -> Result<Rc<[Self]>, Stop> {
        match self {
            Self::List(items) => Ok(items.clone()),
            Self::Map(map) => Ok(map.keys().map(|key| key.clone().into()).collect()),
            _ => Err(self.is_not("a list")),
        }
    }

    pub(crate) fn run(&self) -> Result<&'a Run, Stop> {
        if let Self::Run(run) = self { Ok(run) } else { Err(self.is_not("a run")) }
    }

    pub(crate) fn target(&self) -> Result<&Target, Stop> {
        if let Self::Target(target) = self { Ok(target) } else { Err(self.is_not("a target")) }
    }

    pub(crate) fn member(&self, name: &str) -> Result<Option<Self>, Stop> {
        match self {
            Self::Map(Shared::Borrowed(map)) => Ok(map.get(name).map(Self::from)),
            Self::Map(Shared::Owned(map)) => Ok(map.get(name).cloned().map(Self::from)),
            _ => Err(Stop::Failed(format!("{} has no field `{name}`", self.kind()))),
        }
    }

    /// Roughly what going through it costs, in steps.
    #[inline]
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Text(text) => texts::weight_of(text),
            Self::Texts(texts) => texts.weight,
            Self::List(items) => Self::weight_of_list(items),
            Self::Map(map) => map.len(),
            _ => 0,
        }
    }

    fn weight_of_list(items: &[Self]) -> usize {
        items.iter().map(|item| 1 + item.weight()).sum()
    }
}

macro_rules! value_from {
    ($($type:ty => $make:expr;)+) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                let make: fn($type) -> Self = $make;
                make(value)
            }
        }
    )+};
}

value_from! {
    bool => Self::Bool;
    f64 => Self::Float;
    usize => |count| Self::Int(count as i64);
    u64 => |count| Self::Int(count as i64);
    Time => Self::Time;
    &'a str => |text| Self::Text(Shared::Borrowed(text));
    &'a String => |text| Self::Text(Shared::Borrowed(text));
    String => |text| Self::Text(Shared::Owned(text.into()));
    &'a Run => Self::Run;
    &'a Target => |target| Self::Target(Shared::Borrowed(target));
    Target => |target| Self::Target(Shared::Owned(target.into()));
    Work => |work| json!(work).into();
    &'a Json => |json| match json {
        Json::String(text) => text.into(),
        Json::Array(items) => Self::list_of(items),
        Json::Object(map) => Self::Map(Shared::Borrowed(map)),
        scalar => scalar.clone().into(),
    };
    Json => |json| match json {
        Json::Null => Self::Null,
        Json::Bool(truth) => truth.into(),
        Json::Number(n) => n.as_i64().map_or(n.as_f64().unwrap_or(f64::MAX).into(), Self::of_whole),
        Json::String(text) => text.into(),
        Json::Array(items) => Self::list_of(items),
        Json::Object(map) => Self::Map(Shared::Owned(map.into())),
    };
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// How a value reads in a reason.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Time(at) => f.write_str(&clock::spell(*at)),
            Self::Duration(length) => write!(f, "{}s", length.as_seconds_f64()),
            Self::List(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                write!(f, "{}{item}", if index == 0 { "" } else { ", " })
            }),
            Self::Texts(texts) => f.write_str(&texts.items.join(", ")),
            Self::Map(map) => f.write_str(&serde_json::to_string(&**map).unwrap_or_default()),
            Self::Run(run) => {
                f.write_str(&run.program)?;
                run.args.iter().try_for_each(|arg| write!(f, " {arg}"))
            }
            Self::Target(target) => f.write_str(&target.path),
        }
    }
}
