//! A Makefile's variables and rules.
//!
//! What make would take from the environment or from `$(shell …)` is left for the shell's reader
//! to work out, as `${NAME}` or `$(…)`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::str::Lines;

use tallygate_core::text::among;

use crate::scripts::allowance::Allowance;
use crate::syntax::is_name;
use crate::walk::Walker;
use crate::{marks, paths};

/// What a shell takes for any text at all.
const UNKNOWN: &str = "${_}";
/// Levels of variables that name others, and of included files.
const MAX_DEPTH: usize = 16;
/// Levels of conditionals.
const MAX_BRANCHES: usize = 64;
/// Names after `include`, whether or not their files are there.
const MAX_INCLUDES: usize = 1_024;

#[derive(Default)]
pub(super) struct Makefile {
    pub(super) folder: String,
    pub(super) variables: BTreeMap<String, String>,
    /// The variables that the command line sets, which the file cannot change.
    given: BTreeSet<String>,
    rules: BTreeMap<String, Rule>,
    phony: BTreeSet<String>,
    /// The targets such as `deploy-%`, which name jobs. Those such as `%.o` compile files.
    pub(super) job_patterns: BTreeSet<String>,
    first_goal: Option<String>,
    depth: usize,
    includes: usize,
    pub(super) allowance: Allowance,
}

#[derive(Default)]
pub(super) struct Rule {
    pub(super) path: Rc<str>,
    pub(super) needs: Vec<String>,
    pub(super) lines: Vec<String>,
}

/// Whether the lines of a conditional's branch are read. `None` if that cannot be told.
struct Branch {
    holds: Option<bool>,
    earlier_held: Option<bool>,
}

/// The values that `$@`, `$1` and their kind have.
type Locals<'l> = &'l [(&'l str, &'l str)];

impl Makefile {
    pub(super) fn new(folder: &str, settings: &[&str]) -> Self {
        let usual = [
            ("MAKE", "make"),
            ("RM", "rm -f"),
            ("CC", "cc"),
            ("CXX", "c++"),
            ("AR", "ar"),
            ("CURDIR", folder),
        ];
        let given = settings.iter().filter_map(|setting| setting.split_once('='));
        let mut makefile = Self { folder: folder.to_owned(), ..Self::default() };
        makefile.given = given.clone().map(|(name, _)| name.to_owned()).collect();
        let all = usual.into_iter().chain(given);
        makefile.variables = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        makefile
    }

    /// Reads one file, and tells whether it is there.
    pub(super) fn read(&mut self, walker: &mut Walker<'_>, name: &str, is_included: bool) -> bool {
        let path: Rc<str> = paths::tidy(&paths::join(&self.folder, name)).into();
        // The values in an included file of settings may be secrets, and must not get into the effects.
        let is_settings =
            is_included && !name.ends_with(".mk") && walker.committed_text(&path).is_none();
        let Some(file) = (!is_settings).then(|| walker.text_to_parse(&path)).flatten() else {
            return false;
        };
        let (mut lines, mut branches, mut targets) =
            (file.text.lines(), Vec::<Branch>::new(), Vec::<String>::new());
        while let Some(line) =
            self.next_line(&mut lines).filter(|_| !walker.halted && !self.allowance.is_spent())
        {
            let is_read = !branches.iter().any(|branch| branch.holds == Some(false));
            if let Some(command) = self.command_in(&line).filter(|_| !targets.is_empty()) {
                for target in targets.iter().take_while(|_| is_read) {
                    self.add_line(target, &path, command);
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim();
            let line = line.trim_start_matches("export ").trim_start_matches("override ");
            let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            let is_certain = branches.iter().all(|branch| branch.holds.is_some());
            match word {
                "ifeq" | "ifneq" | "ifdef" | "ifndef" => {
                    if branches.len() == MAX_BRANCHES {
                        self.allowance
                            .note_excess("its conditionals nest more than 64 levels deep");
                        break;
                    }
                    let holds = self.holds(walker, line);
                    branches.push(Branch { holds, earlier_held: Some(false) });
                }
                "else" => branches
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.go_on(self.holds(walker, rest.trim()))),
                "endif" => drop(branches.pop()),
                "define" => {
                    let body = self.definition(&mut lines);
                    if is_read {
                        self.assign(
                            walker,
                            rest.trim_end_matches(['=', ':', ' ']),
                            "",
                            &body,
                            is_certain,
                        );
                    }
                }
                _ if !is_read || line.is_empty() => {}
                "include" | "-include" | "sinclude" => self.include(walker, rest),
                _ => targets = self.statement(walker, line, &path, is_certain),
            }
        }
        true
    }

    /// What follows the character that starts a recipe's lines, if `line` starts with it.
    fn command_in<'l>(&self, line: &'l str) -> Option<&'l str> {
        match self.variables.get(".RECIPEPREFIX").and_then(|prefix| prefix.chars().next()) {
            // The prefix is worked out, and may be any of the usual ones.
            Some('$') => line.strip_prefix(['\t', ' ', '>']),
            prefix => line.strip_prefix(prefix.unwrap_or('\t')),
        }
    }

    /// The next line, joined with those that continue it.
    fn next_line(&self, lines: &mut Lines<'_>) -> Option<String> {
        let (mut joined, mut line) = (String::new(), lines.next()?);
        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            joined.extend([&line[..line.len() - 1], " "]);
            let next = lines.next().unwrap_or_default();
            line = self.command_in(next).unwrap_or(next);
        }
        Some(joined + line)
    }

    /// The lines up to the `endef` of a `define`, which may hold others.
    fn definition(&self, lines: &mut Lines<'_>) -> String {
        let (mut body, mut open) = (Vec::new(), 1_usize);
        while let Some(line) = self.next_line(lines) {
            match line.split_whitespace().next().filter(|_| self.command_in(&line).is_none()) {
                Some("define") => open += 1,
                Some("endef") if open == 1 => break,
                Some("endef") => open -= 1,
                _ => {}
            }
            body.push(line);
        }
        body.join("\n")
    }

    fn include(&mut self, walker: &mut Walker<'_>, names: &str) {
        for name in self.words(names) {
            self.includes += 1;
            if self.includes > MAX_INCLUDES {
                return self.allowance.note_excess("it includes more than 1,024 files");
            } else if self.depth == MAX_DEPTH {
                return self.allowance.note_excess("its includes nest more than 16 levels deep");
            }
            self.depth += 1;
            self.read(walker, &name, true);
            self.depth -= 1;
        }
    }

    /// The names that `text` expands to, as far as they can be told.
    fn words(&self, text: &str) -> Vec<String> {
        let expanded = self.expand(text, &[], 0);
        let words = expanded.split_whitespace().filter(|word| *word != "|" && !word.contains('$'));
        words.take_while(|_| self.allowance.covers(0)).map(str::to_owned).collect()
    }

    /// Reads an assignment or the head of a rule, and gives the targets whose recipe follows.
    fn statement(
        &mut self,
        walker: &Walker<'_>,
        line: &str,
        path: &Rc<str>,
        is_certain: bool,
    ) -> Vec<String> {
        if let Some((name, kind, value)) = assignment(line) {
            self.assign(walker, name, kind, value, is_certain);
            return Vec::new();
        }
        let Some(at) = outside_brackets(line, &[':']).next() else { return Vec::new() };
        let (left, right) = line.split_at(at);
        let (needs, command) = right
            .trim_start_matches(':')
            .split_once(';')
            .unwrap_or((right.trim_start_matches(':'), ""));
        // `target: NAME = value` sets a variable, here for all targets.
        if outside_brackets(needs, &['=']).next().is_some() {
            if let Some((name, kind, value)) =
                assignment(needs.trim().trim_start_matches("export "))
            {
                self.assign(walker, name, kind, value, false);
            }
            return Vec::new();
        }
        let (targets, needs) = (self.words(left), self.words(needs));
        let has_command = !command.trim().is_empty();
        for target in &targets {
            let needs = needs.iter().take_while(|need| self.allowance.covers(need.len())).cloned();
            let new = || Rule { path: Rc::clone(path), ..Rule::default() };
            let rule = self.rules.entry(target.clone()).or_insert_with(new);
            if target == ".PHONY" {
                self.phony.extend(needs);
            } else {
                rule.needs.extend(needs);
            }
            if target.strip_suffix('%').is_some_and(|it| !it.is_empty() && !it.contains('/')) {
                self.job_patterns.insert(target.clone());
            }
            if has_command {
                self.add_line(target, path, command);
            }
        }
        let is_goal = |target: &&String| !target.starts_with('.') && !target.contains('%');
        self.first_goal = self.first_goal.take().or_else(|| targets.iter().find(is_goal).cloned());
        targets
    }

    fn add_line(&mut self, target: &str, path: &Rc<str>, command: &str) {
        if self.allowance.covers(target.len() + command.len())
            && let Some(rule) = self.rules.get_mut(target)
        {
            rule.lines.push(command.to_owned());
            rule.path = Rc::clone(path);
        }
    }

    /// `kind` is what stands before the `=`.
    fn assign(
        &mut self,
        walker: &Walker<'_>,
        name: &str,
        kind: &str,
        value: &str,
        is_certain: bool,
    ) {
        let value = match kind {
            _ if self.given.contains(name) => return,
            "?" if self.variables.contains_key(name) || walker.exported(name).is_some() => return,
            "+" => {
                let added = if is_certain { value } else { UNKNOWN };
                self.variables.remove(name).unwrap_or_default() + " " + added
            }
            _ if !is_certain => UNKNOWN.replace('$', "$$"),
            ":" => self.expand(value, &[], 0).replace('$', "$$"),
            "!" => format!("$(shell {value})"),
            _ => value.to_owned(),
        };
        self.variables.insert(name.to_owned(), value);
    }

    /// Whether a conditional holds. A variable that nothing sets is taken to be unset.
    fn holds(&self, walker: &Walker<'_>, conditional: &str) -> Option<bool> {
        let (word, rest) = conditional.split_once([' ', '\t']).unwrap_or((conditional, ""));
        let holds = match word {
            "" => return Some(true),
            "ifdef" | "ifndef" => {
                let name = rest.trim();
                self.variables
                    .get(name)
                    .map(String::as_str)
                    .or(walker.exported(name))
                    .is_some_and(|it| !it.is_empty())
            }
            _ => {
                let pair = rest.trim().strip_prefix('(')?.strip_suffix(')')?;
                let (one, other) = pair.split_at(outside_brackets(pair, &[',']).next()?);
                let [one, other] = [one, &other[1..]].map(|side| {
                    let text = self.expand(side.trim(), &[], 0);
                    leading_variable(&text).map_or(text.clone(), |(name, rest)| {
                        [walker.exported(name).unwrap_or_default(), rest].concat()
                    })
                });
                let is_told = |side: &str| self.allowance.covers(side.len()) && !side.contains('$');
                Some(one == other).filter(|_| is_told(&one) && is_told(&other))?
            }
        };
        Some(holds != word.starts_with("ifn"))
    }

    pub(super) fn default_goal(&self) -> Option<String> {
        let named = self.variables.get(".DEFAULT_GOAL").map(|goal| self.expand(goal, &[], 0));
        named.or_else(|| self.first_goal.clone())
    }

    pub(super) fn is_phony(&self, name: &str) -> bool {
        self.phony.contains(name)
    }

    /// The rule that makes `name`, and what its `%` stands for.
    pub(super) fn rule_for<'n>(&self, name: &'n str) -> Option<(&Rule, &'n str)> {
        if let Some(rule) = self.rules.get(name) {
            return Some((rule, ""));
        }
        self.job_patterns.iter().find_map(|pattern| {
            let stem = name.strip_prefix(pattern.strip_suffix('%')?)?;
            Some((self.rules.get(pattern)?, stem))
        })
    }

    /// The lines that the shell is given.
    pub(super) fn commands(&self, name: &str, stem: &str, rule: &Rule) -> Vec<String> {
        let (all, first) = (rule.needs.join(" "), rule.needs.first().map_or("", String::as_str));
        let locals = [
            ("@", name),
            ("*", stem),
            ("<", first),
            ("^", &all),
            ("@D", paths::parent(name)),
            ("@F", paths::name(name)),
        ];
        let expanded = rule.lines.iter().map(|line| self.expand(line, &locals, 0));
        let bare = |text: String| -> Vec<String> {
            let command = |line: &str| {
                // In `$(Q)rm`, the variable only says whether the line is echoed.
                let quiet = leading_variable(line)
                    .map(|(_, rest)| rest)
                    .filter(|it| it.starts_with(char::is_alphabetic));
                quiet.unwrap_or(line).trim_start_matches(['@', '-', '+', ' ', '\t']).to_owned()
            };
            text.lines().map(command).collect()
        };
        let lines: Vec<String> = expanded.flat_map(bare).collect();
        if self.rules.contains_key(".ONESHELL") { vec![lines.join("\n")] } else { lines }
    }

    fn expand(&self, mut text: &str, locals: Locals<'_>, depth: usize) -> String {
        self.allowance.covers(text.len());
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded += before;
            let first = after.chars().next().map_or(0, char::len_utf8);
            let (inside, length) = match after.starts_with(['(', '{']) {
                true => match outside_brackets(&after[1..], &[')', '}']).next() {
                    Some(end) => (&after[1..=end], end + 2),
                    None => return expanded + UNKNOWN,
                },
                false => (&after[..first], first),
            };
            let is_affordable = depth < MAX_DEPTH && !self.allowance.is_spent();
            expanded += &match inside {
                "$" => "$".to_owned(),
                _ if is_affordable => self.reference(inside, locals, depth + 1),
                _ => UNKNOWN.to_owned(),
            };
            text = &after[length..];
        }
        expanded + text
    }

    /// What `$(inside)` comes to.
    fn reference(&self, inside: &str, locals: Locals<'_>, depth: usize) -> String {
        let expand = |text: &str| self.expand(text, locals, depth);
        let Some((function, rest)) = inside.split_once(' ') else {
            let name = expand(inside);
            return match (
                locals.iter().find(|(local, _)| *local == name),
                self.variables.get(&name),
            ) {
                (Some((_, value)), _) if self.allowance.covers(value.len()) => (*value).to_owned(),
                (Some(_), _) => UNKNOWN.to_owned(),
                (_, Some(value)) => expand(value),
                _ if is_name(&name) && !marks::has_marks(&name) => format!("${{{name}}}"),
                _ => UNKNOWN.to_owned(),
            };
        };
        let mut cuts: Vec<usize> = outside_brackets(rest, &[',']).collect();
        cuts.push(rest.len());
        let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut + 1));
        let parts: Vec<&str> = starts.zip(&cuts).map(|(start, end)| &rest[start..*end]).collect();
        match (function, parts.as_slice()) {
            ("shell", _) => format!("$( {})", expand(rest)),
            (_, [only]) if among("wildcard strip sort abspath realpath", function) => expand(only),
            ("addprefix" | "addsuffix", [added, words]) => {
                let (added, words) = (expand(added), expand(words));
                let join = |word: &str| {
                    if function == "addprefix" {
                        format!("{added}{word}")
                    } else {
                        format!("{word}{added}")
                    }
                };
                if !words.split_whitespace().all(|_| self.allowance.covers(added.len())) {
                    return UNKNOWN.to_owned();
                }
                words.split_whitespace().map(join).collect::<Vec<_>>().join(" ")
            }
            ("call", [name, given @ ..]) if let Some(body) = self.variables.get(name.trim()) => {
                let given: Vec<String> = given.iter().map(|part| expand(part)).collect();
                let numbers = ["1", "2", "3", "4", "5", "6", "7", "8", "9"].into_iter();
                let numbered =
                    numbers.zip(given.iter().map(String::as_str).chain(std::iter::repeat("")));
                self.expand(
                    body,
                    &numbered.chain(locals.iter().copied()).collect::<Vec<_>>(),
                    depth,
                )
            }
            _ if among("info warning error eval", function) => String::new(),
            _ => UNKNOWN.to_owned(),
        }
    }
}

impl Branch {
    /// Goes on to an `else`, whose own condition `holds`.
    fn go_on(&mut self, holds: Option<bool>) {
        self.earlier_held = match (self.earlier_held, self.holds) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
        self.holds = match (self.earlier_held, holds) {
            (Some(true), _) | (_, Some(false)) => Some(false),
            (Some(false), holds) => holds,
            (None, _) => None,
        };
    }
}

/// The name, what stands before the `=`, and the value, if the line sets a variable.
fn assignment(line: &str) -> Option<(&str, &str, &str)> {
    let (left, right) = line.split_at(outside_brackets(line, &[':', '=']).next()?);
    let value = right.trim_start_matches(':').strip_prefix('=')?;
    let name = left.trim_end_matches(['?', '+', '!']);
    let kind = if right.starts_with(':') { ":" } else { &left[name.len()..] };
    Some((name.trim(), kind, value.trim()))
}

/// The name in the `${NAME}` that `text` starts with, and what follows it.
fn leading_variable(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("${")?.split_once('}').filter(|_| !text.starts_with(UNKNOWN))
}

/// The positions of those `signs` in `text` that no brackets enclose.
fn outside_brackets<'t>(text: &'t str, signs: &'t [char]) -> impl Iterator<Item = usize> + 't {
    let mut open = 0_usize;
    text.char_indices().filter_map(move |(at, c)| {
        let is_found = open == 0 && signs.contains(&c);
        match c {
            '(' | '{' => open += 1,
            ')' | '}' => open = open.saturating_sub(1),
            _ => {}
        }
        is_found.then_some(at)
    })
}
