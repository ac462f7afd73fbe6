//! Asking an RFC 3161 authority for a stamp, over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url, redirect};
use tallygate_audit::stamp::{LARGEST_REPLY, Query};
use tallygate_core::{RELEASE, Time};

use crate::bucket::runtime;

/// For the whole exchange, so that a reply which trickles in cannot hold up the tables.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Authority {
    url: Url,
}

impl Authority {
    pub(super) fn at(url: &str) -> Result<Self> {
        const NO_URL: &str = "--stamp needs a URL that starts with https:// or http://";
        let url = Url::parse(url).context(NO_URL)?;
        ensure!(matches!(url.scheme(), "http" | "https"), NO_URL);
        Ok(Self { url })
    }

    /// A checked reply that stamps `note`, and its time.
    pub(super) fn stamp(&self, note: &[u8]) -> Result<(Vec<u8>, Time)> {
        let query = Query::of(note)?;
        let reply = runtime()?.block_on(self.post(query.to_der()?));
        let stamp = reply.and_then(|reply| query.time_of(&reply).map(|time| (reply, time)));
        // The rest of the URL may hold a password or a token.
        stamp.with_context(|| self.url.origin().ascii_serialization())
    }

    async fn post(&self, query: Vec<u8>) -> Result<Vec<u8>> {
        let request = self.client()?.post(self.url.clone());
        let request = request.header(CONTENT_TYPE, "application/timestamp-query").body(query);
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        ensure!(!status.is_redirection(), "it answered {status}: give --stamp the final URL");
        ensure!(status.is_success(), "it answered {status}");
        let mut reply = Vec::new();
        while reply.len() <= LARGEST_REPLY
            && let Some(part) = response.chunk().await.map_err(reqwest::Error::without_url)?
        {
            reply.extend_from_slice(&part);
        }
        Ok(reply)
    }

    fn client(&self) -> Result<Client> {
        // An error means that opening the bucket has made the same choice.
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().user_agent(format!("tallygate/{RELEASE}"));
        let client = client.timeout(TIME_LIMIT).redirect(redirect::Policy::none());
        // Plain HTTP has to work on a system without certificates.
        let client = if self.url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        client.build().context("cannot set up the connection")
    }
}
