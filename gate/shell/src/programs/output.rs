//! What a program prints, where a later command may use it as a path or as code.

use tallygate_catalogue::Prints;

use super::Started;
use crate::syntax::unescape;
use crate::walk::Walker;
use crate::{marks, paths};

impl Walker<'_> {
    pub(super) fn printed(&mut self, started: &Started) -> String {
        let Started { name, words, args, .. } = started;
        let is_one_name = |it: &&str| !it.contains(['/', ';', ' ']) && marks::is_known(it);
        let line = match (*name, args.operands.as_slice()) {
            ("true" | "false" | ":", _) => return String::new(),
            ("printf", [format, values @ ..]) => {
                self.charge(format.len() * values.len());
                let text = if self.halted { String::new() } else { printf(format, values) };
                let Some(variable) = args.value("-v") else { return text };
                self.set(variable, vec![text]);
                return String::new();
            }
            ("echo", _) => {
                let is_option = |word: &&String| {
                    word.strip_prefix('-').is_some_and(|letters| {
                        !letters.is_empty() && letters.chars().all(|letter| "neE".contains(letter))
                    })
                };
                // Some shells' `echo` reads escapes even without `-e`.
                let text =
                    words.iter().skip_while(is_option).cloned().collect::<Vec<_>>().join(" ");
                if args.has("-e") { unescape(&text) } else { text.replace("\\n", "\n") }
            }
            ("pwd", _) => self.sole_path(".").unwrap_or_else(|| marks::unknown("PWD")),
            ("dirname", [path]) if !marks::is_open(path) => paths::parent(path).to_owned(),
            ("basename", [path, suffix @ ..]) if !marks::is_open(paths::name(path)) => {
                let name = paths::name(path);
                let stem = suffix.first().and_then(|suffix| name.strip_suffix(suffix));
                stem.unwrap_or(name).to_owned()
            }
            ("realpath" | "readlink", [path])
                if (*name == "realpath") != args.has("-f -e -m") && !args.has("--relative-to") =>
            {
                self.sole_path(path)
                    .and_then(|path| self.real(&path))
                    .unwrap_or_else(|| marks::unknown(""))
            }
            ("seq", _) if !args.has("-f -s") => marks::plain(""),
            ("date", formats) if formats.iter().all(is_one_name) => marks::plain(""),
            ("mktemp", _) => self.temporary(started),
            _ => marks::derived(&words.concat()),
        };
        line + "\n"
    }

    fn sole_path(&self, word: &str) -> Option<String> {
        match self.absolute(word).as_slice() {
            [path] if !marks::has_marks(path) => Some(paths::tidy(path)),
            _ => None,
        }
    }

    /// The name that `mktemp` would print, with its template's letters in place of the random ones.
    fn temporary(&mut self, started: &Started) -> String {
        let args = &started.args;
        let template = args.operands.first().copied();
        let name =
            [template.unwrap_or("tmp.XXXXXXXXXX"), args.value("--suffix").unwrap_or_default()]
                .concat();
        if let Some(folder) = args.value("-p --tmpdir") {
            return [folder, "/", &name].concat();
        } else if template.is_some() && !args.has("-t --tmpdir") {
            // Whichever folder it is in, the name is new.
            if !marks::is_open(&name) {
                return name;
            }
        }
        let usual =
            self.assigned("TMPDIR").filter(|folder| !marks::is_open(folder)).map(str::to_owned);
        let usual = usual.or_else(|| self.workspace()?.temp.first().cloned());
        [usual.as_deref().unwrap_or("/tmp"), "/", paths::name(&name)].concat()
    }

    /// The output of any other program: its input if it only hands that on, and otherwise unknown.
    pub(super) fn passed_on(&mut self, started: &Started) -> String {
        let Started { name, args, invocation, .. } = started;
        let input = invocation.input.text();
        let is_tainted = |word: &String| {
            marks::is_download(word)
                || self.pipe(word).is_some_and(|text| marks::is_download(&text))
        };
        match (*name, input) {
            ("cat", Some(text)) if started.words.iter().all(|word| word == "-") => text.to_owned(),
            ("tee", Some(text)) => text.to_owned(),
            ("git", _)
                if started.words == ["--show-toplevel"]
                    && self.folders() == [self.cwd.as_str()] =>
            {
                self.workspace()
                    .map_or_else(|| marks::unknown(""), |workspace| workspace.project.clone())
            }
            ("which", _) if args.operands.len() == 1 => {
                [&marks::unknown(""), "/", args.operands[0]].concat()
            }
            _ if started.program.prints == Some(Prints::Download) => marks::download(),
            _ if started.words.iter().any(is_tainted) => marks::download(),
            _ => marks::derived(input.unwrap_or_default()),
        }
    }
}

fn printf(format: &str, mut values: &[&str]) -> String {
    let format = unescape(format);
    let mut text = String::new();
    loop {
        let unused = values.len();
        let mut rest = format.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let is_modifier = |c: char| c.is_ascii_digit() || "-+.# ".contains(c);
            let mut letters = after.trim_start_matches(is_modifier).chars();
            let letter = letters.next();
            let value = if letter == Some('%') {
                "%"
            } else {
                values.split_off_first().map_or("", |value| *value)
            };
            match letter {
                _ if letters.as_str().len() + 1 < after.len() => text += &marks::derived(value),
                Some('b') => text += &unescape(value),
                _ => text += value,
            }
            rest = letters.as_str();
        }
        text += rest;
        if values.is_empty() || values.len() == unused {
            return text;
        }
    }
}
