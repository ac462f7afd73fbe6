//! Checks the keys of totals and rates, and finds the one by which an expression reads.

use std::ops::Range;

use super::check::{Checked, Checker, Typed};
use super::node::Node;
use super::parse::Expr;
use super::types::Type;
use crate::arena::{At, Seq};
use crate::document::Item;
use crate::keyed::{Declaration, Keyed, Measure};

const CIRCULAR: &str = "a key cannot depend on a total or a rate that has a key";

impl<'c> Checker<'c> {
    /// Starts on a contract, whose own declarations its expressions read by.
    pub(crate) fn enter(&mut self, contract: &'c str) {
        self.contract = Some(contract);
        self.reads = Default::default();
        if !self.names.keyed.is_empty() {
            self.applied.retain(|_, checked| checked.as_ref().is_ok_and(|(_, reads)| !reads.keyed));
        }
    }

    /// Checks the key under which a contract adds.
    pub(crate) fn declared_key<'p>(&mut self, declared: &Declaration<'p>) -> Keyed<'p> {
        let by = self.key_of(declared);
        keyed(declared, self.noted(by).at)
    }

    /// Checks `totals.NAME` or `rates.NAME`.
    pub(super) fn read_keyed(
        &mut self,
        measure: Measure,
        name: &str,
        bytes: &Range<usize>,
    ) -> Checked {
        if self.is_in_key {
            return self.refuse(bytes, CIRCULAR);
        }
        let declared = self.declaration(measure, name, bytes)?;
        self.reads.keyed = true;
        let by = self.key_of(declared)?;
        let keyed = self.arena.add(&keyed(declared, by.at));
        Ok(self.emit(&Node::Keyed(keyed), Type::NUMBER))
    }

    fn declaration(
        &self,
        measure: Measure,
        name: &str,
        bytes: &Range<usize>,
    ) -> Checked<&'c Declaration<'c>> {
        let (names, path) = (self.names, format!("{}.{name}", measure.table()));
        let known = || names.keyed.iter().filter(|it| it.measure == measure);
        let named = || known().filter(|it| it.name == name);
        if let Some(own) = named().find(|it| Some(it.contract) == self.contract) {
            return Ok(own);
        }
        let Some(first) = named().next() else {
            let flaw = self.flaw(bytes, format!("unknown path `{path}`"));
            return Err(Box::new(match self.names.other_spelling(name) {
                Some(help) => flaw.help(help),
                None => flaw
                    .help("no contract of this policy declares it")
                    .suggest(name, known().map(|it| it.name)),
            }));
        };
        // A definition that no contract uses has no key to choose.
        match named().find(|it| self.contract.is_some() && !it.has_the_key_of(first)) {
            None => Ok(first),
            Some(other) => {
                let (one, other) = (first.contract, other.contract);
                let message = format!("`{path}` has one key in `{one}`, and another in `{other}`");
                let help = "read it in one of those contracts, or declare it in this one too";
                Err(self.flaw(bytes, message).help(help).into())
            }
        }
    }

    /// The key is the same wherever it is read, so it sees no variables.
    fn key_of(&mut self, declared: &Declaration<'_>) -> Checked {
        let variables = std::mem::take(&mut self.variables);
        self.is_in_key = true;
        let parts = declared.item.list("by");
        let checked: Checked<Vec<Typed>> =
            parts.iter().map(|part| self.key_part(part, parts.len() == 1)).collect();
        (self.variables, self.is_in_key) = (variables, false);
        let key = match checked?.as_slice() {
            [only] => only.at,
            parts => {
                let list = Node::List(self.seq(parts));
                self.arena.add(&list)
            }
        };
        Ok(self.emit(&Node::Apply(key, Seq::default()), Type::ANY))
    }

    fn key_part(&mut self, item: &Item, may_be_list: bool) -> Checked {
        self.part(item, None, |checker, expr: &Expr<'_>| {
            let outer = std::mem::take(&mut checker.reads.keyed);
            let part = checker.check(expr)?;
            if std::mem::replace(&mut checker.reads.keyed, outer) {
                return checker.refuse(&expr.bytes, CIRCULAR);
            }
            let fits = |ty: Type| ty.admits(part.ty) || may_be_list && ty.list().admits(part.ty);
            if [Type::TEXT, Type::NUMBER, Type::BOOL].into_iter().any(fits) {
                return Ok(part);
            }
            let message =
                format!("a key is made of text, numbers or bools, but this is {}", part.ty);
            checker.refuse(&expr.bytes, message)
        })
    }
}

fn keyed<'p>(declared: &Declaration<'p>, by: At) -> Keyed<'p> {
    Keyed { measure: declared.measure, name: declared.name, by, seconds: declared.seconds() }
}
