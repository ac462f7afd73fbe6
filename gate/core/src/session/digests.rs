//! What ties a call to its retries and to its outcome.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Call;

/// Keyed digests of a call as it came, before redaction. This is stored, so a field may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallDigests {
    /// What a retry must share with the call. A call without an id has no retries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// What its outcome must share with it.
    pub outcome: String,
}

impl CallDigests {
    pub fn of(key: &[u8; 32], call: &Call) -> Self {
        let Call { caller, session, id, tool, input, cwd, started_in, platform, .. } = call;
        let short = |exact| digest_of(key, exact)[..16].to_owned();
        // An outcome need not repeat the platform, unless nothing else tells two tenants' calls apart.
        let name = id.as_ref().map_or_else(|| json!(platform), |id| json!(id));
        let outcome = short(json!([caller, session, name, tool, input]));
        let retry = id.as_ref().map(|_| short(json!([outcome, cwd, started_in, platform])));
        Self { retry, outcome }
    }
}

/// The same for equal values, in whatever order their fields come.
pub fn digest_of(key: &[u8; 32], mut exact: Value) -> String {
    exact.sort_all_objects();
    blake3::keyed_hash(key, exact.to_string().as_bytes()).to_string()
}
