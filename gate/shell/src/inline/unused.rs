//! A file's functions that nothing in it names, such as a server's handlers, do not run when it does.

use std::collections::{BTreeMap, BTreeSet};

use super::Language;

/// `text` without the functions and classes at its top level that the rest does not lead to.
pub(crate) fn without_unused_functions(text: &str, language: Language) -> String {
    // Each block starts at a line with no indent, and has a name if it defines something.
    let mut blocks: Vec<(Option<&str>, String)> = Vec::new();
    let mut is_command = false;
    for line in text.split_inclusive('\n') {
        let goes_on =
            line.starts_with([' ', '\t', '\n', '}', ')', ']', '#']) || line.starts_with("//");
        match blocks.last_mut() {
            Some((_, block)) if goes_on => block.push_str(line),
            // A command line's library calls what is marked as one of its commands.
            _ if line.starts_with('@') => is_command |= line.contains("command"),
            _ => blocks.push((
                defined(line, language).filter(|_| !std::mem::take(&mut is_command)),
                line.to_owned(),
            )),
        }
    }
    let mut unused: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    let mut waiting = Vec::new();
    for (at, (name, _)) in blocks.iter().enumerate() {
        name.map_or(&mut waiting, |name| unused.entry(name).or_default()).push(at);
    }
    let mut used: BTreeSet<usize> = BTreeSet::new();
    while let Some(at) = waiting.pop() {
        used.insert(at);
        let words = blocks[at].1.split(|c: char| !is_name_part(c));
        waiting.extend(words.filter_map(|word| unused.remove(word)).flatten().collect::<Vec<_>>());
    }
    used.into_iter().map(|at| blocks[at].1.as_str()).collect()
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The name of the function or class that `line` starts.
fn defined(line: &str, language: Language) -> Option<&str> {
    let line = line.trim_start_matches("export ").trim_start_matches("async ");
    let keywords: &[&str] = match language {
        Language::Python => &["def ", "class "],
        Language::JavaScript => &["function ", "class "],
        _ => &[],
    };
    // What stands behind a function on its own line runs.
    let is_alone = line.trim_end().ends_with([':', '{', '(', ',']);
    let rest =
        keywords.iter().find_map(|keyword| line.strip_prefix(keyword)).filter(|_| is_alone)?;
    rest.split(|c| !is_name_part(c)).next()
}
