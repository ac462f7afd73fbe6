//! The tools that were called without a route, and that their log's latest policy still lacks.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use tallygate_core::{Layer, Time};
use tallygate_policy::UNKNOWN_TOOL;

use super::digest::CallEvent;
use super::names::Numbered;
use super::rules::PolicyUse;
use crate::snapshots::Snapshot;
use crate::summary::Counts;
use crate::unrouted::{Unrouted, UnroutedTool};

/// The calls of one tool in the log that is being read.
#[derive(Default)]
struct ToolUse {
    calls: u64,
    /// How many calls the rule on unknown tools objected to. A policy can switch that rule off.
    objections: u64,
    last_at: Time,
    /// The policy of the latest objection, or else of the latest call.
    policy: usize,
}

#[derive(Default)]
pub(super) struct UnroutedTally {
    uses: HashMap<usize, ToolUse>,
    loaded: HashMap<usize, Option<Rc<Snapshot>>>,
    tools: BTreeMap<String, UnroutedTool>,
    calls_without_name: u64,
}

impl UnroutedTally {
    pub(super) fn note_call(&mut self, call: &CallEvent, at: Time) {
        let mut hits = call.objection.iter().flat_map(|objection| &objection.hits);
        let objects = hits.any(|hit| hit.rule == UNKNOWN_TOOL);
        let used = self.uses.entry(call.tool).or_default();
        used.calls += 1;
        used.objections += u64::from(objects);
        used.last_at = used.last_at.max(at);
        if objects || used.objections == 0 {
            used.policy = call.policy;
        }
    }

    /// Ends a log. `snapshot` gives the policy with a hash.
    pub(super) fn close_log(
        &mut self,
        tools: &Numbered<String, Counts>,
        policies: &Numbered<String, PolicyUse>,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) {
        let hashed = policies.entries.iter().enumerate().filter(|(_, (hash, _))| !hash.is_empty());
        let latest = hashed.max_by_key(|(_, (_, used))| used.last_seq).map(|(number, _)| number);
        let mut layers_without_route = |policy: usize, tool: &str, used: &ToolUse| {
            let load = || snapshot(policies.name(policy));
            let loaded = self.loaded.entry(policy).or_insert_with(load).as_ref()?.policy()?;
            // A route may be for some hosts only. If nothing objected, the calls came from those.
            let is_routed = used.objections == 0 && !loaded.families_of(tool).any(str::is_empty);
            Some(if is_routed { Vec::new() } else { loaded.layers_without_route(tool) })
        };
        for (tool, used) in self.uses.drain() {
            let tool = tools.name(tool);
            if tool.is_empty() {
                self.calls_without_name += used.objections;
                continue;
            }
            let layers = match layers_without_route(used.policy, tool, &used) {
                Some(mut layers) => {
                    // The latest policy may be another project's, which tells nothing of this one's.
                    if let Some(still) =
                        latest.and_then(|last| layers_without_route(last, tool, &used))
                    {
                        layers.retain(|layer| *layer == Layer::Project || still.contains(layer));
                    }
                    layers
                }
                None => Vec::from_iter((used.objections > 0).then_some(Layer::User)),
            };
            if !layers.is_empty() {
                let listed =
                    self.tools.entry(tool.clone()).or_insert_with(|| UnroutedTool::new(tool));
                listed.calls += used.calls;
                listed.last_call = listed.last_call.max(used.last_at);
                listed.layers.extend(layers);
            }
        }
    }

    pub(super) fn finish(self) -> Unrouted {
        let mut tools: Vec<UnroutedTool> = self.tools.into_values().collect();
        tools.sort_by_key(|tool| std::cmp::Reverse(tool.calls));
        Unrouted { tools, calls_without_name: self.calls_without_name }
    }
}
