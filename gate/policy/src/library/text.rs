//! Functions over text, and conversions.

use tallygate_core::wildcard::like;

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Stop, Type, Value, compile_regex};
use crate::glob;

const TEXT: Type = Type::TEXT;
const TEXT_AND_TEXTS: &[Type] = &[TEXT, Type::TEXTS];

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::function("contains", TEXT_AND_TEXTS, Type::BOOL, "Whether the text holds it",
        |_, args| any(args, |text, part| text.contains(part))),
    Entry::function("startsWith", TEXT_AND_TEXTS, Type::BOOL, "Whether the text starts with it",
        |_, args| any(args, |text, start| text.starts_with(start))),
    Entry::function("endsWith", TEXT_AND_TEXTS, Type::BOOL, "Whether the text ends with it",
        |_, args| any(args, |text, end| text.ends_with(end))),
    Entry::function("like", TEXT_AND_TEXTS, Type::BOOL, "Whether the whole text fits a pattern in which `*` stands for anything",
        |_, args| any(args, |text, pattern| like(pattern, text))),
    Entry::function("glob", TEXT_AND_TEXTS, Type::BOOL, "Whether the whole text fits a glob: `*` and `?` stay within a name, `**` crosses folders, and `[a-z]` and `{a,b}` choose",
        |_, args| any(args, |path, glob| glob::matches(glob, path))).over_globs(),
    Entry::function("matches", &[TEXT, TEXT], Type::BOOL, "Whether a regular expression (RE2 syntax; classes and letter case are ASCII) matches anywhere in the text",
        matches).validating(|pattern| compile_regex(pattern).map(drop)),
    Entry::function("under", TEXT_AND_TEXTS, Type::BOOL, "Whether the path is that folder or lies in it, going by the text alone",
        |_, args| any(args, |path, folder| glob::below(folder, path).is_some())),
    Entry::function("lowerAscii", &[TEXT], TEXT, "The text in lower case",
        |_, args| Ok(args[0].text()?.to_ascii_lowercase().into())),
    Entry::function("upperAscii", &[TEXT], TEXT, "The text in capitals",
        |_, args| Ok(args[0].text()?.to_ascii_uppercase().into())),
    Entry::function("trim", &[TEXT], TEXT, "The text without the space around it",
        |_, args| Ok(args[0].text()?.trim().to_owned().into())),
    Entry::function("split", &[TEXT, TEXT], TEXT.list(), "The parts between the separators",
        |_, args| Ok(Value::list_of(args[0].text()?.split(args[1].text()?).map(str::to_owned)))),
    Entry::function("replace", &[TEXT, TEXT, TEXT], TEXT, "The text with every occurrence of the first argument replaced by the second",
        |_, args| Ok(args[0].text()?.replace(args[1].text()?, args[2].text()?).into())),
    Entry::function("basename", &[TEXT], TEXT, "What follows the last slash",
        |_, args| Ok(basename(args[0].text()?).to_owned().into())),
    Entry::function("dirname", &[TEXT], TEXT, "What comes before the last slash",
        |_, args| Ok(args[0].text()?.rsplit_once('/').unwrap_or_default().0.to_owned().into())),
    Entry::function("string", &[Type::ANY], TEXT, "The value as text",
        |_, args| Ok(args[0].to_string().into())),
    Entry::function("double", &[Type::ANY], Type::NUMBER, "A number, or text read as one",
        |_, args| decimal(&args[0]).map(Value::Float)),
    Entry::function("int", &[Type::ANY], Type::NUMBER, "A number without its fraction, text read as one, or a time in seconds since 1970",
        |_, args| whole(&args[0]).map(Value::Int)),
]};

pub(super) fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn any<'a>(args: &[Value<'a>], test: fn(&str, &str) -> bool) -> Outcome<'a> {
    let text = args[0].text()?;
    Ok(args[1].texts()?.any(|other| test(text, other)).into())
}

/// Only a pattern that is not a constant gets here. The checker compiles the others.
fn matches<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let (text, pattern) = (args[0].text()?, args[1].text()?);
    scope.spend((100 + text.len()).saturating_mul(1 + pattern.len()))?;
    Ok(compile_regex(pattern).map_err(Stop::Failed)?.is_match(text).into())
}

fn decimal(value: &Value<'_>) -> Result<f64, Stop> {
    let Value::Text(text) = value else { return value.number() };
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| Stop::Failed("the text is not a number".into()))
}

fn whole(value: &Value<'_>) -> Result<i64, Stop> {
    let whole = match value {
        Value::Int(number) => Some(*number),
        Value::Float(number) => (number.abs() < i64::MAX as f64).then_some(*number as i64),
        Value::Time(at) => Some(at.timestamp()),
        other => other.text()?.parse().ok(),
    };
    whole.ok_or_else(|| Stop::Failed("the value is not a whole number that can be held".into()))
}
