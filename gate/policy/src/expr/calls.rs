//! Checks calls: of macros, of the policy's definitions and of the library's functions.

use std::ops::Range;

use super::check::{Checked, Checker, Reads, Typed};
use super::lex::is_name_part;
use super::node::{Macro, Node};
use super::parse::{Expr, Form, Name};
use super::regex::Pattern;
use super::texts::Texts;
use super::types::Type;
use crate::document::Item;
use crate::glob;
use crate::library::{self, Entry, EntryId};
use crate::problem::Flaw;

/// How many ways of applying its definitions a file may have.
const MAX_APPLIED: usize = 10_000;

impl<'c> Checker<'c> {
    /// Checks the definitions that nothing has used.
    pub(crate) fn check_definitions(&mut self) {
        self.contract = None;
        for (key, body) in self.file.table("define") {
            let (name, parameters) = signature(key);
            // Policies had definitions called `company` before there was such a table.
            let reserved = library::NAMESPACES.contains(&name) && name != library::company::COMPANY
                || ["const", "settings", "has"].contains(&name);
            if reserved || !parameters.iter().chain([&name]).all(|name| is_name(name)) {
                let flaw = Flaw::error(body.key_span, format!("`{key}` cannot name a definition"));
                self.flaws.push(flaw.help("write a name of your own, or \"name(a, b)\" in quotes"));
            } else if !self.applied.keys().any(|(used, _)| *used == key)
                && let Err(flaw) = self.body(key, body, vec![Type::ANY; parameters.len()])
            {
                self.flaws.push(*flaw);
            }
        }
    }

    pub(super) fn call(&mut self, (name, bytes): &Name<'_>, args: &[Expr<'_>]) -> Checked {
        if let ("has", [path]) = (*name, args) {
            return self.has(path);
        }
        if let Some((_, kind)) = Macro::NAMED.iter().find(|(known, _)| known == name) {
            let [list, Expr { form: Form::Name(variable), .. }, body] = args else {
                let flaw = self.flaw(bytes, format!("`{name}` takes a name and an expression"));
                let help = format!("as in `tool.runs.{name}(run, run.program == \"git\")`");
                return Err(flaw.help(help).into());
            };
            return self.comprehension(*kind, list, variable, body);
        }
        let mut typed = self.all(args)?;
        if let Some(applied) = self.apply(name, &typed, bytes) {
            return applied;
        }
        let (id, function) = self.function(name, &typed, bytes)?;
        if let (Some(validate), Some(last), Some(expr)) =
            (function.validate, typed.last(), args.last())
        {
            for text in last.constant.iter().flatten() {
                validate(text).map_err(|why| self.flaw(&expr.bytes, why))?;
            }
        }
        // A sum of lists has always loaded, and failed only when a call came to its faulty glob.
        let is_sound = |arg: &Typed| {
            let are_valid = |globs: &[String]| globs.iter().all(|it| glob::validate(it).is_ok());
            arg.constant.is_some() || arg.texts.as_deref().is_some_and(are_valid)
        };
        if let Some(globs) = typed.last_mut().filter(|last| function.takes_globs && !is_sound(last))
        {
            *globs = self.emit(&Node::Globs(globs.at), globs.ty);
        }
        if let ("matches", [text, Typed { constant: Some(patterns), .. }]) = (*name, &typed[..])
            && let [pattern] = &patterns[..]
        {
            let node = Node::Matches(text.at, Pattern::new(pattern).into());
            return Ok(self.emit(&node, Type::BOOL));
        }
        for (arg, _) in typed.iter_mut().zip(function.takes).filter(|(_, ty)| **ty == Type::TEXTS) {
            if let Some(texts) = arg.texts.as_deref().map(Texts::list) {
                *arg = self.emit(&Node::TextsArgument(texts.into()), arg.ty);
            }
        }
        Ok(self.native(id, function, &typed))
    }

    fn function(
        &self,
        name: &str,
        args: &[Typed],
        bytes: &Range<usize>,
    ) -> Checked<(EntryId, &'static Entry)> {
        let functions = || library::entries().filter(|(_, entry)| entry.is_function());
        let named = || functions().filter(|(_, function)| function.name == name);
        let fits = |takes: &[Type]| {
            takes.len() == args.len() && takes.iter().zip(args).all(|(ty, arg)| ty.admits(arg.ty))
        };
        if let Some(found) = named().find(|(_, function)| fits(function.takes)) {
            return Ok(found);
        }
        let usages: Vec<String> = named().map(|(_, function)| function.usage()).collect();
        Err(Box::new(if usages.is_empty() {
            let known = functions().map(|(_, function)| function.name).chain(["has"]);
            let known = known.chain(Macro::NAMED.map(|(name, _)| name)).chain(self.defined());
            self.flaw(bytes, format!("unknown function `{name}`")).suggest(name, known)
        } else {
            let given: Vec<String> = args.iter().map(|arg| arg.ty.to_string()).collect();
            let flaw = self.flaw(bytes, format!("`{name}` cannot take ({})", given.join(", ")));
            flaw.help(format!("it is used as {}", usages.join(" or ")))
        }))
    }

    pub(super) fn native(&mut self, id: EntryId, entry: &Entry, args: &[Typed]) -> Typed {
        self.reads.call_counts |= library::CALL_COUNTS.contains(&entry.name);
        self.reads.hints |= entry.name.starts_with(library::HINTS);
        let first = args.first().filter(|_| entry.gives == Type::SAME);
        let ty = first.map_or(entry.gives, |first| first.ty);
        let node = Node::Native(id, self.seq(args));
        self.emit(&node, ty)
    }

    pub(super) fn defined(&self) -> impl Iterator<Item = &'c str> + use<'c> {
        self.file.table("define").map(|(key, _)| signature(key).0)
    }

    /// Applies the definition called `name`, if there is one.
    pub(super) fn apply(
        &mut self,
        name: &str,
        args: &[Typed],
        bytes: &Range<usize>,
    ) -> Option<Checked> {
        let mut defined = self.file.table("define");
        let (key, body) =
            defined.find(|(key, _)| key.starts_with(name) && signature(key).0 == name)?;
        Some(if signature(key).1.len() != args.len() {
            self.refuse(bytes, format!("`{name}` is used as `{key}`"))
        } else if self.applying.contains(&key) {
            self.refuse(bytes, format!("`{name}` is defined in terms of itself"))
        } else {
            self.application(key, body, args)
        })
    }

    fn application(&mut self, key: &'c str, body: &Item, args: &[Typed]) -> Checked {
        let (body, reads) = self.body(key, body, args.iter().map(|arg| arg.ty).collect())?;
        self.reads.add(reads);
        if args.is_empty() && body.constant.is_some() {
            return Ok(body);
        }
        let node = Node::Apply(body.at, self.seq(args));
        let applied = self.emit(&node, body.ty);
        let never_varies = args.is_empty() && !reads.case;
        Ok(if never_varies { self.emit(&Node::Once(applied.at), body.ty) } else { applied })
    }

    /// A definition's body for arguments of these types, and what it reads.
    fn body(&mut self, key: &'c str, body: &Item, types: Vec<Type>) -> Checked<(Typed, Reads)> {
        let usage = (key, types);
        if let Some(known) = self.applied.get(&usage) {
            return known.clone();
        }
        if self.applied.len() > MAX_APPLIED {
            return Err(Flaw::error(body.key_span, "definitions are used in too many ways").into());
        }
        let parameters =
            signature(key).1.into_iter().map(str::to_owned).zip(usage.1.clone()).collect();
        let outer_variables = std::mem::replace(&mut self.variables, parameters);
        let outer_reads = std::mem::take(&mut self.reads);
        self.applying.push(key);
        let checked = self.part(body, None, Self::check).map(|body| (body, self.reads));
        self.applying.pop();
        (self.variables, self.reads) = (outer_variables, outer_reads);
        self.applied.insert(usage, checked.clone());
        checked
    }
}

/// The name and the parameters in `name(a, b)`.
fn signature(key: &str) -> (&str, Vec<&str>) {
    match key.strip_suffix(')').and_then(|head| head.split_once('(')) {
        Some((name, list)) => (name.trim(), list.split_terminator(',').map(str::trim).collect()),
        None => (key, Vec::new()),
    }
}

fn is_name(name: &str) -> bool {
    name.chars().all(is_name_part) && name.starts_with(|c: char| !c.is_ascii_digit())
}
