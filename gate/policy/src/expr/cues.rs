//! Finds the [cues](crate::cues) of a checked condition.
//!
//! Leaving a condition out must change nothing: no finding, no question to the world, and no field
//! of the input that a receipt keeps. So a cue counts only if all that is evaluated before it is
//! harmless, and any form that is not known here has none.

use std::rc::Rc;

use super::node::{Macro, Node, Operator};
use crate::arena::{Arena, At, Seq};
use crate::cues::{self, Aspect, Cue, FLAGS};

/// How many nodes are looked at for one condition, since definitions can grow without measure.
const MAX_NODES: usize = 400;

/// A call without any of these cues leaves the condition false, or the list empty.
struct Needs {
    any_of: Vec<Cue>,
    /// The commonest aspect among them.
    widest: Aspect,
}

impl Needs {
    fn new<'v>(aspect: Aspect, values: impl IntoIterator<Item = &'v [u8]>) -> Self {
        let any_of = values.into_iter().map(|value| Cue::new(aspect, value)).collect();
        Self { any_of, widest: aspect }
    }

    fn or(mut self, other: Self) -> Self {
        self.any_of.extend(other.any_of);
        Self { widest: self.widest.min(other.widest), ..self }
    }

    /// Of two that both hold, the one that fewer calls meet.
    fn narrower(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let widest = |needs: &Option<Self>| needs.as_ref().map(|needs| needs.widest);
        if widest(&other) > widest(&one) { other } else { one }
    }
}

#[derive(Clone)]
enum Variable {
    /// An element of one of the call's own lists of effects.
    Effect,
    Constant(Rc<[Box<str>]>),
}

struct List {
    needs: Needs,
    /// Whether making it cannot fail, asks nothing, and gives only the call's own effects.
    is_plain: bool,
}

/// How many more bytes of one layer may be looked at. After that, its conditions have no cues.
pub(crate) struct Allowance(usize);

impl Default for Allowance {
    fn default() -> Self {
        Self(2 << 20)
    }
}

impl Allowance {
    /// The cues of `condition`, under the `for_each` lists of its rule.
    pub(crate) fn find_cues(
        &mut self,
        arena: &Arena,
        for_each: &[At],
        condition: At,
    ) -> Option<Vec<Cue>> {
        let mut finder = Finder { arena, nodes_left: MAX_NODES, allowance: self };
        Some(finder.for_some(for_each, condition, &[])?.any_of)
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(bytes);
        (self.0 > 0).then_some(())
    }
}

struct Finder<'w> {
    arena: &'w Arena,
    nodes_left: usize,
    allowance: &'w mut Allowance,
}

impl Finder<'_> {
    fn node(&mut self, at: At) -> Option<Node> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        self.allowance.spend(0)?;
        let (node, size) = self.arena.get_with_size(at).ok()?;
        self.allowance.spend(size).map(|()| node)
    }

    /// What it takes for `body` to hold for some elements of the nested `lists`.
    fn for_some(&mut self, lists: &[At], body: At, variables: &[Variable]) -> Option<Needs> {
        let Some((outer, inner)) = lists.split_first() else {
            return self.condition(body, variables);
        };
        let List { needs, is_plain } = self.list(*outer, variables)?;
        let variables = [variables, &[Variable::Effect]].concat();
        let within = is_plain.then(|| self.for_some(inner, body, &variables)).flatten();
        Needs::narrower(Some(needs), within)
    }

    fn condition(&mut self, at: At, variables: &[Variable]) -> Option<Needs> {
        match self.node(at)? {
            Node::Once(inner) => self.condition(inner, &[]),
            Node::Not(inner) => match self.node(inner)? {
                Node::Not(twice) => self.condition(twice, variables),
                _ => None,
            },
            Node::Apply(body, args) => {
                let args = self.arguments(args, variables)?;
                self.condition(body, &args)
            }
            Node::Or(all) => {
                let each = self.arena.positions(all).map(|one| self.condition(one, variables));
                each.collect::<Option<Vec<_>>>()?.into_iter().reduce(Needs::or)
            }
            Node::And(all) => {
                let mut best = None;
                for one in self.arena.positions(all) {
                    best = Needs::narrower(best, self.condition(one, variables));
                    if !self.is_harmless(one) {
                        break;
                    }
                }
                best
            }
            Node::Choice(condition, then, otherwise) if self.is_certain(condition, variables) => {
                let [chosen, holds] = [condition, then].map(|at| self.condition(at, variables));
                Some(Needs::narrower(chosen, holds)?.or(self.condition(otherwise, variables)?))
            }
            Node::Each(Macro::Exists, list, body) => self.for_some(&[list], body, variables),
            Node::IsText(value, text) => self.is_among(value, &[text], variables),
            Node::IsAmong(value, texts) => self.is_among(value, &texts.items, variables),
            Node::Binary(Operator::Equal | Operator::In, value, other)
                if let Some(Variable::Constant(texts)) = self.argument(other, variables) =>
            {
                // A text is in no text, and equals no list, so only the fitting pairs get here.
                self.is_among(value, &texts, variables)
            }
            Node::Binary(Operator::Greater, count, zero)
                if matches!(self.node(zero)?, Node::Int(0)) =>
            {
                self.count(count, variables)
            }
            Node::Field(..) => self.flag(at, variables),
            Node::Native(function, args) => self.start(function.get().ok()?.name, args, variables),
            _ => None,
        }
    }

    /// The name of the field that `at` reads of the call, or of one of its effects.
    fn field(&mut self, at: At, variables: &[Variable]) -> Option<&'static str> {
        let field = match self.node(at)? {
            Node::Field(field, index) if matches!(variables.get(index)?, Variable::Effect) => field,
            Node::Native(field, args) if args.is_empty() => field,
            _ => return None,
        };
        Some(field.get().ok()?.name)
    }

    fn is_among(&mut self, value: At, texts: &[Box<str>], variables: &[Variable]) -> Option<Needs> {
        let aspect = Aspect::of_field(self.field(value, variables)?)?;
        self.allowance.spend(texts.iter().map(|text| 1 + text.len()).sum())?;
        Some(Needs::new(aspect, texts.iter().map(|text| text.as_bytes())))
    }

    fn flag(&mut self, at: At, variables: &[Variable]) -> Option<Needs> {
        let name = self.field(at, variables).filter(|name| FLAGS.contains(name))?;
        Some(Needs::new(Aspect::Flag, [name.as_bytes()]))
    }

    /// For a test of how a program's name starts.
    fn start(&mut self, function: &str, args: Seq, variables: &[Variable]) -> Option<Needs> {
        let [text, patterns] = self.arena.positions(args).collect::<Vec<_>>()[..] else {
            return None;
        };
        let Variable::Constant(patterns) = self.argument(patterns, variables)? else { return None };
        self.allowance.spend(patterns.len())?;
        let starts = patterns.iter().map(|pattern| pattern.as_bytes().get(..2));
        let starts = starts.map(|start| start.filter(|start| !start.contains(&b'*')));
        (["startsWith", "like"].contains(&function)
            && self.field(text, variables)? == "run.program")
            .then_some(Needs::new(Aspect::ProgramStart, starts.collect::<Option<Vec<_>>>()?))
    }

    /// What it takes for a sum of sizes to be above zero.
    fn count(&mut self, at: At, variables: &[Variable]) -> Option<Needs> {
        match self.node(at)? {
            Node::Binary(Operator::Add, left, right) => {
                Some(self.count(left, variables)?.or(self.count(right, variables)?))
            }
            Node::Native(function, args) if function.get().ok()?.name == "size" => {
                Some(self.list(self.arena.positions(args).next()?, variables)?.needs)
            }
            _ => None,
        }
    }

    fn list(&mut self, at: At, variables: &[Variable]) -> Option<List> {
        match self.node(at)? {
            Node::Once(inner) => self.list(inner, &[]),
            Node::Apply(body, args) => {
                let args = self.arguments(args, variables)?;
                self.list(body, &args)
            }
            Node::Binary(Operator::Add, left, right) => {
                let (left, right) = (self.list(left, variables)?, self.list(right, variables)?);
                let is_plain = left.is_plain && right.is_plain;
                Some(List { needs: left.needs.or(right.needs), is_plain })
            }
            Node::Each(Macro::Filter, list, body) => {
                Some(List { needs: self.for_some(&[list], body, variables)?, is_plain: false })
            }
            Node::Field(..) => Some(List { needs: self.flag(at, variables)?, is_plain: false }),
            _ => {
                let name = self.field(at, variables)?;
                let is_known = cues::lists(&Default::default()).iter().any(|(it, _)| *it == name);
                let needs = Needs::new(Aspect::List, [name.as_bytes()]);
                is_known.then_some(List { needs, is_plain: true })
            }
        }
    }

    fn arguments(&mut self, args: Seq, variables: &[Variable]) -> Option<Vec<Variable>> {
        self.arena.positions(args).map(|arg| self.argument(arg, variables)).collect()
    }

    fn argument(&mut self, at: At, variables: &[Variable]) -> Option<Variable> {
        match self.node(at)? {
            Node::Once(inner) => self.argument(inner, &[]),
            Node::Variable(index) => variables.get(index).cloned(),
            Node::Text(text) => Some(Variable::Constant([text].into())),
            Node::Texts(texts) | Node::TextsArgument(texts) => {
                Some(Variable::Constant(texts.items.into()))
            }
            _ => None,
        }
    }

    /// Whether it is true or false for every call, and harmless.
    fn is_certain(&mut self, at: At, variables: &[Variable]) -> bool {
        matches!(self.node(at), Some(Node::IsText(value, _) | Node::IsAmong(value, _))
            if self.field(value, variables).and_then(Aspect::of_field).is_some())
    }

    /// Whether it only looks at the call's effects. It may fail, since a false beside it outweighs that.
    fn is_harmless(&mut self, at: At) -> bool {
        let is_plain = |name: &str| {
            Aspect::of_field(name).is_some()
                || FLAGS.contains(&name)
                || ["hasOption", "run.wraps", "run.output", "target.pattern"].contains(&name)
        };
        match self.node(at) {
            Some(Node::Text(_) | Node::TextsArgument(_) | Node::Variable(_)) => true,
            Some(Node::Not(inner) | Node::IsText(inner, _) | Node::IsAmong(inner, _)) => {
                self.is_harmless(inner)
            }
            Some(Node::Binary(Operator::Equal | Operator::Unequal, left, right)) => {
                self.is_harmless(left) && self.is_harmless(right)
            }
            Some(Node::Field(field, _)) => field.get().is_ok_and(|field| is_plain(field.name)),
            Some(Node::Native(entry, args)) => {
                entry.get().is_ok_and(|entry| is_plain(entry.name))
                    && self.arena.positions(args).all(|arg| self.is_harmless(arg))
            }
            _ => false,
        }
    }
}
