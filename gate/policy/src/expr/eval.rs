//! Evaluates a checked expression where it lies in the arena.

use super::node::{APART, Macro, Node, Operator};
use super::operators;
use super::regex::Need;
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
        self.visit(at, Self::test_node)
    }

    pub(crate) fn eval(&mut self, at: At) -> Outcome<'a> {
        self.visit(at, Self::eval_node)
    }

    #[inline]
    fn visit<T>(
        &mut self,
        at: At,
        work: impl FnOnce(&mut Self, Node<'a>) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        self.spend(1)?;
        if self.depth == MAX_DEPTH {
            return Err(Stop::Failed("its definitions nest too deeply".into()));
        }
        let node = self.arena.get(at)?;
        self.depth += 1;
        let outcome = work(self, node);
        self.depth -= 1;
        outcome
    }

    fn test_node(&mut self, node: Node<'a>) -> Result<bool, Stop> {
        match node {
            Node::Not(operand) => self.test(operand).map(|truth| !truth),
            Node::And(all) => {
                self.any(false, self.arena.positions(all), Self::test).map(|truth| !truth)
            }
            Node::Or(all) => self.any(true, self.arena.positions(all), Self::test),
            Node::IsText(value, text) => {
                Ok(matches!(self.eval(value)?, Value::Text(own) if own.as_bytes() == text))
            }
            Node::IsAmong(value, texts) => {
                self.spend(texts.len() / 16)?;
                let mut texts = texts.split(|byte| *byte == APART);
                let Value::Text(own) = self.eval(value)? else { return Ok(false) };
                Ok(texts.any(|text| own.as_bytes() == text))
            }
            Node::Matches(text, pattern, needs) => self.matches(text, pattern, needs),
            other => self.eval_node(other)?.truth(),
        }
    }

    fn eval_node(&mut self, node: Node<'a>) -> Outcome<'a> {
        Ok(match node {
            Node::Null => Value::Null,
            Node::Bool(truth) => truth.into(),
            Node::Int(number) => Value::Int(number),
            Node::Float(number) => number.into(),
            Node::Text(text) => text.into(),
            Node::Json(text) => text.parse::<serde_json::Value>().unwrap_or_default().into(),
            Node::List(items) => return self.list(self.arena.positions(items), Self::eval),
            Node::Texts(count, joined) => {
                self.spend(count)?;
                let mut texts = joined.split(char::from(APART));
                // Going by the count lets the list be allocated once.
                Value::list_of((0..count).map(|_| texts.next().unwrap_or_default()))
            }
            Node::Globs(globs) => {
                let globs = self.eval(globs)?;
                // Braces can make matching endless.
                for braced in globs.texts()?.filter(|glob| glob.contains('{')) {
                    glob::validate(braced).map_err(Stop::Failed)?;
                }
                globs
            }
            Node::Variable(index) => self.variable(index)?,
            Node::Field(field, index) => {
                let owner = self.variable(index)?;
                return (field.get()?.run)(self, &[owner]);
            }
            Node::Once(inner) => return self.once(inner),
            Node::Input(name) => {
                let missing = || Stop::Failed(format!("`tool.input.{name}` is missing"));
                self.input_field(name)?.ok_or_else(missing)?.into()
            }
            Node::HasInput(name) => self.input_field(name)?.is_some().into(),
            Node::Member(owner, name) => {
                return self.eval(owner).and_then(|o| self.member(o, name));
            }
            Node::HasMember(owner, name) => self.eval(owner)?.member(name)?.is_some().into(),
            Node::Index(owner, index) => return self.index(owner, index),
            Node::Present(field) => (self.eval(field)? != Value::Null).into(),
            Node::Needed(field, path) => match self.eval(field)? {
                Value::Null => return Err(Stop::Failed(format!("`{path}` is missing"))),
                value => value,
            },
            Node::Native(entry, args) => return self.native(entry, args),
            Node::Apply(body, args) => return self.apply(body, args),
            Node::Not(_)
            | Node::And(_)
            | Node::Or(_)
            | Node::IsText(..)
            | Node::IsAmong(..)
            | Node::Matches(..) => self.test_node(node)?.into(),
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
            Node::Each(kind, list, body) => return self.each(kind, list, body),
            Node::Keyed(keyed) => return self.read_keyed(keyed),
        })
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

    fn each(&mut self, kind: Macro, list: At, body: At) -> Outcome<'a> {
        let items = self.eval(list)?.elements()?;
        let test = |scope: &mut Self, item| scope.binding(item, |scope| scope.test(body));
        match kind {
            Macro::Exists => Ok(self.any(true, items.iter(), test)?.into()),
            Macro::All => Ok((!self.any(false, items.iter(), test)?).into()),
            Macro::Map => {
                self.list(items.iter(), |scope, item| scope.binding(item, |scope| scope.eval(body)))
            }
            Macro::Filter | Macro::ExistsOne => {
                let mut kept = Vec::new();
                for item in items.iter() {
                    if test(self, item)? {
                        kept.push(item.clone());
                    }
                }
                let is_one = kept.len() == 1;
                Ok(if kind == Macro::Filter { Value::list_of(kept) } else { is_one.into() })
            }
        }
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

    fn variable(&self, index: usize) -> Result<Value<'a>, Damaged> {
        self.variables.get(self.frame + index).cloned().ok_or(Damaged)
    }

    fn once(&mut self, at: At) -> Outcome<'a> {
        if let Some(known) = self.remembered.get(&at) {
            return known.clone();
        }
        let outcome = self.eval(at);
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

    fn native(&mut self, entry: library::EntryId, args: Seq) -> Outcome<'a> {
        let mut values = [const { Value::Null }; library::MAX_ARGUMENTS];
        for (value, arg) in values.iter_mut().zip(self.arena.positions(args)) {
            *value = self.eval(arg)?;
        }
        let values = values.get(..args.len()).ok_or(Damaged)?;
        self.spend(values.iter().map(|value| 1 + value.weight()).fold(1, usize::saturating_mul))?;
        (entry.get()?.run)(self, values).and_then(bounded)
    }

    fn apply(&mut self, body: At, args: Seq) -> Outcome<'a> {
        let args: Vec<_> =
            self.arena.positions(args).map(|arg| self.eval(arg)).collect::<Result<_, _>>()?;
        self.in_new_frame(args, |scope| scope.eval(body))
    }

    /// Runs `work` with no variables but these.
    pub(crate) fn in_new_frame(
        &mut self,
        variables: Vec<Value<'a>>,
        work: impl FnOnce(&mut Self) -> Outcome<'a>,
    ) -> Outcome<'a> {
        let outer = std::mem::replace(&mut self.frame, self.variables.len());
        self.variables.extend(variables);
        let outcome = work(self);
        self.variables.truncate(self.frame);
        self.frame = outer;
        outcome
    }

    fn matches(&mut self, text: At, pattern_at: At, needs: Seq) -> Result<bool, Stop> {
        let value = self.eval(text)?;
        let text = value.text()?;
        for need in self.arena.each::<Need<'_>>(needs) {
            self.spend(value.weight())?;
            if !need?.is_met_by(text) {
                return Ok(false);
            }
        }
        let pattern: &str = self.arena.get(pattern_at)?;
        self.spend(text.len().saturating_mul(1 + pattern.len() / 16))?;
        Ok(self.policy.regexes.get(pattern_at, pattern)?.is_match(text))
    }
}

fn bounded(value: Value<'_>) -> Outcome<'_> {
    if value.weight() > MAX_WEIGHT {
        Err(Stop::Failed("a value is too large".into()))
    } else {
        Ok(value)
    }
}
