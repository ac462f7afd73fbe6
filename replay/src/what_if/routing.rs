//! Which entries of a log can be taken at once, and which must wait for the other logs.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use tallygate_core::Time;

use super::event::{Entry, Event, Judged, Keeper, Short, short};
use super::fold::{Fold, Owner};
use super::lock_order;
use super::reading::Unbroken;
use super::spool::Spool;

pub(super) struct Router<'a> {
    fold: Fold<'a>,
    spool: Spool,
    /// Whether the totals by key of several logs count together.
    merges_logs: bool,
    /// Whether there are other logs, in which a replica's sessions may go on.
    has_others: bool,
    /// Whether any log has had to wait.
    is_spool_needed: bool,
    log: Option<Log>,
}

/// What is known of the log that is being read.
#[derive(Default)]
struct Log {
    number: usize,
    is_imported: bool,
    /// Whether its further entries wait. Once one does, all do, so that they keep their order.
    waits: bool,
    /// The sessions that it keeps for itself, and whether a call has shown that.
    own_sessions: HashMap<Short, bool>,
    /// The sessions of which other logs have been told that calls are lost.
    lost_sessions: HashSet<Short>,
    /// Whether its latest call was a replica's.
    is_shared: bool,
    shared_states: HashSet<Short>,
    latest: Option<Unbroken>,
    /// The session and the time of the latest entry that waits.
    latest_waiting: Option<(Short, Time)>,
}

impl<'a> Router<'a> {
    pub(super) fn new(fold: Fold<'a>, has_others: bool, merges_logs: bool) -> Self {
        let merges_logs = merges_logs && has_others;
        let spool = Spool::default();
        Self { fold, spool, merges_logs, has_others, is_spool_needed: false, log: None }
    }

    pub(super) fn fold(&mut self) -> &mut Fold<'a> {
        &mut self.fold
    }

    pub(super) fn take_segment(
        &mut self,
        (id, is_imported): (&str, bool),
        unbroken: &[Unbroken],
        entries: Vec<Entry>,
    ) -> Result<()> {
        if unbroken.is_empty() {
            return Ok(());
        }
        let mut log = self.log.take().unwrap_or_else(|| {
            self.fold.logs.push(id.to_owned());
            Log { number: self.fold.logs.len() - 1, ..Log::default() }
        });
        log.is_imported |= is_imported;
        for stretch in unbroken {
            let (next, since) = log.latest.map_or((0, Time::MIN_UTC), |it| (it.next, it.until));
            if stretch.first != Some(next) {
                // A log that follows a lost one begins with its own opening, and only then says so.
                let since = if next > 1 { since } else { Time::MIN_UTC };
                self.fold.book_of(Owner::Log(log.number)).lose(None, since, stretch.from);
            }
            log.latest = Some(*stretch);
        }
        entries.into_iter().try_for_each(|entry| self.route(&mut log, entry))?;
        self.log = Some(log);
        Ok(())
    }

    fn route(&mut self, log: &mut Log, mut entry: Entry) -> Result<()> {
        entry.log = log.number;
        let (mut keeper, mut has_keys) = (Keeper::Unknown, false);
        if let Some(counting) = entry.counting() {
            (keeper, has_keys) = (counting.keeper, !counting.keys.is_empty());
            for total in &counting.lost_totals {
                self.fold.book_of(Owner::Log(log.number)).lose(Some(total), entry.at, entry.at);
            }
        }
        let own_name = short((log.number, entry.session));
        let is_shown_own = log.own_sessions.get(&own_name) == Some(&true);
        let is_shared = match keeper {
            Keeper::Replicas(state) => {
                log.shared_states.insert(state);
                true
            }
            Keeper::Log => false,
            // Replicas count nothing of a call on which the gate failed.
            Keeper::Unknown => log.is_shared && !is_shown_own && !is_failure(&entry),
        };
        if keeper != Keeper::Unknown {
            log.is_shared = is_shared;
        }
        log.waits |= is_shared || (has_keys && (self.merges_logs || log.is_imported));
        if !is_shared {
            if keeper == Keeper::Unknown && !is_shown_own && !log.is_shared && self.has_others {
                // The log may be that of a replica which has yet to show it.
                copy_for_replicas(&entry, log).map_or(Ok(()), |copy| self.spool.push(copy))?;
            }
            log.own_sessions.insert(own_name, is_shown_own || keeper == Keeper::Log);
            entry.session = own_name;
        }
        if !log.waits {
            return self.fold.take(entry);
        }
        // An import may hold its sessions one after another, whatever their times.
        let previous = log.latest_waiting.replace((entry.session, entry.at));
        if log.is_imported && previous.is_some_and(|(it, at)| it != entry.session && at > entry.at)
        {
            self.spool.end_run();
        }
        self.spool.push(entry)
    }

    pub(super) fn end_log(&mut self) -> Result<()> {
        self.spool.end_run();
        let Some(log) = self.log.take() else { return Ok(()) };
        self.is_spool_needed |= log.waits;
        for &session in log.own_sessions.keys() {
            match log.waits {
                true => self.fold.sessions.put_away(session)?,
                false => self.fold.sessions.forget(session),
            }
        }
        if let Some(book) = self.fold.take_book_of(log.number) {
            for &state in &log.shared_states {
                self.fold.book_of(Owner::Replicas(state)).take_losses_of(&book);
            }
            if log.waits {
                *self.fold.book_of(Owner::Log(log.number)) = book;
            }
        }
        Ok(())
    }

    /// Takes the entries that have waited.
    pub(super) fn finish(mut self) -> Result<Fold<'a>> {
        if self.is_spool_needed {
            lock_order::follow(self.spool.merged()?, &mut self.fold)?;
        }
        Ok(self.fold)
    }
}

fn is_failure(entry: &Entry) -> bool {
    let Event::Call(call) = &entry.event else { return false };
    !matches!(&call.judged, Judged::Already(it) if it.session_change.is_none())
}

/// What the entry would mean to a session that replicas share.
fn copy_for_replicas(entry: &Entry, log: &mut Log) -> Option<Entry> {
    let event = match &entry.event {
        Event::Outcome(outcome) => Event::Outcome(outcome.clone()),
        Event::Turn(turn) => Event::Turn(turn.clone()),
        _ if is_failure(entry) || !log.lost_sessions.insert(entry.session) => return None,
        Event::LostStep => Event::LostStep,
        Event::Call(_) | Event::LostCalls => Event::LostCalls,
    };
    Some(Entry { event, ..*entry })
}
