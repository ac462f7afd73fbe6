//! Finds what the paths in an expression stand for.

use std::ops::Range;

use super::check::{Checked, Checker, Typed};
use super::node::{Node, Operator};
use super::parse::{Expr, Form};
use super::types::{Kind, Type};
use super::value::Value;
use crate::document::{Data, Item};
use crate::keyed::Measure;
use crate::library::{self, Entry, EntryId, Role};
use crate::problem::{Flaw, closest};

/// What every host may say in `platform`. A calling service adds names of its own.
const PLATFORM: [&str; 4] = ["host", "permission_mode", "model", "subagent"];

/// Where a path has got to. Only some places are values.
enum Place<'c> {
    Value(Typed),
    /// A variable, by its position among those that are in scope.
    Variable(usize),
    /// A namespace or a part of one, such as `session.totals`.
    Space(String),
    /// A field of the library, with the name that stands for its `*`.
    Field(EntryId, &'static Entry, Vec<Typed>),
    /// `totals` or `rates`.
    Keyed(Measure),
    /// Something that the policy says, with its path. A table that it lacks is empty.
    Said(Option<&'c Item>, String),
}

impl<'c> Checker<'c> {
    pub(super) fn reference(&mut self, expr: &Expr<'_>) -> Checked {
        let place = self.place(expr)?;
        self.value_at(place, &expr.bytes)
    }

    /// Checks `has(OWNER.NAME)`.
    pub(super) fn has(&mut self, expr: &Expr<'_>) -> Checked {
        let Some((owner, name, bytes)) = step_of(expr) else {
            return self.refuse(&expr.bytes, "`has` takes a path such as tool.input.amount");
        };
        let node = match self.place(owner)? {
            Place::Field(_, field, _) if field.name == "tool.input" => Node::HasInput(name.into()),
            Place::Said(item, _) => Node::Bool(item.is_some_and(|item| item.get(name).is_some())),
            Place::Keyed(measure) => {
                let sum = self.read_keyed(measure, name, bytes)?;
                Node::Binary(Operator::Unequal, sum.at, self.arena.add(&Node::Int(0)))
            }
            space @ Place::Space(_) => match self.step(space, name, bytes)? {
                Place::Field(id, field, args) if field.role == Role::Keyed => {
                    return self.is_set(id, field, &args);
                }
                Place::Field(id, field, _) if field.name.starts_with(library::HINTS) => {
                    let asks_if_given = self.literal(&Node::Bool(true), Type::BOOL);
                    return Ok(self.native(id, field, &[asks_if_given]));
                }
                Place::Field(id, field, args) => Node::Present(self.native(id, field, &args).at),
                _ => Node::Bool(true),
            },
            place => {
                let owner = self.value_at(place, &owner.bytes)?;
                match owner.ty {
                    ty if ty.is_open() || ty == Type::MAP => Node::HasMember(owner.at, name.into()),
                    _ => Node::Present(self.member(&owner, name, bytes)?.at),
                }
            }
        };
        Ok(self.emit(&node, Type::BOOL))
    }

    /// Checks `NAME in session.marks` and its like, if that is what this is.
    pub(super) fn membership(&mut self, name: &Expr<'_>, space: &Expr<'_>) -> Option<Checked> {
        let Form::Member(owner, _) = &space.form else { return None };
        matches!(owner.form, Form::Name(_)).then_some(())?;
        let Ok(Place::Space(path)) = self.place(space) else { return None };
        let (id, field) = library::field_of(&path, "*")?;
        Some(self.key(&path, name).and_then(|key| self.is_set(id, field, &[key])))
    }

    /// Whether a mark is set, or a count is not zero.
    fn is_set(&mut self, id: EntryId, field: &Entry, args: &[Typed]) -> Checked {
        let value = self.native(id, field, args);
        let zero = self.arena.add(&Node::Int(0));
        let differs = Node::Binary(Operator::Unequal, value.at, zero);
        Ok(if value.ty == Type::BOOL { value } else { self.emit(&differs, Type::BOOL) })
    }

    fn place(&mut self, expr: &Expr<'_>) -> Checked<Place<'c>> {
        if let Some((owner, name, bytes)) = step_of(expr) {
            let owner = self.place(owner)?;
            return self.step(owner, name, bytes);
        }
        match &expr.form {
            Form::Name(name) => self.root(name, &expr.bytes),
            Form::Index(parts) => self.index(&parts[0], &parts[1]),
            _ => self.check(expr).map(Place::Value),
        }
    }

    fn root(&mut self, name: &str, bytes: &Range<usize>) -> Checked<Place<'c>> {
        if let Some(index) = self.variables.iter().rposition(|(variable, _)| variable == name) {
            return Ok(Place::Variable(index));
        }
        if let Some(applied) = self.apply(name, &[], bytes) {
            return applied.map(Place::Value);
        }
        if let Some(measure) = Measure::ALL.into_iter().find(|it| it.table() == name) {
            return Ok(Place::Keyed(measure));
        }
        self.reads.case |= name == "case";
        match name {
            "const" => Ok(Place::Said(self.file.get("constants"), name.into())),
            "settings" => Ok(Place::Space(name.into())),
            _ if library::NAMESPACES.contains(&name) => {
                Ok(self.field(name).unwrap_or(Place::Space(name.into())))
            }
            _ => {
                let variables = self.variables.iter().map(|(variable, _)| variable.as_str());
                let known =
                    variables.chain(self.defined()).chain(library::NAMESPACES).chain(["const"]);
                let known = known.chain(Measure::ALL.map(Measure::table));
                let words =
                    ["true", "false", "null"].into_iter().filter(|w| w.eq_ignore_ascii_case(name));
                let flaw = self.flaw(bytes, format!("unknown name `{name}`"));
                Err(flaw.suggest(name, known.chain(words)).into())
            }
        }
    }

    fn field(&self, path: &str) -> Option<Place<'c>> {
        let (id, field) =
            library::entries().find(|(_, entry)| entry.name == path && !entry.is_function())?;
        Some(Place::Field(id, field, Vec::new()))
    }

    fn step(&mut self, owner: Place<'c>, name: &str, bytes: &Range<usize>) -> Checked<Place<'c>> {
        match owner {
            Place::Space(space) => self.step_in_space(&space, name, bytes),
            Place::Keyed(measure) => self.read_keyed(measure, name, bytes).map(Place::Value),
            Place::Said(item, path) => match item.and_then(|item| item.get(name)) {
                Some(inner) => Ok(Place::Said(Some(inner), format!("{path}.{name}"))),
                None => {
                    let flaw = self.flaw(bytes, format!("unknown path `{path}.{name}`"));
                    let known = item.into_iter().flat_map(Item::entries).map(|(key, _)| key);
                    Err(flaw.help("the policy gives it no value").suggest(name, known).into())
                }
            },
            Place::Field(_, field, _) if field.name == "tool.input" => {
                Ok(Place::Value(self.emit(&Node::Input(name.into()), Type::ANY)))
            }
            place => {
                if let Place::Variable(index) = place
                    && let Some(field) = self.field_of_variable(index, name)
                {
                    return Ok(Place::Value(field));
                }
                if matches!(place, Place::Field(_, field, _) if field.name == "platform") {
                    self.doubt_platform(name, bytes);
                }
                let owner = self.value_at(place, bytes)?;
                self.member(&owner, name, bytes).map(Place::Value)
            }
        }
    }

    fn field_of_variable(&mut self, index: usize, name: &str) -> Option<Typed> {
        let ty = self.variables[index].1;
        let (Kind::Record(record), false) = (ty.kind, ty.is_list()) else { return None };
        let (id, field) =
            library::field_of(record, name).filter(|(_, field)| field.role == Role::Field)?;
        Some(self.emit(&Node::Field(id, index), field.gives))
    }

    fn step_in_space(
        &mut self,
        space: &str,
        name: &str,
        bytes: &Range<usize>,
    ) -> Checked<Place<'c>> {
        let path = format!("{space}.{name}");
        let tables = || library::tables().map(|key| key.name).filter(|_| space == "settings");
        if let Some((id, field)) = library::field_of(space, "*") {
            self.declared(space, name, bytes)?;
            return Ok(Place::Field(
                id,
                field,
                vec![self.literal(&Node::Text(name.into()), Type::TEXT)],
            ));
        }
        let cases = self.names.policy.get("cases");
        if ["case.folder", "case.markers"].contains(&&*path)
            && cases.is_some_and(|it| it.get("root").is_none())
        {
            let flaw =
                self.flaw(bytes, format!("there is no `{path}`, since cases have no folder"));
            return Err(flaw.help("say where they lie with `root` under [cases]").into());
        }
        if path == "mandate.limits" {
            return Ok(Place::Said(self.names.policy.at(&path), path));
        }
        if tables().any(|table| table == name) {
            return Ok(Place::Said(self.names.policy.get(name), path));
        }
        if let Some(field) = self.field(&path) {
            return Ok(field);
        }
        if library::names_in(&path).next().is_some() {
            return Ok(Place::Space(path));
        }
        let known = library::names_in(space).chain(tables());
        Err(self.flaw(bytes, format!("unknown path `{path}`")).suggest(name, known).into())
    }

    fn declared(&self, space: &str, name: &str, bytes: &Range<usize>) -> Checked<()> {
        match self.names.declared.get(space) {
            Some(known) if !known.contains(name) => {
                let flaw = self.flaw(bytes, format!("unknown path `{space}.{name}`"));
                if let Some(keyed) = self.names.keyed.iter().find(|it| it.name == name) {
                    return Err(flaw.help(keyed.how_it_is_read()).into());
                }
                Err(flaw.help("no contract of this policy declares it").suggest(name, known).into())
            }
            _ => Ok(()),
        }
    }

    fn doubt_platform(&mut self, name: &str, bytes: &Range<usize>) {
        if let Some(meant) = closest(name, &PLATFORM).filter(|meant| *meant != name) {
            let flaw = Flaw::warning(self.span, format!("no host sets `platform.{name}`"));
            self.flaws.push(flaw.within(bytes.clone()).suggest(name, [meant]));
        }
    }

    fn member(&mut self, owner: &Typed, name: &str, bytes: &Range<usize>) -> Checked {
        let plain = Node::Member(owner.at, name.into());
        let flaw = || self.flaw(bytes, format!("{} has no field `{name}`", owner.ty));
        match owner.ty.kind {
            _ if owner.ty.is_list() => {
                Err(flaw().help("go through a list with exists, all, filter or map").into())
            }
            Kind::Any | Kind::Nothing | Kind::Map => Ok(self.emit(&plain, Type::ANY)),
            Kind::Record(record) => match library::field_of(record, name) {
                Some((_, field)) if field.role == Role::Member => {
                    Ok(self.emit(&plain, field.gives))
                }
                Some((id, field)) => Ok(self.native(id, field, std::slice::from_ref(owner))),
                None => Err(flaw().suggest(name, library::names_in(record)).into()),
            },
            _ => Err(flaw().into()),
        }
    }

    fn index(&mut self, owner: &Expr<'_>, index: &Expr<'_>) -> Checked<Place<'c>> {
        let place = self.place(owner)?;
        if let Place::Space(path) = &place
            && let Some((id, field)) = library::field_of(path, "*")
        {
            return Ok(Place::Field(id, field, vec![self.key(path, index)?]));
        }
        let list = self.value_at(place, &owner.bytes)?;
        let (key, ty) = match list.ty.element() {
            Some(element) if list.ty.is_list() => (Type::NUMBER, element),
            Some(key) => (key, Type::ANY),
            None => return self.refuse(&owner.bytes, format!("{} has no elements", list.ty)),
        };
        let index = self.expect(index, key)?;
        Ok(Place::Value(self.emit(&Node::Index(list.at, index.at), ty)))
    }

    fn key(&mut self, space: &str, key: &Expr<'_>) -> Checked {
        if let Form::Text(name) = &key.form {
            self.declared(space, name, &key.bytes)?;
        }
        self.expect(key, Type::TEXT)
    }

    fn value_at(&mut self, place: Place<'c>, bytes: &Range<usize>) -> Checked {
        match place {
            Place::Value(value) => Ok(value),
            Place::Variable(index) => {
                Ok(self.emit(&Node::Variable(index), self.variables[index].1))
            }
            Place::Said(Some(item), _) => Ok(self.said(item)),
            Place::Said(None, _) => Ok(self.literal(&Node::Json("{}".into()), Type::MAP)),
            Place::Field(id, field, args) => {
                let value = self.native(id, field, &args);
                Ok(match field.role {
                    Role::Optional => {
                        self.emit(&Node::Needed(value.at, field.name.into()), value.ty)
                    }
                    Role::Field if value.ty.is_list() => self.emit(&Node::Once(value.at), value.ty),
                    _ => value,
                })
            }
            Place::Keyed(measure) => self.value_at(Place::Space(measure.table().into()), bytes),
            Place::Space(path) => {
                let example =
                    library::names_in(&path).next().filter(|name| *name != "*").unwrap_or("NAME");
                let flaw = self.flaw(bytes, format!("`{path}` is not a value"));
                Err(flaw.help(format!("name something in it, as in `{path}.{example}`")).into())
            }
        }
    }

    fn said(&mut self, item: &Item) -> Typed {
        match &item.data {
            Data::Bool(truth) => self.literal(&Node::Bool(*truth), Type::BOOL),
            Data::Int(number) => match Value::of_whole(*number) {
                Value::Float(number) => self.literal(&Node::Float(number), Type::NUMBER),
                _ => self.literal(&Node::Int(*number), Type::NUMBER),
            },
            Data::Float(number) => self.literal(&Node::Float(*number), Type::NUMBER),
            Data::Text(text) => self.literal(&Node::Text(text.as_str().into()), Type::TEXT),
            Data::List(items) => {
                let items = items.iter().map(|item| self.said(item)).collect();
                self.list(items)
            }
            Data::Table(_) => {
                let table = self.arena.add(&Node::Json(item.to_json().to_string().into()));
                self.literal(&Node::Once(table), Type::MAP)
            }
        }
    }
}

/// The parts of `OWNER.NAME` or `OWNER["NAME"]`.
fn step_of<'e, 't>(expr: &'e Expr<'t>) -> Option<(&'e Expr<'t>, &'e str, &'e Range<usize>)> {
    match &expr.form {
        Form::Member(owner, (name, bytes)) => Some((owner, name, bytes)),
        Form::Index(parts) => match &parts[1].form {
            Form::Text(name) => Some((&parts[0], name, &parts[1].bytes)),
            _ => None,
        },
        _ => None,
    }
}
