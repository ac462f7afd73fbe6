//! A call's key for a total or a rate, and what earlier calls have added under it.

use serde_json::Value as Json;
use tallygate_core::Layer;
use tallygate_core::keyed::{Lookup, Share, key_of};

use super::Scope;
use super::scope::STEPS_PER_QUESTION;
use crate::arena::At;
use crate::expr::{EXACT, Node, Outcome, Stop, Value};
use crate::keyed::Keyed;

impl<'a> Scope<'a> {
    pub(crate) fn read_keyed(&mut self, keyed: Keyed<'_>) -> Outcome<'a> {
        let Share { name, key, seconds, .. } = self.share(keyed)?;
        self.spend(STEPS_PER_QUESTION)?;
        Ok(self.totals.read(self.facts, &name, Lookup { key: &key, seconds })?.into())
    }

    /// A share of nothing under this call's key.
    pub(super) fn share(&mut self, keyed: Keyed<'_>) -> Result<Share, Stop> {
        let Keyed { measure, name, by, seconds } = keyed;
        let mut parts = self.naming(|scope| scope.key_parts(by)).map_err(|stop| match stop {
            Stop::Failed(cause) => {
                Stop::Failed(format!("`{}.{name}` has no key: {cause}", measure.table()))
            }
            unknown => unknown,
        })?;
        // Every cloned repository is the same layer, and none may move another's sums.
        if self.unit.layer == Layer::Project {
            parts.push(self.workspace()?.project.clone());
        }
        let name = keyed.name_in(self.unit);
        Ok(Share { key: key_of(&name, &parts), name, seconds, ..Share::default() })
    }

    /// The texts that a value comes to as a key: its own, or those of a list's elements.
    fn key_parts(&mut self, at: At) -> Result<Vec<String>, Stop> {
        match self.exact(at)? {
            Value::List(parts) if parts.is_empty() => Err(Stop::Failed("it is empty".into())),
            Value::List(parts) => parts.iter().map(spelt).collect(),
            part => Ok(vec![spelt(&part)?]),
        }
    }

    /// As [`Self::eval`], but a whole number of the call that no [`Value`] can hold comes as text.
    fn exact(&mut self, at: At) -> Outcome<'a> {
        let whole = |json: Option<&Json>| Some(json?.as_u64()?.to_string().into());
        let exact = match *self.policy.node(at)? {
            Node::Once(inner) => return self.exact(inner),
            Node::Apply(body, args) if args.is_empty() => {
                return self.in_new_frame(&[], |scope| scope.exact(body));
            }
            Node::List(parts) => {
                let parts = self.arena.positions(parts).map(|part| self.exact(part));
                return Ok(Value::List(parts.collect::<Result<_, _>>()?));
            }
            Node::Input(ref name) => whole(self.input_field(name)?),
            Node::Member(owner, ref name) => match self.exact(owner)? {
                Value::Map(fields) if !fields.contains_key(&**name) => {
                    let path = self.path_of(at).unwrap_or_else(|| name.to_string());
                    return Err(Stop::Failed(format!("`{path}` is missing")));
                }
                Value::Map(fields) => whole(fields.get(&**name)),
                _ => None,
            },
            _ => None,
        };
        exact.map_or_else(|| self.eval(at), Ok)
    }

    /// The path that an expression is, such as `platform.tenant`.
    fn path_of(&self, at: At) -> Option<String> {
        match self.arena.get(at).ok()? {
            Node::Member(owner, name) => Some(format!("{}.{name}", self.path_of(owner)?)),
            Node::Input(name) => Some(format!("tool.input.{name}")),
            Node::Native(field, args) if args.is_empty() => Some(field.get().ok()?.name.into()),
            _ => None,
        }
    }
}

/// 42, 42.0 and "42" are spelt alike.
pub(super) fn spelt(part: &Value<'_>) -> Result<String, Stop> {
    match part {
        Value::Text(text) if text.trim().is_empty() => Err(Stop::Failed("it is empty".into())),
        Value::Float(number) if number.abs() >= EXACT as f64 => {
            Err(Stop::Failed("so large a number is not exact, and must come as text".into()))
        }
        // Adding zero takes the sign off a negative zero.
        Value::Float(number) => Ok((number + 0.0).to_string()),
        Value::Text(_) | Value::Int(_) | Value::Bool(_) => Ok(part.to_string()),
        other => Err(other.is_not("text, a number or a bool")),
    }
}
