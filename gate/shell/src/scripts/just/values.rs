//! What a justfile's expressions come to, as text for a shell.

use std::collections::BTreeMap;

use super::justfile::{Justfile, Module, Recipe};
use super::tokens::{is_name, string_parts, words_of, words_within};
use crate::limits::MAX_PATH;
use crate::syntax::unescape;

/// What a shell takes for any text at all.
const UNKNOWN: &str = "${_}";
/// Levels of brackets, and of variables that name others.
const MAX_DEPTH: usize = 16;

/// The values of a recipe's parameters.
pub(super) type Locals = BTreeMap<String, String>;

/// Where an expression stands.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    justfile: &'s Justfile,
    module: &'s Module,
    locals: Option<&'s Locals>,
    depth: usize,
}

impl<'s> Scope<'s> {
    pub(super) fn new(justfile: &'s Justfile, module: usize) -> Self {
        Self { justfile, module: &justfile.modules[module], locals: None, depth: 0 }
    }

    pub(super) fn with(self, locals: &'s Locals) -> Self {
        Self { locals: Some(locals), ..self }
    }

    pub(super) fn value(self, expression: &str) -> String {
        let is_affordable = self.justfile.allowance.covers(expression.len());
        if is_affordable { self.joined(&words_of(expression)) } else { UNKNOWN.to_owned() }
    }

    /// A variable may name one that is set further down.
    pub(super) fn variable(self, name: &str) -> String {
        let Module { values, variables, .. } = self.module;
        if let Some(value) = values.borrow().get(name) {
            return value.clone();
        }
        let Some((_, expression)) = variables.get(name) else { return UNKNOWN.to_owned() };
        // This is what a variable finds that leads back to itself.
        values.borrow_mut().insert(name.to_owned(), UNKNOWN.to_owned());
        let value = Self { locals: None, ..self }.value(expression);
        values.borrow_mut().insert(name.to_owned(), value.clone());
        value
    }

    pub(super) fn bind(self, recipe: &Recipe, mut given: &[String]) -> Locals {
        let mut locals = Locals::new();
        for parameter in &recipe.parameters {
            let count = if parameter.takes_all { given.len() } else { given.len().min(1) };
            let value = match given.split_off(..count).unwrap_or_default() {
                [] => self.with(&locals).value(&parameter.default),
                own => own.join(" "),
            };
            locals.insert(parameter.name.clone(), value);
        }
        locals
    }

    /// `line` with the value of each `{{ expression }}`.
    pub(super) fn filled(self, line: &str) -> String {
        let mut parts = line.split("{{");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |filled, part| match part.split_once("}}") {
            Some((expression, rest)) => filled + &self.value(expression) + rest,
            None => filled + "{{" + part,
        })
    }

    fn joined(self, mut words: &[&str]) -> String {
        if self.depth == MAX_DEPTH || words.first() == Some(&"if") {
            return UNKNOWN.to_owned();
        }
        let (inner, mut value) = (Self { depth: self.depth + 1, ..self }, String::new());
        while let Some(word) = words.split_off_first() {
            let is_call = is_name(word) && words.first().is_some_and(|next| next.starts_with('('));
            words = &words[usize::from(is_call)..];
            let term = if is_call { self.call(word).to_owned() } else { inner.term(word) };
            if !self.justfile.allowance.covers(word.len() + term.len()) {
                return UNKNOWN.to_owned();
            }
            value += &term;
        }
        if value.len() <= MAX_PATH { value } else { UNKNOWN.to_owned() }
    }

    fn call(self, function: &str) -> &'s str {
        match function {
            "justfile_directory" | "justfile_dir" => &self.justfile.modules[0].folder,
            "source_directory" | "source_dir" | "module_directory" | "module_dir" => {
                &self.module.folder
            }
            "just_executable" => "just",
            _ => UNKNOWN,
        }
    }

    fn term(self, word: &str) -> String {
        let Some((letter, quote, text)) = string_parts(word) else {
            return match (word, self.locals.and_then(|locals| locals.get(word))) {
                ("+", _) => String::new(),
                ("/", _) => "/".to_owned(),
                _ if word.starts_with('(') => self.joined(&words_within(word)),
                (_, Some(value)) => value.clone(),
                (_, None) => self.variable(word),
            };
        };
        let text = if quote.len() > 1 { text.trim() } else { text };
        let text = match &quote[..1] {
            "`" => format!("$( {text})"),
            "\"" => unescape(text),
            _ => text.to_owned(),
        };
        if letter == "f" { self.filled(&text) } else { text }
    }
}
