//! What ties a call to its retries and to its outcome.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Call;

/// These fields of the platform may change between a call and its outcome.
const SET_BY_HOSTS: [&str; 4] = ["host", "permission_mode", "model", "subagent"];

/// Keyed digests of a call as it came, before redaction. This is stored, so a field may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallDigests {
    /// What a retry must share with the call. A call without an id has no retries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// What its outcome must share with it.
    pub outcome: String,
    /// What an outcome gives that leaves out the platform, if the call has one and an id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub without_platform: Option<String>,
}

impl CallDigests {
    pub fn of(key: &[u8; 32], call: &Call) -> Self {
        let Call { caller, session, id, tool, input, cwd, started_in, platform, .. } = call;
        let short = |exact| digest_of(key, exact)[..16].to_owned();
        let mut own = platform.clone();
        own.retain(|name, _| !SET_BY_HOSTS.contains(&name.as_str()));
        let with =
            |platform: &Map<_, _>| short(json!([caller, session, id, tool, input, platform]));
        let outcome = with(&own);
        let without_platform = (id.is_some() && !own.is_empty()).then(|| with(&Map::new()));
        let retry = id.as_ref().map(|_| short(json!([outcome, cwd, started_in, platform])));
        Self { retry, outcome, without_platform }
    }
}

/// The same for equal values, in whatever order their fields come.
pub fn digest_of(key: &[u8; 32], mut exact: Value) -> String {
    exact.sort_all_objects();
    blake3::keyed_hash(key, exact.to_string().as_bytes()).to_string()
}
