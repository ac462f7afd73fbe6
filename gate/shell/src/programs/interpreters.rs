//! Python, Node and their kind: where their code comes from.

use tallygate_catalogue::{Meaning, Reader};
use tallygate_core::effects::{How, Unreadable};

use super::{Started, owned};
use crate::inline::Language;
use crate::marks;
use crate::touch::Touch;
use crate::walk::{Ended, Input, Invocation, Walker};

impl Walker<'_> {
    /// Gives an ending if the interpreter only starts another program.
    pub(super) fn interpret(&mut self, started: &Started, language: Language) -> Option<Ended> {
        let Started { name, args, invocation, .. } = started;
        let mut operands = args.operands.as_slice();
        let mut code: Vec<&str> = args.values_of(Meaning::Code).collect();
        let is_python = language == Language::Python;
        code.extend(args.value("-c").filter(|_| is_python));
        if let Some(script) = args.value("--run") {
            self.run_script(name, script, operands);
            return None;
        }
        if args.has_any(Meaning::Command) {
            let words = &owned(&args.command);
            if let [module, given @ ..] = args.command.as_slice()
                && !self.remote
            {
                self.program_file(name, &(module.replace('.', "/") + ".py"), given, language);
            }
            return Some(
                self.started_by(name, |walker| walker.start(Invocation { words, ..*invocation })),
            );
        }
        let first_is_code = started.program.read_as == Some(Reader::JavascriptOperand)
            || (code.is_empty()
                && args.has(if is_python { "-c" } else { "-p" })
                && language != Language::Other);
        if first_is_code {
            code.extend(operands.split_off_first());
        }
        let piped = operands.first().and_then(|file| self.pipe(file));
        if code.is_empty() {
            let reads_input = matches!(operands, [] | ["-" | "/dev/stdin", ..]);
            code.extend(piped.as_deref().or(invocation.input.text().filter(|_| reads_input)));
        }
        let file = match (operands, invocation.input) {
            _ if !code.is_empty() || language == Language::Other => None,
            ([] | ["-", ..], Input::File(file)) => Some(file.as_str()),
            (operands, _) => operands.first().copied().filter(|_| !self.remote),
        };
        if let Some(file) = file {
            let output =
                self.program_file(name, file, operands.get(1..).unwrap_or_default(), language);
            self.also_prints(&output);
        }
        match language {
            Language::Other if args.has("-i") => {
                self.touch_all(operands, &Touch::write(name).how(How::Edit))
            }
            Language::Other if args.has("-n -p") => self.read_files(operands, &Touch::read(name)),
            _ => self.hand_over(name, &owned(operands)),
        }
        for code in code {
            if marks::is_download(code) && marks::starts_open(code.trim_start()) {
                self.unreadable(Unreadable::DOWNLOAD, &format!("{name} runs a download"));
            }
            self.aside(|walker| {
                walker.started_by(name, |walker| {
                    let output = walker.inline(name, code, language, &[]);
                    walker.ended(output)
                })
            });
        }
        None
    }
}
