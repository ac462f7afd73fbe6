//! Asking `tallygate-serve` to decide a stored call. That route records and authorises nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use tallygate_core::text::one_line;
use tallygate_core::{Call, Effects, RecordedFacts};
use tallygate_recheck::Redecision;
use tallygate_recheck::stored::StoredCall;

const KEY_VARIABLE: &str = "TALLYGATE_API_KEY";
/// Longer than the gate's own deadline.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Service {
    url: String,
    key: Option<String>,
    agent: ureq::Agent,
}

#[derive(Serialize)]
struct Request<'a> {
    call: &'a Call,
    facts: &'a RecordedFacts,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    effects: &'a BTreeMap<String, Effects>,
}

impl Service {
    pub(crate) fn at(url: &str) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let scheme = url.split_once("://").unwrap_or_default().0.to_ascii_lowercase();
        ensure!(matches!(&*scheme, "http" | "https"), "{url} must start with http:// or https://");
        let key = std::env::var(KEY_VARIABLE).ok().map(|key| key.trim().to_owned());
        // It fails only if a provider is installed already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // Neither a redirect nor a proxy may carry the commands to an address that nobody named.
        let config =
            ureq::Agent::config_builder().max_redirects(0).proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        Ok(Self { url: url.to_owned(), key: key.filter(|key| !key.is_empty()), agent })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    pub(super) fn decide(
        &self,
        stored: &StoredCall<'_>,
        effects: &BTreeMap<String, Effects>,
    ) -> Result<Redecision> {
        let url = &self.url;
        let body =
            serde_json::to_vec(&Request { call: &stored.call, facts: &stored.facts, effects })?;
        let mut request =
            self.agent.post(format!("{url}/v1/replay")).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let answered = request.send(body).and_then(|mut response| {
            Ok((response.status(), response.body_mut().read_to_string()?))
        });
        let (status, text) = answered.with_context(|| format!("no answer from {url}"))?;
        if status == 200 {
            return serde_json::from_str(&text)
                .with_context(|| format!("the answer from {url} is not a Tallygate verdict"));
        }
        let said: Value = serde_json::from_str(&text).unwrap_or_default();
        let cause = one_line(said["error"].as_str().unwrap_or(&text), 200);
        if matches!(status.as_u16(), 401 | 403) {
            bail!("{url} answered {status}: {cause}. Put its key in {KEY_VARIABLE}");
        }
        bail!("{url} answered {status}: {cause}")
    }
}
