//! The names that pins are kept under: a server's own, or that with a mark, as in `db@1a2b3c`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use tallygate_core::pins::Pin;
use tallygate_core::text::revealed;

use crate::tell;

const SIGN: char = '@';

pub(crate) fn marked(server: &str, mark: &str) -> String {
    format!("{server}{SIGN}{mark}")
}

/// The name that a person means by `given`, who may have left out the mark.
pub(super) fn meant(pins: &[Pin], given: &str) -> Result<String> {
    let names = pins.iter().map(|pin| pin.server.as_str());
    let is_marked = |name: &&str| name.rsplit_once(SIGN).is_some_and(|(bare, _)| bare == given);
    let marked = Vec::from_iter(names.clone().filter(is_marked).collect::<BTreeSet<_>>());
    let choices = revealed(&marked.join(", "));
    if names.clone().any(|name| name == given) {
        // The person must not take what is said of this one to hold for the others.
        if !marked.is_empty() {
            tell(format_args!("this is about {given} alone, and not about {choices}"));
        }
        return Ok(given.to_owned());
    }
    match marked[..] {
        [] => bail!("no server called {given} has pins; `tallygate-serve pins` lists them"),
        [only] => Ok(only.to_owned()),
        _ => bail!("several servers are called {given}; name one of {choices}"),
    }
}
