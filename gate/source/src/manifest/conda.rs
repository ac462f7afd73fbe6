//! Conda's `environment.yml`: two lists, of which one may hold a list for pip.

use tallygate_core::evidence::Ecosystem;

use super::{Declared, python};
use crate::{from_channels, package_in};

pub(super) fn declared(text: &str) -> Vec<Declared> {
    let channels = items_of(text, "channels");
    let (mut all, mut pip_indent) = (Vec::new(), None);
    for (indent, item) in items_of(text, "dependencies") {
        pip_indent = pip_indent.filter(|outer| indent > *outer);
        if let Some(inline) = item.strip_prefix("pip:") {
            pip_indent = Some(indent);
            all.extend(inline_items(inline).into_iter().flat_map(python::requirements));
        } else if pip_indent.is_some() {
            all.extend(python::requirements(item));
        } else if let Some(package) = package_in(Ecosystem::Conda, item) {
            let name = package.name.clone();
            let pin = item.rsplit("::").next().and_then(|spec| spec.strip_prefix(&name));
            let package = from_channels(package, channels.iter().map(|(_, channel)| *channel));
            all.push(Declared::new(&name, Some(package), pin.unwrap_or_default()));
        }
    }
    all
}

/// The items at any depth of the list that a key at the top has, each with its indent.
fn items_of<'a>(text: &'a str, key: &str) -> Vec<(usize, &'a str)> {
    let (mut items, mut is_inside) = (Vec::new(), false);
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let line = line.split(" #").next().unwrap_or_default().trim_end();
        let rest = line.trim_start();
        if line.starts_with(char::is_alphabetic) {
            let (name, inline) = line.split_once(':').unwrap_or_default();
            is_inside = name.trim_end() == key;
            items.extend(inline_items(inline).into_iter().filter(|_| is_inside).map(|it| (0, it)));
        } else if let Some(item) = rest.strip_prefix("- ").filter(|_| is_inside) {
            items.push((line.len() - rest.len(), unquoted(item)));
        } else if is_inside {
            items.extend(inline_items(rest).into_iter().map(|item| (0, item)));
        }
    }
    items
}

/// The items of `[a, "b>1,<2"]`. What follows a comma within a range names nothing.
fn inline_items(list: &str) -> Vec<&str> {
    let list = list.trim().trim_start_matches('[').trim_end_matches(']');
    list.split(',').map(unquoted).filter(|item| !item.is_empty()).collect()
}

fn unquoted(item: &str) -> &str {
    item.trim().trim_matches(['"', '\''])
}
