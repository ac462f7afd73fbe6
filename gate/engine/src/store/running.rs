//! A session's running calls, apart from it. Replicas keep one such record for each call id.
//!
//! A retry or an outcome concerns only the calls with its own id. So a check moves a few hundred
//! bytes however many calls await an outcome, and these records expire while the session stays.

use serde::{Deserialize, Serialize};
use tallygate_core::Time;
use tallygate_core::session::Running;

use crate::Session;

/// This is stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RunningCalls {
    running: Running,
    in_shadow: Running,
}

impl RunningCalls {
    /// Puts them into the session, and returns those that it had.
    pub(super) fn swap_into(self, session: &mut Session) -> Self {
        Self {
            running: session.state.replace_running(self.running),
            in_shadow: session.shadow.replace_running(self.in_shadow),
        }
    }

    pub(super) fn with_id(&self, id: &str) -> Self {
        Self { running: self.running.with_id(id), in_shadow: self.in_shadow.with_id(id) }
    }

    /// From when none of them can be retried or given back.
    pub(super) fn end(&self) -> Option<Time> {
        self.running.end().max(self.in_shadow.end())
    }
}
