//! `go.mod`: one directive a line, or a block of them in brackets.

use tallygate_core::evidence::Ecosystem;

use super::Declared;
use crate::package_in;

pub(super) fn declared(text: &str) -> Vec<Declared> {
    let (mut required, mut on_disk, mut block) = (Vec::new(), Vec::new(), None);
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        let words = code.split(|c: char| c.is_whitespace() || "\"`()".contains(c));
        let words: Vec<&str> =
            block.into_iter().chain(words).filter(|word| !word.is_empty()).collect();
        if code.contains(')') {
            block = None;
        } else if code.contains('(') {
            block = words.first().copied();
        }
        match words[..] {
            ["replace", module, .., "=>", _folder] => on_disk.push(module),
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
