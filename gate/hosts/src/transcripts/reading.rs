//! The calls of one session while its files are read, whichever host wrote them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::{Map, Value};
use tallygate_core::{Call, Time};

use super::rows::{self, Rows};
use super::{Fate, PastCall, Skip, claude, codex, copilot, gemini};
use crate::Host;

const LONGEST_ROW_WITH_OUTPUT: usize = 64 << 10;

pub(super) struct Reading<'a> {
    // What the rows so far have said about the next call.
    pub(super) session: String,
    pub(super) at: Time,
    pub(super) platform: Map<String, Value>,
    cwd: String,
    started_in: Option<String>,

    /// `None` for a call that turned out not to count.
    calls: Vec<Option<PastCall>>,
    by_id: HashMap<String, usize>,
    skipped: &'a mut BTreeMap<Skip, u64>,
    row_counted: bool,
    row_length: usize,
}

impl<'a> Reading<'a> {
    pub(super) fn new(session: String, at: Time, skipped: &'a mut BTreeMap<Skip, u64>) -> Self {
        Self {
            session,
            at,
            platform: Map::new(),
            cwd: "/unknown/project".into(),
            started_in: None,
            calls: Vec::new(),
            by_id: HashMap::new(),
            skipped,
            row_counted: false,
            row_length: 0,
        }
    }

    pub(super) fn read(&mut self, host: Host, path: &Path) -> std::io::Result<()> {
        self.platform.insert("host".into(), host.name().into());
        self.platform.shift_remove("subagent");
        if host == Host::Gemini {
            self.enter(&gemini::project_of(path).unwrap_or_default());
        }
        let mut rows = Rows::open(path)?;
        while let Some(line) = rows.next_line()? {
            (self.row_counted, self.row_length) = (false, line.len());
            match rows.row() {
                Ok(row) => self.read_row(host, row),
                Err(reason) => self.skip(reason),
            }
        }
        Ok(())
    }

    fn read_row(&mut self, host: Host, row: Value) {
        self.note_time(&row["timestamp"]);
        match host {
            Host::ClaudeCode => claude::read(row, self),
            Host::Codex => codex::read(row, self),
            Host::Gemini => gemini::read(row, self),
            Host::Copilot => copilot::read(row, self),
        }
        if !self.row_counted {
            self.skip(Skip::NoCall);
        }
    }

    pub(super) fn into_calls(self) -> Vec<PastCall> {
        let mut calls: Vec<PastCall> = self.calls.into_iter().flatten().collect();
        calls.sort_by_key(|past| past.call.at);
        calls
    }

    pub(super) fn note_time(&mut self, timestamp: &Value) {
        self.at = rows::time(timestamp).unwrap_or(self.at);
    }

    pub(super) fn enter(&mut self, folder: &str) {
        if folder.starts_with('/') {
            folder.clone_into(&mut self.cwd);
            self.started_in.get_or_insert_with(|| folder.to_owned());
        }
    }

    pub(super) fn knows_its_folder(&self) -> bool {
        self.started_in.is_some()
    }

    /// Sets a field of `platform`, unless `value` is empty.
    pub(super) fn note(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.platform.insert(name.to_owned(), value.into());
        }
    }

    pub(super) fn skip(&mut self, reason: Skip) {
        *self.skipped.entry(reason).or_default() += 1;
        self.row_counted = true;
    }

    pub(super) fn find(&self, id: &str) -> Option<&PastCall> {
        self.calls[*self.by_id.get(id)?].as_ref()
    }

    /// Adds a call, and returns it unless it is skipped.
    pub(super) fn begin(&mut self, id: &str, tool: &str, input: Value) -> Option<&mut Call> {
        if tool.is_empty() || !input.is_object() {
            self.skip(Skip::Incomplete);
            return None;
        }
        // Some model servers number their calls anew after a resume.
        let is_same = |past: &PastCall| past.fate == Fate::Unknown || past.call.input == input;
        if self.find(id).is_some_and(is_same) {
            self.skip(Skip::Repeated);
            return None;
        }
        let mut call = Call::new(tool, input, &self.session, &self.cwd, self.at);
        call.started_in = self.started_in.clone();
        call.platform = self.platform.clone();
        if !id.is_empty() {
            call.id = Some(id.to_owned());
            self.by_id.insert(id.to_owned(), self.calls.len());
        }
        self.row_counted = true;
        self.calls.push(Some(PastCall { call, fate: Fate::Unknown, output: Value::Null }));
        Some(&mut self.calls.last_mut()?.as_mut()?.call)
    }

    /// Records a call's result. The first one stands.
    pub(super) fn settle(&mut self, id: &str, fate: Fate, output: Value) {
        let Some(past) = self.by_id.get(id).and_then(|at| self.calls[*at].as_mut()) else { return };
        self.row_counted = true;
        if past.fate == Fate::Unknown {
            past.fate = fate;
            if self.row_length <= LONGEST_ROW_WITH_OUTPUT {
                past.output = output;
            }
        }
    }

    /// Takes back a call that its host threw out before any hook.
    pub(super) fn withdraw(&mut self, id: &str) {
        if let Some(at) = self.by_id.remove(id) {
            self.calls[at] = None;
            self.skip(Skip::NeverHooked);
        }
    }
}
