//! The recipes that `just` would run.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Part;
use super::allowance::{Allowance, ITEM_BYTES};
use crate::programs::Started;
use crate::walk::Walker;
use crate::{marks, paths};

const NAMES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
/// What a shell takes for any text at all.
const UNKNOWN: &str = "${_}";
const MAX_IMPORTS: usize = 64;

#[derive(Default)]
struct Justfile {
    folder: String,
    variables: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
    /// In the order of the file, since the first is the default.
    recipes: Vec<Recipe>,
    /// Where the first recipe of each name is among those.
    places: BTreeMap<String, usize>,
    imports: usize,
    allowance: Allowance,
}

#[derive(Default)]
struct Recipe {
    name: String,
    path: Rc<str>,
    /// The length of its first line.
    head_bytes: usize,
    /// Each as it is written: `name`, `name="default"`, `*rest` or `$exported`.
    parameters: Vec<String>,
    /// The recipes before and after it, each with its arguments.
    needs: Vec<Vec<String>>,
    /// The folder that it runs in, if that is not the file's. Empty for the caller's.
    folder: Option<String>,
    lines: Vec<String>,
}

impl Justfile {
    fn read(&mut self, walker: &mut Walker<'_>, path: &str) {
        let Some(file) = walker.text_to_parse(path).filter(|_| !walker.halted) else { return };
        let own_path: Rc<str> = path.into();
        let (mut folder, mut is_in_recipe) = (None, false);
        for line in file.text.lines().filter(|line| !line.trim().is_empty()) {
            if line.starts_with([' ', '\t']) {
                let recipe = self.recipes.last_mut().filter(|_| is_in_recipe);
                recipe.into_iter().for_each(|recipe| recipe.lines.push(line.to_owned()));
                continue;
            }
            is_in_recipe = false;
            let words = words_of(line);
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                _ if line.starts_with('[') && line.contains("no-cd") => {
                    folder = Some(String::new())
                }
                _ if line.starts_with("[working-directory") => {
                    folder = line.split(['"', '\'']).nth(1).map(str::to_owned)
                }
                _ if line.starts_with(['#', '[']) => {}
                ["alias", name, ":=", recipe] => {
                    drop(self.aliases.insert(name.into(), recipe.into()))
                }
                ["set", "working-directory", ":=", value]
                    if self.allowance.covers(self.folder.len()) =>
                {
                    self.folder = paths::join(&self.folder, &self.value(value, &BTreeMap::new()))
                }
                ["import" | "import?", _] if self.imports == MAX_IMPORTS => {
                    self.allowance.note_excess("it imports more than 64 files")
                }
                ["import" | "import?", file] => {
                    self.imports += 1;
                    self.read(
                        walker,
                        &paths::tidy(&paths::join(
                            paths::parent(path),
                            file.trim_matches(['"', '\'']),
                        )),
                    );
                }
                ["set", ..] if !line.contains(':') || line.contains(":=") => {}
                ["export", name, ":=", ..] | [name, ":=", ..] => {
                    let value =
                        self.value(line.split_once(":=").unwrap_or_default().1, &BTreeMap::new());
                    self.variables.entry(name.to_owned()).or_insert(value);
                }
                ref words
                    if let Some(colon) =
                        words.iter().position(|word| *word == ":").filter(|at| *at > 0) =>
                {
                    let mut recipe = Recipe {
                        path: Rc::clone(&own_path),
                        head_bytes: line.len(),
                        folder: folder.take(),
                        ..Recipe::default()
                    };
                    words[0].trim_start_matches('@').clone_into(&mut recipe.name);
                    recipe.parameters =
                        words[1..colon].iter().map(|word| (*word).to_owned()).collect();
                    let needs = words[colon + 1..].iter().filter(|word| **word != "&&");
                    recipe.needs =
                        needs.map(|need| words_of(need.trim_matches(['(', ')']))).collect();
                    self.places.entry(recipe.name.clone()).or_insert(self.recipes.len());
                    self.recipes.push(recipe);
                    is_in_recipe = true;
                }
                _ => {}
            }
        }
    }

    fn recipe(&self, name: &str) -> Option<&Recipe> {
        let name = self.aliases.get(name).map_or(name, String::as_str);
        self.recipes.get(*self.places.get(name)?)
    }

    /// What an expression of strings and names comes to, as text for a shell.
    fn value(&self, expression: &str, locals: &BTreeMap<String, String>) -> String {
        let term = |word: &String| match word.chars().next() {
            Some('"' | '\'') => word.trim_matches(['"', '\'']).to_owned(),
            Some('`') => format!("$( {})", word.trim_matches('`')),
            Some('+') => String::new(),
            Some('/') => "/".to_owned(),
            _ if word.starts_with("justfile_dir") || word.starts_with("source_dir") => {
                self.folder.clone()
            }
            _ if word.starts_with("just_executable") => "just".to_owned(),
            _ => locals
                .get(word)
                .or(self.variables.get(word))
                .map_or(UNKNOWN, String::as_str)
                .to_owned(),
        };
        let words = words_of(expression);
        let value: String =
            words.iter().map(term).take_while(|term| self.allowance.covers(term.len())).collect();
        let is_told = !expression.trim_start().starts_with("if ")
            && value.len() <= crate::limits::MAX_PATH
            && !self.allowance.is_spent();
        if is_told { value } else { UNKNOWN.to_owned() }
    }

    /// The value of each of a recipe's parameters.
    fn bind(&self, recipe: &Recipe, mut given: &[String]) -> BTreeMap<String, String> {
        let mut locals = BTreeMap::new();
        for parameter in &recipe.parameters {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, "''"));
            let count = if name.starts_with(['*', '+']) { given.len() } else { given.len().min(1) };
            let own = given.split_off(..count).unwrap_or_default();
            let value = if own.is_empty() { self.value(default, &locals) } else { own.join(" ") };
            locals.insert(name.trim_start_matches(['*', '+', '$']).to_owned(), value);
        }
        locals
    }

    fn filled(&self, line: &str, locals: &BTreeMap<String, String>) -> String {
        let mut parts = line.split("{{");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |filled, part| match part.split_once("}}") {
            Some((expression, rest)) => filled + &self.value(expression, locals) + rest,
            None => filled + "{{" + part,
        })
    }
}

/// The words of a line. A string or a bracketed part stays whole, and `:` and `:=` stand alone.
fn words_of(line: &str) -> Vec<String> {
    let (mut words, mut quote, mut open) = (vec![String::new()], None, 0_usize);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(closer), _) => quote = Some(closer).filter(|closer| *closer != c),
            (None, '"' | '\'' | '`') => quote = Some(c),
            (None, '(') => open += 1,
            (None, ')') => open = open.saturating_sub(1),
            (None, '#') if open == 0 => break,
            (None, ':') if open == 0 => {
                let sign = if chars.next_if_eq(&'=').is_some() { ":=" } else { ":" };
                words.extend([sign.to_owned(), String::new()]);
                continue;
            }
            (None, ' ' | '\t') if open == 0 => {
                words.push(String::new());
                continue;
            }
            _ => {}
        }
        words.last_mut().into_iter().for_each(|word| word.push(c));
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Walker<'_> {
    pub(crate) fn just(&mut self, started: &Started) {
        if self.remote {
            return;
        }
        let (args, folders) = (started.args, self.folders().to_vec());
        let settings = args.operands.iter().map_while(|word| word.split_once('='));
        let settings: BTreeMap<String, String> =
            settings.map(|(name, value)| (name.into(), value.into())).collect();
        let words = crate::programs::owned(args.operands.get(settings.len()..).unwrap_or_default());
        let output = self.read_on(started.name, &|walker| {
            let mut output = String::new();
            for folder in folders.iter().filter(|folder| !marks::has_marks(folder)) {
                let named =
                    args.value("-f --justfile").map(|file| paths::tidy(&paths::join(folder, file)));
                let Some(path) = named.or_else(|| walker.nearest(folder, &NAMES)) else {
                    continue;
                };
                let own = args.value("-d --working-directory").map(|own| paths::join(folder, own));
                let mut justfile = Justfile { variables: settings.clone(), ..Justfile::default() };
                justfile.folder = own.unwrap_or_else(|| paths::parent(&path).to_owned());
                justfile.read(walker, &path);
                justfile
                    .variables
                    .iter()
                    .for_each(|(name, value)| walker.scripts.note_setting(name, value));

                let first = justfile.recipes.iter().find(|recipe| *recipe.path == path);
                let default: Vec<String> =
                    first.map(|recipe| recipe.name.clone()).into_iter().collect();
                let mut rest = if words.is_empty() { &default[..] } else { &words };
                while let Some(recipe) =
                    rest.split_off_first().and_then(|name| justfile.recipe(name))
                {
                    let takes_all = recipe.parameters.iter().any(|it| it.starts_with(['*', '+']));
                    let count = if takes_all {
                        rest.len()
                    } else {
                        rest.len().min(recipe.parameters.len())
                    };
                    output += &walker.run_recipe(
                        &justfile,
                        recipe,
                        rest.split_off(..count).unwrap_or_default(),
                        folder,
                    );
                }
                justfile.allowance.report(walker);
            }
            output
        });
        self.also_prints(&output);
    }

    fn run_recipe(
        &mut self,
        justfile: &Justfile,
        recipe: &Recipe,
        given: &[String],
        called_in: &str,
    ) -> String {
        let items = recipe.parameters.len() + recipe.needs.len();
        self.charge(recipe.head_bytes + items * ITEM_BYTES + justfile.folder.len());
        if self.halted {
            return String::new();
        }
        let locals = justfile.bind(recipe, given);
        let folder = match recipe.folder.as_deref() {
            Some("") => called_in.to_owned(),
            own => paths::tidy(&paths::join(&justfile.folder, own.unwrap_or("."))),
        };
        let part = Part { path: &recipe.path, entry: &recipe.name, text: &recipe.lines.join("\n") };
        self.read_part(part, &|walker, text| {
            let mut output = String::new();
            for need in &recipe.needs {
                let Some((name, given)) = need.split_first() else { continue };
                let given: Vec<String> =
                    given.iter().map(|it| justfile.value(it, &locals)).collect();
                if let Some(need) = justfile.recipe(name) {
                    output += &walker.run_recipe(justfile, need, &given, called_in);
                }
            }
            let indent = &text[..text.len() - text.trim_start().len()];
            let lines = text
                .lines()
                .map(|line| justfile.filled(line.strip_prefix(indent).unwrap_or(line), &locals));
            let body = lines.collect::<Vec<_>>().join("\n");
            let exported =
                recipe.parameters.iter().filter_map(|it| it.split('=').next()?.strip_prefix('$'));
            let read = |walker: &mut Walker<'_>| {
                exported.for_each(|name| {
                    walker.export(name, locals.get(name).map_or("", String::as_str))
                });
                if body.starts_with("#!") {
                    walker.enter_one_of([folder.clone()].into());
                    let output = walker.by_first_line("just", &recipe.path, &[], &body);
                    return walker.ended(output);
                }
                let joined = body.replace("\\\n", "");
                let commands = joined.lines().map(|line| line.trim_start_matches(['@', '-', ' ']));
                let output = commands.map(|line| walker.run_line("just", &folder, line)).collect();
                walker.ended(output)
            };
            output + &walker.aside(read).output
        })
    }
}
