//! Awk: `system(…)`, pipes to and from a command, and `print` into a file.

use tallygate_core::effects::How;

use super::tokens::Token::{self, Name, Sign, Text};
use super::values::arguments;
use crate::marks;
use crate::touch::Touch;
use crate::walk::{Input, Walker};

impl Walker<'_> {
    pub(super) fn awk_program(&mut self, by: &str, tokens: &[Token]) -> String {
        let mut output = String::new();
        let mut variables: Vec<(&str, String)> = Vec::new();
        let is_end = |token: &Token| matches!(token, Sign(';' | '\n' | '{' | '}'));
        for statement in tokens.split(is_end).filter(|_| !self.halted).collect::<Vec<_>>() {
            self.charge(statement.len() * 16);
            let text = |tokens: &[Token]| joined(tokens, &variables);
            let prints =
                statement.iter().position(|token| matches!(token, Name("print" | "printf")));
            let mut commands: Vec<(String, Input)> = Vec::new();
            let mut open = 0_usize;
            for at in 0..statement.len() {
                let is_redirect = open == 0 && prints.is_some_and(|print| print < at);
                match &statement[at..] {
                    [Name("system"), Sign('('), rest @ ..] => {
                        commands.extend(
                            arguments(rest).0.first().map(|it| (text(it), Input::Inherited)),
                        );
                    }
                    [Name("ENVIRON"), Sign('['), Text(name), ..] if prints.is_some() => {
                        output += &marks::unknown(name)
                    }
                    [Sign('('), ..] => open += 1,
                    [Sign(')'), ..] => open = open.saturating_sub(1),
                    [Sign('|'), Name("getline"), ..] => {
                        let start = statement[..at]
                            .iter()
                            .rposition(|it| *it == Sign('('))
                            .map_or(0, |it| it + 1);
                        commands.push((text(&statement[start..at]), Input::Inherited));
                    }
                    [Sign('|'), rest @ ..]
                        if is_redirect
                            && rest.first() != Some(&Sign('|'))
                            && statement[at - 1] != Sign('|') =>
                    {
                        let printed = text(&statement[prints.unwrap_or_default() + 1..at]);
                        commands.push((text(rest), Input::Text(printed.into())));
                    }
                    [Sign('>'), Sign('>'), Text(file)] if is_redirect => {
                        self.touch(file, &Touch::write(by).how(How::Append))
                    }
                    [Sign('>'), Text(file)] if is_redirect && statement[at - 1] != Sign('>') => {
                        self.touch(file, &Touch::write(by))
                    }
                    _ => {}
                }
            }
            for (command, input) in commands {
                output += &self.new_shell(&command, &[], &input).output;
            }
            if let [Name(name), Sign('='), value @ ..] = statement {
                variables.push((name, joined(value, &variables)));
            }
        }
        output
    }
}

/// What an expression comes to. Awk joins whatever stands side by side, and a field stands as `{}` would.
fn joined(tokens: &[Token], variables: &[(&str, String)]) -> String {
    if let [Name("sprintf"), Sign('('), Text(format), ..] = tokens {
        return format.replace("%s", marks::FOUND).replace("%d", &marks::plain(""));
    }
    let part = |token: &Token| match token {
        Text(text) => text.clone(),
        Name(name) => {
            let known = variables
                .iter()
                .rfind(|(known, value)| known == name && value.len() <= crate::limits::MAX_PATH);
            known.map_or(marks::FOUND, |(_, value)| value).to_owned()
        }
        Sign(',') => " ".to_owned(),
        Sign(_) => String::new(),
    };
    tokens.iter().take(super::values::MAX_TOKENS).map(part).collect()
}
