//! Checks a file against the format, and brings each value into its one spelling.

use super::{Key, Shape};
use crate::clock;
use crate::document::{Data, Item};
use crate::problem::Flaw;

/// Whatever does not fit is reported and taken out, so that the rest can still be checked.
pub(crate) fn conform(file: &mut Item, keys: &[Key], flaws: &mut Vec<Flaw>) {
    conform_table(file, "the policy", &[keys], flaws);
}

fn conform_table(table: &mut Item, name: &str, groups: &[&[Key]], flaws: &mut Vec<Flaw>) -> bool {
    let keys = || groups.iter().copied().flatten();
    let absent: Vec<&Key> = keys().filter(|k| k.required && table.get(k.name).is_none()).collect();
    let has_key = table.get("by").is_some();
    let Data::Table(entries) = &mut table.data else { return false };
    let mut misspelt = false;
    entries.retain_mut(|(key, item)| match keys().find(|known| known.name == key) {
        Some(known) if known.name == "window" => {
            conform_window(item, has_key, flaws);
            true
        }
        Some(known) => fits(item, key, known.shape, flaws),
        None => {
            let flaw = Flaw::error(item.key_span, format!("unknown key `{key}` in {name}"));
            flaws.push(flaw.suggest(key, keys().map(|known| known.name)));
            misspelt = true;
            false
        }
    });
    for key in absent.iter().filter(|_| !misspelt) {
        flaws.push(Flaw::error(table.span, format!("{name} needs `{}`", key.name)).help(key.about));
    }
    true
}

/// A window that does not fit stays as one of no seconds, lest it be reported as absent too.
fn conform_window(window: &mut Item, has_key: bool, flaws: &mut Vec<Flaw>) {
    let mut units = window.as_text().unwrap_or_default().split(|c: char| !c.is_alphabetic());
    // Without `by`, release 0.1 read a capital M as minutes, and such a policy must still load.
    if has_key && units.any(|unit| unit == "M") {
        let flaw = Flaw::error(window.span, "`M` in a window could mean months or minutes");
        flaws.push(flaw.help("write `30d` for a month, or `1m` for a minute"));
    } else if fits(window, "window", Shape::Duration, flaws) {
        return;
    }
    window.data = Data::Int(0);
}

fn fits(item: &mut Item, key: &str, shape: Shape, flaws: &mut Vec<Flaw>) -> bool {
    let respelt = match (shape, &mut item.data) {
        (Shape::Any, _)
        | (Shape::Bool, Data::Bool(_))
        | (Shape::Count, Data::Int(0..))
        | (Shape::Duration, Data::Int(1..))
        | (Shape::Number, Data::Int(_) | Data::Float(_))
        | (Shape::Text | Shape::Expression, Data::Text(_)) => return true,
        (Shape::Expression, Data::Bool(_) | Data::Int(_) | Data::Float(_)) => {
            Some(Data::Text(item.to_json().to_string()))
        }
        (Shape::Name, Data::Text(name)) => Some(Data::Text(name.trim().to_lowercase())),
        (Shape::Word(words), Data::Text(word)) => {
            let known = words.iter().find(|known| known.eq_ignore_ascii_case(word.trim()));
            if known.is_none() {
                let flaw = Flaw::error(item.span, format!("`{key}` cannot be `{word}`"));
                flaws.push(flaw.suggest(word, words));
                return false;
            }
            known.map(|known| Data::Text((*known).to_owned()))
        }
        (Shape::Date, Data::Text(date)) => {
            tallygate_core::when::dated(date).map(|at| Data::Text(clock::spell(at)))
        }
        (Shape::Duration, Data::Text(length)) => {
            clock::duration(length).map(|d| d.num_seconds()).filter(|s| *s > 0).map(Data::Int)
        }
        (Shape::List(each) | Shape::Several(each), Data::List(items)) => {
            items.retain_mut(|item| fits(item, key, *each, flaws));
            return true;
        }
        (Shape::Several(_), _) => {
            item.data = Data::List(vec![item.clone()]);
            return fits(item, key, shape, flaws);
        }
        (Shape::Table(groups) | Shape::Short(groups) | Shape::Bare(groups), Data::Table(_)) => {
            return conform_table(item, &format!("`{key}`"), groups, flaws);
        }
        (Shape::Short([[first, ..], ..]), _) => {
            item.data = Data::Table(vec![(first.name.to_owned(), item.clone())]);
            return fits(item, key, shape, flaws);
        }
        (Shape::Bare([[first, ..], ..]), _) => return fits(item, key, first.shape, flaws),
        (Shape::Map(each), Data::Table(entries)) => {
            entries.retain_mut(|(key, item)| fits(item, key, *each, flaws));
            return true;
        }
        _ => None,
    };
    match respelt {
        Some(data) => item.data = data,
        None => {
            flaws.push(mismatch(item, key, shape));
            return false;
        }
    }
    true
}

fn mismatch(item: &Item, key: &str, shape: Shape) -> Flaw {
    let wanted = match shape {
        Shape::Bool => "true or false".to_owned(),
        Shape::Count => "a whole number, zero or more".to_owned(),
        Shape::Number => "a number".to_owned(),
        Shape::Word(words) => format!("one of {}", words.join(", ")),
        Shape::Date => "a date such as 2099-03-01".to_owned(),
        Shape::Duration => "a length of time such as \"10m\"".to_owned(),
        Shape::List(_) | Shape::Several(_) => "a list".to_owned(),
        Shape::Table(_) | Shape::Map(_) | Shape::Short(_) | Shape::Bare(_) => "a table".to_owned(),
        Shape::Any | Shape::Text | Shape::Name | Shape::Expression => "text in quotes".to_owned(),
    };
    let flaw = Flaw::error(item.span, format!("`{key}` must be {wanted}"));
    match (shape, &item.data) {
        (Shape::List(Shape::Table(_)), Data::Table(_)) => {
            flaw.help("a table that may be repeated is written in double brackets")
        }
        (Shape::Word(_), Data::Table(_)) => flaw.help("a key with dots in it goes in quotes"),
        (Shape::Date | Shape::Duration, Data::Text(_)) | (_, Data::Int(_)) => flaw,
        (_, data) => flaw.help(format!("this is {}", data.kind())),
    }
}
