//! The other machines that a call names, and how their names compare.

use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use crate::effects::is_default;
use crate::wildcard::like;

/// Stands for a host that cannot be told.
pub const UNTOLD: &str = "?";

/// A host that a call would contact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Contact {
    /// Its name or IP address, or [`UNTOLD`]. It keeps its letter case, so that redaction still
    /// knows a secret that stands in a host's place.
    pub host: String,
    /// The program or tool.
    pub by: String,
    /// The way to the script or recipe that contacts it. Empty if the call itself does.
    #[serde(skip_serializing_if = "is_default")]
    pub script: String,
}

impl Contact {
    pub fn new(host: impl Into<String>, by: impl Into<String>) -> Self {
        Self { host: host.into(), by: by.into(), script: String::new() }
    }

    pub fn is_untold(&self) -> bool {
        self.host == UNTOLD
    }
}

/// The one spelling of a host: in small letters, without a final dot or brackets.
pub fn normal(host: &str) -> String {
    match ipv6(host) {
        Some(address) => address.to_string(),
        None => host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase(),
    }
}

/// An IPv6 address, with or without its brackets.
pub fn ipv6(host: &str) -> Option<Ipv6Addr> {
    host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host).parse().ok()
}

/// Whether `text` is spelled as a host's name or IP address is.
pub fn is_host(text: &str) -> bool {
    const LONGEST: usize = 254;
    let is_name = text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    (1..=LONGEST).contains(&text.len()) && (is_name || ipv6(text).is_some())
}

/// Whether `host` fits `pattern`, in which `*` stands for anything.
pub fn fits(pattern: &str, host: &str) -> bool {
    let (pattern, host) = (normal(pattern), normal(host));
    // Anyone can call a machine `10.0.evil.test`.
    let is_of_numbers = pattern.starts_with(|c: char| c.is_ascii_digit())
        && pattern.chars().all(|c| c.is_ascii_digit() || ".*".contains(c));
    pattern == host || like(&pattern, &host) && (!is_of_numbers || host.parse::<IpAddr>().is_ok())
}

/// Says what keeps a pattern from ever fitting a host.
pub fn validate(pattern: &str) -> Result<(), String> {
    match is_host(&pattern.replace('*', "0")) {
        true => Ok(()),
        false => Err(format!(
            "`{pattern}` can fit no host: write a name such as `*.example.com` or an IP address, \
             without a scheme, a port or a path"
        )),
    }
}
