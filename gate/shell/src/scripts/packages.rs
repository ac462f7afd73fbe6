//! The scripts of a `package.json`, and those of Deno and Composer.

use std::rc::Rc;

use serde_json::Value;
use serde_json::value::RawValue;
use tallygate_catalogue::{Level, own_operands};
use tallygate_core::effects::Unreadable;
use tallygate_core::text::among;
use tallygate_core::wildcard::like;

use super::Part;
use super::allowance::ITEM_BYTES;
use crate::inline::Language;
use crate::programs::{Started, with_words};
use crate::walk::{Input, Walker};
use crate::{marks, paths};

const MANIFEST: &str = "package.json";
/// The packages of a workspace, and the globs that name them. Their scripts need files too.
const MAX_MEMBERS: usize = crate::limits::MAX_SCRIPT_FILES - 8;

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
    /// The packages of the workspace that are meant, by name or folder. None means the nearest.
    members: Vec<&'a str>,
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
        request.members =
            values(if name == "npm" { "-w --workspace" } else { "-F --filter --scope" }).collect();

        let mut words = words.as_slice();
        match (name, words) {
            ("yarn", ["workspace", member, rest @ ..]) => {
                (request.members, words) = (vec![*member], rest)
            }
            ("yarn", ["workspaces", "foreach", rest @ ..] | ["workspaces", rest @ ..])
            | ("pnpm", ["recursive", rest @ ..]) => {
                (request.members, words) = (vec!["*"], rest);
            }
            _ if request.members.is_empty()
                && (has("-r --recursive --workspaces") || among("turbo lerna", name)) =>
            {
                request.members.push("*");
            }
            _ => {}
        }
        let is_package = !among("deno composer", name);
        match words {
            ["run", file, rest @ ..] if name == "deno" => {
                (request.file, request.words) = (Some(*file), rest)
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
                for (path, manifest) in walker.manifests(by, &paths::tidy(folder), &request.members)
                {
                    output += &walker.scripts_of(by, &path, &manifest, request);
                }
            }
            output
        });
        self.also_prints(&output);
    }

    /// What the manifest at `path` holds. One that is no JSON holds nothing, as npm refuses it too.
    fn manifest(&mut self, path: &str) -> Rc<Value> {
        if let Some(known) = self.scripts.manifests.get(path) {
            return Rc::clone(known);
        }
        let Some(file) = self.text_to_parse(path) else { return Rc::default() };
        let manifest = Rc::new(serde_json::from_str(&file.text).unwrap_or_else(|error| {
            // Node takes any depth, any number and half of a surrogate pair, and Deno takes comments.
            let name = paths::name(path);
            if name == "deno.json" || serde_json::from_str::<&RawValue>(&file.text).is_ok() {
                self.unreadable(Unreadable::LIMIT, &format!("{name} cannot be read: {error}"));
            }
            Value::Null
        }));
        self.scripts.manifests.insert(path.to_owned(), Rc::clone(&manifest));
        manifest
    }

    /// The nearest manifest, or those of the workspace's `members`.
    fn manifests(&mut self, by: &str, folder: &str, members: &[&str]) -> Vec<(String, Rc<Value>)> {
        let names: &[&str] = match by {
            "deno" => &["deno.json", MANIFEST],
            "composer" => &["composer.json"],
            _ => &[MANIFEST],
        };
        if members.is_empty() {
            let nearest = self.nearest(folder, names);
            return nearest.map(|path| (path.clone(), self.manifest(&path))).into_iter().collect();
        }
        let (root, globs) = self.workspace_of(folder).unwrap_or_default();
        let mut found = Vec::new();
        self.charge(globs.iter().map(|glob| glob.len() + ITEM_BYTES).sum());
        for glob in globs.iter().take(MAX_MEMBERS).filter(|glob| !glob.starts_with('!')) {
            // `**` would go through every `node_modules`.
            let depths = if glob.contains("**") { &["*", "*/*"][..] } else { &["*"] };
            for glob in depths.iter().map(|depth| {
                paths::join(&root, &format!("{}/{MANIFEST}", glob.replace("**", depth)))
            }) {
                found.extend(self.matches(&marks::active(&paths::tidy(&glob))).unwrap_or_default());
            }
        }
        if found.len().max(globs.len()) > MAX_MEMBERS {
            self.unreadable(Unreadable::LIMIT, "its workspace has more than 120 packages");
            found.truncate(MAX_MEMBERS);
        }
        let manifest = |path: String| {
            let manifest = self.manifest(&path);
            let own_name = manifest["name"].as_str().unwrap_or_default();
            let is_meant = |member: &&str| {
                let member = marks::shown(member).replace("...", "").replace(['{', '}', '^'], "");
                like(&member, own_name)
                    || like(&member, paths::name(own_name))
                    || like(&paths::tidy(&paths::join(folder, &member)), paths::parent(&path))
            };
            members.iter().any(is_meant).then_some((path, manifest))
        };
        found.into_iter().filter_map(manifest).collect()
    }

    /// The root of the workspace that `folder` lies in, and the globs of its packages.
    fn workspace_of(&mut self, folder: &str) -> Option<(String, Vec<String>)> {
        if let Some(path) = self.nearest(folder, &["pnpm-workspace.yaml"]) {
            let file = self.text_to_parse(&path)?;
            let listed =
                file.text.lines().skip_while(|line| !line.starts_with("packages:")).skip(1);
            let items = listed.take_while(|line| !line.starts_with(char::is_alphabetic));
            let globs =
                items.filter_map(|line| line.trim().strip_prefix("- ")?.split_whitespace().next());
            let globs = globs.map(|glob| glob.trim_matches(['"', '\'']).to_owned()).collect();
            return Some((paths::parent(&path).to_owned(), globs));
        }
        let mut folder = folder.to_owned();
        loop {
            let path = self.nearest(&folder, &[MANIFEST])?;
            let (root, manifest) = (paths::parent(&path), self.manifest(&path));
            let listed = &manifest["workspaces"];
            if let Some(globs) = listed.as_array().or(listed["packages"].as_array()) {
                return Some((
                    root.to_owned(),
                    globs.iter().filter_map(Value::as_str).map(super::plain).collect(),
                ));
            }
            folder = Some(paths::parent(root)).filter(|parent| *parent != root)?.to_owned();
        }
    }

    fn scripts_of(
        &mut self,
        by: &str,
        path: &str,
        manifest: &Value,
        request: &Request<'_>,
    ) -> String {
        let Some(scripts) = manifest["scripts"].as_object().or(manifest["tasks"].as_object())
        else {
            return String::new();
        };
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
                    let lines = tallygate_catalogue::texts(script.get("command").unwrap_or(script));
                    let text = super::plain(&lines.join("\n"));
                    let words = if step.is_empty() { request.words } else { &[] };
                    output += &self.read_part(
                        Part { path, entry: &entry, text: &text },
                        &|walker, text| {
                            // Composer names another of its scripts as `@name`.
                            let text = match by {
                                "composer" => format!("\n{text}")
                                    .replace("\n@php ", "\nphp ")
                                    .replace("\n@composer ", "\ncomposer ")
                                    .replace("\n@", "\ncomposer run "),
                                _ => text.to_owned(),
                            };
                            walker.run_line(by, paths::parent(path), &with_words(&text, words))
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
