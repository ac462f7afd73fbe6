//! The files that hold a package's scripts, and those that name the packages of a workspace.

use std::rc::Rc;

use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, parse_to_ast};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tallygate_core::effects::Unreadable;
use tallygate_core::wildcard::like;

use super::allowance::ITEM_BYTES;
use crate::walk::Walker;
use crate::{marks, paths};

const MANIFEST: &str = "package.json";
const COMPOSER: &str = "composer.json";
/// The packages of a workspace, and the globs that name them. Their scripts need files too.
const MAX_MEMBERS: usize = crate::limits::MAX_SCRIPT_FILES - 8;
/// The levels that `serde_json` reads of a manifest without comments.
const MAX_DEPTH: usize = 127;

/// The manifests that a program reads, in the order in which it looks for a script.
pub(super) fn names_for(by: &str) -> &'static [&'static str] {
    match by {
        "deno" => &["deno.json", "deno.jsonc", MANIFEST],
        "composer" => &[COMPOSER],
        _ => &[MANIFEST],
    }
}

pub(super) fn scripts_in<'m>(path: &str, manifest: &'m Value) -> Option<&'m Map<String, Value>> {
    manifest[if is_denos(path) { "tasks" } else { "scripts" }].as_object()
}

/// Deno's own manifest may have any name.
fn is_denos(path: &str) -> bool {
    !matches!(paths::name(path), MANIFEST | COMPOSER)
}

impl Walker<'_> {
    /// What `by` finds in the manifest at `path`. npm refuses one that is no JSON, so that holds nothing.
    pub(super) fn manifest(&mut self, by: &str, path: &str) -> Rc<Value> {
        let is_loose = by == "bun" || is_denos(path);
        let key = (path.to_owned(), is_loose);
        if let Some(known) = self.scripts.manifests.get(&key) {
            return Rc::clone(known);
        }
        let Some(file) = self.text_to_parse(path) else { return Rc::default() };
        let parsed = match is_loose {
            true => loose_json(&file.text),
            false => serde_json::from_str(&file.text).map_err(|error| error.to_string()),
        };
        let manifest = Rc::new(parsed.unwrap_or_else(|error| {
            // Node takes any depth, any number and half of a surrogate pair.
            if is_loose || serde_json::from_str::<&RawValue>(&file.text).is_ok() {
                let name = paths::name(path);
                self.unreadable(Unreadable::LIMIT, &format!("{name} cannot be read: {error}"));
            }
            Value::Null
        }));
        self.scripts.manifests.insert(key, Rc::clone(&manifest));
        manifest
    }

    /// The nearest manifest, or those of the workspace's `members`.
    pub(super) fn manifests(
        &mut self,
        by: &str,
        folder: &str,
        members: &[&str],
    ) -> Vec<(String, Rc<Value>)> {
        let names = names_for(by);
        if members.is_empty() {
            let nearest = self.nearest(folder, names);
            return nearest
                .map(|path| (path.clone(), self.manifest(by, &path)))
                .into_iter()
                .collect();
        }
        let (root, globs) = self.workspace_of(by, folder).unwrap_or_default();
        let mut found = Vec::new();
        self.charge(globs.iter().map(|glob| glob.len() + ITEM_BYTES).sum());
        for glob in globs.iter().take(MAX_MEMBERS).filter(|glob| !glob.starts_with('!')) {
            // `**` would go through every `node_modules`.
            let depths = if glob.contains("**") { &["*", "*/*"][..] } else { &["*"] };
            for members in depths.iter().map(|depth| paths::join(&root, &glob.replace("**", depth)))
            {
                for glob in names.iter().map(|name| paths::tidy(&paths::join(&members, name))) {
                    found.extend(self.matches(&marks::active(&glob)).unwrap_or_default());
                }
            }
        }
        if found.len().max(globs.len()) > MAX_MEMBERS {
            self.unreadable(Unreadable::LIMIT, "its workspace has more than 120 packages");
            found.truncate(MAX_MEMBERS);
        }
        let manifest = |path: String| {
            let manifest = self.manifest(by, &path);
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
    fn workspace_of(&mut self, by: &str, folder: &str) -> Option<(String, Vec<String>)> {
        if let Some(path) = self.nearest(folder, &["pnpm-workspace.yaml"]) {
            let globs = pnpm_globs(&self.text_to_parse(&path)?.text);
            return Some((paths::parent(&path).to_owned(), globs));
        }
        paths::named_upwards(folder, names_for(by)).find_map(|path| {
            let manifest = self.manifest(by, &path);
            let (key, inner) =
                if is_denos(&path) { ("workspace", "members") } else { ("workspaces", "packages") };
            let globs = manifest[key].as_array().or(manifest[key][inner].as_array())?;
            let globs = globs.iter().filter_map(Value::as_str).map(super::plain).collect();
            Some((paths::parent(&path).to_owned(), globs))
        })
    }
}

/// JSON with comments, trailing commas and the other liberties that Deno and Bun take.
fn loose_json(text: &str) -> Result<Value, String> {
    let (mut scanner, mut depth) = (Scanner::new(text, &ScannerOptions::default()), 0_usize);
    while let Ok(Some(token)) = scanner.scan() {
        match token {
            Token::OpenBrace | Token::OpenBracket if depth == MAX_DEPTH => {
                return Err("it nests more than 127 levels deep".to_owned());
            }
            Token::OpenBrace | Token::OpenBracket => depth += 1,
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    Ok(parsed.map_err(|error| error.to_string())?.value.map(Value::from).unwrap_or_default())
}

/// The globs under `packages` in pnpm's YAML, whether they stand in brackets or behind dashes.
fn pnpm_globs(yaml: &str) -> Vec<String> {
    let after_key = |line: &str| {
        let rest = line.trim_start_matches(['"', '\'']).strip_prefix("packages")?;
        rest.trim_start_matches(['"', '\'', ' ']).strip_prefix(':').map(str::to_owned)
    };
    let mut lines = yaml.split(['\n', '\r']);
    let first = lines.find_map(after_key).unwrap_or_default();
    let is_flow = first.trim_start().starts_with('[');
    let listed = lines.take_while(|line| is_flow || !line.starts_with(char::is_alphabetic));
    let mut globs = Vec::new();
    for mut rest in [first.as_str()].into_iter().chain(listed) {
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',', '[']);
            let glob;
            (glob, rest) = match rest.chars().next() {
                None | Some('#') => break,
                Some(']') => return globs,
                Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote).unwrap_or_default(),
                Some(_) => rest.split_at(rest.find([' ', '\t', ',', ']']).unwrap_or(rest.len())),
            };
            globs.extend((glob != "-").then(|| glob.to_owned()));
        }
    }
    globs
}
