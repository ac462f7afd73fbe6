//! Telling an edit that was meant from a file that is emptied, cut off or still being written.

use std::io;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use tallygate_core::{Layer, Mode};
use tallygate_policy::{Source, Stance};

use super::sources::Sources;
use super::{last_loaded, release};
use crate::{Error, Home};

/// A file that has been left alone for this long is taken as written.
const AT_REST: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);
/// A stalled copy and a deletion of the last lines leave the same bytes. Only time tells them apart.
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// A managed or user policy file, beside what it was when it last loaded.
pub(crate) struct Change<'s> {
    now: &'s Source,
    earlier: Option<Source>,
    /// Whether calls were stopped and no longer are, and only this file can be the cause.
    has_ended_enforcement: bool,
    /// A rollback often is the start of the policy that it replaces, but its signature vouches for it.
    is_released: bool,
}

impl<'s> Change<'s> {
    pub(crate) fn to(home: &Home, now: &'s Source) -> Self {
        let earlier = last_loaded::recall(home, now.layer, now.path.as_ref());
        Self { now, earlier, has_ended_enforcement: false, is_released: release::is_released(now) }
    }

    /// If the policy `stops_no_more` calls and no earlier copy explains that, it is put down to the
    /// first file that has no copy. A managed file comes first.
    pub(super) fn to_each(home: &Home, sources: &'s Sources, stops_no_more: bool) -> Vec<Self> {
        let mut changes: Vec<Self> = sources.own().map(|source| Self::to(home, source)).collect();
        let is_unexplained = stops_no_more && !changes.iter().any(Self::stopped_calls);
        if let Some(uncopied) = changes.iter_mut().find(|change| change.earlier.is_none()) {
            uncopied.has_ended_enforcement = is_unexplained;
        }
        changes
    }

    fn stopped_calls(&self) -> bool {
        self.earlier_stance().is_some_and(|was| was.stops_calls())
    }

    fn earlier_stance(&self) -> Option<Stance> {
        self.earlier.as_ref().map(Stance::of)
    }

    /// Fails if the file would stop fewer calls than it did, and does not say so.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.is_released {
            return Ok(());
        }
        let is = Stance::of(self.now);
        let Some(was) = self.earlier_stance().filter(Stance::stops_calls) else {
            let cause = match (is.is_empty, self.has_ended_enforcement && is.mode.is_none()) {
                // Nobody rolls out an empty file, and one that only observed may have held a legal hold.
                (true, _) if self.now.layer == Layer::Managed => {
                    "is empty; restore it, or remove it"
                }
                (true, true) => "is empty, and the last policy stopped calls; restore it",
                (false, true) => "names no mode, and the last policy stopped calls; restore it",
                (_, false) => return Ok(()),
            };
            return Err(self.incomplete(cause));
        };
        let dropped = dropped_line(&was, &is);
        let names_no_mode =
            is.mode.is_none() && (was.mode == Some(Mode::Enforce) || !is.enforces());
        let cause = match dropped {
            Some(line) if is.is_empty => format!("is empty, and last said `{line}`; restore it"),
            Some(line) if names_no_mode && dropped_mode(&was, &is).is_some() => {
                format!("names no mode, and last said `{line}`; write out the `mode` that is meant")
            }
            _ if self.ends_within_a_line() => {
                "breaks off in the middle of a line of the last one; restore it".to_owned()
            }
            Some(line) if self.may_be_stalled() => format!(
                "ends before `{line}`, so it may be half-written; if it stays so, it counts in {} s",
                LONGEST_STALL.as_secs()
            ),
            _ => return Ok(()),
        };
        Err(self.incomplete(&cause))
    }

    fn incomplete(&self, cause: &str) -> Error {
        Error::PolicyIncomplete { path: self.now.path.clone().into(), cause: cause.into() }
    }

    /// Makes the file the one that later changes are held against.
    pub(super) fn accept(&self, home: &Home) -> io::Result<()> {
        // What a stalled copy writes next must be held against the whole file too.
        if self.is_unchanged() || self.may_be_stalled() {
            return Ok(());
        }
        last_loaded::keep(home, self.now).inspect_err(|_| {
            // An outdated copy that only observes would vouch for an emptied file.
            if !self.stopped_calls() {
                last_loaded::forget(home, self.now.layer, self.now.path.as_ref());
            }
        })
    }

    fn is_unchanged(&self) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| earlier.text == self.now.text)
    }

    /// What is missing, if the file is the start of the earlier one.
    fn missing_end(&self) -> Option<&str> {
        let start = self.now.text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        self.earlier.as_ref()?.text.strip_prefix(start).filter(|_| !self.is_unchanged())
    }

    /// Whether the file breaks off within a line of the earlier one, which no deliberate edit does.
    fn ends_within_a_line(&self) -> bool {
        let mut lines = self.missing_end().unwrap_or_default().lines().map(str::trim);
        !self.now.text.ends_with('\n')
            && lines.next().is_some_and(|rest| !rest.is_empty())
            && lines.any(|line| !line.is_empty() && !line.starts_with('#'))
    }

    fn may_be_stalled(&self) -> bool {
        !self.is_released
            && self.missing_end().is_some()
            && changed_within(LONGEST_STALL, self.now.path.as_ref())
    }

    fn is_worth_a_wait(&self) -> bool {
        !self.is_unchanged()
            && !self.is_released
            && changed_within(AT_REST, self.now.path.as_ref())
            && (self.stopped_calls() || Stance::of(self.now).is_empty)
    }
}

/// Reads the sources again while a file that matters is being written, so that a copy in progress
/// neither stops a call nor lets one through.
pub(super) fn once_at_rest(
    home: &Home,
    project: Option<&str>,
    mut sources: Sources,
) -> Result<Sources, Error> {
    let deadline = Instant::now() + LONGEST_WAIT;
    loop {
        if !is_being_written(home, &sources) || Instant::now() > deadline {
            return Ok(sources);
        }
        thread::sleep(POLL);
        sources = Sources::read(home, project)?;
    }
}

fn is_being_written(home: &Home, sources: &Sources) -> bool {
    let is_fresh = |path: &Path| changed_within(AT_REST, path);
    let mut projects = sources.list.iter().filter(|source| source.layer == Layer::Project);
    sources.own().any(|source| Change::to(home, source).is_worth_a_wait())
        || deleted_managed(home, sources)
            .any(|gone| Path::new(&gone.path).parent().is_some_and(is_fresh))
        || sources.project_warning.is_some() && projects.any(|it| is_fresh(it.path.as_ref()))
}

/// The system's managed policies that have loaded before, and are gone.
pub(super) fn deleted_managed(home: &Home, sources: &Sources) -> impl Iterator<Item = Source> {
    let is_there = move |file: &Path| sources.own().any(|source| Path::new(&source.path) == file);
    let gone = home.system_policies().filter(move |file| !is_there(file));
    gone.filter_map(move |file| last_loaded::recall(home, Layer::Managed, &file))
}

fn changed_within(span: Duration, path: &Path) -> bool {
    let modified = path.metadata().and_then(|file| file.modified());
    // A file server's clock may be a little ahead.
    modified.is_ok_and(|at| at.elapsed().unwrap_or_else(|ahead| ahead.duration()) < span)
}

/// The first line that stopped calls and is gone, rather than changed.
fn dropped_line(was: &Stance, is: &Stance) -> Option<String> {
    let lost_suspension = was.suspends() && is.suspended.is_none();
    dropped_mode(was, is).or_else(|| lost_suspension.then(|| "status = \"suspended\"".to_owned()))
}

fn dropped_mode(was: &Stance, is: &Stance) -> Option<String> {
    if was.mode == Some(Mode::Enforce) && is.mode.is_none() {
        return Some("mode = \"enforce\"".to_owned());
    }
    if is.mode == Some(Mode::Enforce) && is.rules.iter().all(|(_, enforced)| *enforced) {
        return None;
    }
    let is_gone = |pattern: &String| !is.rules.iter().any(|(named, _)| named == pattern);
    let (pattern, _) =
        was.rules.iter().find(|(pattern, enforced)| *enforced && is_gone(pattern))?;
    Some(format!("{pattern:?} = \"enforce\""))
}
