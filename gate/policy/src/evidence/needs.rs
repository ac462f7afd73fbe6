//! The subjects of a call, each with its coverage and its remedy.

use std::cell::OnceCell;

use serde::Serialize;
use tallygate_core::disk::Workspace;
use tallygate_core::effects::{How, Run, Target};
use tallygate_core::evidence::{
    Evidence, Held, Imported, NewDependencies, NewImports, Package, Supply,
};
use tallygate_core::{Answer, Call, Effects, Facts, Layer, Question};
use tallygate_source::{has_imports, is_manifest};

use super::lookup;
use super::outcome::{ahead_of, fails_if_absent};
use super::packages::request_of;
use super::sensitive::{Place, names_vendor, place_of};
use super::tables::{Sources, Tables};
use crate::decide::Scope;

/// Something that a call depends on.
#[derive(Serialize)]
pub(crate) struct Subject {
    name: String,
    ecosystem: &'static str,
    covered: bool,
    /// The command or the address that would cover it. Empty if it is covered.
    remedy: String,
}

/// A sensitive file that a call edits.
#[derive(Serialize)]
pub(crate) struct Sensitive {
    path: String,
    class: String,
    /// Its imports and vendors. Evidence for any one of them covers the file.
    subjects: Vec<String>,
    covered: bool,
    remedy: String,
}

/// One call under one layer's tables. A call without subjects asks nothing of the session.
pub(crate) struct Needs<'a> {
    tables: &'a Tables<'a>,
    layer: Layer,
    call: &'a Call,
    effects: &'a Effects,
    facts: &'a mut dyn Facts,
    sources: OnceCell<Sources>,
}

impl<'a> Needs<'a> {
    pub(crate) fn of(tables: &'a Tables<'a>, scope: &'a mut Scope<'_>) -> Self {
        let (layer, call, effects) = (scope.unit.layer, scope.call, scope.effects);
        Self { tables, layer, call, effects, facts: &mut *scope.facts, sources: OnceCell::new() }
    }

    /// The packages that commands and manifest edits add or pin anew.
    pub(crate) fn dependencies(&mut self) -> Answer<Vec<Subject>> {
        let (mut subjects, runs) = (Vec::new(), self.effects.own_runs());
        for (at, run) in runs.iter().enumerate() {
            let request = request_of(self.tables, run);
            if request.changes.is_empty() {
                continue;
            }
            let held = [self.held()?, self.looked_up_ahead(at)].concat();
            let folder = if run.folder.starts_with('/') { &run.folder } else { &self.call.cwd };
            for package in &request.changes {
                subjects.extend(self.subject(package, &held, folder, &request.program));
            }
        }
        for path in written(self.tables, self.effects, is_manifest) {
            let added = NewDependencies::ask(self.facts, path)?.unwrap_or_default();
            subjects.extend(self.subjects_of_file(&added, path)?);
        }
        Ok(each_once(subjects))
    }

    pub(crate) fn imports(&mut self) -> Answer<Vec<Subject>> {
        let mut subjects = Vec::new();
        for path in written(self.tables, self.effects, has_imports) {
            let lacking = NewImports::ask(self.facts, path)?;
            subjects.extend(self.subjects_of_file(&lacking, path)?);
        }
        Ok(each_once(subjects))
    }

    /// The dependency changes whose subjects cannot be told before the call runs.
    pub(crate) fn unreadable(&mut self) -> Answer<Vec<String>> {
        let runs = self.effects.own_runs();
        let mut parts: Vec<String> =
            runs.iter().flat_map(|run| request_of(self.tables, run).unnamed).collect();
        for path in written(self.tables, self.effects, is_manifest) {
            let name = path.rsplit('/').next().unwrap_or(path);
            if !runs.is_empty() && NewDependencies::ask(self.facts, path)?.is_none() {
                parts.push(format!("what it writes to {name}"));
            }
        }
        Ok(parts)
    }

    pub(crate) fn sensitive(&mut self) -> Answer<Vec<Sensitive>> {
        let mut files = Vec::new();
        for target in self.effects.writes.iter().filter(|target| changes_text(target)) {
            let project = Workspace::ask(self.facts, "")?.project;
            let classed = |path: &'a str| {
                let inside = path.strip_prefix(&project).and_then(|rest| rest.strip_prefix('/'));
                let name = inside.unwrap_or(path);
                Some((name, place_of(self.tables, &name.to_lowercase())?))
            };
            if let Some((name, place)) = target.paths().rev().find_map(classed) {
                files.push(self.sensitive_file(&target.path, name, place)?);
            }
        }
        Ok(files)
    }

    fn sensitive_file(&mut self, path: &str, name: &str, place: Place<&str>) -> Answer<Sensitive> {
        let class = place.class;
        let imported = if self.tables.reads(path, has_imports) {
            Imported::ask(self.facts, path)?
        } else {
            Vec::new()
        };
        let held = self.held()?;
        let mut vendors: Vec<String> = self.sources().vendors(class).collect();
        vendors.retain(|vendor| names_vendor(&name.to_lowercase(), vendor));
        let mut subjects: Vec<String> =
            imported.iter().map(|package| package.name.clone()).collect();
        let is_imported = |vendor: &String| imported.iter().any(|it| it.name == *vendor);
        subjects.extend(vendors.iter().filter(|vendor| !is_imported(vendor)).cloned());
        let covered = imported.iter().any(|package| self.covers(&held, package))
            || vendors.iter().any(|vendor| self.covers_vendor(&held, vendor))
            || (subjects.is_empty() && !held.is_empty());

        let mut remedies = Vec::new();
        if !covered {
            // The package that the path names is the one that matters.
            let telling = imported.iter().find(|package| {
                self.sources().vendors(class).any(|vendor| names_vendor(&package.name, &vendor))
            });
            let subject = telling
                .or(imported.first())
                .and_then(|package| self.subject(package, &held, folder_of(path), ""));
            remedies.extend(subject.map(|subject| format!("`{}`", subject.remedy)));
            let own = Some(place.example.to_owned()).filter(|vendor| !vendor.is_empty());
            let example = own.or_else(|| self.sources().vendors(class).next());
            let example = example.filter(|_| subjects.is_empty());
            remedies.extend(vendors.iter().chain(&example).find_map(|vendor| self.site_of(vendor)));
        }
        let remedy = if remedies.is_empty() {
            "a registry or its official docs".to_owned()
        } else {
            remedies.join(" or ")
        };
        Ok(Sensitive { path: name.to_owned(), class: class.to_owned(), subjects, covered, remedy })
    }

    fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| self.tables.sources())
    }

    fn held(&mut self) -> Answer<Vec<String>> {
        Held::ask(self.facts, self.layer.as_str())
    }

    /// What the lookups that are joined to a run by `&&` will have shown by the time it starts.
    fn looked_up_ahead(&self, at: usize) -> Vec<String> {
        let runs = self.effects.own_runs();
        let lookups = ahead_of(runs, at).flat_map(|at| {
            lookup::by_run(self.tables, &runs[at])
                .into_iter()
                .filter(move |lookup| fails_if_absent(self.tables, lookup, &runs[at]))
        });
        lookups
            .flat_map(|lookup| lookup.evidence(self.sources(), self.layer))
            .map(|evidence| evidence.key())
            .collect()
    }

    fn subjects_of_file(&mut self, packages: &[Package], path: &str) -> Answer<Vec<Subject>> {
        let held = if packages.is_empty() { Vec::new() } else { self.held()? };
        let subject = |package: &Package| self.subject(package, &held, folder_of(path), "");
        Ok(packages.iter().filter_map(subject).collect())
    }

    /// `None` for a member of the project's own workspace, which no registry knows.
    fn subject(
        &mut self,
        package: &Package,
        held: &[String],
        folder: &str,
        program: &str,
    ) -> Option<Subject> {
        let covered = self.covers(held, package);
        let mut remedy = String::new();
        if !covered {
            // With the disk elsewhere, the package is taken to come from a registry.
            let supply =
                Supply::ask(self.facts, &Supply::subject(package, folder)).unwrap_or_default();
            if supply.local {
                return None;
            }
            // Deno updates a package by the name that the project gives it.
            if let Some(mapped) = supply.mapped.filter(|_| program == "deno") {
                return self.subject(&mapped, held, folder, "");
            }
            remedy = self.tables.remedy(package, [&supply.manager, program]);
        }
        let (name, ecosystem) = (package.name.clone(), package.ecosystem.as_str());
        Some(Subject { name, ecosystem, covered, remedy })
    }

    fn covers(&self, held: &[String], package: &Package) -> bool {
        let holds = |ecosystem, subject: &str| {
            held.contains(&Evidence::new(self.layer, ecosystem, subject, "").key())
        };
        let families = || self.sources().families_of(package.ecosystem, &package.name);
        let has_docs = held.iter().any(|key| key.starts_with("docs:"));
        package.names().any(|name| holds(Some(package.ecosystem), name))
            || (has_docs && families().iter().any(|family| holds(None, family)))
    }

    /// A vendor is covered by its docs, or by a lookup of one of its packages.
    fn covers_vendor(&self, held: &[String], vendor: &str) -> bool {
        let rows = || self.sources().family.iter().filter(|family| family.name == vendor);
        held.iter()
            .filter_map(|key| key.split_once(':'))
            .any(|(kind, name)| name == vendor || rows().any(|family| family.has(kind, name)))
    }

    fn site_of(&self, vendor: &str) -> Option<String> {
        let mut rows = self.sources().family.iter().filter(|family| family.name == vendor);
        let site = rows.find_map(|family| family.sites.first())?;
        Some(if site.contains("://") { site.clone() } else { format!("https://{site}") })
    }
}

fn changes_text(target: &Target) -> bool {
    !target.pattern
        && target.script.is_empty()
        && matches!(target.how, How::Plain | How::Append | How::Edit)
}

/// The files that pass `test` under either of their names, and get text that the agent chose.
fn written<'a>(
    tables: &'a Tables,
    effects: &'a Effects,
    test: fn(&str) -> bool,
) -> impl Iterator<Item = &'a str> {
    let types = |program: &str| tables.program(program).writes_own_text;
    let is_typed = move |target: &Target| {
        let name =
            target.paths().next_back().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let redirects_there = |run: &Run| {
            (run.program.is_empty() || types(&run.program))
                && run.redirects.iter().any(|to| to.target.ends_with(name))
        };
        effects.runs.is_empty() || types(&target.by) || effects.runs.iter().any(redirects_there)
    };
    let changed = effects.writes.iter().filter(|target| changes_text(target));
    changed.filter_map(move |target| {
        target.paths().rfind(|path| tables.reads(path, test)).filter(|_| is_typed(target))
    })
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(folder, _)| folder)
}

/// A package that is covered in one place of a command and not in another is not covered.
fn each_once(mut subjects: Vec<Subject>) -> Vec<Subject> {
    subjects
        .sort_by(|a, b| (a.ecosystem, &a.name, a.covered).cmp(&(b.ecosystem, &b.name, b.covered)));
    subjects.dedup_by(|a, b| (a.ecosystem, &a.name) == (b.ecosystem, &b.name));
    subjects
}
