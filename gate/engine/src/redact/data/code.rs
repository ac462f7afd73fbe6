//! Telling code from data by the program that gets it.
//!
//! Code with no effects that the reader knows of, such as a Python script that only prints, would
//! otherwise pass for data.

use tallygate_catalogue::{Args, BUILT_IN, Input, Meaning, Program, Reader, Starts};
use tallygate_core::Decision;
use tallygate_core::effects::Run;

use super::WITHHELD;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Shell,
    /// That of an interpreter, which runs its input only if it is given no other code.
    Script,
    /// That of a program which always runs its input, as a database client does.
    Statements,
}

/// How many words of a command may be wrappers and their arguments.
const MOST_LEADING_WORDS: usize = 32;

fn language_of(program: &Program) -> Option<Language> {
    use Reader::*;
    match program.read_as {
        Some(Shell) => Some(Language::Shell),
        Some(Powershell | Python | Javascript | JavascriptOperand | Perl) => Some(Language::Script),
        Some(Sql | Mysql | Sqlite | Mongo | Redis | Xargs | Parallel) => Some(Language::Statements),
        _ => (program.starts == Some(Starts::Line)).then_some(Language::Shell),
    }
}

/// Each word that may name a program, with the words after it. Any may, since a wrapper need not
/// be a known one.
fn programs<'w>(words: &'w [&'w str]) -> impl Iterator<Item = (&'w str, &'w [&'w str])> {
    let first = words.first().and_then(|word| BUILT_IN.find(file_name(word)));
    let starts_nothing = first.is_some_and(|(_, program)| {
        !program.has_subcommands && (program.has_file_operands() || program.operands.is_some())
    });
    let count = if starts_nothing { 1 } else { MOST_LEADING_WORDS };
    let named = words.iter().enumerate().take(count);
    let named = named.filter(|(at, word)| *at == 0 || !word.contains('/') || word.contains("bin/"));
    named.map(|(at, word)| (file_name(word), &words[at + 1..]))
}

/// The language in which a command takes its input, if it runs that.
pub(super) fn language_of_input(words: &[&str]) -> Option<Language> {
    programs(words).find_map(|(name, rest)| {
        let levels = BUILT_IN.recognised_by(name).map(|program| BUILT_IN.levels(program, rest));
        if levels.iter().flatten().any(|level| level.program.input == Some(Input::Code)) {
            return Some(Language::Statements);
        }
        let (_, program) = BUILT_IN.find(name)?;
        let (language, args) = (language_of(&program)?, Args::parse(rest, &program));
        let operands = args.operands.get(program.own_operands..).unwrap_or_default();
        let has_no_other_code =
            !args.has_any(Meaning::Code) && matches!(operands, [] | ["-" | "/dev/stdin", ..]);
        (language == Language::Statements || has_no_other_code).then_some(language)
    })
}

/// Whether a word of the command may be a line for a shell.
pub(super) fn takes_shell_code(words: &[&str]) -> bool {
    let mut known = programs(words).filter_map(|(name, _)| BUILT_IN.find(name));
    known.any(|(_, program)| {
        let language = language_of(&program);
        language == Some(Language::Shell)
            || (language.is_none()
                && program.has_option_that(Meaning::Code)
                && program.starts.is_some())
    })
}

/// Whether withheld text has become the code in one of the run's arguments.
pub(super) fn runs_withheld_text(run: &Run) -> bool {
    let is_withheld = |word: &str| word.contains(WITHHELD);
    let program = run.args.iter().any(|arg| is_withheld(arg)).then(|| BUILT_IN.find(&run.program));
    program.flatten().is_some_and(|(_, program)| {
        let args = Args::parse(&run.args, &program);
        let mut code = args.values_of(Meaning::Code);
        match language_of(&program) {
            // After `python -c`, the code is an operand.
            Some(Language::Script) => code.chain(args.operands.first().copied()).any(is_withheld),
            Some(Language::Statements) => code.any(is_withheld),
            _ => false,
        }
    })
}

/// The names of the files that the call runs, or hands to an interpreter or a database client.
pub(super) fn scripts(decision: &Decision) -> Vec<&str> {
    let mut names = Vec::new();
    for effects in decision.effects.values() {
        names.extend(effects.scripts.iter().flat_map(|script| script.paths()));
        for run in &effects.runs {
            let Some((_, program)) = BUILT_IN.find(&run.program) else { continue };
            match language_of(&program) {
                Some(Language::Script) => names.extend(run.operands().next()),
                Some(Language::Statements) => {
                    let input = run.redirects.iter().filter(|redirect| redirect.op == "<");
                    names.extend(input.map(|redirect| redirect.target.as_str()));
                    names.extend(Args::parse(&run.args, &program).values_of(Meaning::Reads));
                }
                _ => {}
            }
        }
    }
    names.into_iter().map(file_name).filter(|name| *name != "-").collect()
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_matches(['"', '\''])
}
