//! Expressions: a subset of CEL, checked when a policy loads and evaluated with three values.

mod calls;
mod check;
mod cues;
mod eval;
mod keyed;
mod lex;
mod names;
mod node;
mod operators;
mod parse;
mod regex;
mod term;
mod texts;
mod types;
mod value;

pub(crate) use check::{Checker, Names};
pub(crate) use cues::Allowance;
pub(crate) use node::{Macro, Node, Operator};
pub(crate) use operators::add;
pub(crate) use regex::compile as compile_regex;
pub(crate) use term::{Form, Term};
pub(crate) use types::Type;
pub(crate) use value::{EXACT, Outcome, Shared, Stop, Value};
