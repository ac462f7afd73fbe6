//! The command that a tool stands for, such as `git push {force?--force} {remote} {branch|ref}`.

use serde_json::Value;

use super::{Form, Role, items, with_listed};

enum Word<'t> {
    Plain(&'t str),
    /// `--{mode}` gives one word for each text that the arguments hold. `{remote=origin}` also says
    /// what stands there if they hold none.
    Filled {
        before: &'t str,
        names: &'t str,
        default: Option<&'t str>,
    },
    /// `{force?--force}` gives its word if one of the arguments is switched on.
    Switched {
        names: &'t str,
        word: &'t str,
    },
}

impl<'t> Word<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let Some((before, rest)) = text.split_once('{') else {
            return (!text.contains('}')).then_some(Self::Plain(text));
        };
        let inside = rest.strip_suffix('}').filter(|inside| !inside.contains(['{', '}']))?;
        match inside.split_once('?') {
            None => {
                let (names, default) = inside.split_once('=').unzip();
                Some(Self::Filled { before, names: names.unwrap_or(inside), default })
            }
            Some((names, word)) => before.is_empty().then_some(Self::Switched { names, word }),
        }
    }
}

/// The names of the arguments in a template, or else the word of it that is malformed.
pub fn template_arguments(template: &str) -> Result<Vec<&str>, &str> {
    let mut all = Vec::new();
    for text in template.split_whitespace() {
        match Word::parse(text).ok_or(text)? {
            Word::Plain(_) => {}
            Word::Filled { names, .. } | Word::Switched { names, .. } => {
                if names.split('|').any(str::is_empty) {
                    return Err(text);
                }
                all.extend(names.split('|'));
            }
        }
    }
    Ok(all)
}

impl Form<'_> {
    /// Each command that the tool stands for, as a program with its arguments.
    pub fn equivalent_commands(&self) -> impl Iterator<Item = Vec<String>> {
        self.keys(Role::Runs).map(|template| {
            let words = template.name.split_whitespace().filter_map(Word::parse);
            words.flat_map(|word| self.fill(&word)).collect()
        })
    }

    fn fill(&self, word: &Word<'_>) -> Vec<String> {
        match *word {
            Word::Plain(text) => vec![text.to_owned()],
            Word::Filled { before, names, default } => {
                let texts = self.operands(names).filter_map(Value::as_str).flat_map(with_listed);
                let mut texts = texts.filter(|text| !text.is_empty());
                let first = texts.next().or(default.map(Into::into));
                first.into_iter().chain(texts).map(|text| [before, &text].concat()).collect()
            }
            Word::Switched { names, word } => {
                let is_on = self.operands(names).any(|value| value == true || value == "true");
                Vec::from_iter(is_on.then(|| word.to_owned()))
            }
        }
    }

    fn operands(&self, names: &str) -> impl Iterator<Item = &Value> {
        let named = |name| {
            let operands = self.arguments.iter().filter(|it| it.key.role == Role::Operand);
            operands.filter(move |it| it.key.name == name).flat_map(|it| items(it.value))
        };
        names.split('|').flat_map(named)
    }
}
