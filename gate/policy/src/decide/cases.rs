//! The cases that a call touches or names, and their markers.

use std::collections::BTreeSet;
use std::rc::Rc;

use tallygate_core::disk::{FilesIn, Kind, Matches, RealPath, Test};
use tallygate_core::effects::{How, Target};
use tallygate_core::letter_case::{IgnoresCase, as_written};
use tallygate_core::text::lowercase;

use super::Scope;
use crate::expr::Stop;
use crate::{glob, library};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Case {
    pub(crate) id: String,
    /// Empty if the cases have no root.
    pub(crate) folder: String,
}

/// The folder of the cases: where it really is, and as the policy names it.
struct Root {
    real: String,
    named: String,
}

impl Root {
    /// The names that lead from the root to `path`, if it lies there. Some disks ignore letter case.
    fn names_to<'p>(&self, path: &'p str) -> Option<Vec<&'p str>> {
        [&self.real, &self.named].into_iter().find_map(|root| {
            let start = path.get(..root.len()).filter(|start| start.eq_ignore_ascii_case(root))?;
            Some(glob::below(start, path)?.split_terminator('/').collect())
        })
    }

    fn case(&self, id: &str) -> Case {
        Case { id: id.to_owned(), folder: format!("{}/{id}", self.real) }
    }
}

impl<'a> Scope<'a> {
    pub(crate) fn markers(&mut self) -> Result<Option<Vec<String>>, Stop> {
        self.case.clone()?.map(|case| self.markers_of(&case)).transpose()
    }

    /// Each case of the call once, and then why any other cannot be told. Without either, one `None`.
    pub(super) fn cases(&mut self) -> Vec<Result<Option<Rc<Case>>, Stop>> {
        let (mut cases, mut stops) = match self.touched_cases() {
            Ok(touched) => (touched, Vec::new()),
            Err(stop) => (BTreeSet::new(), vec![stop]),
        };
        for id in self.named_ids() {
            match id.and_then(|id| self.case_called(id)) {
                Ok(case) => drop(cases.insert(case)),
                Err(stop) => stops.push(stop),
            }
        }
        if cases.is_empty() && stops.is_empty() {
            return vec![Ok(None)];
        }
        stops.dedup();
        cases
            .into_iter()
            .map(|case| Ok(Some(Rc::new(case))))
            .chain(stops.into_iter().map(Err))
            .collect()
    }

    /// On a disk that ignores letter case, every spelling of an id is the case that its folder names.
    fn case_called(&mut self, id: String) -> Result<Case, Stop> {
        let Some(root) = self.root(true)? else { return Ok(Case { id, folder: String::new() }) };
        let either_case = |letter: char| match (letter.to_lowercase(), letter.to_uppercase()) {
            (lower, upper) if lower.clone().eq(upper.clone()) => glob::escape(&letter.to_string()),
            (lower, upper) => format!("[{letter}{lower}{upper}]"),
        };
        let spellings: String = id.chars().map(either_case).collect();
        if spellings != glob::escape(&id)
            && self.ask_if_known::<IgnoresCase>(&root.real)? == Some(true)
        {
            let mut alike = self.cases_like(&root, &spellings)?.into_iter();
            let found = alike.find(|case| lowercase(&case.id) == lowercase(&id));
            return Ok(found.unwrap_or_else(|| root.case(&id)));
        }
        Ok(root.case(&id))
    }

    /// Every case that the call reads, writes, deletes or runs something in.
    fn touched_cases(&mut self) -> Result<BTreeSet<Case>, Stop> {
        let effects = self.effects;
        let changed =
            [&effects.writes, &effects.deletes].into_iter().flatten().map(|target| (target, true));
        let seen = [&effects.reads, &effects.scripts, &effects.discards].into_iter().flatten();
        let targets: Vec<_> =
            changed.chain(seen.map(|target| (target, target.how == How::Copy))).collect();
        let Some(root) = self.root(!targets.is_empty())? else { return Ok(BTreeSet::new()) };
        let mut cases = BTreeSet::new();
        for (target, from_above) in targets {
            cases.extend(self.cases_at(&root, target, from_above)?);
        }
        Ok(cases)
    }

    /// The writes and deletes that could make, change or remove a marker.
    pub(crate) fn marker_changes(&mut self) -> Result<Vec<&'a Target>, Stop> {
        let effects = self.effects;
        // A program of which nothing is known may do anything with the path that it is handed.
        let handed = effects.reads.iter().filter(|target| target.how == How::Argument);
        let written =
            effects.writes.iter().chain(handed).map(|target| (target, target.how == How::Move));
        let targets: Vec<_> =
            written.chain(effects.deletes.iter().map(|target| (target, true))).collect();
        let Some(root) = self.root(!targets.is_empty())? else { return Ok(Vec::new()) };
        let mut changes = Vec::new();
        for (target, removes) in targets {
            if self.reaches_markers(&root, target, removes)? {
                changes.push(target);
            }
        }
        Ok(changes)
    }

    fn reaches_markers(
        &mut self,
        root: &Root,
        target: &Target,
        removes: bool,
    ) -> Result<bool, Stop> {
        let markers = self.unit.cases.as_ref().map_or("", |layout| &layout.markers);
        let depth = 1 + markers.split('/').count();
        if target.pattern {
            let overlaps = |root: &str| {
                let inside = format!("{}/*/{}/**", glob::escape(root), glob::escape(markers));
                glob::overlap(&target.path, &inside)
            };
            if overlaps(&root.real) || overlaps(&root.named) {
                return Ok(true);
            }
        }
        for names in target.paths().filter_map(|path| root.names_to(path)) {
            let mut pairs = names.iter().skip(1).zip(markers.split('/'));
            let on_the_way = pairs.all(|(name, marker)| name.eq_ignore_ascii_case(marker));
            // A folder or a link that is put in the place of a case may bring markers along.
            let brings = !removes
                && (target.recursive || target.by == "ln")
                && !matches!(target.how, How::Permissions | How::Argument);
            if on_the_way && (names.len() >= depth || brings) {
                return Ok(true);
            }
        }
        if !removes || !goes_deep(target) {
            return Ok(false);
        }
        for case in self.cases_at(root, target, true)? {
            let holds_markers = reaches(target, &format!("{}/{markers}", case.folder));
            if holds_markers && could_pick(target, markers, &self.markers_of(&case)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `from_above`: whether touching all that lies in a folder above the root counts.
    fn cases_at(
        &mut self,
        root: &Root,
        target: &Target,
        from_above: bool,
    ) -> Result<Vec<Case>, Stop> {
        let mut cases = Vec::new();
        let mut all = from_above && reaches(target, &root.real);
        for names in target.paths().filter_map(|path| root.names_to(path)) {
            match names[..] {
                [] => all |= goes_deep(target),
                [id, ..] if target.pattern && id.contains(['*', '?', '[']) => {
                    cases.extend(self.cases_like(root, id)?)
                }
                [id] => match self.ask::<Kind>(&root.case(id).folder)? {
                    Kind::Folder => cases.push(root.case(id)),
                    Kind::Absent if target.recursive => cases.push(root.case(id)),
                    _ => {}
                },
                [id, ..] => cases.push(root.case(id)),
            }
        }
        // A pattern with a wildcard before the root may lead into any case.
        let within = format!("{}/*/**", glob::escape(&root.real));
        all |= from_above
            && target.pattern
            && root.names_to(&target.path).is_none()
            && glob::overlap(&target.path, &within);
        if all { self.cases_like(root, "*") } else { Ok(cases) }
    }

    fn cases_like(&mut self, root: &Root, pattern: &str) -> Result<Vec<Case>, Stop> {
        let mut cases = Vec::new();
        let folders = format!("{}/{}", glob::escape(&root.real), pattern.replace("**", "*"));
        for path in self.ask::<Matches>(&folders)? {
            if self.ask::<Kind>(&path)? == Kind::Folder {
                cases.extend(path.rsplit('/').next().map(|id| root.case(id)));
            }
        }
        Ok(cases)
    }

    fn markers_of(&mut self, case: &Case) -> Result<Vec<String>, Stop> {
        let markers = self.unit.cases.as_ref().map_or("", |layout| &layout.markers);
        self.ask::<FilesIn>(&format!("{}/{markers}", case.folder))
    }

    /// Nothing is asked unless the layer has cases and the root is `needed`.
    fn root(&mut self, needed: bool) -> Result<Option<Root>, Stop> {
        let root = self.unit.cases.as_ref().and_then(|layout| layout.root.as_ref());
        let Some(root) = root.filter(|_| needed) else { return Ok(None) };
        let named = self.absolute(root)?.into_owned();
        let real = match self.ask::<RealPath>(&named) {
            // The call's own paths are then taken as written too.
            Err(Stop::Unknown(_)) => named.clone(),
            real => real?,
        };
        Ok(Some(Root { real, named }))
    }
}

fn goes_deep(target: &Target) -> bool {
    target.recursive || target.only.is_some() || target.how == How::Move
}

/// Whether touching `target` could touch `path`.
fn reaches(target: &Target, path: &str) -> bool {
    let mut whole = target.clone();
    whole.recursive = goes_deep(target);
    library::covers_as_spelled(&whole, path, as_written)
}

/// Whether a delete that picks by name, as `find` does, could take one of these markers.
fn could_pick(target: &Target, folder: &str, markers: &[String]) -> bool {
    let Some(selection) = &target.only else { return !markers.is_empty() };
    let passes = |name: &str, tests: &Vec<Test>| {
        tests.iter().all(|test| !matches!(test, Test::Name(glob) if !glob::matches(glob, name)))
    };
    let mut names = markers.iter().map(String::as_str).chain(folder.split('/'));
    !markers.is_empty() && names.any(|name| selection.any.iter().any(|tests| passes(name, tests)))
}
