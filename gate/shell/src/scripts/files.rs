//! Files that are run whole: by a shell, by Python or Node, by awk, or by a database's client.

use tallygate_catalogue::{Args, Program, Reader};
use tallygate_core::effects::{How, Run};
use tallygate_core::text::among;

use super::Part;
use crate::inline::{Language, what_may_run};
use crate::programs::sql::{included_files, statements_for};
use crate::touch::{Found, Touch};
use crate::walk::{Invocation, Walker};
use crate::{marks, paths};

/// The different statements that are kept of a file of SQL.
const MAX_STATEMENTS: usize = 64;

/// What runs a file, as its first line or else its ending says.
enum Interpreter {
    Shell,
    Of(Language),
    Other,
}

impl Interpreter {
    fn of(file: &str, text: &str) -> Self {
        let Some(line) = text.strip_prefix("#!").and_then(|rest| rest.lines().next()) else {
            return match file.rsplit('.').next().unwrap_or_default() {
                "py" => Self::Of(Language::Python),
                ending if among("js mjs cjs ts mts", ending) => Self::Of(Language::JavaScript),
                _ => Self::Shell,
            };
        };
        let names = |list: &str| line.split([' ', '\t', '/']).any(|word| among(list, word));
        match () {
            () if names("sh bash zsh dash ksh ash fish") => Self::Shell,
            () if line.contains("python") || names("uv") => Self::Of(Language::Python),
            () if names("node nodejs tsx ts-node bun deno zx") => Self::Of(Language::JavaScript),
            () => Self::Other,
        }
    }
}

impl Walker<'_> {
    /// A program that is named by its path may be a script. Gives what that prints.
    pub(crate) fn start_file(&mut self, name: &str, invocation: Invocation) -> String {
        let Some((file, words)) = invocation.words.split_first() else { return String::new() };
        let words = || words.iter().map(String::as_str).collect::<Vec<_>>();
        if self.remote || marks::is_open(name) || marks::is_download(file) {
            return String::new();
        } else if !file.contains('/') {
            // `uv run tool.py`
            let is_script = file.ends_with(".py") && !self.via.is_empty();
            return if is_script {
                self.program_file("python", file, &words(), Language::Python)
            } else {
                String::new()
            };
        }
        let read =
            |walker: &mut Walker<'_>, text: &str| walker.by_first_line(name, file, &words(), text);
        let output = self.run_file(Some(&Touch::run(name).how(How::Program)), name, file, &read);
        if marks::sources(&output).next().is_some() {
            marks::derived(&output)
        } else {
            String::new()
        }
    }

    pub(super) fn by_first_line(
        &mut self,
        name: &str,
        file: &str,
        words: &[&str],
        text: &str,
    ) -> String {
        match Interpreter::of(file, text) {
            Interpreter::Shell => {
                let positional = [&[file], words].concat();
                let first_line = text.lines().next().filter(|line| line.starts_with("#!"));
                let options: Vec<&str> = first_line
                    .into_iter()
                    .flat_map(|line| line.split(' '))
                    .filter(|it| it.starts_with('-'))
                    .collect();
                let read = |walker: &mut Self| {
                    walker.become_shell(&positional, &Args::parse(&options, &Program::default()));
                    walker.script_code(text)
                };
                self.aside(|walker| walker.started_by(name, read)).output
            }
            Interpreter::Of(language) => {
                self.program_text(name, text, &[&[file], words].concat(), language)
            }
            Interpreter::Other => String::new(),
        }
    }

    /// The current shell runs `file`. Gives what that prints.
    pub(crate) fn shell_file(&mut self, by: &str, file: &str) -> String {
        let is_sourced = matches!(by, "source" | ".");
        let read = |walker: &mut Walker<'_>, text: &str| {
            let run = |walker: &mut Walker<'_>| walker.script_code(text);
            let path = walker.scripts.file().unwrap_or_default().to_owned();
            // The values in a file of settings may be secrets, and must not get into the effects.
            if is_sourced
                && (walker.scripts.open.len() == 1 || walker.committed_text(&path).is_none())
            {
                let is_code = path.ends_with("sh")
                    || text.starts_with("#!")
                    || !paths::name(&path).contains("env");
                return if is_code { walker.aside(run).output } else { marks::unknown("") };
            }
            walker.enclosed(run).0
        };
        let output = self.run_file(Some(&Touch::run(by)), by, file, &read);
        marks::derived(&output)
    }

    /// An interpreter runs `file`. Gives what that prints.
    pub(crate) fn program_file(
        &mut self,
        by: &str,
        file: &str,
        words: &[&str],
        language: Language,
    ) -> String {
        let words = [&[file], words].concat();
        let read =
            |walker: &mut Walker<'_>, text: &str| walker.program_text(by, text, &words, language);
        // Node also finds a file without its ending.
        let is_bare = language == Language::JavaScript && !paths::name(file).contains('.');
        let output = self.run_file(None, by, file, &read);
        if is_bare {
            output + &self.run_file(None, by, &format!("{file}.js"), &read)
        } else {
            output
        }
    }

    fn program_text(&mut self, by: &str, text: &str, words: &[&str], language: Language) -> String {
        let text = language.with_plain_line_ends(text);
        let code = what_may_run(&text, language, words.get(1..).unwrap_or_default());
        let read = |walker: &mut Self| {
            let output = walker.inline(by, &code, language, words);
            walker.ended(output)
        };
        self.aside(|walker| walker.started_by(by, read)).output
    }

    pub(crate) fn sql_file(&mut self, by: &str, file: &str, reader: Reader) {
        let read = |walker: &mut Walker<'_>, text: &str| {
            let mut run = Run::new(by, Vec::new());
            run.statements = statements_for(by, reader, text);
            // What could lose data comes first, so that no cut takes it.
            let may_lose = |statement: &String| {
                ["DROP", "DELETE", "TRUNCATE", "FLUSH"].iter().any(|it| statement.contains(it))
            };
            run.statements
                .sort_by_cached_key(|it| (!may_lose(it), it.contains(" WHERE"), it.clone()));
            run.statements.dedup();
            run.statements.truncate(MAX_STATEMENTS);
            walker.list_run(run);
            let folder = walker.scripts.file().map(|file| paths::parent(file).to_owned());
            for included in included_files(text) {
                walker.sql_file(by, included, reader);
                walker.sql_file(
                    by,
                    &paths::join(folder.as_deref().unwrap_or("."), included),
                    reader,
                );
            }
            String::new()
        };
        self.run_file(None, by, file, &read);
    }

    /// Reads the texts that `file` may have when it is run: what the call itself writes into it, and
    /// what is on the disk. With `touch`, a file whose text the call does not hold is listed as a script.
    fn run_file(
        &mut self,
        touch: Option<&Touch>,
        by: &str,
        file: &str,
        read: &dyn Fn(&mut Walker<'_>, &str) -> String,
    ) -> String {
        let found = self.found.as_ref().filter(|_| file == marks::FOUND).map(Found::likenesses);
        let is_listed = found.is_some() || marks::is_known(file);
        let named = found.unwrap_or_else(|| vec![file.to_owned()]);
        let candidates: Vec<String> =
            named.iter().flat_map(|it| self.absolute(it)).map(|path| paths::tidy(&path)).collect();
        let written: Vec<Option<String>> =
            candidates.iter().flat_map(|path| self.texts_at(path)).collect();
        let is_typed =
            |text: &Option<String>| text.as_deref().is_some_and(|it| !marks::is_open(it));
        let mut output = String::new();
        let is_written_here = !written.is_empty() && written.iter().all(is_typed);
        if is_written_here {
            for text in written.iter().flatten() {
                output += &self
                    .deeper(|walker| {
                        let output = read(walker, text);
                        walker.ended(output)
                    })
                    .output;
            }
        } else if let Some(touch) = touch {
            self.touch(file, touch);
        }
        if !is_listed || candidates.iter().all(|path| self.is_installed(path)) {
            return output;
        }
        output
            + &self.read_on(by, &|walker| {
                let mut output = String::new();
                for path in walker.each_file(&candidates) {
                    let path = walker.real(&path).unwrap_or(path);
                    if let Some(found) =
                        walker.file_text(&path).filter(|_| !walker.is_installed(&path))
                    {
                        output += &walker
                            .read_part(Part { path: &path, entry: "", text: &found.text }, read);
                    }
                }
                output
            })
    }

    /// The files that `paths` name, of which some may be globs.
    pub(crate) fn each_file(&mut self, paths: &[String]) -> Vec<String> {
        let files = |path: &String| match marks::has_marks(path) {
            true if marks::starts_open(path) => Vec::new(),
            true => self.matches(path).unwrap_or_default(),
            false => vec![path.clone()],
        };
        paths.iter().flat_map(files).collect()
    }

    /// Whether a package manager or the system has put the file there. It is then a program like any other.
    fn is_installed(&mut self, path: &str) -> bool {
        if path.split('/').any(|name| among("node_modules site-packages .venv venv", name)) {
            return true;
        }
        let is_nested = self.scripts.is_inside() && !self.scripts.open.is_empty();
        let Some(workspace) =
            self.workspace().filter(|it| paths::below(path, &it.project).is_none())
        else {
            return false;
        };
        let top = path.split('/').nth(1).unwrap_or_default();
        let is_hidden =
            paths::below(path, &workspace.home).is_some_and(|rest| rest.starts_with("/."));
        among("usr bin sbin etc opt nix snap Applications Library System", top)
            || is_hidden && (is_nested || path.contains("/bin/") || path.contains("/shims/"))
    }
}
