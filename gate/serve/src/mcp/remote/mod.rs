//! A server on Streamable HTTP, for one client on stdio or for many on HTTP.
//!
//! The official SDK's transport is not used. It sends messages anew from its own types, repeats a
//! request whose session has expired, and keeps its rules for headers private. Here the server must
//! get the very bytes that were judged, and get them once.

mod bridge;
mod cut;
mod events;
mod exchange;
mod following;
mod handshake;
mod headers;
mod listener;
mod relay;
mod responses;
mod room;
mod serving;
mod streaming;
mod upstream;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
pub(crate) use headers::may_be_given;
use relay::Relay;
use upstream::Upstream;

use super::gating::Gating;
use crate::signals::Stop;

pub(super) async fn run(
    gating: Gating,
    url: &str,
    header_sources: &[String],
    bearer_source: Option<&str>,
    listen: Option<String>,
    stop: Stop,
) -> Result<ExitCode> {
    let upstream = Upstream::at(url, headers::from_environment(header_sources, bearer_source)?)?;
    let relay = Arc::new(Relay::new(gating, upstream));
    match listen {
        Some(address) => listener::run(relay, &address, stop).await?,
        None => bridge::run(relay, stop).await,
    }
    Ok(ExitCode::SUCCESS)
}
