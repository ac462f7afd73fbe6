//! What a package manager is asked to do. `packs/evidence/managers.toml` explains the table.

use serde::Deserialize;
use tallygate_core::effects::Run;
use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_source::package_in;

use super::among;
use super::tables::Tables;

/// How many programs may start one another, as in `uv run python -m pip`.
const MAX_LAUNCHERS: usize = 8;

#[derive(Deserialize)]
pub(super) struct Manager {
    pub(super) ecosystem: Ecosystem,
    remedy: String,
    /// Its lists of verbs and of options, by name.
    #[serde(flatten)]
    lists: std::collections::BTreeMap<String, String>,
}

/// What one run does with packages.
#[derive(Debug, Default, PartialEq)]
pub(super) struct PackageActions {
    pub(super) changes: Vec<Package>,
    /// Subjects whose name is known only once the command runs.
    pub(super) unnamed: Vec<String>,
    pub(super) lookups: Vec<Package>,
    /// Whether the lookups are searches, which succeed whatever they find.
    pub(super) searches: bool,
    /// The manager's own name.
    pub(super) program: String,
}

/// A command line, sorted by a manager's row.
#[derive(Default)]
struct Words<'a> {
    /// The name of the list that its verb is in.
    kind: Option<&'static str>,
    operands: Vec<&'a str>,
    /// With their values, which are empty for those that take none.
    options: Vec<(&'a str, &'a str)>,
    /// The program that it starts, with its arguments.
    started: &'a [String],
}

pub(super) fn package_actions(tables: &Tables, run: &Run) -> PackageActions {
    read(tables, &run.program, &run.args, MAX_LAUNCHERS, run.wraps)
}

/// `wraps`: what it starts is listed as a run of its own, and so is not counted here.
fn read(
    tables: &Tables,
    program: &str,
    args: &[String],
    launchers: usize,
    wraps: bool,
) -> PackageActions {
    let start = |command: &[String]| match (command.split_first(), launchers.checked_sub(1)) {
        (Some((program, args)), Some(left)) => read(tables, program, args, left, false),
        _ => PackageActions::default(),
    };
    let program = plain_name(program);
    if program == "python" {
        let mut options = args.iter().take_while(|arg| arg.starts_with('-'));
        let Some(at) = options.position(|arg| arg.starts_with("-m")).filter(|_| !wraps) else {
            return PackageActions::default();
        };
        // `-m pip` or `-mpip`
        let attached = Some(args[at][2..].to_owned()).filter(|module| !module.is_empty());
        return start(&attached.into_iter().chain(args[at + 1..].to_vec()).collect::<Vec<_>>());
    }
    for manager in tables.managers(Some(program)) {
        let words = manager.sort(args);
        let Some(kind) = words.kind else { continue };
        if words
            .options
            .iter()
            .any(|(option, value)| among("-h --help --dry-run", option) && *value != "false")
        {
            break;
        }
        let mut actions = start(words.started);
        // A runner that fetches a package manager in order to look something up is a remedy.
        let is_remedy =
            !actions.lookups.is_empty() && words.values(&manager, "instead").next().is_none();
        if wraps {
            actions = PackageActions::default();
        }
        if actions.program.is_empty() {
            program.clone_into(&mut actions.program);
        }
        manager.collect(if is_remedy { "starts" } else { kind }, &words, &mut actions);
        return actions;
    }
    PackageActions::default()
}

/// `pip` for `/usr/bin/pip3.12`, and `pnpm` for `pnpm@9`.
pub(super) fn plain_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.split('@')
        .next()
        .unwrap_or(name)
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

impl Manager {
    /// The command that looks `name` up.
    pub(super) fn remedy(&self, name: &str) -> String {
        self.remedy.replace("NAME", name)
    }

    fn list(&self, name: &str) -> &str {
        self.lists.get(name).map_or("", String::as_str)
    }

    fn kind_of(&self, words: &[&str]) -> Option<&'static str> {
        let is_it = |verb: &str| {
            let verb: Vec<&str> = verb.split(' ').filter(|word| *word != ".").collect();
            verb.len() == words.len() && verb.iter().zip(words).all(|(a, b)| a == b || *a == "*")
        };
        let mut kinds =
            "changes runs may_fetch creates sets starts looks_up shows searches prefixes"
                .split(' ');
        kinds.find(|kind| self.lists.get(*kind).is_some_and(|verbs| verbs.split('|').any(is_it)))
    }

    fn sort<'a>(&self, args: &'a [String]) -> Words<'a> {
        let mut words = Words { kind: self.kind_of(&[]), ..Words::default() };
        let takes_value = |option| {
            ["valued", "instead", "also", "elsewhere"]
                .iter()
                .any(|list| among(self.list(list), option))
        };
        // No table lists every option, and nobody means these as packages.
        let is_setting = |option: &str, value: &str| {
            option.starts_with("--") && (among("true false", value) || value.parse::<u32>().is_ok())
        };
        let mut rest = args;
        while let Some((arg, after)) = rest.split_first() {
            if arg.starts_with(['-', '+']) {
                let (option, value, after) = match (arg.split_once('='), after) {
                    (Some((option, value)), _) => (option, value, after),
                    (None, [value, after @ ..])
                        if (takes_value(arg) || is_setting(arg, value))
                            && !value.starts_with('-') =>
                    {
                        (&**arg, &**value, after)
                    }
                    _ => (&**arg, "", after),
                };
                words.options.push((option, value));
                rest = after;
                continue;
            }
            words.operands.push(arg);
            match words.kind {
                Some("runs" | "may_fetch" | "creates" | "starts") => {
                    return Words { started: rest, ..words };
                }
                Some(_) => {}
                // No verb is longer.
                None if words.operands.len() > 2 => break,
                None => {
                    if let Some(kind) = self.kind_of(&words.operands) {
                        words.kind = Some(kind).filter(|kind| *kind != "prefixes");
                        words.operands.clear();
                    }
                }
            }
            rest = after;
        }
        words
    }

    fn collect(&self, kind: &str, words: &Words<'_>, actions: &mut PackageActions) {
        let owned =
            |specs: &[&str]| specs.iter().map(|spec| (*spec).to_owned()).collect::<Vec<_>>();
        let instead: Vec<&str> = words.values(self, "instead").collect();
        let named = if instead.is_empty() { &words.operands } else { &instead };
        let mut specs = match kind {
            _ if words.values(self, "elsewhere").next().is_some() => return,
            "changes" | "runs" => owned(named),
            "may_fetch" if self.fetches(words) => owned(named),
            "creates" => words.operands.iter().map(|spec| scaffolder(spec)).collect(),
            "sets" => words.operands.iter().filter_map(|setting| dependency_in(setting)).collect(),
            "looks_up" | "shows" | "searches" => {
                let count = if kind == "shows" { usize::MAX } else { 1 };
                let packages = words
                    .operands
                    .iter()
                    .take(count)
                    .filter_map(|spec| package_in(self.ecosystem, spec));
                (actions.lookups, actions.searches) = (packages.collect(), kind == "searches");
                return;
            }
            _ => Vec::new(),
        };
        // `--with a,b` names two, and `--with a>1,<2` one.
        specs
            .extend(words.values(self, "also").flat_map(|list| list.split(',')).map(str::to_owned));
        for spec in specs {
            match package_in(self.ecosystem, &spec) {
                Some(package) if self.ecosystem == Ecosystem::Go => {
                    actions.changes.push(module_of(&package.name))
                }
                Some(package) => actions.changes.push(package),
                // What `xargs` or `find` will put there.
                None if spec == "{}" => actions.unnamed.push("what is piped to it".to_owned()),
                None if spec.contains('$') && (spec.starts_with('@') || !spec.contains('/')) => {
                    actions.unnamed.push(spec)
                }
                None => {}
            }
        }
    }

    /// Whether a runner is told to fetch, and does not just start what the project has installed.
    fn fetches(&self, words: &Words<'_>) -> bool {
        let spec = words.operands.first().copied().unwrap_or_default();
        let name = spec.rsplit('/').next().unwrap_or(spec);
        let is_told =
            ["agrees", "instead"].iter().any(|list| words.values(self, list).next().is_some());
        let only_asks =
            matches!(words.started, [_, .., last] if among("-h --help -v -V --version", last));
        !only_asks
            && (is_told || name.starts_with("create-") || spec.rfind('@').is_some_and(|at| at > 0))
    }
}

impl<'a> Words<'a> {
    fn values(&self, manager: &Manager, list: &str) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |(option, _)| among(manager.list(list), option))
            .map(|(_, value)| *value)
    }
}

/// The package that `create foo`, `create @scope` or `create @scope/foo` fetches.
fn scaffolder(spec: &str) -> String {
    match spec.strip_prefix('@').map(|scoped| scoped.split_once('/').ok_or(scoped)) {
        Some(Ok((scope, name))) => format!("@{scope}/create-{name}"),
        Some(Err(scope)) => format!("@{}/create", scope.split('@').next().unwrap_or(scope)),
        None => format!("create-{spec}"),
    }
}

/// `zod@3` for `devDependencies.zod=3`.
fn dependency_in(setting: &str) -> Option<String> {
    let (key, range) = setting.split_once('=')?;
    let (section, name) = key.split_once(['.', '['])?;
    section
        .to_ascii_lowercase()
        .ends_with("dependencies")
        .then(|| format!("{}@{range}", name.trim_end_matches(']')))
}

/// Go is given a package's path, and looks up the module that holds it: some start of that path.
fn module_of(path: &str) -> Package {
    let parts: Vec<&str> = path.split('/').collect();
    let has_owners = among("github.com gitlab.com bitbucket.org codeberg.org golang.org", parts[0]);
    let is_major =
        |part: &&str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    let major = parts.iter().position(is_major).map(|at| at + 1);
    let shortest = major.unwrap_or(if has_owners { 3 } else { 2 }).min(parts.len());
    let before_commands = parts.iter().position(|part| *part == "cmd").unwrap_or(parts.len());
    let likeliest =
        if has_owners || major.is_some() { shortest } else { before_commands.max(shortest) };
    let mut module = Package::new(Ecosystem::Go, parts[..likeliest].join("/"));
    module.or.extend(
        (shortest..=parts.len())
            .filter(|count| *count != likeliest)
            .map(|count| parts[..count].join("/")),
    );
    module
}

#[cfg(test)]
mod tests {
    use super::super::tables::built_in;
    use super::*;

    fn read(line: &str) -> PackageActions {
        let mut words = line.split(' ').map(str::to_owned);
        package_actions(&built_in(), &Run::new(words.next().unwrap(), words.collect()))
    }

    /// Each row is a command, an arrow, and the names that it should give.
    fn check(rows: &str, pick: fn(PackageActions) -> Vec<Package>) {
        for (line, expected) in rows.lines().filter_map(|row| row.trim().split_once(" ->")) {
            let names: Vec<String> =
                pick(read(line)).into_iter().map(|package| package.name).collect();
            assert_eq!(names.join(" "), expected.trim(), "{line}");
        }
    }

    #[test]
    fn named_packages_are_subjects() {
        let rows = "npm i -D -w web zod@3 @scope/a old@npm:new -> zod @scope/a new
            pnpm --filter web add -w zod -> zod
            yarn workspace web add zod -> zod
            yarn global add zod -> zod
            npm pkg set scripts.a=b devDependencies.zod=^3 -> zod
            pnpm dlx --package=a --package b run --flag c -> a b
            npx -y cowsay hello -> cowsay
            npx -p typescript tsc -p . -> typescript
            bunx shadcn@latest add button -> shadcn
            npx create-next-app web -> create-next-app
            npm init vite@latest web -> create-vite
            pnpm create @scope -> @scope/create
            yarn create @scope/app -> @scope/create-app
            corepack pnpm add zod -> zod
            python3.12 -I -m pip install -r dev.txt -U rich[jupyter]>=13 -> rich
            uv pip install --python 3.12 rich -> rich
            uv add --group dev pytest -> pytest
            uv run --with rich,httpx script.py --with other -> rich httpx
            uvx --from httpie http example.com -> httpie
            pipx inject tool plugin -> plugin
            poetry run pip install rich -> rich
            poetry add -G dev pytest@^8 -> pytest
            cargo +nightly add -p app serde@1 -F derive -> serde
            cargo install --locked --version 14 ripgrep -> ripgrep
            cargo update -p serde --precise 1.0.1 -> serde
            go get -u github.com/team/lib/v2/sub@v2.1.0 -> github.com/team/lib/v2
            go install example.com/tool/cmd/tool@latest -> example.com/tool
            brew install --cask team/tap/tool -> tool";
        check(rows, |actions| actions.changes);
    }

    #[test]
    fn removals_bare_installs_and_what_is_installed_are_free() {
        let rows = "npm install --omit dev ->
            npm uninstall zod ->
            npm run add zod ->
            npm init -y ->
            npm install --help zod ->
            pnpm exec tsc ->
            npx tsc -p tsconfig.json ->
            npx create-vite --help ->
            bun add ./local ->
            pip install -e . -r requirements.txt ->
            uv sync --extra docs ->
            uv run pytest -w ->
            uvx pip index versions rich ->
            cargo add near --path ../near ->
            cargo build -p app ->
            go get -u ./... ->
            go install example.com/app/cmd/app ->
            python script.py -m pip install rich ->";
        check(rows, |actions| actions.changes);
    }

    #[test]
    fn a_lookup_names_packages_and_not_their_fields() {
        let rows = "npm view zod@3 version dependencies -> zod
            bun pm view zod -> zod
            pip3 show rich httpx -> rich httpx
            go list -m -f {{.Version}} example.com/a@latest -> example.com/a
            go list ./... ->
            npm view --help zod ->";
        check(rows, |actions| actions.lookups);
    }

    #[test]
    fn every_remedy_is_a_lookup_and_changes_nothing() {
        for manager in built_in().managers(None) {
            let name = if manager.ecosystem == Ecosystem::Go { "example.com/a" } else { "a" };
            let actions = read(&manager.remedy(name));
            assert_eq!(
                (actions.lookups, actions.changes),
                (vec![Package::new(manager.ecosystem, name)], vec![])
            );
        }
    }
}
