//! `go.mod`: one directive a line, or a block of them in brackets.

use tallygate_core::evidence::Ecosystem;

use super::Declared;
use crate::package_in;

/// The path that a `go.mod` gives its own module.
pub(crate) fn module_name(text: &str) -> Option<String> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    let words = code.flat_map(words_in);
    words.skip_while(|word| *word != "module").nth(1).map(str::to_owned)
}

fn words_in(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| c.is_whitespace() || "\"`()".contains(c)).filter(|word| !word.is_empty())
}

pub(super) fn declared(text: &str) -> Vec<Declared> {
    let (mut required, mut on_disk, mut block) = (Vec::new(), Vec::new(), None);
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        let words: Vec<&str> = block.into_iter().chain(words_in(code)).collect();
        if code.contains(')') {
            block = None;
        } else if code.contains('(') {
            block = words.first().copied();
        }
        match words[..] {
            ["replace", module, .., "=>", _folder] => {
                on_disk.push(module);
                required.push((module, ""));
            }
            ["require", module, version] | ["replace", .., "=>", module, version] => {
                required.push((module, version));
            }
            // A line that has lost its block.
            [module, version] if version.starts_with('v') => required.push((module, version)),
            _ => {}
        }
    }
    let declare = |(module, version)| {
        let package = package_in(Ecosystem::Go, module).filter(|_| !on_disk.contains(&module));
        Declared::new(module, package, version)
    };
    required.into_iter().map(declare).collect()
}
