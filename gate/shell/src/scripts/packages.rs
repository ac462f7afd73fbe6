//! The scripts of a `package.json`, and those of Deno and Composer.

use serde_json::Value;
use tallygate_catalogue::{Level, own_operands, texts};
use tallygate_core::text::among;
use tallygate_core::wildcard::like;

use super::Part;
use super::allowance::ITEM_BYTES;
use super::manifests::{names_for, scripts_in};
use crate::inline::Language;
use crate::programs::{Started, with_words};
use crate::walk::{Input, Walker};
use crate::{marks, paths};

/// A manager's own commands, which no script of the same name replaces.
const OWN_COMMANDS: &str = "add audit bin cache config create dedupe dlx exec help import info init \
    link list login logout ls outdated patch pm prune rebuild remove rm search store uninstall unlink \
    up update upgrade view why x";

/// Which scripts a command runs, and where.
#[derive(Default)]
struct Request<'a> {
    /// Their names, or patterns of those.
    names: Vec<&'a str>,
    /// Whether the scripts `preNAME` and `postNAME` run too.
    has_steps: bool,
    words: &'a [&'a str],
    folder: Option<&'a str>,
    /// The manifest that the command names.
    manifest: Option<&'a str>,
    /// The packages of the workspace that are meant, by name or folder. None means the nearest.
    members: &'a [&'a str],
    /// What is run if there is no such script.
    file: Option<&'a str>,
}

impl Walker<'_> {
    /// Reads the scripts that a package manager would run, if the program is one.
    pub(crate) fn package_scripts(&mut self, started: &Started, levels: &[Level<'_, String>]) {
        let name = started.name;
        if self.remote || !among("npm pnpm yarn bun deno composer turbo lerna", name) {
            return;
        }
        let words = own_operands(levels);
        let has = |options| levels.iter().any(|level| level.args.has(options));
        let values = |options| levels.iter().flat_map(move |level| level.args.values(options));
        let mut request = Request { has_steps: !has("--ignore-scripts"), ..Request::default() };
        request.folder = values(if name == "npm" { "--prefix -C" } else { "--prefix" }).last();
        request.manifest = values("-c --config").last().filter(|_| name == "deno");
        let mut members: Vec<&str> =
            values(if name == "npm" { "-w --workspace" } else { "-F --filter --scope" }).collect();

        let mut words = words.as_slice();
        match (name, words) {
            ("yarn", ["workspace", member, rest @ ..]) => (members, words) = (vec![*member], rest),
            ("yarn", ["workspaces", "foreach", rest @ ..] | ["workspaces", rest @ ..])
            | ("pnpm", ["recursive", rest @ ..]) => {
                (members, words) = (vec!["*"], rest);
            }
            _ if members.is_empty()
                && (has("-r --recursive --workspaces") || among("turbo lerna", name)) =>
            {
                members.push("*");
            }
            _ => {}
        }
        request.members = &members;
        let is_package = !among("deno composer", name);
        match words {
            ["run", file, rest @ ..] if name == "deno" => {
                (request.file, request.words) = (Some(*file), rest);
                // What is no file may be a task.
                request.names.extend(Some(*file).filter(|file| !file.contains(['.', '/'])));
            }
            ["run", names @ ..] if name == "turbo" => request.names = names.to_vec(),
            ["run" | "run-script" | "rum" | "urn" | "task", script, rest @ ..] => {
                (request.names, request.words) = (vec![*script], rest);
                request.file = Some(*script).filter(|_| name == "bun");
            }
            [] | ["install" | "i" | "ci"]
                if is_package && request.has_steps && (name == "yarn" || !words.is_empty()) =>
            {
                request.names = vec!["install", "prepare"];
            }
            ["publish", ..] if is_package => {
                request.names =
                    vec!["prepublishOnly", "prepack", "prepare", "postpack", "postpublish"]
            }
            ["pack", ..] if is_package => request.names = vec!["prepack", "prepare", "postpack"],
            ["test" | "build", ..] if name == "bun" => {}
            ["t" | "tst", rest @ ..] if is_package => {
                (request.names, request.words) = (vec!["test"], rest)
            }
            [script, ..] if name == "npm" && !among("test start stop restart", script) => {}
            [script, rest @ ..] if !among(OWN_COMMANDS, script) && !among("install i", script) => {
                (request.names, request.words) =
                    (if name == "deno" { Vec::new() } else { vec![*script] }, rest);
                request.file = Some(*script).filter(|_| among("bun deno", name));
            }
            _ => {}
        }
        self.run_scripts(name, &request);
    }

    /// `npm-run-all` and its kind.
    pub(crate) fn run_all(&mut self, started: &Started) {
        let operands =
            &started.args.operands[..started.args.dashes.unwrap_or(started.args.operands.len())];
        let shown: Vec<_> = operands.iter().map(|it| marks::shown(it)).collect();
        let names = shown.iter().filter_map(|task| task.split(' ').next()).collect();
        self.run_scripts(started.name, &Request { names, has_steps: true, ..Request::default() });
    }

    /// `node --run NAME`, which runs no steps before or after it.
    pub(crate) fn run_script(&mut self, by: &str, name: &str, words: &[&str]) {
        self.run_scripts(by, &Request { names: vec![name], words, ..Request::default() });
    }

    fn run_scripts(&mut self, by: &str, request: &Request<'_>) {
        if let Some(file) = request.file.filter(|file| file.contains(['.', '/'])) {
            let output = self.program_file(by, file, request.words, Language::JavaScript);
            self.also_prints(&output);
        }
        if request.names.is_empty() || self.remote {
            return;
        }
        let folders = self.absolute(request.folder.unwrap_or("."));
        let output = self.read_on(by, &|walker| {
            let mut output = String::new();
            for folder in folders.iter().filter(|folder| !marks::has_marks(folder)) {
                let folder = paths::tidy(folder);
                if let Some(named) = request.manifest {
                    let path = paths::tidy(&paths::join(&folder, named));
                    let manifest = walker.manifest(by, &path);
                    output += &walker.scripts_of(by, &path, &manifest, request);
                } else if by == "deno" && request.members.is_empty() {
                    output.extend(
                        request.names.iter().map(|it| walker.deno_task(&folder, it, request)),
                    );
                } else {
                    for (path, manifest) in walker.manifests(by, &folder, request.members) {
                        output += &walker.scripts_of(by, &path, &manifest, request);
                    }
                }
            }
            output
        });
        self.also_prints(&output);
    }

    /// Deno takes a task from the nearest manifest that has it, which may be its workspace's.
    fn deno_task(&mut self, folder: &str, name: &str, request: &Request<'_>) -> String {
        let (request, mut output) = (Request { names: vec![name], ..*request }, String::new());
        for path in paths::named_upwards(folder, names_for("deno")) {
            self.charge(path.len() + name.len());
            if self.halted {
                break;
            }
            let manifest = self.manifest("deno", &path);
            output += &self.scripts_of("deno", &path, &manifest, &request);
            if scripts_in(&path, &manifest).is_some_and(|tasks| tasks.contains_key(name)) {
                break;
            }
        }
        output
    }

    fn scripts_of(
        &mut self,
        by: &str,
        path: &str,
        manifest: &Value,
        request: &Request<'_>,
    ) -> String {
        let Some(scripts) = scripts_in(path, manifest) else { return String::new() };
        let mut output = String::new();
        for pattern in &request.names {
            let matching = scripts.keys().map(String::as_str).filter(|name| like(pattern, name));
            let names: Vec<&str> = if self.halted {
                break;
            } else if pattern.contains('*') {
                self.charge(scripts.keys().map(|name| name.len() + pattern.len()).sum());
                matching.collect()
            } else {
                vec![pattern]
            };
            // Only an install has steps around a script that is not there.
            for name in
                names.into_iter().filter(|name| *name == "install" || scripts.contains_key(*name))
            {
                for step in ["pre", "", "post"]
                    .into_iter()
                    .filter(|step| request.has_steps || step.is_empty())
                {
                    let entry = [step, name].concat();
                    let Some(script) = scripts.get(&entry).filter(|_| !self.halted) else {
                        continue;
                    };
                    let lines = texts(script.get("command").unwrap_or(script));
                    let text = super::plain(&lines.join("\n"));
                    let needs = texts(&script["dependencies"]);
                    self.charge(needs.iter().map(|need| need.len() + ITEM_BYTES).sum());
                    let words = if step.is_empty() { request.words } else { &[] };
                    output += &self.read_part(
                        Part { path, entry: &entry, text: &text },
                        &|walker, text| {
                            let mut output = String::new();
                            for need in &needs {
                                let (need, has_steps) = (super::plain(need), request.has_steps);
                                let request =
                                    Request { names: vec![&need], has_steps, ..Request::default() };
                                output += &match scripts.contains_key(&need) {
                                    true => walker.scripts_of(by, path, manifest, &request),
                                    false => walker.deno_task(paths::parent(path), &need, &request),
                                };
                            }
                            // Composer names another of its scripts as `@name`.
                            let text = match by {
                                "composer" => format!("\n{text}")
                                    .replace("\n@php ", "\nphp ")
                                    .replace("\n@composer ", "\ncomposer ")
                                    .replace("\n@", "\ncomposer run "),
                                _ => text.to_owned(),
                            };
                            output
                                + &walker.run_line(
                                    by,
                                    paths::parent(path),
                                    &with_words(&text, words),
                                )
                        },
                    );
                }
            }
        }
        output
    }

    /// `by` hands `line` to a shell in `folder`. Gives what that prints.
    pub(super) fn run_line(&mut self, by: &str, folder: &str, line: &str) -> String {
        let read = |walker: &mut Self| {
            walker.enter_one_of([folder.to_owned()].into());
            walker.new_shell(line, &["sh"], &Input::Inherited)
        };
        self.aside(|walker| walker.started_by(by, read)).output
    }
}
