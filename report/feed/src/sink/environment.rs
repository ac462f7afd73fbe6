//! OpenTelemetry's standard variables. They hold credentials, so no message quotes them.

use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// The name and the value of a setting. The one for logs outranks the general one.
fn setting(suffix: &str) -> Option<(String, String)> {
    ["OTEL_EXPORTER_OTLP_LOGS_", "OTEL_EXPORTER_OTLP_"].into_iter().find_map(|prefix| {
        let name = format!("{prefix}{suffix}");
        let value = env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((name, value))
    })
}

pub(super) fn headers() -> Result<HeaderMap> {
    let Some((name, list)) = setting("HEADERS") else { return Ok(HeaderMap::new()) };
    let entries = list.split(',').zip(1..).filter(|(entry, _)| !entry.trim().is_empty());
    let parse = |(entry, number): (&str, u32)| {
        header(entry).with_context(|| format!("entry {number} of {name} is not NAME=VALUE"))
    };
    entries.map(parse).collect()
}

fn header(entry: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = entry.split_once('=')?;
    let value: Vec<u8> = percent_decode_str(value.trim()).collect();
    let mut value = HeaderValue::from_bytes(&value).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

/// How long one request may take.
pub(super) fn timeout() -> Result<Duration> {
    let Some((name, value)) = setting("TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let milliseconds = value.parse().ok().filter(|milliseconds| *milliseconds > 0);
    let wrong = || format!("{name} must be a number of milliseconds above 0");
    milliseconds.map(Duration::from_millis).with_context(wrong)
}
