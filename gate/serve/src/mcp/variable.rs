//! Values that come from the environment, since every user of a machine can read the arguments.

use anyhow::{Context, Result};

/// No error repeats the value, nor a name that may be a credential in the wrong place.
pub(super) fn read(variable: &str, purpose: &str) -> Result<String> {
    let is_name = variable.chars().all(|it| matches!(it, 'A'..='Z' | '0'..='9' | '_'));
    let shown = if is_name { variable } else { "that is named" };
    let value = std::env::var(variable).ok().map(|value| value.trim().to_owned());
    let value = value.filter(|value| !value.is_empty());
    value.with_context(|| format!("the variable {shown}, for {purpose}, is empty or not set"))
}
