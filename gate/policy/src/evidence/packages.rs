//! What a package manager is asked to do, going by its entry in the catalogue.

use tallygate_catalogue::{Args, Level, Meaning, PackageUse};
use tallygate_core::effects::Run;
use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_core::text::among;
use tallygate_source::{from_channels, module_of, package_in, package_with_scheme};

use super::deno::Deno;
use super::tables::Tables;

/// How many programs may start one another, as in `uv run python -m pip`.
const MAX_LAUNCHERS: usize = 8;

/// What one run asks of a package manager.
#[derive(Debug, Default, PartialEq)]
pub(super) struct PackageRequest {
    pub(super) changes: Vec<Package>,
    /// Packages whose name is known only once the command runs.
    pub(super) unnamed: Vec<String>,
    pub(super) lookups: Vec<Package>,
    /// Whether the lookups are searches, which succeed whatever they find.
    pub(super) searches: bool,
    /// The manager's own name.
    pub(super) program: String,
}

pub(super) fn request_of(tables: &Tables, run: &Run) -> PackageRequest {
    let args: Vec<&str> = run.args.iter().map(String::as_str).collect();
    // A runner may be given the package in the place of its program.
    let name = if run.written.starts_with("@angular/cli") { "ng" } else { &run.program };
    read(tables, name, &args, MAX_LAUNCHERS, run.wraps).unwrap_or_default()
}

/// `wraps` says that what it starts is listed as a run of its own, and so is not counted here.
fn read(
    tables: &Tables,
    name: &str,
    args: &[&str],
    launchers: usize,
    wraps: bool,
) -> Option<PackageRequest> {
    let (name, args) = phar_in(name, args).unwrap_or((name, args));
    let mut entries = tables.entries(name).chain(tables.entries(plain_name(name)));
    let command = entries.find_map(|(catalogue, program)| {
        let ecosystem = program.ecosystem.parse().ok()?;
        ManagerCommand::of(ecosystem, catalogue.levels(program, args), !tables.is_of_first_release)
    })?;
    let started = command.started.split_first().zip(launchers.checked_sub(1));
    let inner = started.and_then(|((name, args), left)| read(tables, name, args, left, false));
    let inner = inner.unwrap_or_default();
    // A runner that fetches a package manager in order to look something up is a remedy.
    let is_remedy = !inner.lookups.is_empty() && command.values(Meaning::Package).is_empty();
    let mut request = if wraps { PackageRequest::default() } else { inner };
    if request.program.is_empty() {
        plain_name(name).clone_into(&mut request.program);
    }
    command.collect(command.does.filter(|_| !is_remedy), &mut request);
    Some(request)
}

/// Composer is often started as `php composer.phar`.
fn phar_in<'a>(name: &str, args: &'a [&'a str]) -> Option<(&'a str, &'a [&'a str])> {
    let is_composer = |arg: &&str| among("composer composer.phar", plain_name(arg));
    let at = args.iter().position(is_composer).filter(|_| plain_name(name) == "php")?;
    Some((args[at], &args[at + 1..]))
}

/// `pip` for `/usr/bin/pip3.12`, and `pnpm` for `pnpm@9`.
pub(super) fn plain_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    let name = name.split('@').next().unwrap_or(name);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// A package manager's command that deals with packages, or starts another program.
struct ManagerCommand<'a> {
    ecosystem: Ecosystem,
    levels: Vec<Level<'a, &'a str>>,
    does: Option<PackageUse>,
    /// The operands that may name packages.
    operands: Vec<&'a str>,
    /// The program that it starts, with its arguments.
    started: Vec<&'a str>,
    /// Unset for a snapshot of release 0.1, which knew nothing of Deno, JSR or late options.
    is_current: bool,
    deno: Option<Deno>,
}

impl<'a> ManagerCommand<'a> {
    fn of(ecosystem: Ecosystem, levels: Vec<Level<'a, &'a str>>, is_current: bool) -> Option<Self> {
        let Level { program, args, .. } = levels.last()?;
        let only_shows = (levels.iter().flat_map(|level| level.args.options()))
            .any(|(name, value)| among("-h --help --dry-run", name) && value != Some("false"))
            || levels.iter().any(|level| level.args.is_harmless());
        let mut does = program.packages;
        let mut operands = args.operands.get(program.own_operands..).unwrap_or_default().to_vec();
        let deno = Deno::of(&levels).filter(|_| is_current);
        // Deno's `run` may be left out.
        if deno.is_some() && levels[0].args.operands.first().is_some_and(|it| has_scheme(it)) {
            (does, operands) = (Some(PackageUse::Runs), levels[0].args.operands.clone());
        }
        let mut started = args.command.clone();
        if program.starts.is_some() || does.is_some_and(PackageUse::starts_package) {
            started.clone_from(&operands);
            operands.truncate(1);
        }
        // What takes a package and starts no program reads its own options after that too.
        let is_harmless = program.starts.is_none()
            && is_current
            && Args::parse(started.get(1..).unwrap_or_default(), program).is_harmless();
        let acts = !only_shows && !is_harmless && (does.is_some() || !started.is_empty());
        acts.then_some(Self { ecosystem, levels, does, operands, started, is_current, deno })
    }

    fn values(&self, meaning: Meaning) -> Vec<&'a str> {
        let values = self.levels.iter().flat_map(|level| level.args.values_of(meaning));
        // These programs take `-p=NAME` for `-p NAME`.
        values.map(|value| value.trim_start_matches('=')).collect()
    }

    fn has(&self, meaning: Meaning) -> bool {
        self.levels.iter().any(|level| level.args.has_any(meaning))
    }

    fn package(&self, spec: &str) -> Option<Package> {
        if self.names_registry(spec) {
            return package_with_scheme(spec);
        } else if let Some(deno) = &self.deno {
            return deno.package(spec);
        }
        let channels = self.levels.iter().flat_map(|level| level.args.values("-c --channel"));
        Some(from_channels(package_in(self.ecosystem, spec)?, channels))
    }

    fn names_registry(&self, spec: &str) -> bool {
        self.is_current
            && matches!(self.ecosystem, Ecosystem::Npm | Ecosystem::Jsr)
            && has_scheme(spec)
    }

    /// The package that is fetched to scaffold from `spec`. Deno's `init` is mostly given a folder.
    fn template(&self, spec: &str) -> Option<String> {
        let Some(deno) = &self.deno else { return Some(scaffolder(spec)) };
        match spec.strip_prefix("npm:") {
            Some(name) => Some(scaffolder(name)),
            None if deno.is_told_jsr || spec.starts_with("jsr:") => Some(spec.to_owned()),
            None => self.has(Meaning::AllowsFetch).then(|| scaffolder(spec)),
        }
    }

    fn collect(&self, does: Option<PackageUse>, request: &mut PackageRequest) {
        use PackageUse::*;
        let instead = self.values(Meaning::Package);
        let named = if instead.is_empty() { &self.operands } else { &instead };
        let named = || named.iter().map(|spec| (*spec).to_owned()).collect();
        let mut specs: Vec<String> = match does {
            _ if self.has(Meaning::LocalPackage) => return,
            Some(Installs | Runs) => named(),
            Some(MayFetch) if self.fetches() => named(),
            Some(Creates) => self.operands.iter().filter_map(|spec| self.template(spec)).collect(),
            Some(Sets) => {
                self.operands.iter().filter_map(|setting| dependency_in(setting)).collect()
            }
            Some(does @ (LooksUp | Shows | Searches)) => {
                let asked = self.operands.iter().take(if does == Shows { usize::MAX } else { 1 });
                request.lookups = asked.filter_map(|spec| self.package(spec)).collect();
                request.searches = does == Searches;
                return;
            }
            Some(MayFetch) | None => Vec::new(),
        };
        // `--with a,b` names two, and `--with a>1,<2` one.
        let extras = self.values(Meaning::ExtraPackages);
        specs.extend(extras.iter().flat_map(|list| list.split(',')).map(str::to_owned));
        for spec in specs {
            match self.package(&spec) {
                Some(package) if self.ecosystem == Ecosystem::Go => {
                    request.changes.push(module_of(&package.name))
                }
                Some(package) => request.changes.push(package),
                // What `xargs` or `find` will put there.
                None if spec == "{}" => request.unnamed.push("what is piped to it".to_owned()),
                None if spec.contains('$') && (spec.starts_with('@') || !spec.contains('/')) => {
                    request.unnamed.push(spec)
                }
                None => {}
            }
        }
    }

    /// Whether a runner is told to fetch, and does not just start what the project has installed.
    fn fetches(&self) -> bool {
        let spec = self.operands.first().copied().unwrap_or_default();
        let name = spec.rsplit('/').next().unwrap_or(spec);
        let is_told = self.has(Meaning::AllowsFetch) || self.has(Meaning::Package);
        let only_asks =
            matches!(self.started[..], [_, .., last] if among("-h --help -v -V --version", last));
        let looks_fetched = name.starts_with("create-") || spec.rfind('@').is_some_and(|at| at > 0);
        !only_asks
            && (is_told || self.names_registry(spec) || (looks_fetched && self.deno.is_none()))
    }
}

fn has_scheme(spec: &str) -> bool {
    spec.starts_with("npm:") || spec.starts_with("jsr:")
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
    let is_dependency = section.to_ascii_lowercase().ends_with("dependencies");
    is_dependency.then(|| format!("{}@{range}", name.trim_end_matches(']')))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tallygate_core::form::{Form, Role, RouteKey};
    use tallygate_core::{Call, RecordedFacts, Time};

    use super::super::tables::built_in;
    use super::*;

    /// The names that the runs of a line install, and those that they look up.
    fn names_in(line: &str) -> Value {
        let call = Call::new("Bash", json!({ "command": line }), "s", "/p", Time::default());
        let form = Form::new(&call, "command", vec![RouteKey::built_in(Role::Command, "command")]);
        let runs = tallygate_shell::effects_of(&form, &[], &mut RecordedFacts::default()).runs;
        let requests: Vec<_> = runs.iter().map(|run| request_of(&built_in(), run)).collect();
        let names = |pick: fn(&PackageRequest) -> &Vec<Package>| {
            let mut names: Vec<_> = requests.iter().flat_map(pick).map(|it| &it.name).collect();
            names.dedup();
            names
        };
        json!([names(|it| &it.changes), names(|it| &it.lookups)])
    }

    #[test]
    fn the_catalogues_examples_install_and_look_up_what_they_say() {
        let examples: Vec<Value> = serde_json::from_str(tallygate_catalogue::EXAMPLES).unwrap();
        let wrong = examples.iter().filter_map(|example| {
            let expected =
                ["installs", "looks_up"].map(|key| tallygate_catalogue::texts(&example[key]));
            let found = names_in(example["command"].as_str().unwrap());
            (found != json!(expected)).then(|| format!("{example}: {found}"))
        });
        assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn angulars_package_stands_for_its_program() {
        assert_eq!(names_in("npx @angular/cli add @angular/pwa"), json!([["@angular/pwa"], []]));
    }

    #[test]
    fn every_remedy_is_a_lookup_and_changes_nothing() {
        let entries: Vec<Value> =
            serde_json::from_str(tallygate_catalogue::EVIDENCE_ENTRIES).unwrap();
        let remedies: Vec<&str> =
            entries.iter().filter_map(|entry| entry["remedy"].as_str()).collect();
        assert!(remedies.len() > 10);
        for remedy in remedies {
            let name = match remedy.split(' ').next() {
                Some("go" | "composer") => "example.com/a",
                _ if remedy.contains("jsr") => "@scope/a",
                _ => "a",
            };
            assert_eq!(names_in(&remedy.replace("NAME", name)), json!([[], [name]]), "{remedy}");
        }
    }
}
