//! Checks routes, and writes them into the compiled policy.

use serde::{Deserialize, Serialize};
use tallygate_core::form::{Role, RouteKey, template_arguments};

use super::servers::ServerTool;
use super::{ANY_FAMILY, BUCKETS, Condition, Route, bucket_of, doubts};
use crate::arena::{ArenaWriter, At, Seq};
use crate::compile::Files;
use crate::document::{Data, Item};
use crate::problem::Flaw;

/// Among the names of arguments, this stands for the usual names of a file's path.
const USUAL_PATHS: &str = "<path>";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BuiltInRoutes {
    /// The routes that give tools their families.
    pub(super) families: Seq,
    /// The routes that say what their arguments mean. They differ only for a snapshot of release 0.1.
    pub(super) arguments: Seq,
    /// The tools of MCP servers. A snapshot has only those of its day.
    pub(super) servers: Seq,
    /// Each family's usual keys, with those of every family last. Each call needs some, so they are
    /// decoded once.
    pub(super) usual: Vec<(String, Vec<(Role, String)>)>,
}

impl BuiltInRoutes {
    pub(crate) fn compile(files: &Files, arena: &mut ArenaWriter, flaws: &mut Vec<Flaw>) -> Self {
        let mut compiler = Compiler::new(files, false, arena, flaws);
        let mut usual: Vec<(&str, &Item)> = files.route_arguments.table("usual").collect();
        usual.sort_by_key(|(family, _)| *family == ANY_FAMILY);
        let usual = usual.into_iter().map(|(family, table)| {
            let mut keys = compiler.keys(table);
            let paths = compiler.paths.iter().filter(|_| family == ANY_FAMILY);
            keys.extend(paths.map(|name| RouteKey::built_in(Role::Path, name)));
            (family.to_owned(), keys.iter().map(|key| (key.role, key.name.to_owned())).collect())
        });
        Self {
            usual: usual.collect(),
            families: compiler.routes(&files.routes),
            arguments: compiler.routes(&files.route_arguments),
            servers: compiler.server_tools(&files.routes),
        }
    }
}

/// The routes of one layer's `policy`.
pub(crate) fn compile(
    files: &Files,
    policy: &Item,
    arena: &mut ArenaWriter,
    flaws: &mut Vec<Flaw>,
) -> Seq {
    flaws.extend(doubts::about(policy.list("route"), files.routes.list("route")));
    Compiler::new(files, true, arena, flaws).routes(policy)
}

struct Compiler<'a> {
    paths: Vec<&'a str>,
    /// The table of further names for which a word in angle brackets stands.
    groups: Option<&'a Item>,
    is_from_policy: bool,
    arena: &'a mut ArenaWriter,
    flaws: &'a mut Vec<Flaw>,
}

impl<'a> Compiler<'a> {
    fn new(
        files: &'a Files,
        is_from_policy: bool,
        arena: &'a mut ArenaWriter,
        flaws: &'a mut Vec<Flaw>,
    ) -> Self {
        let paths = files.route_arguments.texts("paths").collect();
        Self { paths, groups: None, is_from_policy, arena, flaws }
    }

    fn routes(&mut self, file: &'a Item) -> Seq {
        if file.list("route").is_empty() {
            return Seq::default();
        }
        let mut buckets = vec![Vec::new(); BUCKETS];
        for route in file.list("route") {
            let at = self.route(route);
            let buckets_of = |tool: &str| match tool.contains('*') {
                true => 0..BUCKETS,
                false => bucket_of(tool)..bucket_of(tool) + 1,
            };
            for index in route.texts("tool").flat_map(buckets_of) {
                if buckets[index].last() != Some(&at) {
                    buckets[index].push(at);
                }
            }
        }
        let add = |bucket: &Vec<At>| {
            let routes = self.arena.seq(bucket);
            self.arena.add(&routes)
        };
        let buckets: Vec<At> = buckets.iter().map(add).collect();
        self.arena.seq(&buckets)
    }

    fn route(&mut self, route: &'a Item) -> At {
        let (patterns, tools): (Vec<_>, Vec<_>) =
            route.texts("tool").map(Box::<str>::from).partition(|tool| tool.contains('*'));
        let condition = self.conditions(route);
        let keys = self.keys(route);
        let mut own_keys = String::new();
        if self.is_from_policy && !keys.is_empty() {
            let mut meanings = route.clone();
            ["tool", "family"].iter().for_each(|key| meanings.remove(key));
            own_keys = meanings.to_json().to_string();
        }
        let keys = self.arena.add(&keys);
        self.arena.add(&Route {
            tools,
            patterns,
            family: route.text("family").unwrap_or_default().into(),
            hosts: route.texts("host").map(Into::into).collect(),
            condition,
            keys,
            own_keys: own_keys.into(),
            filled_keys: Default::default(),
        })
    }

    fn server_tools(mut self, file: &'a Item) -> Seq {
        self.groups = file.get("server_arguments");
        let tools: Vec<At> =
            file.list("server_tool").iter().map(|entry| self.server_tool(entry)).collect();
        self.arena.seq(&tools)
    }

    fn server_tool(&mut self, entry: &'a Item) -> At {
        let lines = |key| entry.texts(key).collect::<Vec<_>>().join("\n");
        let mut keys = self.keys(entry);
        keys.push(RouteKey::built_in(Role::Guessed, "guessed"));
        let (condition, keys) = (self.conditions(entry), self.arena.add(&keys));
        let (names, mentions) = (&lines("name"), &lines("mentions"));
        self.arena.add(&ServerTool { names, mentions, condition, keys })
    }

    fn conditions(&mut self, route: &Item) -> Option<At> {
        let values = route.table("when").map(|(name, value)| (name, value.to_json().to_string()));
        let values: Vec<_> = values.collect();
        let condition = Condition {
            values: values.iter().map(|(name, json)| (*name, json.as_str())).collect(),
            only_with: route.texts("only_with").collect(),
            with: route.texts("with").collect(),
            hosts: route.texts("host").collect(),
        };
        (condition != Condition::default()).then(|| self.arena.add(&condition))
    }

    /// The arguments that the templates under `runs` name, each once.
    fn operands(&mut self, table: &'a Item) -> Vec<&'a str> {
        let mut names = Vec::new();
        for item in table.list("runs") {
            match template_arguments(item.as_text().unwrap_or_default()) {
                Ok(found) => names.extend(found),
                Err(word) => {
                    let help =
                        "write `{name}`, `--option={name}`, `{one|other}` or `{name?--option}`";
                    let flaw = Flaw::error(item.span, format!("`{word}` cannot be filled in"));
                    self.flaws.push(flaw.help(help));
                }
            }
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    fn keys(&mut self, table: &'a Item) -> Vec<RouteKey<'a>> {
        let (mut keys, is_from_policy) = (Vec::new(), self.is_from_policy);
        // Every route has these two, and finding that a key is no role takes long.
        for (key, item) in table.entries().filter(|(key, _)| !matches!(*key, "tool" | "family")) {
            let Ok(role) = serde_json::from_value::<Role>(key.into()) else { continue };
            let names: Vec<&str> = match &item.data {
                Data::Bool(true) => vec![key],
                Data::Table(_) => item.entries().map(|entry| self.condition(entry)).collect(),
                _ if role.is_setting() => table.texts(key).collect(),
                _ => table.list(key).iter().flat_map(|it| self.argument(role, it, &keys)).collect(),
            };
            // A key that is empty or false still keeps the usual names away.
            let names = if names.is_empty() { vec![""] } else { names };
            keys.extend(names.into_iter().map(|name| RouteKey { role, name, is_from_policy }));
        }
        let operands = self.operands(table).into_iter();
        keys.extend(operands.map(|name| RouteKey { role: Role::Operand, name, is_from_policy }));
        keys
    }

    fn condition(&mut self, (name, value): (&'a str, &Item)) -> &'a str {
        let is_compound = matches!(value.data, Data::List(_) | Data::Table(_));
        if name.contains('.') || (is_compound && self.is_from_policy) {
            let message = format!("`when` cannot compare `{name}` with this");
            let help = "it takes the tool's own arguments, each with one text, number or truth";
            self.flaws.push(Flaw::error(value.span, message).help(help));
        }
        name
    }

    /// The names that one entry under a key stands for.
    fn argument(&mut self, role: Role, item: &'a Item, earlier: &[RouteKey<'_>]) -> Vec<&'a str> {
        let name = item.as_text().unwrap_or_default();
        let group = name.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let mut names = if name == USUAL_PATHS { self.paths.clone() } else { Vec::new() };
        names.extend(self.groups.zip(group).into_iter().flat_map(|(all, group)| all.texts(group)));
        if !names.is_empty() {
            return names;
        }
        let is_opposed = |one: Role, other: Role| one.holds_content() && other.shapes_effects();
        let clashes = |key: &RouteKey<'_>| {
            key.name == name && (is_opposed(key.role, role) || is_opposed(role, key.role))
        };
        let help = if let Some(bare) = name.strip_prefix("tool.input.") {
            format!("write `{bare}`")
        } else if name.split('.').any(|part| part.is_empty() || part.trim() != part)
            || name.contains(['*', '[', '<', '/', ','])
        {
            "write its name, such as `path`, or `files.path` for one inside a list or an object"
                .into()
        } else {
            if earlier.iter().any(clashes) {
                let message =
                    format!("`{name}` cannot both be withheld and tell what the call does");
                self.flaws
                    .push(Flaw::error(item.span, message).help("keep it under one of the keys"));
            }
            return vec![name];
        };
        self.flaws.push(Flaw::error(item.span, format!("`{name}` names no argument")).help(help));
        Vec::new()
    }
}
