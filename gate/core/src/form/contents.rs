//! Which parts of a call's input are the contents of files, and so stay out of receipts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{Form, Place, Role, items};
use crate::patch;

/// How much of an argument is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withholding {
    Whole,
    /// All of a patch but the lines that name its files.
    AllButOutline,
}

impl<'a> Form<'a> {
    /// Whether the effects are worked out from what lies at or inside `place`.
    pub fn needs(&self, place: &[&str]) -> bool {
        let mut needed = self.arguments.iter().filter(|it| it.key.role.shapes_effects());
        needed.any(|argument| argument.place.starts_with(place))
    }

    /// Whether a policy's own route has receipts leave out the argument of this name.
    pub fn is_told_to_withhold(&self, name: &str) -> bool {
        self.keys.iter().any(|it| it.is_from_policy && it.role.holds_content() && it.name == name)
    }

    /// The places that hold contents. The empty place stands for an input that has no fields.
    pub fn contents(&self) -> BTreeMap<Place<'a>, Withholding> {
        let mut search = Search::new(self);
        // A tool that writes may call its content anything, so all text without a meaning counts.
        let is_content_named = self.keys(Role::Content).any(|key| key.is_from_policy);
        let all_text = self.family == "file_write" || (search.writes && !is_content_named);
        match &self.call.input {
            Value::Object(fields) => search.visit(fields, &[], all_text),
            input if is_patch(input) => return [(Vec::new(), Withholding::AllButOutline)].into(),
            input if all_text && holds_text(input) => {
                return [(Vec::new(), Withholding::Whole)].into();
            }
            _ => {}
        }
        search.found
    }

    /// Keeps a policy's route from reading as a path or a command what `other` knows to be contents,
    /// since the effects would carry that text into the receipt.
    pub fn keep_off_contents_of(&mut self, other: &Form<'_>) {
        if !self.keys.iter().any(|key| key.is_from_policy) {
            return;
        }
        let contents = other.contents();
        let off_limits = self.arguments.extract_if(.., |it| {
            let mut places = (1..=it.place.len()).map(|length| &it.place[..length]);
            // Of a patch only the outline is read.
            it.key.role.shapes_effects()
                && it.key.role != Role::Patch
                && places.any(|place| contents.contains_key(place))
        });
        self.unreadable.extend(off_limits.map(|argument| argument.key.name));
    }
}

struct Search<'f, 'a> {
    form: &'f Form<'a>,
    writes: bool,
    /// The places that the effects are worked out from, and all that enclose them.
    needed: BTreeSet<&'f [&'a str]>,
    /// The places that a policy's own route calls contents.
    declared: BTreeSet<&'f [&'a str]>,
    found: BTreeMap<Place<'a>, Withholding>,
}

impl<'f, 'a> Search<'f, 'a> {
    fn new(form: &'f Form<'a>) -> Self {
        let (needed, declared, found) = Default::default();
        let mut search = Self { form, writes: false, needed, declared, found };
        for argument in &form.arguments {
            let (role, place) = (argument.key.role, argument.place.as_slice());
            search.writes |= role.writes_files();
            if role.shapes_effects() {
                search.needed.extend((1..=place.len()).map(|length| &place[..length]));
            } else if role.holds_content() && argument.key.is_from_policy {
                search.declared.insert(place);
            }
            if role == Role::Patch && argument.value.is_string() {
                search.found.insert(place.to_vec(), Withholding::AllButOutline);
            }
        }
        search
    }

    fn visit(&mut self, fields: &'a Map<String, Value>, outer: &[&'a str], all_text: bool) {
        let is_of_a_file = self.writes || self.names_a_file(fields);
        for (name, value) in fields {
            let place = [outer, &[name.as_str()]].concat();
            let is_needed = self.needed.contains(place.as_slice());
            let is_content = self.declared.contains(place.as_slice())
                || self.is_name_of_content(name, is_of_a_file)
                || (all_text && holds_text(value) && !self.is_path(name, value));
            if !is_needed && !all_text && is_patch(value) {
                self.found.insert(place, Withholding::AllButOutline);
            } else if !is_needed && is_content && !self.lists_files(value) {
                self.found.insert(place, Withholding::Whole);
            } else {
                for inner in items(value).iter().filter_map(Value::as_object) {
                    self.visit(inner, &place, is_content);
                }
            }
        }
    }

    fn is_name_of_content(&self, name: &str, is_of_a_file: bool) -> bool {
        let mut keys = self.form.keys.iter().filter(|key| key.name == name);
        keys.any(|key| match key.role {
            Role::Content | Role::WithholdBesidePath => is_of_a_file,
            role => role.holds_content(),
        })
    }

    fn is_path(&self, name: &str, value: &Value) -> bool {
        value.is_string() && self.form.keys(Role::Path).any(|key| key.name == name)
    }

    fn names_a_file(&self, fields: &Map<String, Value>) -> bool {
        fields.iter().any(|(name, value)| self.is_path(name, value))
    }

    /// Of a list of files, the paths are worth keeping.
    fn lists_files(&self, value: &Value) -> bool {
        let is_file = |item: &Value| item.as_object().is_some_and(|it| self.names_a_file(it));
        value.as_array().is_some_and(|list| !list.is_empty() && list.iter().all(is_file))
    }
}

fn holds_text(value: &Value) -> bool {
    !items(value).iter().all(|item| item.is_null() || item.is_boolean() || item.is_number())
}

fn is_patch(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().starts_with(patch::BEGIN))
}
