//! Whether a machine's gate is in place and deciding, as far as its chain lines tell.

use std::collections::BTreeSet;

use tallygate_core::record::ConfigRecord;
use tallygate_core::text::one_line;
use tallygate_receipts::Receipt;

const LONGEST_HOST: usize = 100;

/// One call that the gate cannot judge may be that call's fault. So many in a row are the gate's.
pub const FAILURES_IN_A_ROW: u32 = 3;

/// What `init` or `uninstall` left a host with.
pub struct HostWiring {
    pub host: String,
    pub(crate) is_wired: bool,
}

impl HostWiring {
    pub fn of(receipt: &Receipt<'_>) -> Option<Self> {
        let details = receipt.details();
        let host = details.wired.as_ref().or(details.unwired.as_ref())?;
        Some(Self { host: one_line(host, LONGEST_HOST), is_wired: details.wired.is_some() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    /// The hosts whose hook was taken out and not put back. A later call does not clear one: an
    /// agent that is still running keeps its hook.
    pub unwired_hosts: BTreeSet<String>,
    /// Release 0.1.0 named no host on its lines. These are the settings files that its bodies name.
    wired_files: BTreeSet<String>,
    removed_last_file: bool,
    policy_is_broken: bool,
    failures_in_a_row: u32,
}

impl Health {
    pub fn is_unwired(&self) -> bool {
        self.removed_last_file || !self.unwired_hosts.is_empty()
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.policy_is_broken || self.failures_in_a_row >= FAILURES_IN_A_ROW
    }

    /// A call names no policy only if none would load.
    pub(crate) fn note_call(&mut self, has_policy: bool, failed: bool) {
        self.policy_is_broken = !has_policy;
        self.failures_in_a_row =
            if failed && has_policy { self.failures_in_a_row.saturating_add(1) } else { 0 };
    }

    pub fn note_change(
        &mut self,
        record: &ConfigRecord,
        has_policy: bool,
        wiring: Option<&HostWiring>,
    ) {
        self.policy_is_broken &= !has_policy;
        match (wiring, record.change.as_str()) {
            (Some(HostWiring { host, is_wired: true }), _) => {
                self.unwired_hosts.remove(host);
                self.removed_last_file = false;
            }
            (Some(HostWiring { host, .. }), _) => _ = self.unwired_hosts.insert(host.clone()),
            (None, "init") => {
                self.wired_files.insert(record.detail.clone());
                self.removed_last_file = false;
            }
            (None, "uninstall") => {
                self.wired_files.remove(&record.detail);
                self.removed_last_file = self.wired_files.is_empty();
            }
            (None, _) => {}
        }
    }
}
