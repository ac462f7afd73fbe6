//! Whether the host really calls the hook: its own transcripts, held against the receipts. Nothing
//! else shows a session that was started with a flag that skips hooks.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

use chrono::{TimeDelta, Utc};
use serde_json::Value;
use tallygate_core::Time;
use tallygate_engine::{FileStore, Gate};
use tallygate_hosts::Host;
use tallygate_hosts::transcripts::{Fate, PastCall, PastSession, recent_sessions};
use tallygate_hosts::wiring::{Scope, Wired, Wiring};
use tallygate_receipts::{Kind, Receipt};
use tallygate_view::body::{self, CallBody, Names};

use super::unrouted::Unrouted;
use super::{Check, Status};
use crate::output::brief;

const LOOK_BACK: TimeDelta = TimeDelta::days(7);
const MAX_RECEIPTS: usize = 50_000;
/// A transcript and a receipt do not date one call alike.
const SLACK: TimeDelta = TimeDelta::minutes(1);

/// The newest receipts, by who caused them.
pub(super) struct Activity {
    /// Every receipt after this was read.
    since: Time,
    /// By a host's name.
    last_call: HashMap<&'static str, Time>,
    /// By a session's id, and by its pseudonym.
    last_heard: HashMap<String, Time>,
    pub(super) unrouted: Unrouted,
}

impl Activity {
    pub(super) fn read(gate: &Gate) -> Self {
        let mut activity = Self {
            since: Utc::now() - LOOK_BACK,
            last_call: HashMap::new(),
            last_heard: HashMap::new(),
            unrouted: Unrouted::default(),
        };
        let mut count = 0;
        // A log that cannot be read shows in the probe.
        let _ = gate.home().log().read_back(|receipt, body| {
            count += 1;
            if count > MAX_RECEIPTS || receipt.at < activity.since {
                activity.since = activity.since.max(receipt.at);
                return ControlFlow::Break(());
            }
            // An erased receipt still shows that its session was heard.
            if let Some(pseudonym) =
                receipt.session.as_deref().filter(|_| receipt.kind != Kind::Carry)
            {
                activity.last_heard.entry(pseudonym.to_owned()).or_insert(receipt.at);
            }
            activity.note(receipt, body);
            ControlFlow::Continue(())
        });
        activity
    }

    fn note(&mut self, receipt: &Receipt<'_>, body: Option<&[u8]>) {
        let mut session = None;
        if receipt.kind != Kind::Call {
            session = Names::of(body).session;
        } else if let Some(body) = body::parse::<CallBody<'_>>(body) {
            self.unrouted.note(&body);
            let host = body.call.platform.get("host").and_then(Value::as_str);
            if let Some(host) = host.and_then(Host::named) {
                self.last_call.entry(host.name()).or_insert(receipt.at);
            }
            session = Some(body.call.session);
        }
        if let Some(session) = session {
            self.last_heard.entry(session).or_insert(receipt.at);
        }
    }

    pub(super) fn checks(
        &self,
        gate: &Gate,
        wiring: &Wiring,
        host: Host,
        wired: &[Wired],
    ) -> Vec<Check> {
        let mut checks = vec![match self.last_call.get(host.name()) {
            Some(at) => Check::new(
                "called",
                Status::Ok,
                format!("It last sent a call {} ago", brief(Utc::now() - *at)),
            ),
            None => Check::new("called", Status::Warning, "It has sent no call lately")
                .remedy("Have it run one command, and run `tallygate doctor` again"),
        }];
        let ungated = self.ungated(gate, wiring, host, wired);
        if let Some(newest) = ungated.last() {
            let detail = format!(
                "Sessions in its transcripts that ran calls with no receipt: {}, such as {}",
                ungated.len(),
                newest.id
            );
            let remedy = host.ungated_remedy();
            checks.push(Check::new("ungated-sessions", Status::Warning, detail).remedy(remedy));
        }
        checks
    }

    fn ungated(
        &self,
        gate: &Gate,
        wiring: &Wiring,
        host: Host,
        wired: &[Wired],
    ) -> Vec<PastSession> {
        let changed =
            wired.iter().filter_map(|wired| wired.site.path.metadata().ok()?.modified().ok());
        let since = changed.min().map_or(self.since, |changed| self.since.max(changed.into()));
        let everywhere =
            wired.iter().any(|wired| !matches!(wired.site.scope, Scope::Project | Scope::Local));
        let policy = gate.own_policy().ok();
        let needs_a_receipt = |past: &&PastCall| {
            matches!(past.fate, Fate::Succeeded | Fate::Failed)
                && past.call.at > since
                && (everywhere || Path::new(&past.call.cwd).starts_with(wiring.project()))
                && !policy.as_ref().is_some_and(|policy| policy.is_quiet(&past.call.tool))
        };
        let store = FileStore::new(gate.home());
        let mut sessions = recent_sessions(host, wiring.folders(), since);
        sessions.retain(|session| {
            let by_pseudonym = || self.last_heard.get(&store.pseudonym_of(&session.id)?);
            let heard = self.last_heard.get(&session.id).or_else(by_pseudonym);
            let last = session.calls.iter().rfind(needs_a_receipt);
            last.is_some_and(|past| heard.is_none_or(|heard| *heard + SLACK < past.call.at))
        });
        sessions
    }
}
