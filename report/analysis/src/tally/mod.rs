//! Counting. Workers turn segments into [`Digest`]s, and one [`Tally`] takes those in order.

mod calls;
mod changes;
mod digest;
mod excerpts;
mod following;
mod identities;
mod names;
mod rules;
mod sessions;
mod unrouted;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use chrono::NaiveDate;
use foldhash::{HashMap, HashSet};
use tallygate_core::Time;
use tallygate_core::text::one_line;
use tallygate_view::Filter;
use tallygate_view::body::Origin;
use tallygate_view::spanning::{Aside, Spanning};

use changes::PolicyChanges;
pub(crate) use changes::Succession;
use digest::{Digest, DigestReader, Event, EventKind, ShortPseudonym, key, shown};
pub(crate) use excerpts::{AROUND, Call, Excerpts, Scope, Session};
use following::Followed;
use identities::Identities;
pub use identities::People;
pub(crate) use names::Numbered;
use rules::Rules;
use sessions::Sessions;
use unrouted::UnroutedTally;

use crate::UNKNOWN;
use crate::burden::{Burden, Experience};
use crate::fleet::health::Health;
use crate::fleet::releases::ReleaseLog;
use crate::fleet::standing::{Fleet, Latest};
use crate::integrity::Integrity;
use crate::promotion::Promotion;
use crate::readiness::Thresholds;
use crate::snapshots::Snapshot;
use crate::stores::Roster;
use crate::summary::{Counts, Day, Entry, Group, Incidents, Shadow, Summary, Timeline, Totals};

/// How many entries of a timeline are kept.
const LATEST: usize = 100;

#[derive(Default)]
pub(crate) struct Tally {
    filter: Filter,
    /// Memory then grows with the hits, so only a person who names a rule gets this.
    lists_every_hit: bool,
    /// The log that is being read.
    log: String,
    imported: bool,
    last_at: Option<Time>,
    last_origin: Option<usize>,
    health: Health,
    releases: ReleaseLog,
    identities: Identities,
    /// The pseudonyms of the sessions that the filter takes by their id.
    chosen_sessions: HashSet<ShortPseudonym>,
    totals: Totals,
    tools: Numbered<String, Counts>,
    origins: Numbered<Origin, Counts>,
    callers: Numbered<String, Counts>,
    days: BTreeMap<NaiveDate, Counts>,
    /// By the number of each origin.
    experiences: HashMap<usize, Experience>,
    policy_changes: PolicyChanges,
    /// The snapshot with which the most recently active log ended, and when that was. A canary's
    /// counts as the oldest, since it is not what the fleet runs.
    latest_policy: Option<(Option<Time>, Rc<Snapshot>)>,
    logs: u64,
    rules: Rules,
    sessions: Sessions,
    spanning: Spanning,
    /// The events of the sessions that span logs, each with its log.
    aside: Aside<(Rc<str>, Followed)>,
    incidents: Incidents,
    shadow: Shadow,
    unrouted: UnroutedTally,
    /// Whether each tool is quiet under each policy, as far as that was asked.
    quiet: HashMap<(usize, usize), bool>,
    /// The logs in which an outcome was met without its call.
    pub(crate) logs_with_lone_outcomes: HashSet<String>,
    /// They are collected only if the web page is asked for.
    pub(crate) excerpts: Option<Excerpts>,
}

impl Tally {
    pub(crate) fn new(filter: Filter, shows_all: bool) -> Self {
        Self { lists_every_hit: shows_all && !filter.rule.is_empty(), filter, ..Self::default() }
    }

    /// The reader whose digests this tally takes.
    pub(crate) fn reader(&self, reads_several_logs: bool) -> DigestReader {
        let (filter, reads_details) = (self.filter.clone(), self.excerpts.is_some());
        DigestReader { filter, reads_details, reads_several_logs }
    }

    /// Whether a body came too late to name the person or the session of calls that have none,
    /// or a session turned out to go on in another log.
    pub(crate) fn has_learned_too_late(&mut self, roster: &Roster) -> bool {
        self.spanning.end_pass()
            || self.identities.has_learned_too_late(roster)
            || (!self.chosen_sessions.is_empty() && self.identities.has_met_calls_without_body())
    }

    /// An empty tally that knows from the start what this one has learned.
    pub(crate) fn again(self) -> Self {
        let Self {
            filter, lists_every_hit, identities, chosen_sessions, excerpts, spanning, ..
        } = self;
        let excerpts = excerpts.map(|_| Excerpts::default());
        Self {
            filter,
            lists_every_hit,
            identities,
            chosen_sessions,
            excerpts,
            spanning,
            ..Self::default()
        }
    }

    /// Counts the next segment of a log. `snapshot` gives the policy with a hash.
    pub(crate) fn add(
        &mut self,
        mut digest: Digest,
        roster: &Roster,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) {
        if digest.log.is_empty() {
            return;
        }
        let origins_of_actors = self.identify(&mut digest, roster);
        let tools = self.tools.adopt(&digest.tools);
        let origins = self.origins.adopt(&digest.origins);
        let policies = self.rules.policies.adopt(&digest.policies);
        let (callers, log) = (self.callers.adopt(&digest.callers), Rc::from(&*digest.log));
        (self.log, self.imported) = (digest.log, digest.imported);

        for (record, wiring) in &digest.earlier_changes {
            self.health.note_change(record, false, wiring.as_ref());
            record.release.iter().for_each(|it| self.releases.note_release(it));
        }
        for mut event in digest.events {
            // Erasing writes `session` receipts too, which show nobody at work.
            if !matches!(event.what, EventKind::SessionEnded) {
                self.last_at = self.last_at.max(Some(event.at));
            }
            event.in_scope = (event.is_chosen || self.chosen_sessions.contains(&event.session))
                && self.filter.has_time(event.at);
            event.session = self.sessions.first_pseudonym(event.session);
            if let EventKind::Call(call) = &mut event.what {
                let of_actor = origins_of_actors[call.actor].filter(|_| !call.has_body);
                call.origin = of_actor.unwrap_or(origins[call.origin]);
                call.tool = tools[call.tool];
                call.policy = policies[call.policy];
                call.caller = call.caller.map(|caller| callers[caller]);
                self.last_origin = Some(call.origin);
            }
            let (mut detail, mut is_quiet) = (None, false);
            match &mut event.what {
                EventKind::Outcome { tool, policy, .. } => {
                    *tool = tools[*tool];
                    is_quiet = self.is_quiet(*tool, policies[*policy], &snapshot);
                }
                EventKind::Call(_) => {
                    detail = digest.details.as_mut().and_then(VecDeque::pop_front).map(Box::new);
                }
                _ => {}
            }
            match &event.what {
                EventKind::Call(call) => self.call(&event, call),
                EventKind::Change { record, policy, wiring } => {
                    self.health.note_change(record, policy.is_some(), wiring.as_deref());
                    record.release.iter().for_each(|it| self.releases.note_release(it));
                    if let Some(policy) = policy {
                        self.rules.policies.value(policies[*policy]).last_seq = Some(event.seq);
                    }
                    let succession = policy.and_then(|policy| {
                        self.policy_changes.note(&record.project, policies[policy])
                    });
                    // A fleet's releases have tables of their own, and would crowd out all else here.
                    let is_routine = record.change == "doctor"
                        || record.release.is_some() && roster.logs.contains_key(&self.log);
                    let is_change = !is_routine || succession.is_some();
                    if is_change
                        && self.filter.has_time(event.at)
                        && self.filter.has_person(&record.by)
                    {
                        let entry = self.entry(&event, &record.by, &record.change, &record.detail);
                        self.incidents.changes.add(Entry { succession, ..entry });
                    }
                }
                EventKind::Gap(cause) if self.filter.has_time(event.at) => {
                    let entry = self.entry(&event, "", "gap", cause);
                    self.incidents.failures.add(entry);
                }
                _ => {}
            }
            let thread = event.thread.filter(|thread| self.spanning.sets_aside(&log, *thread));
            let followed = Followed { event, detail, is_quiet };
            match thread {
                Some(thread) => self.aside.push(thread, (Rc::clone(&log), followed)),
                None => self.follow(followed),
            }
        }
    }

    /// Takes in the names in a digest. Gives, for each actor, the origin of its calls without a body.
    fn identify(&mut self, digest: &mut Digest, roster: &Roster) -> Vec<Option<usize>> {
        let log = &digest.log;
        for (&pseudonym, id) in &digest.session_ids {
            self.sessions.identify(pseudonym, key(id));
            if self.filter.session.is_some() && self.filter.has_session(id) {
                self.chosen_sessions.insert(pseudonym);
            }
        }
        if roster.logs.contains_key(log) {
            for (origin, ()) in &mut digest.origins.entries {
                identities::use_enrolled_names(origin, log, roster);
                identities::name_unknowns_after_log(origin, log);
            }
        }
        self.identities.learn(log, &digest.actors.entries, roster);
        let origins = digest.actors.entries.iter().map(|(pseudonym, actor)| {
            let origin =
                actor.lacks_bodies.then(|| self.identities.give_origin(log, pseudonym, roster));
            origin.map(|origin| self.origins.number(&origin))
        });
        origins.collect()
    }

    /// Ends a log, and gives its id and how it ended. `snapshot` gives the policy with a hash.
    pub(crate) fn close_log(
        &mut self,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) -> (String, Latest) {
        self.sessions.close_all();
        self.excerpts.iter_mut().for_each(Excerpts::close_log);
        self.unrouted.close_log(&self.tools, &self.rules.policies, &snapshot);
        self.policy_changes.close_log(&mut self.incidents.changes, &self.rules.policies, &snapshot);
        let origin = self.last_origin.take().map(|origin| self.origins.name(origin));
        let known = |name: &String| (name != UNKNOWN).then(|| name.clone());
        let latest = Latest {
            machine: origin.and_then(|origin| known(&origin.machine)),
            person: origin.and_then(|origin| known(&origin.person)),
            at: self.last_at.take(),
            policies: self.rules.close_log(&snapshot),
            health: std::mem::take(&mut self.health),
            releases: std::mem::take(&mut self.releases),
            ..Latest::default()
        };
        self.logs += 1;
        let ended = latest.at.filter(|_| !latest.releases.standing.runs_candidate());
        if self.latest_policy.as_ref().is_none_or(|(at, _)| *at <= ended)
            && let Some(last) = latest.policies.last().and_then(|hash| snapshot(hash))
        {
            self.latest_policy = Some((ended, last));
        }
        (std::mem::take(&mut self.log), latest)
    }

    /// Follows the sessions that span logs, once all logs have ended.
    pub(crate) fn close(&mut self) {
        self.imported = false;
        for (log, followed) in std::mem::take(&mut self.aside).in_order() {
            log.as_ref().clone_into(&mut self.log);
            self.follow(followed);
        }
    }

    /// An uneventful call of a quiet tool has no receipt, though its outcome may have one.
    fn is_quiet(
        &mut self,
        tool: usize,
        policy: usize,
        snapshot: impl Fn(&str) -> Option<Rc<Snapshot>>,
    ) -> bool {
        *self.quiet.entry((tool, policy)).or_insert_with(|| {
            let snapshot = snapshot(self.rules.policies.name(policy));
            let policy = snapshot.as_deref().and_then(Snapshot::policy);
            policy.is_some_and(|policy| policy.is_quiet(self.tools.name(tool)))
        })
    }

    fn entry(&self, event: &Event, person: &str, what: &str, detail: &str) -> Entry {
        Entry {
            at: event.at,
            log: self.log.clone(),
            seq: event.seq,
            person: shown(person),
            what: shown(what),
            detail: one_line(detail, 400),
            policy_changes: Vec::new(),
            succession: None,
        }
    }

    pub(crate) fn finish(
        mut self,
        thresholds: Thresholds,
        integrity: Integrity,
        fleet: Option<Fleet>,
    ) -> Summary {
        let whole = (self.days.len() as u64, self.totals.counts.observed);
        let mut people: BTreeMap<String, Experience> = BTreeMap::new();
        for (origin, seen) in self.experiences {
            let person = &self.origins.name(origin).person;
            match people.get_mut(person) {
                Some(known) => known.absorb(seen),
                None => drop(people.insert(person.clone(), seen)),
            }
        }
        let (rules, readiness) = self.rules.finish(&self.filter, &thresholds, whole, &people);
        let latest = self.latest_policy.as_ref().and_then(|(_, snapshot)| snapshot.policy());
        let promotion = Promotion::of(&readiness, latest, self.logs > 1 || fleet.is_some());
        let sessions;
        (self.totals.session_count, sessions) = self.sessions.finish();
        let by = |name: fn(&Origin) -> &str| {
            groups(self.origins.entries.iter().map(|(origin, counts)| (name(origin), counts)))
        };
        let days = self.days.into_iter().filter(|(_, counts)| counts.calls() > 0);
        Summary {
            totals: self.totals,
            burden: Burden::of(people),
            promotion,
            lists_every_hit: self.lists_every_hit,
            rules,
            readiness,
            thresholds,
            tools: groups(self.tools.entries.iter().map(|(name, counts)| (name.as_str(), counts))),
            callers: groups(
                self.callers.entries.iter().map(|(name, counts)| (name.as_str(), counts)),
            ),
            projects: by(|origin| &origin.project),
            people: by(|origin| &origin.person),
            machines: by(|origin| &origin.machine),
            days: days.map(|(day, counts)| Day { day, counts }).collect(),
            sessions,
            incidents: self.incidents,
            shadow: self.shadow,
            unrouted: self.unrouted.finish(),
            filter: self.filter,
            fleet,
            integrity,
        }
    }
}

/// One group for each name, the most interrupted first.
fn groups<'a>(parts: impl Iterator<Item = (&'a str, &'a Counts)>) -> Vec<Group> {
    let mut by_name: BTreeMap<String, Counts> = BTreeMap::new();
    parts.for_each(|(name, counts)| by_name.entry(shown(name)).or_default().absorb(counts));
    let groups = by_name.into_iter().map(|(name, counts)| Group { name, counts });
    let mut groups: Vec<Group> = groups.filter(|group| group.counts.calls() > 0).collect();
    groups.sort_by_key(|g| (g.name == UNKNOWN, !g.counts.stops.total(), !g.counts.calls()));
    groups
}

impl Timeline {
    fn add(&mut self, entry: Entry) {
        self.count += 1;
        self.latest.insert(self.latest.partition_point(|other| other.at > entry.at), entry);
        self.latest.truncate(LATEST);
    }
}
