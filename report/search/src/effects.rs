//! The filters that go by what a call would do.

use tallygate_core::hosts;
use tallygate_core::wildcard::like;
use tallygate_view::body::{self, CallBody, DecisionBytes};

use crate::paths::PathPattern;

pub(crate) struct EffectFilter {
    programs: Vec<String>,
    paths: Vec<PathPattern>,
    hosts: Vec<String>,
}

impl EffectFilter {
    pub(crate) fn new(programs: &[String], paths: &[PathPattern], hosts: &[String]) -> Self {
        let hosts = hosts.iter().map(|address| hosts::normal(host_in(address))).collect();
        Self { programs: programs.to_vec(), paths: paths.to_vec(), hosts }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.programs.is_empty() && self.paths.is_empty() && self.hosts.is_empty()
    }

    pub(crate) fn takes(&self, body: &[u8]) -> bool {
        let decision = DecisionBytes::of(body);
        (self.programs.is_empty() || self.programs.iter().any(|it| starts(decision, it)))
            && (self.paths.is_empty() || self.paths.iter().any(|it| it.is_touched_in(decision)))
            && (self.hosts.is_empty()
                || decision.contacts().any(|contact| self.has_host(&contact.host))
                || self.came_from_host(body))
    }

    fn came_from_host(&self, body: &[u8]) -> bool {
        // The hook writes the host first.
        let plain = body::platform_bytes(body).and_then(|platform| {
            let host = platform.strip_prefix(br#","platform":{"host":""#)?;
            let end = memchr::memchr2(b'"', b'\\', host).filter(|&end| host[end] == b'"')?;
            str::from_utf8(&host[..end]).ok()
        });
        if let Some(host) = plain {
            return self.has_host(host);
        }
        let names_host = memchr::memmem::find(body, br#""host":"#).is_some();
        let body = body::parse::<CallBody<'_>>(names_host.then_some(body));
        body.is_some_and(|body| {
            body.call
                .platform
                .get("host")
                .and_then(|it| it.as_str())
                .is_some_and(|it| self.has_host(it))
        })
    }

    fn has_host(&self, host: &str) -> bool {
        let host = hosts::normal(host);
        self.hosts.iter().any(|pattern| like(pattern, &host))
    }
}

/// A pattern with a slash is for the program as the command names it.
fn starts(decision: DecisionBytes<'_>, pattern: &str) -> bool {
    match pattern.contains('/') {
        true => decision.runs().any(|run| like(pattern, run.as_named())),
        false => decision.programs().any(|name| !name.is_empty() && like(pattern, &name)),
    }
}

/// People paste a URL, or a host with its port.
fn host_in(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = address.split('/').next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    host.rsplit_once(':').filter(|_| hosts::ipv6(host).is_none()).map_or(host, |(host, _)| host)
}
