//! A client's settings, in JSON or TOML, as one tree whose parts know where they stand in the text.

use std::ops::Range;

use anyhow::{Result, anyhow};
use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use tallygate_hosts::{PLAIN_JSON, without_lone_surrogates};
use toml::de::{DeTable, DeValue};

/// Stands for each of Claude Code's projects.
const ANY: &str = "*";
/// Where the clients list their servers.
const LISTS: [&[&str]; 7] = [
    &["mcpServers"],
    &["projects", ANY, "mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["amp.mcpServers"],
];

/// VS Code's JSON, which has comments and trailing commas.
const JSON: ParseOptions =
    ParseOptions { allow_comments: true, allow_trailing_commas: true, ..PLAIN_JSON };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Json,
    Toml,
}

pub(super) struct Document<'t> {
    pub(super) text: &'t str,
    pub(super) syntax: Syntax,
    pub(super) root: Node,
}

pub(super) struct Node {
    pub(super) span: Range<usize>,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Text(String),
    List(Vec<Node>),
    Table(Vec<Field>),
    True,
    Other,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) key: Range<usize>,
    pub(super) value: Node,
}

pub(super) struct Server<'d> {
    pub(super) name: &'d str,
    pub(super) project: Option<&'d str>,
    pub(super) entry: &'d Node,
    /// The list that holds it.
    pub(super) list: &'d Node,
    /// The keys that lead to that list.
    pub(super) list_keys: &'static [&'static str],
}

impl<'t> Document<'t> {
    /// An error names a line and never quotes it, since it may hold a credential.
    pub(super) fn parse(text: &'t str, syntax: Syntax) -> Result<Self> {
        let root = match syntax {
            Syntax::Json => {
                let mended = without_lone_surrogates(text);
                let mended = mended.as_deref().map(str::from_utf8).transpose()?;
                let parsed =
                    parse_to_ast(mended.unwrap_or(text), &CollectOptions::default(), &JSON)
                        .map_err(|error| anyhow!("it is not valid JSON: {error}"))?;
                parsed.value.as_ref().map_or(Node { span: 0..0, kind: Kind::Other }, from_json)
            }
            Syntax::Toml => {
                let table = DeTable::parse(text).map_err(|error| {
                    let before = text.bytes().take(error.span().unwrap_or_default().start);
                    let line = before.filter(|byte| *byte == b'\n').count() + 1;
                    anyhow!("it is not valid TOML: {} on line {line}", error.message())
                })?;
                from_toml(table.span(), &DeValue::Table(table.into_inner()))
            }
        };
        Ok(Self { text, syntax, root })
    }

    /// `None` if it has no list of servers, not even an empty one.
    pub(super) fn servers(&self) -> Option<Vec<Server<'_>>> {
        let mut lists = Vec::new();
        for keys in LISTS {
            let mut found = Vec::new();
            self.root.collect_tables(keys, None, &mut found);
            lists.extend(found.into_iter().map(|(project, list)| (keys, project, list)));
        }
        let servers = lists.iter().flat_map(|&(list_keys, project, list)| {
            let fields = list.fields().iter();
            fields.map(move |it| Server {
                name: &it.name,
                project,
                entry: &it.value,
                list,
                list_keys,
            })
        });
        (!lists.is_empty()).then(|| servers.collect())
    }

    pub(super) fn written(&self, node: &Node) -> &'t str {
        &self.text[node.span.clone()]
    }
}

impl Node {
    pub(super) fn fields(&self) -> &[Field] {
        if let Kind::Table(fields) = &self.kind { fields } else { &[] }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name)
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub(super) fn items(&self) -> Option<&[Self]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    fn collect_tables<'d>(
        &'d self,
        path: &[&str],
        project: Option<&'d str>,
        found: &mut Vec<(Option<&'d str>, &'d Self)>,
    ) {
        let Some((step, rest)) = path.split_first() else {
            return found.extend(matches!(self.kind, Kind::Table(_)).then_some((project, self)));
        };
        for field in self.fields() {
            if *step == ANY {
                field.value.collect_tables(rest, Some(&field.name), found);
            } else if *step == field.name {
                field.value.collect_tables(rest, project, found);
            }
        }
    }
}

fn from_json(value: &Value<'_>) -> Node {
    let kind = match value {
        Value::StringLit(text) => Kind::Text(text.value.to_string()),
        Value::Array(list) => Kind::List(list.elements.iter().map(from_json).collect()),
        Value::Object(object) => {
            let fields = object.properties.iter().map(|it| Field {
                name: it.name.as_str().to_owned(),
                key: it.name.start()..it.name.end(),
                value: from_json(&it.value),
            });
            Kind::Table(fields.collect())
        }
        Value::BooleanLit(flag) if flag.value => Kind::True,
        _ => Kind::Other,
    };
    Node { span: value.start()..value.end(), kind }
}

fn from_toml(span: Range<usize>, value: &DeValue<'_>) -> Node {
    let kind = match value {
        DeValue::String(text) => Kind::Text(text.to_string()),
        DeValue::Array(list) => {
            Kind::List(list.iter().map(|it| from_toml(it.span(), it.get_ref())).collect())
        }
        DeValue::Table(table) => {
            let fields = table.iter().map(|(key, value)| Field {
                name: key.get_ref().to_string(),
                key: key.span(),
                value: from_toml(value.span(), value.get_ref()),
            });
            let mut fields: Vec<Field> = fields.collect();
            fields.sort_by_key(|field| field.key.start);
            Kind::Table(fields)
        }
        DeValue::Boolean(true) => Kind::True,
        _ => Kind::Other,
    };
    Node { span, kind }
}
