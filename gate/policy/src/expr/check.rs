//! Checks an expression's types and writes it into the arena.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::lex::SyntaxError;
use super::node::{Macro, Node, Operator};
use super::parse::{self, Expr, Form};
use super::texts::Texts;
use super::types::{Kind, Type};
use crate::arena::{ArenaWriter, At, Seq};
use crate::document::{Item, Span};
use crate::keyed::{Declaration, Measure};
use crate::problem::Flaw;

/// How deep definitions may take the checking.
const MAX_DEPTH: usize = 128;

/// Constant lists are added up at load only to this length.
const MAX_JOINED: usize = 256;

/// What one layer's expressions may name, besides the library.
pub(crate) struct Names<'p> {
    /// The layer's policy.
    pub(crate) policy: &'p Item,
    /// The names that may follow a path such as `session.totals`.
    pub(crate) declared: BTreeMap<&'static str, BTreeSet<&'p str>>,
    /// The totals and rates that have a key.
    pub(crate) keyed: Vec<Declaration<'p>>,
}

impl Names<'_> {
    /// How a total or a rate called `name` is read, for someone who looked in the wrong place.
    pub(super) fn other_spelling(&self, name: &str) -> Option<String> {
        let keyed = self.keyed.iter().find(|it| it.name == name);
        keyed.map(Declaration::how_it_is_read).or_else(|| {
            let mut spaces = Measure::ALL.into_iter().map(Measure::in_session);
            let space =
                spaces.find(|it| self.declared.get(it).is_some_and(|it| it.contains(name)))?;
            Some(format!("it has no `by`, and is read as `{space}.{name}`"))
        })
    }
}

/// What some expressions read, of the things that change how they are compiled or decided.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    pub(crate) case: bool,
    /// How many calls the session has made.
    pub(crate) call_counts: bool,
    /// A tool's annotations.
    pub(crate) hints: bool,
    /// A total or a rate by key, whose key depends on the contract.
    pub(super) keyed: bool,
}

impl Reads {
    pub(super) fn add(&mut self, other: Self) {
        self.case |= other.case;
        self.call_counts |= other.call_counts;
        self.hints |= other.hints;
        self.keyed |= other.keyed;
    }
}

/// Checks the expressions of one file.
pub(crate) struct Checker<'c> {
    pub(crate) arena: &'c mut ArenaWriter,
    pub(crate) flaws: &'c mut Vec<Flaw>,
    pub(super) names: &'c Names<'c>,
    /// The file whose constants and definitions are in reach.
    pub(super) file: &'c Item,
    pub(super) variables: Vec<(String, Type)>,
    /// Each definition as checked for some types of arguments, and what it reads.
    pub(super) applied: HashMap<Usage<'c>, Checked<(Typed, Reads)>>,
    /// The definitions that are being checked.
    pub(super) applying: Vec<&'c str>,
    /// The id of the contract that is being checked, and what it has read so far.
    pub(super) contract: Option<&'c str>,
    pub(crate) reads: Reads,
    pub(super) is_in_key: bool,
    /// The string that is being checked.
    pub(super) span: Span,
    depth: usize,
}

#[derive(Clone)]
pub(super) struct Typed {
    pub(super) at: At,
    pub(super) ty: Type,
    /// If it is a constant, the texts in it.
    pub(super) constant: Option<Vec<String>>,
    /// Its elements, if it is a list of nothing but constant texts, or a sum of such lists.
    pub(super) texts: Option<Rc<[String]>>,
}

impl Typed {
    pub(super) fn text(&self) -> Option<&str> {
        let Some([text]) = self.constant.as_deref() else { return None };
        (self.ty == Type::TEXT).then_some(text)
    }
}

/// A definition's key, and the types of its arguments.
type Usage<'c> = (&'c str, Vec<Type>);
pub(super) type Checked<T = Typed> = Result<T, Box<Flaw>>;

impl<'c> Checker<'c> {
    pub(crate) fn new(
        arena: &'c mut ArenaWriter,
        flaws: &'c mut Vec<Flaw>,
        names: &'c Names<'c>,
        file: &'c Item,
    ) -> Self {
        let (variables, applied, applying, span) = Default::default();
        Self {
            arena,
            flaws,
            names,
            file,
            variables,
            applied,
            applying,
            contract: None,
            reads: Reads::default(),
            is_in_key: false,
            span,
            depth: 0,
        }
    }

    /// Checks the expression in `item`. A fault is noted, and then the result is never evaluated.
    pub(crate) fn expression(&mut self, item: &Item, wanted: Type) -> At {
        let checked = self.part(item, None, |checker, expr| checker.expect(expr, wanted));
        self.noted(checked).at
    }

    /// Checks an exception's condition on `rule`, among the names of the layer's own policy.
    pub(crate) fn condition_in_policy(&mut self, item: &Item, rule: &str) -> At {
        let mut inner = Checker::new(self.arena, self.flaws, self.names, self.names.policy);
        inner.variables.clone_from(&self.variables);
        inner.contract = self.contract;
        let checked = inner.part(item, None, |checker, expr| checker.expect(expr, Type::BOOL));
        self.reads.add(inner.reads);
        self.noted(checked.map_err(|flaw| flaw.on_rule(rule).into())).at
    }

    /// Checks a pre-condition's path.
    pub(crate) fn path(&mut self, item: &Item) -> At {
        let checked = self.part(item, None, |checker, expr| match expr.form {
            Form::Member(..) | Form::Index(_) => checker.check(expr),
            _ => checker.refuse(&expr.bytes, "expected a dotted path such as tool.input.amount"),
        });
        self.noted(checked).at
    }

    /// Checks `NAME in LIST`, and keeps the variable until [`Self::unbind`].
    pub(crate) fn bind(&mut self, item: &Item) -> At {
        let mut variable = (String::new(), Type::ANY);
        let checked = self.part(item, None, |checker, expr| {
            if let Form::Binary(Operator::In, sides) = &expr.form
                && let [Expr { form: Form::Name(name), .. }, list] = &**sides
            {
                variable.0 = (*name).to_owned();
                let (list, element) = checker.elements(list)?;
                variable.1 = element;
                return Ok(list);
            }
            let flaw = checker.flaw(&expr.bytes, "expected `NAME in LIST`");
            Err(flaw.help("as in `target in tool.writes`").into())
        });
        self.variables.push(variable);
        self.noted(checked).at
    }

    pub(crate) fn unbind(&mut self) {
        self.variables.clear();
    }

    /// Checks a text in which `{expressions}` are filled in, and gives its parts.
    pub(crate) fn template(&mut self, item: &Item) -> Seq {
        let text = item.as_text().unwrap_or_default();
        let (mut parts, mut plain, mut at) = (Vec::new(), String::new(), 0);
        while let Some(next) = text[at..].chars().next() {
            if next != '{' || text[at..].starts_with("{{") {
                plain.push(next);
                at += next.len_utf8()
                    + usize::from(text[at..].starts_with("{{") || text[at..].starts_with("}}"));
                continue;
            }
            let Some(end) = text[at..].find('}').map(|length| at + length) else {
                let flaw = Flaw::error(item.span, "this brace is not closed").within(at..at + 1);
                self.flaws.push(flaw.help("a plain brace is written `{{`"));
                break;
            };
            parts.push(self.arena.add(&Node::Text(std::mem::take(&mut plain).into())));
            let checked = self.part(item, Some(at + 1..end), Self::check);
            parts.push(self.noted(checked).at);
            at = end + 1;
        }
        parts.extend((!plain.is_empty()).then(|| self.arena.add(&Node::Text(plain.into()))));
        self.arena.seq(&parts)
    }

    /// Parses a part of the string in `item`, or all of it, and hands it to `check`.
    pub(super) fn part(
        &mut self,
        item: &Item,
        part: Option<Range<usize>>,
        check: impl FnOnce(&mut Self, &Expr<'_>) -> Checked,
    ) -> Checked {
        let text = item.as_text().unwrap_or_default();
        let expr = parse::parse(text, part.unwrap_or(0..text.len())).map_err(|error| {
            let SyntaxError { bytes, message, help } = error;
            help.into_iter().fold(Flaw::error(item.span, message).within(bytes), Flaw::help)
        })?;
        let outer = std::mem::replace(&mut self.span, item.span);
        let checked = check(self, &expr);
        self.span = outer;
        checked
    }

    pub(super) fn noted(&mut self, checked: Checked) -> Typed {
        checked.unwrap_or_else(|flaw| {
            self.flaws.push(*flaw);
            self.emit(&Node::Null, Type::ANY)
        })
    }

    pub(super) fn check(&mut self, expr: &Expr<'_>) -> Checked {
        if self.arena.is_full() {
            return Err(Flaw::error(self.span, "the policy is too large to compile").into());
        }
        if self.depth == MAX_DEPTH {
            return self.refuse(&expr.bytes, "definitions nest too deeply here");
        }
        self.depth += 1;
        let checked = self.check_form(expr);
        self.depth -= 1;
        checked
    }

    fn check_form(&mut self, expr: &Expr<'_>) -> Checked {
        let (node, ty) = match &expr.form {
            Form::Null => return Ok(self.literal(&Node::Null, Type::of(Kind::Nothing))),
            Form::Bool(truth) => return Ok(self.literal(&Node::Bool(*truth), Type::BOOL)),
            Form::Int(number) => return Ok(self.literal(&Node::Int(*number), Type::NUMBER)),
            Form::Float(number) => return Ok(self.literal(&Node::Float(*number), Type::NUMBER)),
            Form::Text(text) => return Ok(self.literal(&Node::Text((**text).into()), Type::TEXT)),
            Form::List(items) => return self.all(items).map(|items| self.list(items)),
            Form::Name(_) | Form::Member(..) | Form::Index(_) => return self.reference(expr),
            Form::Call(name, args) => return self.call(name, args),
            Form::Not(operand) => (Node::Not(self.expect(operand, Type::BOOL)?.at), Type::BOOL),
            Form::Negate(operand) => {
                (Node::Negate(self.expect(operand, Type::NUMBER)?.at), Type::NUMBER)
            }
            Form::And(all) => (Node::And(self.conditions(all)?), Type::BOOL),
            Form::Or(all) => (Node::Or(self.conditions(all)?), Type::BOOL),
            Form::Binary(operator, sides) => return self.binary(*operator, sides, &expr.bytes),
            Form::Choice(parts) => {
                let condition = self.expect(&parts[0], Type::BOOL)?;
                let (then, otherwise) = (self.check(&parts[1])?, self.check(&parts[2])?);
                (Node::Choice(condition.at, then.at, otherwise.at), then.ty.or(otherwise.ty))
            }
        };
        Ok(self.emit(&node, ty))
    }

    fn binary(
        &mut self,
        operator: Operator,
        [left, right]: &[Expr<'_>; 2],
        bytes: &Range<usize>,
    ) -> Checked {
        if operator == Operator::In
            && let Some(membership) = self.membership(left, right)
        {
            return membership;
        }
        let (left, right) = (self.check(left)?, self.check(right)?);
        let Some(ty) = Type::of_binary(operator, left.ty, right.ty) else {
            let message = format!("`{}` cannot take {} and {}", operator.sign(), left.ty, right.ty);
            let flaw = self.flaw(bytes, message);
            let seeks_part = operator == Operator::In && right.ty == Type::TEXT;
            let help = "look for a part with `text.contains(part)`";
            return Err(Box::new(if seeks_part { flaw.help(help) } else { flaw }));
        };
        let node = match operator {
            Operator::Equal if let Some(text) = right.text() => Node::IsText(left.at, text.into()),
            Operator::In if let Some(texts) = &right.texts => {
                Node::IsAmong(left.at, Texts::to_search(texts).into())
            }
            Operator::Add
                if let (Some(first), Some(rest)) = (&left.texts, &right.texts)
                    && first.len() + rest.len() <= MAX_JOINED =>
            {
                return Ok(self.texts([&**first, rest].concat(), ty));
            }
            _ => Node::Binary(operator, left.at, right.at),
        };
        Ok(self.emit(&node, ty))
    }

    pub(super) fn comprehension(
        &mut self,
        kind: Macro,
        list: &Expr<'_>,
        name: &str,
        body: &Expr<'_>,
    ) -> Checked {
        let (list, element) = self.elements(list)?;
        self.variables.push((name.to_owned(), element));
        let body = self.expect(body, if kind == Macro::Map { Type::ANY } else { Type::BOOL });
        self.variables.pop();
        let body = body?;
        let ty = match kind {
            Macro::Map => body.ty.list(),
            Macro::Filter => element.list(),
            Macro::Exists | Macro::All | Macro::ExistsOne => Type::BOOL,
        };
        Ok(self.emit(&Node::Each(kind, list.at, body.at), ty))
    }

    fn elements(&mut self, expr: &Expr<'_>) -> Checked<(Typed, Type)> {
        let list = self.check(expr)?;
        let no_list =
            || self.flaw(&expr.bytes, format!("expected a list, but this is {}", list.ty));
        let element = list.ty.element().ok_or_else(no_list)?;
        Ok((list, element))
    }

    pub(super) fn expect(&mut self, expr: &Expr<'_>, wanted: Type) -> Checked {
        let typed = self.check(expr)?;
        if wanted.admits(typed.ty) {
            return Ok(typed);
        }
        self.refuse(&expr.bytes, format!("expected {wanted}, but this is {}", typed.ty))
    }

    fn conditions(&mut self, exprs: &[Expr<'_>]) -> Checked<Seq> {
        let all: Checked<Vec<_>> = exprs.iter().map(|expr| self.expect(expr, Type::BOOL)).collect();
        Ok(self.seq(&all?))
    }

    pub(super) fn all(&mut self, exprs: &[Expr<'_>]) -> Checked<Vec<Typed>> {
        exprs.iter().map(|expr| self.check(expr)).collect()
    }

    pub(super) fn list(&mut self, items: Vec<Typed>) -> Typed {
        let ty = items.iter().map(|item| item.ty).fold(Type::of(Kind::Nothing), Type::or).list();
        let texts: Option<Vec<_>> = items.iter().map(|item| item.constant.as_deref()).collect();
        let constant = texts.map(|texts| texts.concat());
        let is_texts = !items.is_empty() && items.iter().all(|item| item.text().is_some());
        if let Some(texts) = constant.clone().filter(|_| is_texts) {
            return Typed { constant, ..self.texts(texts, ty) };
        }
        let list = Node::List(self.seq(&items));
        let list = self.emit(&list, ty);
        if constant.is_none() {
            return list;
        }
        Typed { constant, ..self.emit(&Node::Once(list.at), ty) }
    }

    fn texts(&mut self, texts: Vec<String>, ty: Type) -> Typed {
        let list = self.arena.add(&Node::Texts(Texts::list(&texts).into()));
        Typed { texts: Some(texts.into()), ..self.emit(&Node::Once(list), ty) }
    }

    pub(super) fn literal(&mut self, node: &Node, ty: Type) -> Typed {
        let texts = if let Node::Text(text) = node { vec![text.to_string()] } else { Vec::new() };
        Typed { constant: Some(texts), ..self.emit(node, ty) }
    }

    pub(super) fn emit(&mut self, node: &Node, ty: Type) -> Typed {
        Typed { at: self.arena.add(node), ty, constant: None, texts: None }
    }

    pub(super) fn seq(&mut self, items: &[Typed]) -> Seq {
        self.arena.seq(&items.iter().map(|item| item.at).collect::<Vec<_>>())
    }

    pub(super) fn refuse<T>(&self, bytes: &Range<usize>, message: impl Into<String>) -> Checked<T> {
        Err(self.flaw(bytes, message).into())
    }

    pub(super) fn flaw(&self, bytes: &Range<usize>, message: impl Into<String>) -> Flaw {
        Flaw::error(self.span, message).within(bytes.clone())
    }
}
