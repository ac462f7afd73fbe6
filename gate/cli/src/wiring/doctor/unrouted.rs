//! The tools that were called lately and still have no route.

use std::collections::BTreeMap;

use tallygate_core::text::one_line;
use tallygate_policy::{Policy, ROUTE_ADVICE, UNKNOWN_TOOL, route_to_paste};
use tallygate_view::body::CallBody;

use super::{Check, Status};

const MAX_NAME: usize = 200;

/// How often each tool was called while it had no route.
#[derive(Default)]
pub(super) struct Unrouted(BTreeMap<String, u64>);

impl Unrouted {
    pub(super) fn note(&mut self, body: &CallBody<'_>) {
        let CallBody { call, decision, .. } = body;
        // A policy that allows unknown tools has no finding, and one layer's route hides another's lack.
        let lacks_route = decision.family.is_empty()
            || decision.findings.iter().any(|finding| finding.rule == UNKNOWN_TOOL);
        if lacks_route && !call.tool.is_empty() {
            *self.0.entry(call.tool.clone()).or_default() += 1;
        }
    }

    pub(super) fn checks(&self, policy: &Policy) -> Vec<Check> {
        let check = |(tool, calls): (&String, &u64)| {
            let layers = policy.layers_without_route(tool);
            let layers: Vec<&str> = layers.iter().map(|layer| layer.as_str()).collect();
            let detail = format!(
                "The tool {} has no route in the {} policy (calls lately: {calls})",
                one_line(tool, MAX_NAME),
                layers.join(" and the "),
            );
            let check = Check::new("unrouted-tool", Status::Warning, detail)
                .remedy(format!("Paste this route at the end of that policy. {ROUTE_ADVICE}"));
            (!layers.is_empty()).then(|| Check { route: Some(route_to_paste(tool)), ..check })
        };
        self.0.iter().filter_map(check).collect()
    }
}
