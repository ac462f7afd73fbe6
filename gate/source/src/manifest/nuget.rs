//! The files in which .NET lists NuGet's packages.

use tallygate_core::evidence::Ecosystem;
use tallygate_core::text::among;

use super::Declared;
use crate::imports::javascript::tokens;
use crate::loose_json::{keys, member, texts, value_of};
use crate::package_in;

const DECLARING: &str = "packagereference packageversion globalpackagereference packagedownload \
    dotnetclitoolreference package";

/// Goes from tag to tag, since a parser of XML would stop at the first fault.
pub(super) fn project(text: &str) -> Vec<Declared> {
    let mut pieces = text.split("<!--");
    let mut markup = pieces.next().unwrap_or_default().to_owned();
    markup.extend(pieces.filter_map(|commented| Some(commented.split_once("-->")?.1)));

    let (mut listed, mut is_open) = (Vec::<(&str, &str)>::new(), false);
    for tag in markup.split('<') {
        let end = tag.find(|c: char| c.is_whitespace() || c == '>').unwrap_or(tag.len());
        let (element, rest) = (tag[..end].to_ascii_lowercase(), &tag[end..]);
        if among(DECLARING, &element) {
            let names = attribute(rest, "include update id");
            is_open = names.is_some() && !rest.trim_end().ends_with("/>");
            listed.extend(names.zip(attribute(rest, "version versionoverride").or(Some(""))));
        } else if element.strip_prefix('/').is_some_and(|closed| among(DECLARING, closed)) {
            is_open = false;
        } else if let Some(last) = listed.last_mut().filter(|_| is_open && element == "version") {
            last.1 = rest.trim_start_matches('>');
        }
    }
    let each =
        listed.into_iter().flat_map(|(names, pin)| names.split(';').map(move |it| (it, pin)));
    each.map(|(name, pin)| declare(name, pin)).collect()
}

/// `dotnet-tools.json`.
pub(super) fn tools(text: &str) -> Vec<Declared> {
    let tokens = tokens(text);
    let tools = member(&tokens, "tools");
    let version = |name| texts(value_of(member(tools, name), "version")).next();
    keys(tools).map(|name| declare(name, version(name).unwrap_or_default())).collect()
}

fn declare(name: &str, pin: &str) -> Declared {
    Declared::new(name, package_in(Ecosystem::Nuget, name), pin)
}

/// The value of the first attribute that has one of `names`, in any letter case.
fn attribute<'a>(mut tag: &'a str, names: &str) -> Option<&'a str> {
    loop {
        let (name, rest) = tag.split_once('=')?;
        let rest = rest.trim_start();
        let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''))?;
        let value;
        (value, tag) = rest[1..].split_once(quote)?;
        if among(names, &name.trim().to_ascii_lowercase()) {
            return Some(value);
        }
    }
}
