//! The recipes that `just` would run.

mod justfile;
mod tokens;
mod values;

use tallygate_catalogue::Args;

use super::Part;
use super::allowance::ITEM_BYTES;
use crate::programs::Started;
use crate::walk::Walker;
use crate::{marks, paths};
use justfile::{Justfile, Recipe};
use values::Scope;

/// One start of `just`.
struct Session<'s> {
    justfile: &'s Justfile,
    called_in: &'s str,
    /// The folder that the command line gives to the recipes of the file itself.
    working_directory: Option<String>,
}

impl Walker<'_> {
    pub(crate) fn just(&mut self, started: &Started) {
        if self.remote {
            return;
        }
        let folders = self.folders().to_vec();
        let output = self.read_on(started.name, &|walker| {
            let known = folders.iter().filter(|folder| !marks::has_marks(folder));
            known.map(|folder| walker.just_in(folder, started.args)).collect()
        });
        self.also_prints(&output);
    }

    fn just_in(&mut self, called_in: &str, args: &Args) -> String {
        let settings: Vec<_> =
            args.operands.iter().map_while(|word| word.split_once('=')).collect();
        let mut words = crate::programs::owned(&args.operands[settings.len()..]);
        if words.is_empty() {
            words.push(String::new());
        }
        // The first word may say where the search starts, as `site/build` does.
        let name_at = words[0].rfind('/').map_or(0, |slash| slash + 1);
        let start: String = words[0].drain(..name_at).collect();
        let here = |path: &str| paths::tidy(&paths::join(called_in, path));
        let named = args.value("-f --justfile").map(here);

        for folder in paths::upwards(&here(&start)) {
            let Some(path) = named.clone().or_else(|| self.justfile_in(folder)) else { continue };
            let justfile = Justfile::of(self, &path);
            let own = &justfile.modules[0];
            if named.is_none() && own.falls_back && justfile.recipes(0, &words[0]).is_none() {
                justfile.allowance.report(self);
                continue;
            }
            let given = settings.iter().map(|(name, value)| ((*name).into(), (*value).into()));
            own.values.borrow_mut().extend(given);
            for (place, module) in justfile.modules.iter().enumerate() {
                for name in module.variables.keys() {
                    self.scripts.note_setting(name, &Scope::new(&justfile, place).variable(name));
                }
            }
            let working_directory = args.value("-d --working-directory").map(here);
            let session = Session { justfile: &justfile, called_in, working_directory };
            let output = self.run_named(&session, &words);
            justfile.allowance.report(self);
            return output;
        }
        String::new()
    }

    /// Runs the recipes that `words` name, each with the words that follow it.
    fn run_named(&mut self, session: &Session<'_>, mut words: &[String]) -> String {
        let (mut output, mut within) = (String::new(), 0);
        while let Some(name) = words.split_off_first().filter(|_| !self.halted) {
            let child = session.justfile.modules[within].children.get(name);
            if let Some(child) = child.filter(|_| !words.is_empty()) {
                within = *child;
                continue;
            }
            let found = session.justfile.recipes(std::mem::take(&mut within), name);
            let Some((module, recipes)) = found else { continue };
            let mut taken = words.len();
            for recipe in recipes {
                output += &self.run_recipe(session, module, recipe, words);
                if !recipe.parameters.iter().any(|parameter| parameter.takes_all) {
                    taken = taken.min(recipe.parameters.len());
                }
            }
            words = &words[taken..];
        }
        output
    }

    fn run_recipe(
        &mut self,
        session: &Session<'_>,
        module: usize,
        recipe: &Recipe,
        given: &[String],
    ) -> String {
        let items = recipe.parameters.len() + recipe.needs.len() + given.len();
        let home = session.folder_of(module);
        self.charge(recipe.head_bytes + items * ITEM_BYTES + home.len());
        if self.halted {
            return String::new();
        }
        let scope = Scope::new(session.justfile, module);
        let locals = scope.bind(recipe, given);
        let scope = scope.with(&locals);
        let folder = match recipe.attributes.folder.as_deref() {
            Some("") => session.called_in.to_owned(),
            own => paths::tidy(&paths::join(&home, own.unwrap_or("."))),
        };
        let part = Part { path: &recipe.path, entry: &recipe.name, text: &recipe.body };
        self.read_part(part, &|walker, text| {
            let mut output = String::new();
            for (name, given) in &recipe.needs {
                let given: Vec<String> = given.iter().map(|it| scope.value(it)).collect();
                let found = session.justfile.recipes(module, name).filter(|_| !walker.halted);
                let Some((module, needs)) = found else { continue };
                for need in needs {
                    output += &walker.run_recipe(session, module, need, &given);
                }
            }
            let indent = &text[..text.len() - text.trim_start().len()];
            let lines =
                text.lines().map(|line| scope.filled(line.strip_prefix(indent).unwrap_or(line)));
            let first_line = recipe.attributes.interpreter.iter().map(|it| format!("#!{it}"));
            let body = first_line.chain(lines).collect::<Vec<_>>().join("\n");
            let read = |walker: &mut Walker<'_>| {
                for parameter in recipe.parameters.iter().filter(|it| it.is_exported) {
                    let name = &parameter.name;
                    walker.export(name, locals.get(name).map_or("", String::as_str));
                }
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

impl Session<'_> {
    /// The folder that a module's recipes run in, unless they have one of their own.
    fn folder_of(&self, place: usize) -> String {
        let module = &self.justfile.modules[place];
        let base = self.working_directory.as_ref().filter(|_| place == 0).unwrap_or(&module.folder);
        let scope = Scope::new(self.justfile, place);
        let set = module.working_directory.as_deref().map(|expression| scope.value(expression));
        paths::join(base, &set.unwrap_or_default())
    }
}
