//! The hosts that Python, JavaScript and their kind plainly ask for something.

use tallygate_catalogue::Meaning;
use tallygate_core::text::among;

use super::tokens::Token::{self, Name, Sign, Text};
use super::values::{Values, arguments};
use super::{Language, unnamed};
use crate::walk::Walker;

/// The modules whose [`METHODS`] take an address, whatever that looks like.
const CLIENTS: &str =
    "requests httpx aiohttp urllib3 axios got ky http https node:http node:https HTTP";
const METHODS: &str =
    "get post put patch delete head options request stream get_response post_form";

/// Most code names nothing that could ask, and need not be read.
pub(super) fn may_ask(code: &str) -> bool {
    ["http", "HTTP", "fetch(", "requests", "urllib", "axios", "ocket", "connect("]
        .iter()
        .any(|word| code.contains(word))
}

/// Whether Python's `urlopen` is handed a `Request`, which then holds the address.
pub(super) fn prepares_requests(tokens: &[Token]) -> bool {
    tokens.contains(&Name("urlopen")) && tokens.contains(&Name("Request"))
}

/// How a function's first argument names a host, if it surely does.
fn notation_of(language: Language, owner: &str, name: &str) -> Option<Meaning> {
    let is_script = language == Language::JavaScript;
    match (owner, name) {
        ("" | "globalThis" | "window", "fetch" | "axios" | "got" | "WebSocket") if is_script => {
            Some(Meaning::Address)
        }
        (_, "urlopen" | "urlretrieve") | ("URI", "open") => Some(Meaning::Address),
        (_, "HTTPConnection" | "HTTPSConnection" | "create_connection")
        | ("smtplib", "SMTP" | "SMTP_SSL")
        | ("ftplib", "FTP") => Some(Meaning::Host),
        _ => (among(CLIENTS, owner) && among(METHODS, name)).then_some(Meaning::Address),
    }
}

impl Walker<'_> {
    /// Notes the host of a call of `owner.name`, whose arguments start `after` its bracket.
    pub(super) fn inline_request<'c>(
        &mut self,
        (by, language, prepares): (&str, Language, bool),
        (owner, name): (&str, &str),
        after: &[Token<'c>],
        values: &Values<'c>,
    ) {
        let sure = match name {
            "Request" if prepares => Some(Meaning::Address),
            // What it opens is most likely that request.
            "urlopen" if prepares => None,
            _ => notation_of(language, owner, name),
        };
        let may_take_url =
            among(METHODS, name) || among("urlopen getprint read_csv read_json", name);
        if sure.is_none() && !may_take_url && name != "connect" {
            return;
        }
        let parts = arguments(after).0;
        let by_name = parts.iter().find(|part| matches!(part, [Name("url"), Sign('='), ..]));
        let follows_method = language == Language::Python && among("request stream", name);
        let Some(part) = by_name.or(parts.get(usize::from(follows_method))) else { return };
        let (address, notation) = match (unnamed(part), sure) {
            ([Sign('('), host @ Text(_), Sign(','), ..], _) if name.contains("connect") => {
                (values.text(std::slice::from_ref(host)), Meaning::Host)
            }
            (tokens, Some(notation)) => (address_in(tokens, values), notation),
            // Any object may be a session, but only a URL shows that it is one.
            (tokens, None) => match address_in(tokens, values) {
                url if url.starts_with("http://") || url.starts_with("https://") => {
                    (url, Meaning::Address)
                }
                _ => return,
            },
        };
        self.charge(address.len());
        // A program in a file keeps most addresses in variables, which are not followed that far.
        match self.scripts.file().is_some() && !values.words.is_empty() {
            true => self.contact_if_told(by, &address, notation),
            false => self.contact(by, &address, notation),
        }
    }
}

fn address_in<'c>(tokens: &[Token<'c>], values: &Values<'c>) -> String {
    let named_host = tokens
        .windows(3)
        .position(|three| matches!(three, [Name("host" | "hostname" | "url"), Sign(':'), _]));
    let start = match (tokens, named_host) {
        ([Name("new"), Name("URL" | "Request"), Sign('('), rest @ ..], _)
        | ([Name("URI"), Sign('('), rest @ ..], _) => rest,
        ([Sign('{'), ..], Some(at)) => &tokens[at + 2..],
        // What `format` puts into the text stays a sign that no host has.
        ([Text(_), Sign('.'), Name("format"), ..], _) => &tokens[..1],
        _ => tokens,
    };
    values.leading(start).0
}
