//! An expression with its definitions and variables written out, so that two can be compared.

use super::node::{Macro, Node, Operator};
use crate::arena::{Arena, At, Seq};
use crate::keyed::Keyed;

/// Definitions that use each other can grow without measure.
const MAX_PARTS: usize = 20_000;

#[derive(Clone, PartialEq)]
pub(crate) struct Term {
    pub(crate) form: Form,
    pub(crate) parts: Vec<Term>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Form {
    Number(f64),
    Text(String),
    Input,
    /// A value and its field or position.
    Part,
    /// Whether a [`Form::Part`] is there.
    Has,
    /// Any element of a list.
    Element,
    List,
    /// A field or a function of the library.
    Native(&'static str),
    Not,
    Negate,
    Binary(Operator),
    And,
    Or,
    Choice,
    /// A list and the body, whose variable is the list's [`Form::Element`].
    Each(Macro),
    /// Anything else, with the variables that it may use.
    Other(At),
}

impl Term {
    /// The expression `at`, under a rule's `for_each` lists. `None` if it is too large.
    pub(crate) fn of(arena: &Arena, at: At, for_each: Seq) -> Option<Self> {
        let (mut writer, mut variables) = (Writer { arena, room: MAX_PARTS }, Vec::new());
        for list in arena.positions(for_each) {
            let list = writer.term(list, &variables)?;
            variables.push(list.element());
        }
        writer.term(at, &variables)
    }

    pub(crate) fn new(form: Form, parts: impl Into<Vec<Self>>) -> Self {
        Self { form, parts: parts.into() }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::new(Form::Text(text.into()), [])
    }

    pub(crate) fn element(self) -> Self {
        Self::new(Form::Element, [self])
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        self == other || self.parts.iter().any(|part| part.contains(other))
    }

    fn size(&self) -> usize {
        1 + self.parts.iter().map(Self::size).sum::<usize>()
    }
}

struct Writer<'a> {
    arena: &'a Arena,
    room: usize,
}

impl Writer<'_> {
    fn term(&mut self, at: At, variables: &[Term]) -> Option<Term> {
        self.room = self.room.checked_sub(1)?;
        let arena = self.arena;
        let listed = |seq| arena.positions(seq).collect();
        let field = |owner, name: Box<str>| Term::new(Form::Part, [owner, Term::text(&name)]);
        let input = |name| field(Term::new(Form::Input, []), name);
        let (form, parts): (Form, Vec<At>) = match arena.get(at).ok()? {
            Node::Int(number) => (Form::Number(number as f64), Vec::new()),
            Node::Float(number) => (Form::Number(number), Vec::new()),
            Node::Text(text) => return Some(Term::text(&text)),
            Node::Once(inner) | Node::Needed(inner, _) => return self.term(inner, variables),
            Node::Variable(index) => return self.copy(variables.get(index)?),
            Node::Input(name) => return Some(input(name)),
            Node::HasInput(name) => return Some(Term::new(Form::Has, [input(name)])),
            Node::Member(owner, name) => return Some(field(self.term(owner, variables)?, name)),
            Node::HasMember(owner, name) => {
                return Some(Term::new(Form::Has, [field(self.term(owner, variables)?, name)]));
            }
            Node::Apply(body, arguments) => {
                let arguments = self.terms(listed(arguments), variables)?;
                return self.term(body, &arguments);
            }
            Node::Each(kind, list, body) => {
                let (list, mut inner) = (self.term(list, variables)?, self.copies(variables)?);
                inner.push(self.copy(&list)?.element());
                return Some(Term::new(Form::Each(kind), [list, self.term(body, &inner)?]));
            }
            Node::Keyed(keyed) => {
                let Keyed { measure, name, .. } = arena.get(keyed).ok()?;
                return Some(Term::new(Form::Native(measure.table()), [Term::text(name)]));
            }
            Node::Index(owner, index) => (Form::Part, vec![owner, index]),
            Node::List(items) => (Form::List, listed(items)),
            Node::Native(id, arguments) => (Form::Native(id.get().ok()?.name), listed(arguments)),
            Node::Not(inner) => (Form::Not, vec![inner]),
            Node::Negate(inner) => (Form::Negate, vec![inner]),
            Node::Binary(operator, left, right) => (Form::Binary(operator), vec![left, right]),
            Node::And(all) => (Form::And, listed(all)),
            Node::Or(all) => (Form::Or, listed(all)),
            Node::Choice(condition, then, other) => (Form::Choice, vec![condition, then, other]),
            _ => return Some(Term::new(Form::Other(at), self.copies(variables)?)),
        };
        Some(Term::new(form, self.terms(parts, variables)?))
    }

    fn terms(&mut self, all: Vec<At>, variables: &[Term]) -> Option<Vec<Term>> {
        all.into_iter().map(|at| self.term(at, variables)).collect()
    }

    fn copy(&mut self, term: &Term) -> Option<Term> {
        self.room = self.room.checked_sub(term.size())?;
        Some(term.clone())
    }

    fn copies(&mut self, terms: &[Term]) -> Option<Vec<Term>> {
        terms.iter().map(|term| self.copy(term)).collect()
    }
}
