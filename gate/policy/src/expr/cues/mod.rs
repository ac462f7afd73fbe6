//! Finds the [cues](crate::cues) of a checked condition.
//!
//! Leaving a condition out must change nothing: no finding, no question to the world, and no field
//! of the input that a receipt keeps. So a cue counts only if all that is evaluated before it is
//! harmless, and any form that is not known here has none.

mod functions;

use std::rc::Rc;

use super::node::{Macro, Node, Operator};
use super::types::Type;
use crate::arena::{Arena, At, Seq};
use crate::cues::{self, Aspect, Cue, MOVED_SETTINGS, NO_WORKSPACE, RUN_FLAGS, TARGET_FLAGS};
use crate::library;

/// How many nodes are looked at for one condition, since definitions can grow without measure.
const MAX_NODES: usize = 600;

const GATES_OWN: [&str; 3] =
    ["workspace.gate_home", "workspace.linked_policy", "workspace.managed_policy"];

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

    fn flags<const N: usize>(names: [&str; N]) -> Self {
        Self::new(Aspect::Flag, names.map(str::as_bytes))
    }

    fn or(mut self, other: Self) -> Self {
        self.any_of.extend(other.any_of);
        Self { widest: self.widest.min(other.widest), ..self }
    }

    /// An argument that has no value leaves a definition without one, whatever its body says.
    fn given(self, arguments: &[Variable]) -> Self {
        match arguments.iter().any(Variable::needs_workspace) {
            true => self.or(Self::flags([NO_WORKSPACE])),
            false => self,
        }
    }

    /// Of two that both hold, the one that fewer calls meet.
    fn narrower(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let widest = |needs: &Option<Self>| needs.as_ref().map(|needs| needs.widest);
        if widest(&other) > widest(&one) { other } else { one }
    }
}

#[derive(Clone)]
enum Variable {
    /// One of the call's own targets.
    Target,
    /// An element of another of its lists of effects.
    Effect,
    Constant(Rc<[Box<str>]>),
    /// Some of the workspace's paths to the gate's own files.
    GatesOwn,
}

impl Variable {
    fn needs_workspace(&self) -> bool {
        matches!(self, Self::GatesOwn)
    }
}

struct List {
    needs: Needs,
    /// What it holds, if making it cannot fail, asks nothing, and gives only the call's own effects.
    element: Option<Variable>,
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
        let List { needs, element } = self.list(*outer, variables)?;
        let variables = element.map(|element| [variables, &[element]].concat());
        let within = variables.and_then(|variables| self.for_some(inner, body, &variables));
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
                Some(self.condition(body, &args)?.given(&args))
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
                let (condition, then, otherwise) = match self.node(condition)? {
                    Node::Not(opposite) => (opposite, otherwise, then),
                    _ => (condition, then, otherwise),
                };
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
            Node::Native(function, args) => self.test(function.get().ok()?.name, args, variables),
            _ => None,
        }
    }

    /// The name of the field that `at` reads of the call, or of one of its effects.
    fn field(&mut self, at: At, variables: &[Variable]) -> Option<&'static str> {
        let field = match self.node(at)? {
            Node::Field(field, index)
                if matches!(variables.get(index)?, Variable::Target | Variable::Effect) =>
            {
                field
            }
            Node::Native(field, args) if args.is_empty() => field,
            _ => return None,
        };
        Some(field.get().ok()?.name)
    }

    fn is_among(&mut self, value: At, texts: &[Box<str>], variables: &[Variable]) -> Option<Needs> {
        let field = self.field(value, variables)?;
        self.allowance.spend(texts.iter().map(|text| 1 + text.len()).sum())?;
        if field == "target.name" {
            return Needs::of_parts("", texts, "");
        }
        Some(Needs::new(Aspect::of_field(field)?, texts.iter().map(|text| text.as_bytes())))
    }

    fn flag(&mut self, at: At, variables: &[Variable]) -> Option<Needs> {
        let name = self
            .field(at, variables)
            .filter(|name| RUN_FLAGS.contains(name) || TARGET_FLAGS.contains(name))?;
        Some(Needs::flags([name]))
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
                let List { needs, element } = self.list(body, &args)?;
                let element = element.filter(|_| !args.iter().any(Variable::needs_workspace));
                Some(List { needs: needs.given(&args), element })
            }
            Node::Binary(Operator::Add, left, right) => {
                let (left, right) = (self.list(left, variables)?, self.list(right, variables)?);
                let are_targets = [left.element, right.element]
                    .iter()
                    .all(|it| matches!(it, Some(Variable::Target)));
                let element = are_targets.then_some(Variable::Target);
                Some(List { needs: left.needs.or(right.needs), element })
            }
            Node::Each(Macro::Filter, list, body) => {
                Some(List { needs: self.for_some(&[list], body, variables)?, element: None })
            }
            Node::Field(..) => Some(List { needs: self.flag(at, variables)?, element: None }),
            Node::Native(function, args) if function.get().ok()?.name == "keyFiles" => {
                let target = self.argument(self.arena.positions(args).next()?, variables)?;
                let needs = Needs::near_the_gate();
                matches!(target, Variable::Target).then_some(List { needs, element: None })
            }
            _ => {
                let name = self.field(at, variables)?;
                if name == MOVED_SETTINGS {
                    return Some(List { needs: Needs::flags([name, NO_WORKSPACE]), element: None });
                }
                cues::lists(&Default::default()).iter().find(|(it, _)| *it == name)?;
                let (_, field) = library::entries().find(|(_, it)| it.name == name)?;
                let is_of_targets = field.gives == Type::TARGET.list();
                let element = if is_of_targets { Variable::Target } else { Variable::Effect };
                let needs = Needs::new(Aspect::List, [name.as_bytes()]);
                Some(List { needs, element: Some(element) })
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
            Node::List(items) if items.len() == 1 => {
                let only = self.argument(self.arena.positions(items).next()?, variables);
                only.filter(|only| matches!(only, Variable::GatesOwn))
            }
            _ => GATES_OWN.contains(&self.field(at, variables)?).then_some(Variable::GatesOwn),
        }
    }

    /// Whether it is true or false for every call, and harmless.
    fn is_certain(&mut self, at: At, variables: &[Variable]) -> bool {
        match self.node(at) {
            Some(Node::Not(inner)) => self.is_certain(inner, variables),
            Some(Node::Field(..)) => self.flag(at, variables).is_some(),
            Some(Node::IsText(value, _) | Node::IsAmong(value, _)) => {
                self.field(value, variables).and_then(Aspect::of_field).is_some()
            }
            _ => false,
        }
    }
}
