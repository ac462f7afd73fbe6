//! What a Python or Node file does not do when it is run: the functions that nothing in it names, a server's
//! handlers, and the jobs that its arguments do not choose. Blocks are told by their indents.

use std::collections::{BTreeMap, BTreeSet};

use tallygate_core::text::among;

use super::Language;
use crate::marks;

/// `text` without what cannot run when it is given `words`.
pub(crate) fn what_may_run(text: &str, language: Language, words: &[&str]) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut kept, mut skipped) = (String::new(), None);
    for line in text.split_inclusive('\n') {
        if skipped.is_some_and(|outer| indent(line) > outer || line.trim().is_empty()) {
            continue;
        }
        // An `else` on the same line may run.
        let is_left_out = !line.contains("else ") || line.contains("else if");
        let is_left_out = is_left_out
            && (is_handler(line.trim_start()) || is_not_chosen(line.trim(), text, words));
        skipped = is_left_out.then(|| indent(line));
        kept += if is_left_out { "\n" } else { line };
    }
    without_unused_functions(&kept, language, words)
}

fn is_handler(line: &str) -> bool {
    let Some((owner, rest)) = line.split_once('.') else { return false };
    among("app router server fastify", owner)
        && rest
            .split_once('(')
            .is_some_and(|(method, _)| among("get post put patch delete all", method))
}

/// Whether the job called `name` may be among `words`. An option may be given in short.
fn is_chosen(name: &str, words: &[&str]) -> bool {
    let plain = |text: &str| text.trim_start_matches('-').replace('_', "-");
    words.iter().any(|word| {
        let is_short = word.starts_with('-') && !word.starts_with("--");
        marks::has_marks(word)
            || is_short
            || plain(name).starts_with(&plain(word.split('=').next().unwrap_or(word)))
    })
}

/// Whether `line` starts what the script does only for an argument that it is not given.
fn is_not_chosen(line: &str, text: &str, words: &[&str]) -> bool {
    let literal = line.split(['"', '\'']).nth(1);
    if let Some((_, function)) = line.split_once("set_defaults(func=") {
        let function = function.trim_end_matches(')');
        let job = literal.unwrap_or(function.trim_start_matches("cmd_").trim_start_matches("do_"));
        // Only a function that is named as its command can be told from the others.
        let is_named_so = ['"', '\'']
            .iter()
            .any(|quote| text.contains(&format!("add_parser({quote}{job}{quote}")));
        return is_named_so && !is_chosen(job, words);
    }
    let line = line.trim_start_matches("} else ");
    let Some(condition) = ["if ", "elif ", "if("].iter().find_map(|word| line.strip_prefix(word))
    else {
        return false;
    };
    let condition = condition.split([':', '{']).next().unwrap_or_default().trim();
    if ["not ", "!", " or ", "||", ","].iter().any(|sign| condition.contains(sign)) {
        return false;
    }
    let mut names = condition.split(|c| !is_name_part(c));
    match literal.filter(|literal| condition.contains(literal)) {
        Some(name) => {
            let is_default = ["default=", "|| ", "?? ", "else "].iter().any(|lead| {
                ['"', '\''].iter().any(|quote| text.contains(&format!("{lead}{quote}{name}")))
            });
            names.any(|it| among("argv args cmd command action", it))
                && (text.contains("argv") || text.contains("argparse"))
                && !is_default
                && !is_chosen(name, words)
        }
        // `if args.reset:`
        None => condition.split_once('.').is_some_and(|(_, flag)| {
            let option = format!("--{}", flag.replace('_', "-"));
            let declares = |line: &str| line.contains(&option) && line.contains("store_true");
            flag.chars().all(is_name_part) && text.lines().any(declares) && !is_chosen(flag, words)
        }),
    }
}

/// `text` without the functions and classes at its top level that the rest does not lead to.
fn without_unused_functions(text: &str, language: Language, words: &[&str]) -> String {
    // Each block starts at a line with no indent, and has a name if it defines something.
    let mut blocks: Vec<(Option<&str>, String)> = Vec::new();
    // If the next function is a command, the name that it is given as one.
    let mut command: Option<Option<&str>> = None;
    for line in text.split_inclusive('\n') {
        let goes_on =
            line.starts_with([' ', '\t', '\n', '}', ')', ']', '#']) || line.starts_with("//");
        match blocks.last_mut() {
            Some((_, block)) if goes_on => block.push_str(line),
            // A command line's library calls the command that the arguments choose.
            _ if line.starts_with('@') => {
                command =
                    command.or(line.contains("command").then(|| line.split(['"', '\'']).nth(1)));
            }
            _ => {
                let is_called = |name: &&str| {
                    let is_only = text.matches(".command").count() == 1;
                    command.is_some_and(|own| {
                        is_only || is_chosen(own.unwrap_or(name), words) || is_chosen(name, words)
                    })
                };
                blocks.push((
                    defined(line, language).filter(|name| !is_called(name)),
                    line.to_owned(),
                ));
                command = None;
            }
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
