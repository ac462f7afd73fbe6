//! Which headers pass the proxy, and what it reads from them.

use anyhow::{Context, Result};
use axum::http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_ENCODING, CONTENT_TYPE, COOKIE, ORIGIN, USER_AGENT,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use blake3::Hasher;
use tallygate_core::text::among;

use crate::mcp::calls::Client;
use crate::mcp::message::Message;
use crate::mcp::routing::is_routing;
use crate::mcp::variable;
use crate::tell;

pub(super) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(super) const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
pub(super) const JSON: &str = "application/json";
pub(super) const EVENT_STREAM: &str = "text/event-stream";
const API_KEY: HeaderName = HeaderName::from_static("x-api-key");

/// These are about one connection, or about how a body is written.
const OF_ONE_HOP: &str = "connection keep-alive proxy-authenticate proxy-authorization \
    proxy-connection te trailer transfer-encoding upgrade expect host origin accept-encoding \
    content-encoding content-length";
/// These would have the server read another request, or the client go around the gate.
const DIVERTING: &str = "x-http-method x-http-method-override x-method-override x-original-url \
    x-rewrite-url location alt-svc";
/// Some servers read `_` as `-`. No web page is to be invited in.
const WITHHELD_PREFIXES: [&str; 3] = ["mcp_", "mcp-param_", "access-control-"];

/// The headers that go on to the other side, in either direction.
pub(super) fn passing(headers: &HeaderMap) -> HeaderMap {
    let named = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<_> = named.flat_map(|names| names.split(',')).map(str::trim).collect();
    let passing = headers.iter().filter(|(name, _)| {
        passes(name) && !named.iter().any(|it| it.eq_ignore_ascii_case(name.as_str()))
    });
    passing.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn passes(name: &HeaderName) -> bool {
    let name = name.as_str();
    ![OF_ONE_HOP, DIVERTING].iter().any(|names| among(names, &name.replace('_', "-")))
        && !WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a person may give this header's value.
pub(crate) fn may_be_given(name: &HeaderName) -> bool {
    !is_routing(name) && name != CONTENT_TYPE && (passes(name) || name == ORIGIN)
}

/// Reads each `NAME=VARIABLE`, and the variable with a bearer token. No error repeats what may be a
/// credential in the wrong place.
pub(super) fn from_environment(sources: &[String], bearer: Option<&str>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let bearer = bearer.map(|variable| format!("{AUTHORIZATION}={variable}"));
    let sources = sources.iter().map(|source| (source, ""));
    for (source, scheme) in sources.chain(bearer.iter().map(|source| (source, "Bearer "))) {
        let (name, variable) = source
            .split_once('=')
            .and_then(|(name, variable)| Some((name.parse::<HeaderName>().ok()?, variable)))
            .context(
                "--header-from takes a header and a variable, as in Authorization=BANK_AUTH",
            )?;
        // Clients' settings often hold a needless Content-Type, which is no reason not to start.
        if !may_be_given(&name) {
            tell(format_args!("--header-from leaves out {name}, which is the proxy's to set"));
            continue;
        }
        let value = variable::read(variable, &format!("the header {name}"))?;
        let mut value = HeaderValue::from_str(&[scheme, &value].concat()).with_context(|| {
            format!("the variable for the header {name} holds a control character")
        })?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    Ok(headers)
}

pub(super) fn client_of(headers: &HeaderMap, messages: &[Message<'_>]) -> Client {
    let mut identity = Hasher::new();
    for name in [AUTHORIZATION, API_KEY, COOKIE, USER_AGENT] {
        for value in headers.get_all(name) {
            identity.update(value.as_bytes());
        }
        identity.update(b"\n");
    }
    let meta = messages.first().map(|message| message.inner("params").inner("_meta"));
    if let Some(info) = meta.and_then(|meta| meta.value("io.modelcontextprotocol/clientInfo")) {
        identity.update(info.to_string().as_bytes());
    }
    let session = headers.get(SESSION).map(|id| blake3::hash(id.as_bytes()));
    Client { session, identity: Some(identity.finalize()) }
}

/// Whether a request is of a protocol without sessions, in which closing a stream cancels it.
pub(super) fn is_stateless(headers: &HeaderMap) -> bool {
    headers.get(VERSION).is_some_and(|version| version.as_bytes() >= b"2026-07-28".as_slice())
}

pub(super) fn has_type(headers: &HeaderMap, kind: &str) -> bool {
    content_type(headers).next().is_some_and(|first| first == kind)
}

/// Whether the body is neither compressed nor in another charset than UTF-8.
pub(super) fn is_plain(headers: &HeaderMap) -> bool {
    let mut charsets = content_type(headers).filter(|part| part.starts_with("charset"));
    !is_compressed(headers) && charsets.all(|it| among("charset=utf-8 charset=utf8", &it))
}

pub(super) fn is_compressed(headers: &HeaderMap) -> bool {
    let mut codings = headers.get_all(CONTENT_ENCODING).iter();
    codings.any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
}

/// The type and then its parameters, in lower case and without quotes.
fn content_type(headers: &HeaderMap) -> impl Iterator<Item = String> {
    let values = headers.get_all(CONTENT_TYPE).into_iter();
    let parts = values.flat_map(|value| value.to_str().unwrap_or_default().split(';'));
    parts.map(|part| part.trim().replace('"', "").to_ascii_lowercase())
}
