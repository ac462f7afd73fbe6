//! The cases that a call names by an argument, such as a customer's id.

use serde_json::Value as Json;
use tallygate_core::spelling::folds_to;

use super::Scope;
use super::keyed::spelt;
use crate::expr::{Stop, Value};

/// The longest name that a folder can have on common disks.
const MAX_ID_BYTES: usize = 255;
const MAX_NAMED: usize = 100;

impl<'a> Scope<'a> {
    /// Each id that the call gives, or why what stands in its place is none.
    pub(super) fn named_ids(&mut self) -> Vec<Result<String, Stop>> {
        let mut ids = Vec::new();
        for path in self.unit.cases.iter().flat_map(|layout| &layout.id_paths) {
            let explained = |stop| match stop {
                Stop::Failed(cause) => Stop::Failed(format!("`{path}` names no case: {cause}")),
                unknown => unknown,
            };
            match self.values_at(path) {
                Ok(values) => ids.extend(values.into_iter().map(|it| id_of(it).map_err(explained))),
                Err(stop) => ids.push(Err(explained(stop))),
            }
        }
        if ids.len() > MAX_NAMED {
            ids.truncate(MAX_NAMED);
            ids.push(Err(Stop::Failed(format!("a call can name at most {MAX_NAMED} cases"))));
        }
        ids
    }

    /// As in a route, names match in any letter case, and a dot leads into each object of a list.
    fn values_at(&mut self, path: &'a str) -> Result<Vec<&'a Json>, Stop> {
        let (call, argument) = (self.call, path.strip_prefix("tool.input."));
        let mut names = argument.or(path.strip_prefix("platform.")).unwrap_or_default().split('.');
        let first = names.next().unwrap_or_default();
        let mut values = Vec::new();
        if argument.is_some() {
            let given = call.input.as_object().into_iter().flat_map(|fields| fields.keys());
            let given =
                given.chain(&call.withheld).filter(|it| *it != first && folds_to(it, first));
            for name in given.map(String::as_str).chain([first]) {
                values.extend(self.input_field(name)?);
            }
        } else {
            values.extend(call.platform.get(first));
        }
        for name in names {
            let owners = std::mem::take(&mut values);
            for owner in elements(owners) {
                let fields = owner.as_object().ok_or_else(|| Value::from(owner).is_not("a map"))?;
                values.extend(fields.iter().filter(|(it, _)| folds_to(it, name)).map(|(_, it)| it));
            }
        }
        Ok(elements(values).collect())
    }
}

/// A list stands for its elements, and null for nothing.
fn elements(values: Vec<&Json>) -> impl Iterator<Item = &Json> {
    let given = values.into_iter().filter(|value| !value.is_null());
    given.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
}

/// The model chose this text, so it must be one folder's name and the only way to write that.
fn id_of(value: &Json) -> Result<String, Stop> {
    let id = match (value.as_u64(), Value::from(value)) {
        (Some(whole), _) => whole.to_string(),
        (_, value @ (Value::Text(_) | Value::Int(_) | Value::Float(_))) => spelt(&value)?,
        (_, other) => return Err(other.is_not("text or a number")),
    };
    let fault = match () {
        () if id.len() > MAX_ID_BYTES => "it is longer than 255 bytes",
        () if id.contains(['/', '\\']) || id == "." || id == ".." => "it is a path",
        () if id.trim() != id => "it starts or ends with a space",
        () if id.contains(char::is_control) => "it holds a control character",
        () => return Ok(id),
    };
    Err(Stop::Failed(fault.into()))
}
