//! Turning an entry on Streamable HTTP into one on stdio, with no credential among its arguments.

use anyhow::{Context, Result, bail, ensure};
use axum::http::HeaderName;
use tallygate_engine::internal::holds_secret;

use super::document::{Document, Field, Kind, Node, Syntax};
use super::edit::{Edit, quoted};
use super::proxy::Words;
use super::wrapped::NOTHING;
use crate::mcp::may_be_given;

pub(super) const URL_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];
pub(super) const TRANSPORT_KEYS: [&str; 3] = ["type", "transportType", "transport"];
pub(super) const USUAL_TRANSPORT: &str = "http";
/// Codex's headers whose values are in its own environment.
pub(super) const PASSED_HEADERS: &str = "env_http_headers";
/// Codex's name of a variable that holds a bearer token.
pub(super) const PASSED_TOKEN: &str = "bearer_token_env_var";
/// The variables that Codex passes on to a server on stdio.
pub(super) const PASSED_VARIABLES: &str = "env_vars";

const STREAMABLE: [&str; 4] =
    [USUAL_TRANSPORT, "streamable-http", "streamableHttp", "streamable_http"];
/// Parts of the keys that have the client sign in or make headers, such as `oauth` or `headersHelper`.
const SIGN_IN_MARKS: [&str; 5] = ["auth", "oidc", "scopes", "header", "token"];
/// Parts of the names of headers that hold a credential.
const CREDENTIAL_MARKS: [&str; 9] =
    ["auth", "key", "token", "secret", "pass", "cookie", "credential", "sig", "jwt"];
const URL_VARIABLE: &str = "MCP_URL";

pub(super) fn headers_key(syntax: Syntax) -> &'static str {
    if syntax == Syntax::Toml { "http_headers" } else { "headers" }
}

/// Adds the proxy's options to `words`, and returns the edits besides the command and its arguments.
pub(super) fn wrap(
    document: &Document<'_>,
    entry: &Node,
    url: &Field,
    words: &mut Words,
) -> Result<Vec<Edit>> {
    let headers = entry.field(headers_key(document.syntax));
    let passed = entry.field(PASSED_HEADERS).or(entry.field(PASSED_TOKEN));
    let passed = passed.filter(|_| document.syntax == Syntax::Toml);
    ensure!(
        entry.field(PASSED_HEADERS).and(entry.field(PASSED_TOKEN)).is_none(),
        "it has both `{PASSED_HEADERS}` and `{PASSED_TOKEN}`; keep one of them"
    );
    for name in entry.fields().iter().map(|field| &field.name) {
        let is_carried = headers.iter().chain(&passed).any(|field| field.name == *name);
        ensure!(
            is_carried || !has_mark(name, &SIGN_IN_MARKS),
            "its `{name}` has the client sign in, which a client does not do for a server on stdio"
        );
        let is_for_stdio = ["args", PASSED_VARIABLES].contains(&name.as_str());
        let is_in_the_way = is_for_stdio || name == "env" && headers.is_some();
        ensure!(!is_in_the_way, "it has `{name}` beside an address; remove that first");
    }
    let mut edits = vec![document.reword(&url.key, "command")];
    for field in TRANSPORT_KEYS.iter().filter_map(|key| entry.field(key)) {
        match field.value.text() {
            Some(USUAL_TRANSPORT) => {}
            Some(transport) if STREAMABLE.contains(&transport) => words.was(&field.name, transport),
            Some("sse") => bail!("it uses the old SSE transport"),
            _ => bail!("its `{}` is not Streamable HTTP", field.name),
        }
        edits.push(document.reword(&field.value.span, "stdio"));
    }
    check_address(url.value.text().context("its address is not text")?)?;
    if url.name != "url" {
        words.was("url", &url.name);
    }
    edits.push(move_address(document, entry, url, words)?);

    if let Some(headers) = headers {
        edits.extend(move_headers(document, headers, words)?);
    }
    if let Some(passed) = passed {
        let variables = pass_variables(document, passed, words)?;
        edits.push(document.reword(&passed.key, PASSED_VARIABLES));
        edits.push(Edit::replace(&passed.value.span, format!("[{}]", variables.join(", "))));
    }
    Ok(edits)
}

/// Any part of an address may be a credential, or a variable that the client fills in with one.
fn move_address(
    document: &Document<'_>,
    entry: &Node,
    url: &Field,
    words: &mut Words,
) -> Result<Edit> {
    let (env, mut variable) = (entry.field("env"), URL_VARIABLE.to_owned());
    while env.is_some_and(|env| env.value.field(&variable).is_some()) {
        variable.push('_');
    }
    words.option("--url-from", &variable);
    let address = document.written(&url.value);
    let Some(holder) = env.or(entry.field(headers_key(document.syntax))) else {
        let table = format!("{{ {} }}", document.pair(&variable, address));
        return Ok(document.add_field(entry, url, "env", &table));
    };
    ensure!(
        matches!(holder.value.kind, Kind::Table(_)) || env.is_none(),
        "its `env` is not a table"
    );
    if holder.value.fields().is_empty() {
        words.was(if env.is_some() { "env" } else { "headers" }, NOTHING);
    }
    Ok(document.add_inside(holder, "env", &variable, address))
}

/// The values stay where they are, so the client still fills in their variables.
fn move_headers(document: &Document<'_>, headers: &Field, words: &mut Words) -> Result<Vec<Edit>> {
    let (pairs, mut edits) = (pairs_in(headers)?, vec![document.reword(&headers.key, "env")]);
    for (number, (header, value)) in (1..).zip(pairs) {
        let variable = format!("MCP_HEADER_{number}");
        // The proxy tells the type of its own messages, and takes an empty value for a mistake.
        match header.name.eq_ignore_ascii_case("content-type") || value.trim().is_empty() {
            true => words.was("header", &format!("{}={variable}", header.name)),
            false => send(header, &variable, words)?,
        }
        edits.push(document.reword(&header.key, &variable));
    }
    Ok(edits)
}

/// Returns the variables that the proxy needs from Codex, as strings of the document.
fn pass_variables(
    document: &Document<'_>,
    passed: &Field,
    words: &mut Words,
) -> Result<Vec<String>> {
    let written = document.written(&passed.value);
    if passed.name == PASSED_TOKEN {
        let variable = passed.value.text().filter(|it| is_variable(it));
        words.option("--bearer-from", variable.with_context(|| names_no_variable(passed))?);
        return Ok(vec![written.to_owned()]);
    }
    ensure!(written.starts_with('{'), "its `{PASSED_HEADERS}` must be written as {{ … }}");
    let mut variables = Vec::new();
    for (header, variable) in pairs_in(passed)? {
        ensure!(is_variable(variable), names_no_variable(passed));
        send(header, variable, words)?;
        variables.push(quoted(variable));
    }
    words.was(PASSED_HEADERS, written);
    Ok(variables)
}

fn send(header: &Field, variable: &str, words: &mut Words) -> Result<()> {
    let name = &header.name;
    ensure!(may_be_given(&name.parse()?), "the proxy does not pass on its header {name}");
    words.option("--header-from", &format!("{name}={variable}"));
    Ok(())
}

/// People do put the credential itself in the place of a variable's name.
fn is_variable(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') && !holds_secret(text, None)
}

fn names_no_variable(field: &Field) -> String {
    format!("its `{}` holds something other than the name of a variable", field.name)
}

/// Whether the entry has an address and no header with a credential, so that its client may sign in by itself.
pub(super) fn may_sign_in(entry: &Node, syntax: Syntax) -> bool {
    let lists = [headers_key(syntax), PASSED_HEADERS].map(|key| entry.field(key));
    let mut headers = lists.iter().flatten().flat_map(|list| list.value.fields());
    entry.field("command").or(entry.field(PASSED_TOKEN)).is_none()
        && !headers.any(|it| has_mark(&it.name, &CREDENTIAL_MARKS))
}

fn pairs_in(headers: &Field) -> Result<Vec<(&Field, &str)>> {
    let unfit = || format!("its `{}` is not a table of header names and text", headers.name);
    let Kind::Table(fields) = &headers.value.kind else { bail!(unfit()) };
    let pairs = fields.iter().map(|field| {
        let is_header = HeaderName::from_bytes(field.name.as_bytes()).is_ok();
        Some((field, field.value.text().filter(|_| is_header)?))
    });
    pairs.collect::<Option<_>>().with_context(unfit)
}

/// The address may hold variables, so it cannot be parsed.
fn check_address(url: &str) -> Result<()> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let is_http = ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    ensure!(is_http || url.starts_with('$'), "its address is not one of HTTP");
    let place = rest.split(['?', '#']).next().unwrap_or(rest);
    let is_sse = place.trim_end_matches('/').ends_with("/sse");
    ensure!(!is_sse, "its address is one of the old SSE transport");
    Ok(())
}

fn has_mark(name: &str, marks: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    marks.iter().any(|mark| name.contains(mark))
}
