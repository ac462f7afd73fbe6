//! The builtins that change what the shell remembers.

use std::rc::Rc;

use tallygate_catalogue::Args;
use tallygate_core::exposure::Outlet;

use super::{Ended, Input, Walker};
use crate::marks;
use crate::syntax::is_name;
use crate::touch::Touch;

/// Whether the builtin prints variables with their values.
fn lists_variables(name: &str, words: &[String], args: &Args) -> bool {
    match name {
        "set" => words.is_empty(),
        _ => !args.has("-f -F") && (args.operands.is_empty() || name != "export" && args.has("-p")),
    }
}

impl Walker<'_> {
    pub(crate) fn builtin(
        &mut self,
        name: &str,
        words: &[String],
        args: &Args,
        input: &Input,
    ) -> Ended {
        let operands = args.operands.as_slice();
        match name {
            "cd" | "pushd" | "popd" => return self.change_folder(name, args),
            "eval" => return self.started_by(name, |walker| walker.code(&words.join(" "), input)),
            "source" | "." => {
                return self.started_by(name, |walker| walker.source(name, operands, input));
            }
            "export" | "declare" | "typeset" | "set" if lists_variables(name, words, args) => {
                let output = match operands {
                    [] => self.environment(name),
                    names => names.iter().map(|name| self.values(name).concat()).collect(),
                };
                return self.ended(marks::derived(&output));
            }
            "getopts" if let Some(ended) = self.next_option(operands) => return ended,
            "export" | "local" | "declare" | "typeset" | "readonly" => self.declare(name, args),
            "unset" => operands.iter().for_each(|name| {
                self.memory().functions.remove(*name);
                self.set(name, Vec::new());
            }),
            "read" | "mapfile" | "readarray" | "getopts" => {
                let is_download = input.text().is_some_and(marks::is_download);
                let names = operands.iter().copied().chain(args.values("-a"));
                for name in names.filter(|name| is_name(name)) {
                    let value = if is_download { marks::download() } else { marks::unknown(name) };
                    self.set(name, vec![value]);
                }
            }
            "let" => words.iter().for_each(|sum| self.calculate(sum)),
            "set" => self.set_options(words),
            "shift" => {
                let by = operands.first().map_or(Some(1), |by| by.parse().ok());
                let positional = self.memory().positional.take();
                let kept = positional.zip(by).filter(|(words, by)| *by < words.len());
                self.memory().positional =
                    kept.map(|(words, by)| [&words[..1], &words[by + 1..]].concat().into());
            }
            "trap" => {
                if let [code, _, ..] = operands
                    && *code != "-"
                {
                    self.traps.push(((*code).to_owned(), self.state.clone()));
                }
            }
            "exit" => self.state.left = true,
            _ => {
                if let Some(leaving) = &mut self.leaving {
                    leaving.push(self.state.clone());
                    self.state.left = true;
                }
            }
        }
        self.ended(String::new())
    }

    fn change_folder(&mut self, name: &str, args: &Args) -> Ended {
        let mut ended = self.ended(String::new());
        // A script's author may rely on a folder that is there, or that its caller names.
        if self.scripts.is_inside()
            && args.operands.first().is_none_or(|it| marks::is_open(it) || self.is_folder(it))
        {
            self.rule_out(false, &mut ended);
        }
        let here = Rc::clone(&self.state.memory.folders);
        let anywhere = || Rc::from([marks::unknown("PWD")]);
        match (name, args.operands.first().copied()) {
            _ if name != "cd"
                && (args.has("-n") || args.operands.iter().any(|word| word.starts_with('+'))) =>
            {
                self.memory().pushed.clear();
                self.enter_one_of(anywhere());
            }
            ("popd", _) | ("pushd", None) => {
                let back = self.memory().pushed.pop();
                self.enter_one_of(back.clone().unwrap_or_else(anywhere));
                if back.is_some() && name == "popd" {
                    return self.ended(String::new());
                }
            }
            (_, Some("-")) => {
                let back = self.state.memory.previous.clone();
                self.enter_one_of(back.unwrap_or_else(anywhere));
            }
            (_, Some(folder)) => self.enter(folder),
            (_, None) => {
                let home = self.values("HOME").concat();
                self.enter(&home);
            }
        }
        if name == "pushd" {
            self.memory().pushed.push(here);
        }
        ended
    }

    fn source(&mut self, name: &str, operands: &[&str], input: &Input) -> Ended {
        let Some(file) = operands.first() else { return self.ended(String::new()) };
        match self.state.memory.traces {
            true => self.deliver_file(name, file, &Touch::read(name), Outlet::Shown),
            false => self.touch(file, &Touch::read(name)),
        }
        self.script(name, file, input)
    }

    fn declare(&mut self, builtin: &str, args: &Args) {
        let exports = (builtin == "export" && !args.has("-n")) || args.has("-x");
        let is_transformed = builtin != "export" && args.has("-n -i -l -u -A");
        for operand in args.operands.iter().filter(|_| !args.has("-f -F -p")) {
            let (name, value) =
                operand.split_once('=').map_or((*operand, None), |(n, v)| (n, Some(v)));
            let (name, appends) = name.strip_suffix('+').map_or((name, false), |name| (name, true));
            if !is_name(name) {
                continue;
            }
            if builtin == "local" {
                self.locals.push((name.to_owned(), self.state.memory.variables.get(name).cloned()));
            }
            // What a reference points at can change without being named.
            if let Some(target) = value.filter(|_| is_transformed && args.has("-n")) {
                self.forget(target);
            }
            match value {
                Some(value) if !is_transformed && !appends => {
                    self.set(name, vec![value.to_owned()])
                }
                None if builtin != "local" => {}
                _ => self.forget(name),
            }
            if let Some(variable) = self.memory().variables.get_mut(name) {
                variable.exported |= exports;
            }
        }
    }

    fn set_options(&mut self, words: &[String]) {
        let mut rest = words;
        while let [option, after @ ..] = rest
            && option.starts_with(['-', '+'])
        {
            rest = after;
            if option == "--" {
                break;
            }
            let named = rest.split_first().filter(|_| option.ends_with('o'));
            let sets =
                |letter, long| option.contains(letter) || named.is_some_and(|it| it.0 == long);
            if sets('e', "errexit") {
                self.memory().exits_on_error = option.starts_with('-');
            }
            if sets('x', "xtrace") {
                self.memory().traces = option.starts_with('-');
            }
            rest = named.map_or(rest, |(_, after)| after);
        }
        if !rest.is_empty() || words.last().is_some_and(|last| last == "--") {
            self.memory().positional = Some([&[marks::unknown("0")], rest].concat().into());
        }
    }
}
