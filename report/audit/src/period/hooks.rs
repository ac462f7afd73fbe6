//! When a machine's hooks were out.

use std::collections::BTreeMap;
use std::ops::Range;

use tallygate_analysis::{Health, HostWiring};
use tallygate_core::Time;
use tallygate_core::record::ConfigRecord;

use super::lack::{Cause, Lack};

/// Release 0.1.0 did not say which host it had left.
const UNNAMED_HOST: &str = "its last host";

/// What one log says of them.
#[derive(Default)]
pub(super) struct Hooks {
    health: Health,
    out_since: BTreeMap<String, Time>,
    put_back: Vec<(String, Range<Time>)>,
    /// When the log first says anything of each host.
    first_word: BTreeMap<String, Time>,
}

impl Hooks {
    pub(super) fn note(&mut self, at: Time, record: &ConfigRecord, wiring: Option<&HostWiring>) {
        self.health.note_change(record, false, wiring);
        let named = wiring.map(|wiring| wiring.host.as_str());
        for host in named
            .into_iter()
            .chain((named.is_some() || record.change == "init").then_some(UNNAMED_HOST))
        {
            self.first_word.entry(host.into()).or_insert(at);
        }
        let mut out = self.health.unwired_hosts.clone();
        out.extend((out.is_empty() && self.health.is_unwired()).then(|| UNNAMED_HOST.into()));
        let back = self.out_since.extract_if(.., |host, _| !out.contains(host));
        self.put_back.extend(back.map(|(host, since)| (host, since..at)));
        for host in out {
            self.out_since.entry(host).or_insert(at);
        }
    }

    /// Starting a new log puts no hook back, so one stays out until a `later` log says otherwise.
    pub(super) fn removed(&self, later: &[&Self]) -> Vec<(Range<Time>, Lack)> {
        let end = |host| later.iter().filter_map(|log| log.first_word.get(host)).min().copied();
        let still_out = self
            .out_since
            .iter()
            .map(|(host, since)| (host, *since..end(host).unwrap_or(Time::MAX_UTC)));
        let all =
            self.put_back.iter().map(|(host, during)| (host, during.clone())).chain(still_out);
        let lack =
            |host| Lack::new(Cause::HookRemoved, format!("the hook was uninstalled from {host}"));
        all.map(|(host, during)| (during, lack(host))).collect()
    }
}
