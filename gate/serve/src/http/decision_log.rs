//! One line of JSON on stdout for each decision. It holds names that the operator chose and ids that
//! the gate made, and nothing that a caller wrote.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use tallygate_core::{GateAction, Mode, Ruling, Time, Verdict};
use tallygate_engine::Approval;
use tallygate_engine::internal::ApprovalStatus;

use crate::keys::Holder;
use crate::outlet::Outlet;

const USUAL_BYTES: usize = 384;

/// `None` if it is turned off.
pub(super) struct DecisionLog(Option<Outlet>);

#[derive(Serialize)]
struct Line<'a> {
    time: Time,
    #[serde(flatten)]
    event: Event<'a>,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event<'a> {
    Decision {
        verdict: Verdict,
        effect: GateAction,
        mode: Mode,
        rules: Vec<&'a str>,
        caller: Option<&'a str>,
        tool: Option<&'a str>,
        log: Option<&'a str>,
        seq: Option<u64>,
        approval: Option<&'a str>,
        retry: bool,
        duration_ms: f64,
    },
    Answer {
        approval: &'a str,
        approved: bool,
        approver: Option<&'a str>,
        status: ApprovalStatus,
    },
}

impl DecisionLog {
    pub(super) fn new(is_wanted: bool) -> io::Result<Self> {
        // The standard handle would buffer, and be locked while a write waits.
        let open = || Outlet::to(File::from(io::stdout().as_fd().try_clone_to_owned()?));
        is_wanted.then(open).transpose().map(Self)
    }

    pub(super) fn decision(&self, ruling: &Ruling, holder: &Holder, took: Duration) {
        self.write(|| {
            let mut rules: Vec<&str> = ruling.findings.iter().map(|it| &*it.rule).collect();
            rules.sort_unstable();
            rules.dedup();
            Event::Decision {
                verdict: ruling.verdict,
                effect: ruling.effect,
                mode: ruling.mode,
                rules,
                caller: holder.name.as_deref(),
                tool: ruling.known_tool.as_deref(),
                log: ruling.receipt.as_ref().map(|receipt| &*receipt.log),
                seq: ruling.receipt.as_ref().map(|receipt| receipt.seq),
                approval: ruling.approval.as_deref().or(ruling.spent_approval.as_deref()),
                retry: ruling.retry,
                duration_ms: took.as_micros() as f64 / 1000.0,
            }
        });
    }

    pub(super) fn answer(&self, approval: &Approval, approved: bool, holder: &Holder) {
        self.write(|| Event::Answer {
            approval: &approval.id,
            approved,
            approver: holder.name.as_deref(),
            status: approval.status(Utc::now()),
        });
    }

    pub(super) fn dropped(&self) -> u64 {
        self.0.as_ref().map_or(0, Outlet::dropped)
    }

    pub(super) fn drain(&self) {
        self.0.iter().for_each(Outlet::drain);
    }

    fn write<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        let Some(outlet) = &self.0 else { return };
        let mut line = Vec::with_capacity(USUAL_BYTES);
        if serde_json::to_writer(&mut line, &Line { time: Utc::now(), event: event() }).is_ok() {
            outlet.send(line);
        }
    }
}
