//! `find`: which entries reach each of its actions.

use std::mem;

use tallygate_core::disk::{Selection, Test};
use tallygate_core::text::among;

use super::Started;
use crate::limits::MAX_DEPTH;
use crate::marks;
use crate::touch::{Found, Touch};
use crate::walk::{Ended, Input, Invocation, Walker};

/// Past this many alternatives, or tests in one, an expression is taken to let anything through.
const MAX_TERMS: usize = 64;

/// Alternatives, each of which is tests that must all pass.
type Entries = Vec<Vec<Test>>;

/// The entries for which a part of the expression is true, and those for which it is false.
struct Split {
    yes: Entries,
    no: Entries,
}

enum Action<'a> {
    Delete,
    Print,
    Write(&'a str),
    Exec { words: &'a [String], in_folder: bool },
}

#[derive(Default)]
struct Expression<'a> {
    words: &'a [String],
    depth: usize,
    actions: Vec<(Action<'a>, Entries)>,
    /// Everything but the tests.
    scope: Selection,
    /// With `-depth` or `-delete`, `-prune` does nothing.
    is_depth_first: bool,
}

fn either(mut one: Entries, other: Entries) -> Entries {
    one.extend(other);
    if one.len() > MAX_TERMS { vec![Vec::new()] } else { one }
}

fn passing(entries: &Entries, test: &Test) -> Entries {
    let narrowed = |tests: &Vec<Test>| {
        let adds = tests.len() < MAX_TERMS && !tests.contains(test);
        tests.iter().chain(adds.then_some(test)).cloned().collect()
    };
    entries.iter().map(narrowed).collect()
}

impl<'a> Expression<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.words.split_off_first().map(String::as_str)
    }

    fn at(&self, any: &[&str]) -> bool {
        self.words.first().is_some_and(|word| any.contains(&word.as_str()))
    }

    fn alternatives(&mut self, entries: Entries) -> Split {
        let mut split = self.conjunction(entries);
        while self.at(&["-o", "-or"]) {
            self.next();
            let next = self.conjunction(split.no);
            split = Split { yes: either(split.yes, next.yes), no: next.no };
        }
        split
    }

    fn conjunction(&mut self, entries: Entries) -> Split {
        let mut split = Split { yes: entries, no: Vec::new() };
        while !self.words.is_empty() && !self.at(&["-o", "-or", ")", ","]) {
            let next = self.term(split.yes);
            split = Split { yes: next.yes, no: either(split.no, next.no) };
        }
        split
    }

    fn term(&mut self, entries: Entries) -> Split {
        let word = self.next().unwrap_or_default();
        if !matches!(word, "!" | "-not" | "(") || self.depth >= MAX_DEPTH {
            return match self.primary(word, &entries) {
                Some(Test::Other) => Split { yes: passing(&entries, &Test::Other), no: entries },
                Some(test) => Split {
                    yes: passing(&entries, &test),
                    no: passing(&entries, &Test::Not(Box::new(test))),
                },
                None => Split { yes: entries, no: Vec::new() },
            };
        }
        self.depth += 1;
        let mut split = if word == "(" { self.alternatives(entries) } else { self.term(entries) };
        self.depth -= 1;
        if word != "(" {
            mem::swap(&mut split.yes, &mut split.no);
        } else if self.at(&[")"]) {
            self.next();
        }
        split
    }

    /// Reads one test or action. Gives the test, unless every entry passes.
    fn primary(&mut self, word: &str, entries: &Entries) -> Option<Test> {
        let mut glob = |test: fn(String) -> Test| {
            let glob = self.next().filter(|glob| marks::is_known(glob) && glob.len() < 256);
            Some(glob.map_or(Test::Other, |glob| test(marks::shown(glob).into_owned())))
        };
        let action = match word {
            "-name" => return glob(Test::Name),
            "-iname" => return glob(Test::AnyCaseName),
            "-path" | "-wholename" => return glob(Test::Path),
            "-type" => return glob(Test::Type),
            "-empty" => return Some(Test::Empty),
            "-delete" => Action::Delete,
            "-print" | "-print0" => Action::Print,
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => Action::Write(self.next()?),
            "-exec" | "-ok" | "-execdir" | "-okdir" => {
                Action::Exec { words: self.command(), in_folder: word.ends_with("dir") }
            }
            _ => return self.option(word, entries),
        };
        self.is_depth_first |= matches!(action, Action::Delete);
        let may_fail = matches!(action, Action::Exec { .. });
        self.actions.push((action, entries.clone()));
        may_fail.then_some(Test::Other)
    }

    fn option(&mut self, word: &str, entries: &Entries) -> Option<Test> {
        match word {
            "-maxdepth" => self.scope.max_depth = self.next()?.parse().ok(),
            "-mindepth" => self.scope.min_depth = self.next()?.parse().unwrap_or(0),
            "-follow" => self.scope.follows_links = true,
            "-depth" | "-d" => self.is_depth_first = true,
            "-prune" => {
                let is_certain =
                    |tests: &&Vec<Test>| !tests.is_empty() && !tests.contains(&Test::Other);
                let room = MAX_TERMS.saturating_sub(self.scope.pruned.len());
                self.scope.pruned.extend(entries.iter().filter(is_certain).take(room).cloned());
            }
            "-printf" | "-regextype" => drop(self.next()),
            "-a" | "-and" | "-true" | "-ls" | "-xdev" | "-mount" | "-noleaf" | "-daystart"
            | "-quit" => {}
            "-regex" | "-iregex" | "-ipath" | "-lname" | "-perm" | "-size" | "-mtime" | "-mmin"
            | "-newer" => {
                self.next();
                return Some(Test::Other);
            }
            _ => return Some(Test::Other),
        }
        None
    }

    /// The words of `-exec`, up to `;` or `{} +`.
    fn command(&mut self) -> &'a [String] {
        let words = self.words;
        let ends = |at: &usize| {
            words[*at] == ";" || (words[*at] == "+" && *at > 0 && words[at - 1] == "{}")
        };
        let length = (0..words.len()).find(ends).unwrap_or(words.len());
        self.words = words.get(length + 1..).unwrap_or_default();
        &words[..length]
    }
}

impl Walker<'_> {
    pub(super) fn find(&mut self, started: &Started) -> Ended {
        let is_flag = |word: &&String| among("-H -L -P -E -x -s -X -d -f -- -O1 -O2 -O3", word);
        let (flags, words) =
            started.words.split_at(started.words.iter().take_while(is_flag).count());
        let is_root =
            |word: &&String| !word.starts_with('-') && !matches!(word.as_str(), "(" | "!");
        let (roots, words) = words.split_at(words.iter().take_while(is_root).count());
        let roots = if roots.is_empty() { vec![".".to_owned()] } else { roots.to_vec() };
        // Each word may copy every test of every alternative.
        self.charge(words.len() * words.len().min(MAX_TERMS).pow(2));
        let mut expression =
            Expression { words: if self.halted { &[] } else { words }, ..Expression::default() };
        expression.scope.follows_links = flags.iter().any(|flag| flag == "-L" || flag == "-H");
        let mut picked = expression.alternatives(vec![Vec::new()]).yes;
        while expression.next().is_some() {
            picked = expression.alternatives(vec![Vec::new()]).yes;
        }
        let Expression { mut actions, mut scope, is_depth_first, .. } = expression;
        if is_depth_first {
            scope.pruned.clear();
        }
        if actions.is_empty() {
            actions.push((Action::Print, picked));
        }
        let mut output = String::new();
        for (action, entries) in actions {
            self.charge(roots.iter().map(|root| root.len() + 256).sum::<usize>() * entries.len());
            let mut selection = scope.clone();
            selection.any = entries;
            let found = Found { roots: roots.clone(), folders: self.folders().to_vec(), selection };
            match action {
                _ if self.halted => break,
                Action::Delete => self.touch_found(&found, &Touch::delete(started.name)),
                Action::Print => output += &(found.likenesses().join("\n") + "\n"),
                Action::Write(file) => self.touch(file, &Touch::write(started.name)),
                Action::Exec { words, in_folder } => self.exec(started, found, words, in_folder),
            }
        }
        let output = if output.trim().is_empty() { marks::unknown("") } else { output };
        let inner = mem::take(&mut self.trace.inner);
        self.ended(output + &inner)
    }

    fn exec(&mut self, started: &Started, found: Found, words: &[String], in_folder: bool) {
        let words: Vec<_> = words.iter().map(|word| word.replace("{}", marks::FOUND)).collect();
        let outer = self.found.replace(found);
        self.aside(|walker| {
            if in_folder {
                walker.enter(&marks::unknown("PWD"));
            }
            walker.started_by(started.name, |walker| {
                walker.start(Invocation::new(&words, &Input::Inherited))
            })
        });
        self.found = outer;
    }
}
