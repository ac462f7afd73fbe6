//! A justfile's recipes and variables, with those of its imports and modules.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tallygate_core::text::among;

use super::tokens::{expressions, is_name, string_parts, take_line, words_within};
use crate::scripts::allowance::Allowance;
use crate::walk::Walker;
use crate::{marks, paths};

/// The files that imports and modules name.
const MAX_IMPORTS: usize = 64;

#[derive(Default)]
pub(super) struct Justfile {
    /// The first is the file's own.
    pub(super) modules: Vec<Module>,
    imports: usize,
    pub(super) allowance: Allowance,
}

#[derive(Default)]
pub(super) struct Module {
    /// The folder of its file.
    pub(super) folder: String,
    /// The expression that `set working-directory` gives.
    pub(super) working_directory: Option<String>,
    /// Whether a recipe that it lacks is looked for in the folders above.
    pub(super) falls_back: bool,
    /// Each expression with the level of its import, since an outer file overrides an inner one.
    pub(super) variables: BTreeMap<String, (usize, String)>,
    /// What the variables have come to so far.
    pub(super) values: RefCell<BTreeMap<String, String>>,
    aliases: BTreeMap<String, String>,
    /// Which of a name's recipes runs depends on the system and on settings, so all count.
    recipes: BTreeMap<String, Vec<Recipe>>,
    default_recipe: Option<String>,
    /// The places of its own modules among all, by their names.
    pub(super) children: BTreeMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Recipe {
    pub(super) name: String,
    pub(super) path: Rc<str>,
    /// The length of its first line.
    pub(super) head_bytes: usize,
    pub(super) parameters: Vec<Parameter>,
    /// The recipes before and after it, each with the expressions of its arguments.
    pub(super) needs: Vec<(String, Vec<String>)>,
    pub(super) attributes: Attributes,
    pub(super) body: String,
}

#[derive(Default)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) default: String,
    pub(super) takes_all: bool,
    pub(super) is_exported: bool,
}

#[derive(Default)]
pub(super) struct Attributes {
    /// The folder that the recipe runs in, if that is not the file's. Empty for the caller's.
    pub(super) folder: Option<String>,
    /// What runs the body as one script.
    pub(super) interpreter: Option<String>,
    is_default: bool,
    is_for_windows: bool,
    is_for_unix: bool,
}

impl Justfile {
    pub(super) fn of(walker: &mut Walker<'_>, path: &str) -> Self {
        let mut justfile = Self::default();
        justfile.add_module(walker, path);
        justfile
    }

    /// The recipes that `name` stands for in a module, and the module that holds them. The name of a
    /// module stands for its default recipe, and an empty name for that of the module itself.
    pub(super) fn recipes(&self, mut module: usize, name: &str) -> Option<(usize, &[Recipe])> {
        let mut own = None;
        for step in name.split("::").filter(|step| !step.is_empty()) {
            let alias = self.modules[module].aliases.get(step).map(String::as_str);
            if alias.is_some_and(|alias| !self.allowance.covers(alias.len())) {
                return None;
            }
            for step in alias.unwrap_or(step).split("::") {
                match self.modules[module].children.get(step) {
                    Some(child) => module = *child,
                    None => own = Some(step),
                }
            }
        }
        let Module { recipes, default_recipe, .. } = &self.modules[module];
        Some((module, recipes.get(own.or(default_recipe.as_deref())?)?))
    }

    fn add_module(&mut self, walker: &mut Walker<'_>, path: &str) {
        self.modules.push(Module { folder: paths::parent(path).to_owned(), ..Module::default() });
        self.read(walker, path, self.modules.len() - 1, 0);
    }

    /// Reads a file that is imported `level` files deep into the module at `place`.
    fn read(&mut self, walker: &mut Walker<'_>, path: &str, place: usize, level: usize) {
        let Some(file) = walker.text_to_parse(path).filter(|_| !walker.halted) else { return };
        let (own_path, folder) = (Rc::<str>::from(path), paths::parent(path));
        let beside = |name: &str| paths::tidy(&paths::join(folder, name));
        let (mut rest, mut attributes) = (file.text.as_str(), Attributes::default());
        while !rest.is_empty() {
            let length = rest.len();
            let words = take_line(&mut rest);
            let (head_bytes, body) = (length - rest.len(), take_body(&mut rest));
            let module = &mut self.modules[place];
            match words[..] {
                [] => continue,
                [first, ..] if first.starts_with('[') => {
                    words.iter().for_each(|group| attributes.add(group));
                    continue;
                }
                ["alias", name, ":=", recipe] => {
                    module.aliases.insert(name.into(), recipe.into());
                }
                ["set", "working-directory", ":=", ref value @ ..] => {
                    module.working_directory = Some(value.join(" "));
                }
                ["set", "fallback"] | ["set", "fallback", ":=", "true"] => module.falls_back = true,
                ["set", _, ":=", ..] => {}
                [_, name, ":=", ref value @ ..] | [name, ":=", ref value @ ..] => {
                    let known =
                        module.variables.entry(name.into()).or_insert((level, String::new()));
                    if level <= known.0 {
                        *known = (level, value.join(" "));
                    }
                }
                _ if let Some(mut recipe) = Recipe::headed(&words) => {
                    (recipe.path, recipe.head_bytes) = (Rc::clone(&own_path), head_bytes);
                    (recipe.attributes, recipe.body) = (attributes, body);
                    module.add(recipe, level);
                }
                ["import" | "mod", ..] if self.imports == MAX_IMPORTS => {
                    self.allowance.note_excess("it imports more than 64 files");
                }
                ["import", .., file] => {
                    self.imports += 1;
                    self.read(walker, &beside(unquoted(file)), place, level + 1);
                }
                ["mod", "?", name, ref given @ ..] | ["mod", name, ref given @ ..] => {
                    self.imports += 1;
                    let (file, folder) = match given.first().map(|path| beside(unquoted(path))) {
                        Some(path) => (path.clone(), path),
                        None => (beside(&format!("{name}.just")), beside(name)),
                    };
                    let mut files = [file, paths::join(&folder, "mod.just")].into_iter();
                    let found = files.find(|file| walker.file_text(file).is_some());
                    if let Some(found) = found.or_else(|| walker.justfile_in(&folder)) {
                        let child = self.modules.len();
                        self.modules[place].children.insert(name.into(), child);
                        self.add_module(walker, &found);
                    }
                }
                _ => {}
            }
            attributes = Attributes::default();
        }
    }
}

impl Module {
    fn add(&mut self, recipe: Recipe, level: usize) {
        let Attributes { is_default, is_for_windows, is_for_unix, .. } = recipe.attributes;
        if is_for_windows && !is_for_unix {
            return;
        } else if is_default || level == 0 && self.default_recipe.is_none() {
            self.default_recipe = Some(recipe.name.clone());
        }
        self.recipes.entry(recipe.name.clone()).or_default().push(recipe);
    }
}

impl Recipe {
    /// The recipe that `words` are the first line of, if they are.
    fn headed(words: &[&str]) -> Option<Self> {
        let words = words.strip_prefix(&["@"]).unwrap_or(words);
        let (head, needs) = words.split_at(words.iter().position(|word| *word == ":")?);
        let (name, mut rest) = head.split_first()?;
        let (mut parameters, mut next) = (Vec::new(), Parameter::default());
        while let Some(word) = rest.split_off_first() {
            match *word {
                "*" | "+" => next.takes_all = true,
                "$" => next.is_exported = true,
                name => {
                    let length = match rest {
                        ["=", _, arguments, ..] if arguments.starts_with('(') => 3,
                        ["=", _, ..] => 2,
                        _ => 0,
                    };
                    let default = rest.split_off(..length).and_then(|words| words.get(1..));
                    (next.name, next.default) = (name.into(), default.unwrap_or(&[]).join(" "));
                    parameters.push(std::mem::take(&mut next));
                }
            }
        }
        let need = |word: &&str| {
            let words = words_within(word);
            let (name, given) = words.split_first().filter(|(name, _)| is_name(name))?;
            Some(((*name).to_owned(), expressions(given)))
        };
        let needs = needs.iter().filter_map(need).collect();
        Some(Self { name: (*name).to_owned(), parameters, needs, ..Self::default() })
    }
}

impl Attributes {
    /// Adds those of one pair of square brackets.
    fn add(&mut self, group: &str) {
        for attribute in words_within(group).split(|word| *word == ",") {
            let Some((name, given)) = attribute.split_first() else { continue };
            let given = given.last().map(|word| words_within(word)).unwrap_or_default();
            let first = given.first().map(|word| unquoted(word).to_owned());
            match *name {
                "no-cd" => self.folder = Some(String::new()),
                "working-directory" => self.folder = first,
                "script" => self.interpreter = first.or_else(|| Some("sh".into())),
                "default" => self.is_default = true,
                "windows" => self.is_for_windows = true,
                _ => self.is_for_unix |= among("unix linux macos", name) || name.ends_with("bsd"),
            }
        }
    }
}

impl Walker<'_> {
    /// The justfile of a folder. Its name may have any letter case.
    pub(super) fn justfile_in(&mut self, folder: &str) -> Option<String> {
        const ANY_CASE: &str = "[jJ][uU][sS][tT][fF][iI][lL][eE]";
        let usual = ["justfile", "Justfile", ".justfile"].map(|name| paths::join(folder, name));
        usual.into_iter().find(|path| self.file_text(path).is_some()).or_else(|| {
            ["", "."].into_iter().find_map(|start| {
                let glob = paths::join(folder, &marks::active(&format!("{start}{ANY_CASE}")));
                self.matches(&glob)?.into_iter().find(|path| self.file_text(path).is_some())
            })
        })
    }
}

/// Takes the indented and the empty lines off the start of `text`, and gives those that hold something.
fn take_body(text: &mut &str) -> String {
    let lines = text.split_inclusive('\n').take_while(|line| line.starts_with([' ', '\t', '\n']));
    let body;
    (body, *text) = text.split_at(lines.map(str::len).sum());
    body.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

fn unquoted(word: &str) -> &str {
    string_parts(word).map_or(word, |(_, _, text)| text)
}
