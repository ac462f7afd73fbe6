//! An entry that starts the proxy, whether `wrap` or a person wrote it, and the way back from it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::document::{Document, Field, Node, Syntax};
use super::edit::{Edit, quoted};
use super::remote::{
    self, PASSED_HEADERS, PASSED_TOKEN, PASSED_VARIABLES, TRANSPORT_KEYS, USUAL_TRANSPORT,
};

const PROGRAM: &str = "tallygate-serve";
/// The option that holds, as `KEY=VALUE`, what the entry no longer shows of its old form. So the
/// file alone is enough to unwrap it, even after a client has written it anew.
pub(super) const WAS: &str = "--was";
/// The value of a note about a field that held nothing.
pub(super) const NOTHING: &str = "none";

pub(super) struct Wrapped<'d> {
    entry: &'d Node,
    pub(super) command: &'d Field,
    args: &'d Field,
    words: &'d [Node],
    /// Each option's name and value, and the word that holds the value.
    options: Vec<(&'d str, &'d str, &'d Node)>,
    /// Where the server's own command starts among the words.
    server_at: usize,
}

impl<'d> Wrapped<'d> {
    /// `own` is this program's path, since it may have been renamed.
    pub(super) fn of(entry: &'d Node, own: &str) -> Option<Self> {
        let (command, args) = (entry.field("command")?, entry.field("args")?);
        let (program, words) = (command.value.text()?, args.value.items()?);
        if program != own && !Path::new(program).ends_with(PROGRAM) {
            return None;
        }
        let (mut options, mut is_proxy, mut next) = (Vec::new(), false, 0);
        while let Some(node) = words.get(next) {
            let word = node.text()?;
            if is_proxy && !word.starts_with('-') {
                break;
            }
            next += 1;
            let value = words.get(next).and_then(|node| Some((node.text()?, node)));
            match (word, word.split_once('='), value) {
                ("--", ..) => break,
                ("mcp", ..) => is_proxy = true,
                _ if !word.starts_with('-') => return None,
                (_, Some((name, value)), _) => options.push((name, value, node)),
                (_, _, Some((value, node))) if !value.starts_with('-') => {
                    options.push((word, value, node));
                    next += 1;
                }
                _ => {}
            }
        }
        is_proxy.then_some(Self { entry, command, args, words, options, server_at: next })
    }

    pub(super) fn values(&self, option: &'static str) -> impl Iterator<Item = &'d str> {
        self.options.iter().filter(move |(name, ..)| *name == option).map(|(_, value, _)| *value)
    }

    fn notes(&self, key: &str) -> impl Iterator<Item = &'d str> {
        self.values(WAS).filter_map(move |note| note.strip_prefix(key)?.strip_prefix('='))
    }

    fn was(&self, key: &str) -> Option<&'d str> {
        self.notes(key).next()
    }

    /// The edits that take the proxy out.
    pub(super) fn undo(&self, document: &Document<'_>) -> Result<Vec<Edit>> {
        let Some(program) = self.words.get(self.server_at) else {
            return self.undo_remote(document);
        };
        let has_no_args = self.server_at + 1 == self.words.len();
        let mut edits = match has_no_args && self.was("args") == Some(NOTHING) {
            true => document.remove_fields(self.entry, &[self.args]),
            false => vec![document.remove_items(&self.words[0], program)],
        };
        edits.push(Edit::replace(&self.command.value.span, document.written(program)));
        Ok(edits)
    }

    /// The server's address as a string of the document, and the variable of `env` that holds it.
    fn address(&self, document: &Document<'_>) -> Result<(String, Option<&'d Field>)> {
        if let Some(name) = self.values("--url-from").next() {
            let variable = self.entry.field("env").and_then(|env| env.value.field(name));
            let variable =
                variable.context("its address comes from a variable that it does not set")?;
            return Ok((document.written(&variable.value).to_owned(), Some(variable)));
        }
        let url = self.options.iter().find(|(name, ..)| *name == "--url");
        let (_, url, word) = url.context("its proxy names no server")?;
        let stands_alone = word.text() == Some(url);
        Ok((if stands_alone { document.written(word).to_owned() } else { quoted(url) }, None))
    }

    fn undo_remote(&self, document: &Document<'_>) -> Result<Vec<Edit>> {
        let (url, url_variable) = self.address(document)?;
        let mut edits = vec![
            document.reword(&self.command.key, self.was("url").unwrap_or("url")),
            Edit::replace(&self.command.value.span, url),
        ];
        for field in TRANSPORT_KEYS.iter().filter_map(|key| self.entry.field(key)) {
            let transport = self.was(&field.name).unwrap_or(USUAL_TRANSPORT);
            edits.push(document.reword(&field.value.span, transport));
        }
        let sources = self.values("--header-from").chain(self.notes("header"));
        let mut headers: Vec<_> = sources.filter_map(|it| it.split_once('=')).collect();
        let mut going = vec![self.args];
        if let Some(env) = self.entry.field("env") {
            let was_there = self.was("env").or(self.was("headers")) == Some(NOTHING);
            match url_variable.is_some() && env.value.fields().len() == 1 && !was_there {
                true => going.push(env),
                false => edits.extend(self.undo_env(document, env, url_variable, &mut headers)?),
            }
        }
        edits.extend(document.remove_fields(self.entry, &going));
        edits.extend(self.undo_passed(document, &headers)?);
        Ok(edits)
    }

    /// Takes the address out of `env`, makes headers of the rest, and takes those out of `headers`.
    fn undo_env(
        &self,
        document: &Document<'_>,
        env: &Field,
        url_variable: Option<&Field>,
        headers: &mut Vec<(&str, &str)>,
    ) -> Result<Vec<Edit>> {
        let (mut edits, mut stranger) = (Vec::new(), None);
        let others = env.value.fields().iter();
        for variable in others.filter(|it| url_variable.is_none_or(|url| url.key != it.key)) {
            match headers.iter().position(|(_, source)| *source == variable.name) {
                Some(at) => edits.push(document.reword(&variable.key, headers.remove(at).0)),
                None => stranger = Some(&variable.name),
            }
        }
        if !edits.is_empty() || self.was("headers") == Some(NOTHING) {
            if let Some(stranger) = stranger {
                bail!("its `env` holds {stranger}, which is no header; remove that first");
            }
            edits.push(document.reword(&env.key, remote::headers_key(document.syntax)));
        }
        edits.extend(document.remove_fields(&env.value, url_variable.as_slice()));
        Ok(edits)
    }

    /// Only Codex has a way to take a header from the client's own environment.
    fn undo_passed(&self, document: &Document<'_>, headers: &[(&str, &str)]) -> Result<Vec<Edit>> {
        let (noted, token) = (self.was(PASSED_HEADERS), self.values("--bearer-from").next());
        if headers.is_empty() && noted.or(token).is_none() {
            return Ok(Vec::new());
        }
        let passed = self.entry.field(PASSED_VARIABLES).filter(|_| document.syntax == Syntax::Toml);
        let passed =
            passed.context("a header of its comes from a variable that it does not set")?;
        if let Some(token) = token {
            ensure!(
                headers.is_empty(),
                "it has both a token and headers from `{PASSED_VARIABLES}`"
            );
            let listed =
                passed.value.items().into_iter().flatten().find(|it| it.text() == Some(token));
            let variable = listed.map_or_else(|| quoted(token), |it| document.written(it).into());
            let key = document.reword(&passed.key, PASSED_TOKEN);
            return Ok(vec![key, Edit::replace(&passed.value.span, variable)]);
        }
        let table = noted.filter(|noted| lists_exactly(noted, headers)).map_or_else(
            || {
                let pairs = headers.iter().map(|(a, b)| format!("{} = {}", quoted(a), quoted(b)));
                format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
            },
            str::to_owned,
        );
        let key = document.reword(&passed.key, PASSED_HEADERS);
        Ok(vec![key, Edit::replace(&passed.value.span, table)])
    }
}

fn lists_exactly(inline_table: &str, headers: &[(&str, &str)]) -> bool {
    inline_table.parse::<toml_edit::Value>().is_ok_and(|value| {
        let listed = value.as_inline_table().into_iter().flatten();
        listed.map(|(key, it)| (key, it.as_str())).eq(headers.iter().map(|it| (it.0, Some(it.1))))
    })
}
