//! Evaluates a checked expression where it lies in the arena.

use super::node::{Macro, Node, Operator};
use super::operators;
use super::regex::Pattern;
use super::value::{Outcome, Stop, Value};
use crate::arena::{At, Damaged, Seq};
use crate::decide::Scope;
use crate::{glob, library};

/// How deep definitions may take an evaluation.
const MAX_DEPTH: usize = 256;
/// The heaviest value that an expression may build: 16 MiB of text.
const MAX_WEIGHT: usize = 1 << 20;

impl<'a> Scope<'a> {
    pub(crate) fn test(&mut self, at: At) -> Result<bool, Stop> {
        let node = self.visit(at)?;
        self.depth += 1;
        let truth = self.test_node(node);
        self.depth -= 1;
        truth
    }

    /// Most nodes are arguments that need no work, and those are kept apart from the long match.
    pub(crate) fn eval(&mut self, at: At) -> Outcome<'a> {
        let node = self.visit(at)?;
        match *node {
            Node::Text(ref text) => return Ok((&**text).into()),
            Node::TextsArgument(ref texts) => return Ok(Value::Texts(texts)),
            Node::Variable(index) => return Ok(self.variable(index)?),
            Node::Field(field, index) => return self.field(field, index),
            _ => self.depth += 1,
        }
        let outcome = match *node {
            Node::Once(inner) => self.once(inner),
            Node::Native(entry, args) => self.native(entry, args),
            _ => self.eval_node(node),
        };
        self.depth -= 1;
        outcome
    }

    #[inline(always)]
    fn visit(&mut self, at: At) -> Result<&'a Node, Stop> {
        self.spend(1)?;
        if self.depth == MAX_DEPTH {
            return Err(Stop::because("its definitions nest too deeply"));
        }
        Ok(self.policy.node(at)?)
    }

    #[inline(always)]
    fn test_node(&mut self, node: &'a Node) -> Result<bool, Stop> {
        match *node {
            Node::Not(operand) => self.test(operand).map(|truth| !truth),
            Node::And(all) => {
                self.any(false, self.arena.positions(all), Self::test).map(|truth| !truth)
            }
            Node::Or(all) => self.any(true, self.arena.positions(all), Self::test),
            Node::Field(field, index) => self.field(field, index)?.truth(),
            Node::Native(entry, args) => self.native(entry, args)?.truth(),
            Node::Apply(body, args) => self.apply(args, |scope| scope.test(body)),
            Node::IsText(value, ref text) => {
                Ok(matches!(self.eval(value)?, Value::Text(own) if *own == **text))
            }
            Node::IsAmong(value, ref texts) => {
                self.spend(texts.weight)?;
                let Value::Text(own) = self.eval(value)? else { return Ok(false) };
                Ok(texts.iter().any(|text| *own == *text))
            }
            Node::Matches(text, ref pattern) => self.matches(text, pattern),
            Node::Each(Macro::Exists, list, body) => self.exists(true, list, body),
            Node::Each(Macro::All, list, body) => self.exists(false, list, body).map(|any| !any),
            _ => self.eval_node(node)?.truth(),
        }
    }

    #[inline(never)]
    fn eval_node(&mut self, node: &'a Node) -> Outcome<'a> {
        Ok(match *node {
            Node::Null => Value::Null,
            Node::Bool(truth) => truth.into(),
            Node::Int(number) => Value::Int(number),
            Node::Float(number) => number.into(),
            Node::Text(ref text) => (&**text).into(),
            Node::Json(ref text) => text.parse::<serde_json::Value>().unwrap_or_default().into(),
            Node::List(items) => return self.list(self.arena.positions(items), Self::eval),
            Node::Texts(ref texts) => {
                self.spend(texts.items.len())?;
                Value::list_of(texts.iter())
            }
            Node::TextsArgument(ref texts) => Value::Texts(texts),
            Node::Globs(globs) => {
                let globs = self.eval(globs)?;
                // Braces can make matching endless.
                for braced in globs.texts()?.filter(|glob| glob.contains('{')) {
                    glob::validate(braced).map_err(Stop::Failed)?;
                }
                globs
            }
            Node::Variable(index) => self.variable(index)?,
            Node::Field(field, index) => return self.field(field, index),
            Node::Once(inner) => return self.once(inner),
            Node::Input(ref name) => {
                let missing = || Stop::Failed(format!("`tool.input.{name}` is missing"));
                self.input_field(name)?.ok_or_else(missing)?.into()
            }
            Node::HasInput(ref name) => self.input_field(name)?.is_some().into(),
            Node::Member(owner, ref name) => {
                return self.eval(owner).and_then(|o| self.member(o, name));
            }
            Node::HasMember(owner, ref name) => self.eval(owner)?.member(name)?.is_some().into(),
            Node::Index(owner, index) => return self.index(owner, index),
            Node::Present(field) => (self.eval(field)? != Value::Null).into(),
            Node::Needed(field, ref path) => match self.eval(field)? {
                Value::Null => return Err(Stop::Failed(format!("`{path}` is missing"))),
                value => value,
            },
            Node::Native(entry, args) => return self.native(entry, args),
            Node::Apply(body, args) => return self.apply(args, |scope| scope.eval(body)),
            Node::Not(_)
            | Node::And(_)
            | Node::Or(_)
            | Node::IsText(..)
            | Node::IsAmong(..)
            | Node::Each(Macro::Exists | Macro::All, ..)
            | Node::Matches(..) => self.test_apart(node)?.into(),
            Node::Negate(operand) => {
                return operators::apply(Operator::Subtract, &Value::Int(0), &self.eval(operand)?);
            }
            Node::Binary(operator, left, right) => {
                let (left, right) = match (self.eval(left), self.eval(right)) {
                    (Ok(left), Ok(right)) => (left, right),
                    (left, Err(stop)) => return Err(Stop::and(left.err(), stop)),
                    (Err(stop), _) => return Err(stop),
                };
                self.spend(left.weight() + right.weight())?;
                return operators::apply(operator, &left, &right).and_then(bounded);
            }
            Node::Choice(condition, then, otherwise) => {
                let chosen = if self.test(condition)? { then } else { otherwise };
                return self.eval(chosen);
            }
            Node::Each(Macro::Map, list, body) => {
                let items = self.eval(list)?.elements()?;
                let eval = |scope: &mut Self, item| scope.binding(item, |scope| scope.eval(body));
                return self.list(items.iter(), eval);
            }
            Node::Each(Macro::Filter, list, body) => Value::list_of(self.filter(list, body)?),
            Node::Each(Macro::ExistsOne, list, body) => {
                (self.filter(list, body)?.len() == 1).into()
            }
            Node::Keyed(keyed) => return self.read_keyed(self.arena.get(keyed)?),
        })
    }

    #[inline(never)]
    fn test_apart(&mut self, node: &'a Node) -> Result<bool, Stop> {
        self.test_node(node)
    }

    /// Whether any test gives `wanted`. One that does outweighs those that have no value.
    pub(crate) fn any<T>(
        &mut self,
        wanted: bool,
        items: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Result<bool, Stop>,
    ) -> Result<bool, Stop> {
        let mut stopped = None;
        for item in items {
            match test(self, item) {
                Ok(truth) if truth == wanted => return Ok(true),
                Ok(_) => {}
                Err(stop) if self.is_spent() => return Err(stop),
                Err(stop) => stopped = Some(Stop::and(stopped, stop)),
            }
        }
        stopped.map_or(Ok(false), Err)
    }

    /// Runs `work` with one more variable.
    pub(crate) fn binding<T>(&mut self, value: &Value<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.variables.push(value.clone());
        let result = work(self);
        self.variables.pop();
        result
    }

    /// Whether `body` gives `wanted` for any element.
    #[inline(never)]
    fn exists(&mut self, wanted: bool, list: At, body: At) -> Result<bool, Stop> {
        let items = self.eval(list)?.elements()?;
        self.any(wanted, items.iter(), |scope, item| scope.binding(item, |scope| scope.test(body)))
    }

    fn filter(&mut self, list: At, body: At) -> Result<Vec<Value<'a>>, Stop> {
        let mut kept = Vec::new();
        for item in self.eval(list)?.elements()?.iter() {
            if self.binding(item, |scope| scope.test(body))? {
                kept.push(item.clone());
            }
        }
        Ok(kept)
    }

    /// A list may hold the same value many times over, so each is paid for.
    fn list<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        eval: impl Fn(&mut Self, T) -> Outcome<'a>,
    ) -> Outcome<'a> {
        let paid = items.map(|item| {
            let value = eval(self, item)?;
            self.spend(value.weight()).map(|()| value)
        });
        bounded(Value::List(paid.collect::<Result<_, _>>()?))
    }

    #[inline]
    fn field(&mut self, field: library::EntryId, variable: usize) -> Outcome<'a> {
        let owner = self.variable(variable)?;
        (field.get()?.run)(self, std::slice::from_ref(&owner))
    }

    #[inline]
    fn variable(&self, index: usize) -> Result<Value<'a>, Damaged> {
        self.variables.get(self.frame + index).cloned().ok_or(Damaged)
    }

    fn once(&mut self, at: At) -> Outcome<'a> {
        if let Some(known) = self.remembered.get(&at) {
            return known.clone();
        }
        let (reads, outcome) = (self.input_reads, self.eval(at));
        self.remembers_input += usize::from(self.input_reads != reads);
        self.remembered.insert(at, outcome.clone());
        outcome
    }

    fn member(&mut self, owner: Value<'a>, name: &str) -> Outcome<'a> {
        let record = match owner {
            Value::Run(_) => library::field_of("run", name),
            Value::Target(_) => library::field_of("target", name),
            _ => None,
        };
        match record {
            Some((_, field)) => (field.run)(self, &[owner]),
            None => owner.member(name)?.ok_or_else(|| Stop::Failed(format!("`{name}` is missing"))),
        }
    }

    fn index(&mut self, owner: At, index: At) -> Outcome<'a> {
        let (owner, index) = (self.eval(owner)?, self.eval(index)?);
        let Value::List(items) = &owner else { return self.member(owner, index.text()?) };
        let past_the_end =
            || Stop::Failed(format!("a list of {} has no element {index}", items.len()));
        items.get(index.count()?).cloned().ok_or_else(past_the_end)
    }

    #[inline(never)]
    fn native(&mut self, entry: library::EntryId, args: Seq) -> Outcome<'a> {
        let run = entry.get()?.run;
        let call = |scope: &mut Self, values: &[Value<'a>]| {
            let weights = values.iter().map(|value| 1 + value.weight());
            scope.spend(weights.fold(1, usize::saturating_mul))?;
            run(scope, values).and_then(bounded)
        };
        self.with_values(args, call)
    }

    #[inline(never)]
    fn apply<T>(
        &mut self,
        args: Seq,
        body: impl FnOnce(&mut Self) -> Outcome<'a, T>,
    ) -> Outcome<'a, T> {
        self.with_values(args, |scope, values| scope.in_new_frame(values, body))
    }

    /// Evaluates `args` for `work`. The usual few need no allocation.
    #[inline]
    fn with_values<T>(
        &mut self,
        args: Seq,
        work: impl FnOnce(&mut Self, &[Value<'a>]) -> Outcome<'a, T>,
    ) -> Outcome<'a, T> {
        let mut each = self.arena.positions(args);
        match (args.len(), each.next(), each.next()) {
            (0, ..) => work(self, &[]),
            (1, Some(only), _) => {
                let values = [self.eval(only)?];
                work(self, &values)
            }
            (2, Some(first), Some(second)) => {
                let values = [self.eval(first)?, self.eval(second)?];
                work(self, &values)
            }
            _ => {
                let values = self.arena.positions(args).map(|arg| self.eval(arg));
                let values: Vec<_> = values.collect::<Result<_, _>>()?;
                work(self, &values)
            }
        }
    }

    /// Runs `work` with no variables but these.
    pub(crate) fn in_new_frame<T>(
        &mut self,
        variables: &[Value<'a>],
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.frame, self.variables.len());
        self.variables.extend_from_slice(variables);
        let outcome = work(self);
        self.variables.truncate(self.frame);
        self.frame = outer;
        outcome
    }

    #[inline(never)]
    fn matches(&mut self, text: At, pattern: &Pattern) -> Result<bool, Stop> {
        let value = self.eval(text)?;
        let text = value.text()?;
        for need in &pattern.needs {
            self.spend(value.weight())?;
            if !need.is_met_by(text) {
                return Ok(false);
            }
        }
        self.spend(text.len().saturating_mul(1 + pattern.source.len() / 16))?;
        Ok(pattern.regex()?.is_match(text))
    }
}

#[inline]
fn bounded(value: Value<'_>) -> Outcome<'_> {
    if value.weight() > MAX_WEIGHT { Err(Stop::because("a value is too large")) } else { Ok(value) }
}
