//! Functions over lists.

use super::{Entry, Library};
use crate::expr::{Outcome, Type, Value, add};

const LIST: Type = Type::ANY.list();

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("size", &[LIST], Type::NUMBER, "How many elements it has", |_, args| size(&args[0])),
    Entry::function("size", &[Type::TEXT], Type::NUMBER, "How many characters it has", |_, args| size(&args[0])),
    Entry::function("size", &[Type::MAP], Type::NUMBER, "How many keys it has", |_, args| size(&args[0])),
    Entry::function("hasAny", &[LIST, LIST], Type::BOOL, "Whether the two share an element",
        |_, args| { let other = args[1].list()?; Ok(args[0].list()?.iter().any(|it| other.contains(it)).into()) }),
    Entry::function("skip", &[LIST, Type::NUMBER], Type::SAME, "The list without that many elements at its start",
        |_, args| Ok(Value::list_of(args[0].list()?.iter().skip(args[1].count()?).cloned()))),
    Entry::function("take", &[LIST, Type::NUMBER], Type::SAME, "That many elements from its start",
        |_, args| Ok(Value::list_of(args[0].list()?.iter().take(args[1].count()?).cloned()))),
    Entry::function("at", &[Type::TEXT.list(), Type::NUMBER], Type::TEXT, "The text at a position; empty past the end",
        |_, args| Ok(args[0].list()?.get(args[1].count()?).cloned().unwrap_or("".into()))),
    Entry::function("join", &[Type::TEXT.list(), Type::TEXT], Type::TEXT, "The texts with a separator between them",
        |_, args| Ok(args[0].texts()?.collect::<Vec<_>>().join(args[1].text()?).into())),
    Entry::function("sum", &[Type::NUMBER.list()], Type::NUMBER, "The numbers added up",
        |_, args| args[0].list()?.iter().try_fold(0.0, |sum, it| Ok(add(sum, it.number()?))).map(Value::Float)),
]};

fn size<'a>(value: &Value<'a>) -> Outcome<'a> {
    match value {
        Value::Text(text) => Ok(text.chars().count().into()),
        Value::Map(map) => Ok(map.len().into()),
        other => Ok(other.list()?.len().into()),
    }
}
