//! Keeping a definition that nobody has accepted from the client, since its text may be the harm.

use std::collections::BTreeMap;

use chrono::Utc;
use serde_json::{Value, json};
use tallygate_core::definition::{Definition, Listing, PinStatus};
use tallygate_core::{Call, Finding, Mode, RecordedFacts};
use tallygate_policy::{Policy, decide};

use crate::checker::Checker;
use crate::operator::tell_withheld;

const HELD_BACK: &str = "Tallygate holds back this tool's definition, which no person has \
                         accepted. Tell the person, who can run `tallygate-serve pins diff`.";

/// A tool that is not listed as it was pinned.
#[derive(Clone)]
pub(crate) struct Doubt {
    pub(super) tool: String,
    pub(super) status: PinStatus,
    /// The pinned definition, if its text is still there.
    pub(super) pinned: Option<Value>,
}

impl Doubt {
    pub(crate) fn unknown(tool: String) -> Self {
        Self { tool, status: PinStatus::Unknown, pinned: None }
    }

    /// Whether it gives a call of the tool an enforced finding. The policy is asked, and no rule is
    /// looked up, so that its modes and exceptions mean the same for lists as for calls.
    fn is_enforced(&self, policy: &Policy, server: &str, cwd: &str) -> bool {
        if policy.suspended_by().is_some() {
            return policy.enforces_anything();
        }
        let tool = format!("mcp__{server}__{}", self.tool);
        let mut call = Call::new(tool, json!({}), "", cwd, Utc::now());
        call.platform.insert("host".into(), "mcp".into());
        let [doubted, pinned] = [self.status, PinStatus::Pinned].map(|status| {
            let definition = Definition { status, listing: Listing::Current, annotations: vec![] };
            call.definition = Some(Box::new(definition));
            decide(policy, &call, &mut RecordedFacts::default()).findings
        });
        let is_new = |finding: &&Finding| !pinned.contains(finding);
        doubted.iter().filter(is_new).any(|finding| policy.mode_of(finding) == Mode::Enforce)
    }

    fn shown_instead(self) -> (String, Value) {
        let notice = || json!({ "name": self.tool, "description": HELD_BACK, "inputSchema": { "type": "object" } });
        (self.tool.clone(), self.pinned.unwrap_or_else(notice))
    }
}

/// What the client is to get in the place of those tools whose doubt is enforced.
pub(crate) async fn held_back(
    checker: &Checker,
    server: &str,
    cwd: String,
    doubts: Vec<Doubt>,
) -> BTreeMap<String, Value> {
    if doubts.iter().any(|doubt| doubt.status == PinStatus::Changed) {
        tell_withheld(&format!("tools of {server} have changed: run `tallygate-serve pins diff`"));
    }
    let (server, mut enforced) = (server.to_owned(), doubts.clone());
    let enforced = checker.run(move |gate| {
        match gate.policy(&cwd) {
            Ok(policy) => enforced.retain(|doubt| doubt.is_enforced(&policy, &server, &cwd)),
            Err(_) if gate.fails_closed() => {}
            Err(_) => enforced.clear(),
        }
        enforced
    });
    enforced.await.unwrap_or(doubts).into_iter().map(Doubt::shown_instead).collect()
}
