//! The normal form of a call: its arguments by what they mean, whatever its tool calls them.
//!
//! The names come from the tool's route. Whoever reads a call asks its [`Form`] for a [`Role`].

mod change;
mod contents;
mod key;
mod shown;
mod template;

use std::borrow::Cow;

pub use change::Change;
pub use contents::Withholding;
pub use key::{Role, Roles, RouteKey};
use serde_json::Value;
pub use template::template_arguments;

use crate::spelling::folds_to;
use crate::{Call, patch};

/// Where an argument lies: a field of the input, then the names inside it. Lists are passed through.
pub type Place<'a> = Vec<&'a str>;

/// A call as one route reads it.
#[derive(Clone, Debug)]
pub struct Form<'a> {
    pub call: &'a Call,
    /// Empty if the tool has no route.
    pub family: &'a str,
    keys: Vec<RouteKey<'a>>,
    roles: Roles,
    arguments: Vec<Argument<'a>>,
    unreadable: Vec<&'a str>,
}

#[derive(Clone, Debug)]
struct Argument<'a> {
    key: RouteKey<'a>,
    place: Place<'a>,
    value: &'a Value,
}

impl<'a> Form<'a> {
    pub fn new(call: &'a Call, family: &'a str, keys: Vec<RouteKey<'a>>) -> Self {
        let roles = Roles::of(&keys);
        let mut form =
            Self { call, family, keys, roles, arguments: Vec::new(), unreadable: Vec::new() };
        let takes_paths =
            form.keys.iter().any(|it| it.role.changes_files() && it.role != Role::Patch);
        // Some names only help to find contents, which most readers of a form never ask for.
        let is_hint = |role| matches!(role, Role::Path | Role::WithholdBesidePath);
        // Most usual names are absent, as their first letter shows.
        let initial = |name: &str| 1_u64 << (name.bytes().next().unwrap_or(b'.') % 64);
        let fields = call.input.as_object().into_iter().flat_map(|fields| fields.keys());
        let initials = fields.fold(0, |initials, field| initials | initial(field));
        let may_be_given =
            |key: &&RouteKey<'_>| key.is_from_policy || initials & initial(key.name) != 0;
        let keys = form.keys.iter().filter(may_be_given);
        for key in keys.filter(|key| !key.role.is_setting() && !is_hint(key.role)) {
            let mut found = Vec::new();
            find(*key, key.name, &call.input, &[], &mut found);
            if key.role == Role::Patch && !key.is_from_policy {
                // The usual names of a patch mean other things to a tool that also takes a path.
                let is_patch = |text: &str| !takes_paths || text.contains(patch::BEGIN);
                found.retain(|argument| argument.value.as_str().is_some_and(is_patch));
            }
            if key.is_from_policy && key.role.shapes_effects() && key.role != Role::When {
                let is_lost = found.is_empty() && call.withholds(key.field());
                if is_lost || !found.iter().all(Argument::fits_its_role) {
                    form.unreadable.push(key.name);
                }
                // It may hold contents as well as paths.
                let misplaced = found.iter_mut().filter(|argument| !argument.is_at_its_name());
                misplaced.for_each(|argument| argument.key.role = Role::Withhold);
            }
            form.arguments.append(&mut found);
        }
        form
    }

    /// Whether the route has the key, whether or not this call has the argument.
    #[inline]
    pub fn has(&self, role: Role) -> bool {
        self.roles.holds(role)
    }

    pub fn keys(&self, role: Role) -> impl Iterator<Item = &RouteKey<'a>> {
        let keys = if self.has(role) { &self.keys[..] } else { &[] };
        keys.iter().filter(move |key| key.role == role)
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &'a Value> {
        self.arguments.iter().filter(move |it| it.key.role == role).map(|it| it.value)
    }

    /// Every text in that role, whether it stands alone or in a list.
    pub fn texts(&self, role: Role) -> impl Iterator<Item = &'a str> {
        self.values(role).flat_map(items).filter_map(Value::as_str)
    }

    pub fn text(&self, role: Role) -> Option<&'a str> {
        self.values(role).find_map(Value::as_str)
    }

    /// The words of the text in which addresses stand, without the punctuation around them.
    pub fn words_around_urls(&self) -> impl Iterator<Item = &'a str> {
        let words = self.texts(Role::UrlsIn).flat_map(str::split_whitespace);
        words.map(|word| word.trim_matches(|c| "()<>\"'`,.;".contains(c)))
    }

    /// Each command, as one line for a shell or as a program with its arguments.
    pub fn commands(&self) -> impl Iterator<Item = Vec<&'a str>> {
        let commands = self.values(Role::Command).flat_map(|value| {
            let given: Vec<&str> = items(value).iter().filter_map(Value::as_str).collect();
            if self.texts(Role::Arguments).next().is_none() {
                return vec![given];
            }
            let words = given.iter().flat_map(|text| text.split_whitespace());
            let joined = words.chain(self.texts(Role::Arguments)).collect();
            // The tool may hand a command of several words to a shell.
            let is_line = given.iter().any(|text| text.contains(char::is_whitespace));
            [joined].into_iter().chain(is_line.then_some(given)).collect()
        });
        commands.chain(self.texts(Role::CommandLines).map(|line| vec![line]))
    }

    /// The keys that the call types into a running shell, if its tool does that.
    pub fn keystrokes(&self) -> Option<&'a str> {
        self.has(Role::Keystrokes).then(|| self.text(Role::Keystrokes).unwrap_or_default())
    }

    /// Whether the call has a command, a patch, or a file to write or delete.
    pub fn may_change_files(&self) -> bool {
        let mut roles = self.arguments.iter().map(|argument| argument.key.role);
        roles.any(|role| role.changes_files() || (role.holds_code() && role != Role::Sql))
    }

    /// Whether the call could mean something else in another folder.
    pub fn depends_on_folder(&self) -> bool {
        let is_relative = |path: &str| {
            let path = path.trim();
            path != "~" && !["/", "~/", "file:///"].iter().any(|start| path.starts_with(start))
        };
        if let Some(folder) = self.texts(Role::Folder).find(|folder| !folder.trim().is_empty()) {
            return is_relative(folder);
        }
        let roles = self.keys.iter().map(|key| key.role).filter(|role| match role {
            Role::HandedIfAbsolute | Role::Globs | Role::Filters => false,
            role => role.names_files() || matches!(role, Role::Operand | Role::Patch),
        });
        roles.flat_map(|role| self.texts(role)).flat_map(with_listed).any(|it| is_relative(&it))
            || self.commands().next().is_some()
            || self.keystrokes().is_some()
            || self.has(Role::AlwaysReads)
            || self.has(Role::Searches) && self.text(Role::Searches).is_none()
            || self.has(Role::Runs) && self.text(Role::Operand).is_none()
    }

    /// Whether the host reports the call when it starts, and not when it ends.
    pub fn is_detached(&self) -> bool {
        self.has(Role::Watches)
            || self.values(Role::Background).any(|value| value == true || value == "async")
    }

    /// The arguments that a policy's route names and that cannot be read as it says.
    pub fn unreadable_arguments(&self) -> &[&'a str] {
        &self.unreadable
    }

    /// Notes that the tool may or may not read the call as the route's `when` says.
    pub fn doubt_condition(&mut self) {
        let conditions = self.keys.iter().filter(|key| key.role == Role::When);
        self.unreadable.extend(conditions.map(|key| key.name));
    }

    /// Whether the call's effects depend on this field of the input, present or not.
    pub fn reads_field(&self, field: &str) -> bool {
        let names_it = |key: &RouteKey<'_>| key.field().eq_ignore_ascii_case(field);
        self.keys.iter().any(|key| key.role.shapes_effects() && names_it(key))
    }

    /// The field of the input that best tells a person what the call acts on.
    pub fn target_field(&self) -> Option<&'a str> {
        use Role::{Appends, Command, Creates, Deletes, Edits, Keystrokes, Patch, Reads};
        use Role::{Sql, Url, Writes};
        let in_role = |role| {
            let mut arguments = self.arguments.iter().filter(|it| it.key.role == role);
            arguments.find(|it| it.place.len() == 1 && it.value.is_string()).map(|it| it.place[0])
        };
        [Keystrokes, Command, Sql, Patch, Deletes, Writes, Edits, Appends, Creates, Reads, Url]
            .into_iter()
            .find_map(in_role)
    }
}

impl Argument<'_> {
    /// False for what stands where a dotted name expects an object.
    fn is_at_its_name(&self) -> bool {
        self.place.len() == self.key.name.split('.').count()
    }

    fn fits_its_role(&self) -> bool {
        match (self.key.role, self.value) {
            (_, Value::Null) => true,
            _ if !self.is_at_its_name() => false,
            (role, _) if role.is_switch() => true,
            (Role::Patch, Value::String(text)) => !patch::sections(text).is_empty(),
            (Role::Patch | Role::Folder | Role::Keystrokes, value) => value.is_string(),
            (_, value) => items(value).iter().all(Value::is_string),
        }
    }
}

/// Adds to `found` what the dotted `name` leads to from `within`, which lies at `place`.
fn find<'a>(
    key: RouteKey<'a>,
    name: &str,
    within: &'a Value,
    place: &[&'a str],
    found: &mut Vec<Argument<'a>>,
) {
    let Some(fields) = within.as_object() else {
        // The tool may take it all the same, such as an object that is written out as text.
        let is_misplaced = key.is_from_policy && !place.is_empty() && !within.is_null();
        return found.extend(is_misplaced.then(|| Argument {
            key,
            place: place.to_vec(),
            value: within,
        }));
    };
    // This runs for every usual name, and names and inputs are short: plain loops beat hashing.
    let dot = name.bytes().position(|byte| byte == b'.');
    let (first, rest) = dot.map_or((name, None), |at| (&name[..at], Some(&name[at + 1..])));
    let entry = match fields.iter().find(|(field, _)| *field == first) {
        None if key.is_from_policy => fields.iter().find(|(it, _)| folds_to(it, first)),
        exact => exact,
    };
    let Some((field, value)) = entry else { return };
    let place = [place, &[field.as_str()]].concat();
    match rest {
        Some(rest) => items(value).iter().for_each(|item| find(key, rest, item, &place, found)),
        None => found.push(Argument { key, place, value }),
    }
}

/// `text`, and its items if it is a list in JSON. Models often send a list so, and servers on the
/// official Python SDK read it as one.
pub fn with_listed(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let may_be_list = text.trim_start().starts_with('[');
    let listed = may_be_list.then(|| serde_json::from_str::<Vec<String>>(text).ok()).flatten();
    std::iter::once(text.into()).chain(listed.into_iter().flatten().map(Cow::Owned))
}

/// The elements of a list, or any other value alone.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
