//! The variables of the environment that Python or JavaScript prints.

use super::tokens::Token::{self, Name, Sign, Text};
use super::values::arguments;
use crate::marks;
use crate::walk::Walker;

pub(super) fn may_show_variables(code: &str) -> bool {
    ["environ", "getenv", ".env"].iter().any(|word| code.contains(word))
}

/// The arguments of the call that prints, if `tokens` start with one.
pub(super) fn printed_at<'t, 'c>(tokens: &'t [Token<'c>]) -> Option<&'t [Token<'c>]> {
    let after = match tokens {
        [Name("print" | "pprint"), Sign('('), after @ ..]
        | [Name("console"), Sign('.'), Name(_), Sign('('), after @ ..]
        | [Name("stdout" | "stderr"), Sign('.'), Name("write"), Sign('('), after @ ..] => after,
        _ => return None,
    };
    let rest = arguments(after).1;
    Some(&after[..(after.len() - rest.len()).min(super::values::MAX_TOKENS)])
}

/// The tokens after the environment, if `tokens` start by naming it.
fn after_environment<'t, 'c>(tokens: &'t [Token<'c>]) -> Option<&'t [Token<'c>]> {
    match tokens {
        [Name("environ" | "getenv"), rest @ ..]
        | [Name("process" | "Bun"), Sign('.'), Name("env"), rest @ ..] => Some(rest),
        _ => None,
    }
}

impl Walker<'_> {
    pub(super) fn printed_variables(&mut self, by: &str, tokens: &[Token]) -> String {
        // `node -p` prints an expression that stands alone.
        let is_expression = after_environment(tokens).is_some_and(|rest| rest.len() <= 2);
        let printed = (0..tokens.len()).filter_map(|at| printed_at(&tokens[at..]));
        let mut output = String::new();
        for printed in printed.chain(is_expression.then_some(tokens)) {
            // Such an expression tells only whether a variable is set, or which there are.
            let only_tells = |token: &Token| {
                matches!(
                    token,
                    Name(
                        "bool"
                            | "len"
                            | "length"
                            | "in"
                            | "is"
                            | "if"
                            | "keys"
                            | "sorted"
                            | "list"
                            | "Boolean"
                            | "typeof"
                            | "slice"
                    ) | Sign('!' | '?' | ':')
                )
            };
            for at in (0..printed.len()).filter(|_| !printed.iter().any(only_tells)) {
                output += &match (&printed[at], after_environment(&printed[at..])) {
                    (Text(text), _) if marks::sources(text).next().is_some() => {
                        marks::derived(text)
                    }
                    (
                        _,
                        Some(
                            [Sign('[' | '('), Text(name), ..]
                            | [Sign('.'), Name("get"), Sign('('), Text(name), ..],
                        ),
                    ) => marks::unknown(name),
                    (
                        _,
                        Some(
                            [Sign('.'), Name("items" | "values" | "copy"), ..]
                            | [Sign(')' | ','), ..]
                            | [],
                        ),
                    ) => self.environment(by),
                    (_, Some([Sign('.'), Name(name), ..])) => marks::unknown(name),
                    _ => continue,
                };
            }
        }
        // A loop over all variables prints them under other names.
        let loops = tokens
            .windows(4)
            .any(|it| matches!(it, [Name("environ"), Sign('.'), Name("items"), _]));
        let is_filtered = tokens.contains(&Name("if"));
        if loops && !is_filtered && !self.scripts.is_inside() && tokens.contains(&Name("print")) {
            output += &self.environment(by);
        }
        output
    }
}
