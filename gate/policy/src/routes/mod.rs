//! From a tool's name to its route, and from the route to a call's normal form.

mod compile;
mod doubts;
mod keys;
mod server_name;
mod servers;

use std::sync::OnceLock;

pub(crate) use compile::{BuiltInRoutes, compile};
pub(crate) use doubts::may_touch_paths;
pub(crate) use keys::{BUILT_IN_FILE, ROUTE};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub(crate) use server_name::ServerName;
use tallygate_core::form::{Form, Role, Roles, RouteKey};
use tallygate_core::spelling::{folded, folds_to};
use tallygate_core::wildcard::like;
use tallygate_core::{Call, Layer};

use crate::Policy;
use crate::arena::{At, Damaged, Seq};
use crate::compiled::Unit;

/// The families whose usual arguments have effects.
const FAMILIES_WITH_EFFECTS: [&str; 4] = ["command", "file_read", "file_write", "search"];
/// In `[usual]`, this stands for every family.
const ANY_FAMILY: &str = "any";

#[derive(Serialize, Deserialize)]
pub(crate) struct Route {
    /// Exact names.
    tools: Vec<Box<str>>,
    /// Those with a `*`.
    patterns: Vec<Box<str>>,
    family: Box<str>,
    /// The hosts of its condition, which rule out most calls before that is decoded.
    hosts: Vec<Box<str>>,
    /// Its [`Condition`], if it is only for some calls of its tools.
    condition: Option<At>,
    /// Its list of [`RouteKey`]s, in which a key without arguments has one with an empty name.
    keys: At,
    /// Its keys as JSON, if it is a policy's own route and has any.
    own_keys: Box<str>,
    /// For a built-in route, its keys with the usual names filled in.
    #[serde(skip)]
    filled_keys: OnceLock<Vec<(Role, Box<str>)>>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Condition<'a> {
    /// The names of arguments, each with the value that it must have, as JSON.
    #[serde(borrow)]
    values: Vec<(&'a str, &'a str)>,
    /// If there are any, the call may have no other arguments.
    only_with: Vec<&'a str>,
    /// If there are any, the call must have one of these arguments.
    with: Vec<&'a str>,
    /// If there are any, the call must come from one of these hosts.
    hosts: Vec<&'a str>,
}

/// How well a call meets a [`Condition`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    None,
    /// Only for a tool that ignores letter case, or takes `"true"` for `true`.
    Loose,
    Exact,
}

/// A call's form under each layer.
pub(crate) struct Forms<'a> {
    built_in: Form<'a>,
    /// For each unit that has a route of its own for the call, or else guesses what an MCP server's
    /// tool does: the form, and that route's keys.
    own: Vec<Option<(Form<'a>, &'a str)>>,
}

impl<'a> Forms<'a> {
    /// The form under the unit at `index`, and the name under which its effects are kept. Layers
    /// share effects only if they have the same name, and so read the call alike.
    pub(crate) fn of_unit(&self, index: usize) -> (&Form<'a>, String) {
        match self.own.get(index).and_then(Option::as_ref) {
            Some((form, "")) => (form, form.family.to_owned()),
            Some((form, keys)) => (form, format!("{} {keys}", form.family)),
            None => (&self.built_in, self.built_in.family.to_owned()),
        }
    }
}

#[doc(hidden)]
impl Policy {
    /// The call's form under the built-in routes, and then under each layer that reads it otherwise,
    /// as each does an MCP server's tool, from the managed one down. There are none if the compiled policy is damaged.
    pub fn forms<'a>(&'a self, call: &'a Call) -> Vec<Form<'a>> {
        self.forms_among(call, |_| true)
    }

    /// The same, without an untrusted project's, which has no say in what is recorded.
    pub fn trusted_forms<'a>(&'a self, call: &'a Call) -> Vec<Form<'a>> {
        self.forms_among(call, |unit| unit.layer != Layer::Project)
    }

    fn forms_among<'a>(&'a self, call: &'a Call, counts: fn(&Unit) -> bool) -> Vec<Form<'a>> {
        let Ok(Forms { built_in, own }) = self.forms_by_layer(call) else { return Vec::new() };
        let own = self.head.units.iter().zip(own).filter(|(unit, _)| counts(unit));
        [built_in].into_iter().chain(own.filter_map(|(_, own)| Some(own?.0))).collect()
    }

    pub(crate) fn forms_by_layer<'a>(&'a self, call: &'a Call) -> Result<Forms<'a>, Damaged> {
        let BuiltInRoutes { families, arguments, .. } = self.head.routes;
        // In release 0.1 no argument chose a call's family.
        let is_open = |route: &Route| {
            !self.head.semantics.is_first()
                || self
                    .family_among(arguments, &call.tool)
                    .is_ok_and(|it| it == Some(&route.family))
        };
        let described = self.route_of_call(arguments, call, Fit::Exact, is_open)?;
        let route = match families == arguments {
            true => described,
            false => self.route_of_call(families, call, Fit::Exact, |_| true)?,
        };
        let family = route.map_or("", |route| &*route.family);
        let built_in = match described.filter(|route| *route.family == *family) {
            Some(route) => Form::new(call, family, self.filled_keys(route)?),
            None => self.form(call, family, Vec::new(), described, Vec::new())?,
        };
        // A guess stays out of the built-in form, where it would outrank what a policy's route says.
        let mut guessed = if family == "mcp" { self.guessed_keys(call)? } else { Vec::new() };
        let mut own: Vec<Option<(Form<'a>, &str)>> = Vec::new();
        for unit in &self.head.units {
            if unit.layer == Layer::Project {
                let is_withheld =
                    |name| own.iter().flatten().any(|(above, _)| above.is_told_to_withhold(name));
                guessed.retain(|key| !(key.role.shapes_effects() && is_withheld(key.name)));
            }
            let Some(route) = self.route_of_call(unit.routes, call, Fit::Loose, |_| true)? else {
                let form = || self.form(call, family, Vec::new(), described, guessed.clone());
                own.push((!guessed.is_empty()).then(form).transpose()?.map(|form| (form, "")));
                continue;
            };
            let keys: Vec<_> = self.arena.get(route.keys)?;
            let guessed = servers::left_by(&keys, &guessed);
            let mut form = self.form(call, &route.family, keys, described, guessed)?;
            if self.fit(route.condition, call)? == Fit::Loose {
                form.doubt_condition();
            }
            form.keep_off_contents_of(&built_in);
            if unit.layer == Layer::Project {
                own.iter().flatten().for_each(|(above, _)| form.keep_off_contents_of(above));
            }
            own.push(Some((form, &route.own_keys)));
        }
        Ok(Forms { built_in, own })
    }

    /// The keys of a call that only a built-in `route` describes, as most calls are.
    fn filled_keys<'a>(&'a self, route: &'a Route) -> Result<Vec<RouteKey<'a>>, Damaged> {
        if let Some(keys) = route.filled_keys.get() {
            return Ok(keys.iter().map(|(role, name)| RouteKey::built_in(*role, name)).collect());
        }
        let keys = self.keys(&route.family, Vec::new(), Some(route), Vec::new())?;
        route.filled_keys.get_or_init(|| keys.iter().map(|it| (it.role, it.name.into())).collect());
        Ok(keys)
    }

    fn form<'a>(
        &'a self,
        call: &'a Call,
        mut family: &'a str,
        keys: Vec<RouteKey<'a>>,
        built_in: Option<&'a Route>,
        guessed: Vec<RouteKey<'a>>,
    ) -> Result<Form<'a>, Damaged> {
        // A route that repeats the tool's built-in family also follows it from call to call.
        if let Some(built_in) = built_in.filter(|route| route.condition.is_some())
            && self.family_among(self.head.routes.arguments, &call.tool)? == Some(family)
        {
            family = &built_in.family;
        }
        Ok(Form::new(call, family, self.keys(family, keys, built_in, guessed)?))
    }

    /// A key that `keys` lack comes from the tool's built-in route, from what is `guessed` of it, or
    /// else from the usual names.
    fn keys<'a>(
        &'a self,
        family: &str,
        mut keys: Vec<RouteKey<'a>>,
        built_in: Option<&Route>,
        mut guessed: Vec<RouteKey<'a>>,
    ) -> Result<Vec<RouteKey<'a>>, Damaged> {
        let has_effects = |family| FAMILIES_WITH_EFFECTS.contains(&family);
        if let Some(Route { family: own, keys: described, .. }) = built_in
            && (*family == **own || !(has_effects(family) || has_effects(own)))
        {
            fill_in(&mut keys, self.arena.get::<Vec<_>>(*described)?.into_iter());
        }
        if !guessed.is_empty() && !has_effects(family) {
            fill_in(&mut keys, std::mem::take(&mut guessed).into_iter());
        }
        let has_command = keys.iter().any(|key| key.role == Role::Command && !key.name.is_empty());
        for (of, usual) in &self.head.routes.usual {
            if of == family || of == ANY_FAMILY || (of == "command" && has_command) {
                fill_in(
                    &mut keys,
                    usual.iter().map(|(role, name)| RouteKey::built_in(*role, name)),
                );
            }
        }
        // A family's usual names come first, but do not hide what else the tool is known to do.
        guessed.retain(|it| {
            let is_settled = |key: &RouteKey<'_>| {
                key.role == it.role || (key.role.holds_content() && key.name == it.name)
            };
            !matches!(
                it.role,
                Role::Handed | Role::HandedIfAbsolute | Role::Guessed | Role::MayBeNoShell
            ) && !keys.iter().any(is_settled)
        });
        keys.append(&mut guessed);
        keys.retain(|key| !key.name.is_empty());
        Ok(keys)
    }

    fn route_of_call(
        &self,
        routes: Seq,
        call: &Call,
        least: Fit,
        is_open: impl Fn(&Route) -> bool,
    ) -> Result<Option<&Route>, Damaged> {
        let host = host_of(call);
        for route in self.routes_of(routes, &call.tool) {
            let route = route?;
            let is_for_host =
                route.hosts.is_empty() || route.hosts.iter().any(|it| Some(&**it) == host);
            if is_for_host && is_open(route) && self.fit(route.condition, call)? >= least {
                return Ok(Some(route));
            }
        }
        Ok(None)
    }

    fn fit(&self, condition: Option<At>, call: &Call) -> Result<Fit, Damaged> {
        condition.map_or(Ok(Fit::Exact), |at| Ok(self.arena.get::<Condition<'_>>(at)?.fit(call)))
    }

    /// The tool's family where no argument chooses another, on a host that has the tool. Empty if it
    /// has no route.
    pub(crate) fn family_of(&self, unit: &Unit, tool: &str) -> Result<&str, Damaged> {
        let family = self.family_on_every_host(unit, tool)?;
        if !family.is_empty() {
            return Ok(family);
        }
        let all = [unit.routes, self.head.routes.families];
        for route in all.into_iter().flat_map(|routes| self.routes_of(routes, tool)) {
            let Route { family, condition: Some(at), .. } = route? else { continue };
            let Condition { values, only_with, .. } = self.arena.get(*at)?;
            if values.is_empty() && only_with.is_empty() {
                return Ok(family);
            }
        }
        Ok("")
    }

    /// The same, by the routes that name no host.
    pub(crate) fn family_on_every_host(&self, unit: &Unit, tool: &str) -> Result<&str, Damaged> {
        match self.family_among(unit.routes, tool)? {
            Some(family) => Ok(family),
            None => Ok(self.family_among(self.head.routes.families, tool)?.unwrap_or_default()),
        }
    }

    fn family_among(&self, routes: Seq, tool: &str) -> Result<Option<&str>, Damaged> {
        let is_for_all = |route: &Route| route.condition.is_none();
        let found = self.routes_of(routes, tool).find(|route| route.map_or(true, is_for_all));
        Ok(found.transpose()?.map(|route| &*route.family))
    }

    /// Those of `routes` that take `tool`, whatever their conditions.
    fn routes_of(&self, routes: Seq, tool: &str) -> impl Iterator<Item = Result<&Route, Damaged>> {
        let bucket = self.arena.positions(routes).nth(bucket_of(tool));
        let bucket = bucket.map_or(Ok(Seq::default()), |at| self.arena.get(at));
        let routes = bucket.err().map(Err).into_iter().chain(
            self.arena
                .positions(bucket.unwrap_or_default())
                .map(|at| self.routes.get(&self.arena, at)),
        );
        routes.filter(move |route| route.map_or(true, |route| route.takes(tool)))
    }

    /// Whether a built-in route names the tool exactly, so that its name tells nothing private.
    pub fn is_known_tool(&self, tool: &str) -> bool {
        self.routes_of(self.head.routes.families, tool).flatten().any(|route| route.names(tool))
    }

    /// Whether any route names the tool exactly, so that its name is no text of a caller's.
    pub fn names_tool(&self, tool: &str) -> bool {
        let all = self.head.units.iter().map(|unit| unit.routes).chain([self.head.routes.families]);
        all.flat_map(|routes| self.routes_of(routes, tool)).flatten().any(|it| it.names(tool))
    }

    /// The input with which `tool` would run `command`, if its route gives it a command.
    pub fn input_that_runs(&self, tool: &str, command: &str) -> Option<Value> {
        let mut call = Call::default();
        tool.clone_into(&mut call.tool);
        let name = self.forms(&call).iter().find_map(|form| {
            let roles = [Role::Keystrokes, Role::CommandLines, Role::Command];
            roles.into_iter().find_map(|role| form.keys(role).next()).map(|key| key.name)
        })?;
        let enclosed = |inner, name: &str| Map::from_iter([(name.to_owned(), inner)]).into();
        Some(name.rsplit('.').fold(command.into(), enclosed))
    }
}

/// Adds those of `defaults` whose key is not set, and whose argument has no other meaning yet.
fn fill_in<'a>(keys: &mut Vec<RouteKey<'a>>, defaults: impl Iterator<Item = RouteKey<'a>>) {
    let given = keys.len();
    let set = Roles::of(keys);
    for default @ RouteKey { role, name, .. } in defaults {
        let takes_it = |key: &RouteKey<'_>| key.name == name && key.role != Role::When;
        let is_taken =
            || role.shapes_effects() && !name.is_empty() && keys[..given].iter().any(takes_it);
        // What is withheld only ever grows.
        if role == Role::Withhold || !(set.holds(role) || is_taken()) {
            keys.push(default);
        }
    }
}

fn host_of(call: &Call) -> Option<&str> {
    call.platform.get("host")?.as_str()
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

/// A compiled list of routes has this many buckets, each with the routes that may take its tools.
const BUCKETS: usize = 128;

fn bucket_of(tool: &str) -> usize {
    tool.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % BUCKETS)
}

impl Route {
    fn names(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| **name == *tool)
    }

    fn takes(&self, tool: &str) -> bool {
        self.names(tool) || self.patterns.iter().any(|pattern| like(pattern, tool))
    }
}

impl Condition<'_> {
    fn fit(&self, call: &Call) -> Fit {
        if !self.hosts.is_empty() && !host_of(call).is_some_and(|host| self.hosts.contains(&host)) {
            return Fit::None;
        }
        let fields = || call.input.as_object().into_iter().flatten();
        // A stored call still had the arguments that its receipt leaves out.
        let mut given = fields().map(|(name, _)| name).chain(&call.withheld);
        if !self.only_with.is_empty() && !given.all(|it| self.only_with.contains(&it.as_str())) {
            return Fit::None;
        }
        let is_given = |name: &&str| call.withholds(name) || !is_blank(&call.input[name]);
        if !self.with.is_empty() && !self.with.iter().any(is_given) {
            return Fit::None;
        }
        let loosely = |value: &Value| match value {
            Value::String(text) => Some(folded(text.trim())),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        let fit = |(name, json): &(&str, &str)| {
            let named = fields().filter(|(field, _)| folds_to(field, name));
            let fits =
                named.map(|(field, given)| match json.parse::<Value>().unwrap_or_default() {
                    value if field == name && *given == value => Fit::Exact,
                    value if loosely(given).is_some_and(|it| Some(it) == loosely(&value)) => {
                        Fit::Loose
                    }
                    _ => Fit::None,
                });
            fits.max().unwrap_or(Fit::None)
        };
        self.values.iter().map(fit).min().unwrap_or(Fit::Exact)
    }
}
