//! Packages, the evidence that a session holds for them, and the questions about an edit's source.
//!
//! The answers name packages and never quote a file, so source text stays out of receipts.

use serde::{Deserialize, Serialize};

use crate::effects::is_default;
use crate::{Layer, Question, Time};

crate::words! {
    /// A set of package names with its own registries.
    #[non_exhaustive]
    pub enum Ecosystem {
        Npm => "npm",
        Python => "python",
        Cargo => "cargo",
        Go => "go",
        Brew => "brew",
        Gem => "gem",
        Composer => "composer",
        Nuget => "nuget",
        Conda => "conda",
        Jsr => "jsr",
    }
}

impl Ecosystem {
    /// The one spelling of all those that mean the same package.
    pub fn fold(self, name: &str) -> String {
        let name = name.to_ascii_lowercase();
        match self {
            Self::Python => {
                let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
                words.collect::<Vec<_>>().join("-")
            }
            Self::Cargo => name.replace('_', "-"),
            _ => name,
        }
    }
}

/// What a gated action depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Package {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// Other packages that would serve, where an import or a path does not tell which is meant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub or: Vec<String>,
    /// The conda channels that it is taken from. A lookup finds it only if it names them too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<String>,
}

impl Package {
    pub fn new(ecosystem: Ecosystem, name: impl Into<String>) -> Self {
        Self { ecosystem, name: name.into(), or: Vec::new(), channels: Vec::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.or).map(String::as_str)
    }
}

/// The packages that the call adds to, or pins anew in, the manifest at a path.
pub struct NewDependencies;

impl Question for NewDependencies {
    const NAME: &'static str = "source.dependencies";
    /// `None` if the call does not tell what the file would hold.
    type Answer = Option<Vec<Package>>;
}

/// The packages that the call makes the file at a path import, and that its project lacks.
pub struct NewImports;

impl Question for NewImports {
    const NAME: &'static str = "source.imports";
    type Answer = Vec<Package>;
}

/// Every outside package that the file at a path imports, before the call or after it.
pub struct Imported;

impl Question for Imported {
    const NAME: &'static str = "source.imported";
    type Answer = Vec<Package>;
}

/// How the project around a folder would get a package. See [`Supply::subject`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Supply {
    /// The project's own package manager; empty if nothing tells.
    #[serde(skip_serializing_if = "is_default")]
    pub manager: String,
    /// Whether the package is a member of the project's own workspace.
    #[serde(skip_serializing_if = "is_default")]
    pub local: bool,
    /// The package for which the name stands in Deno's import map, if that is another.
    #[serde(skip_serializing_if = "is_default")]
    pub mapped: Option<Package>,
}

impl Supply {
    pub fn subject(package: &Package, folder: &str) -> String {
        [package.ecosystem.as_str(), &package.name, folder].join(" ")
    }
}

impl Question for Supply {
    const NAME: &'static str = "source.supply";
    type Answer = Self;
}

/// The [`Evidence::key`] of all that the session holds for the layer that the subject names.
pub struct Held;

impl Question for Held {
    const NAME: &'static str = "session.evidence";
    type Answer = Vec<String>;
}

/// What one successful lookup vouches for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// Whose tables accepted the source. It counts for no other layer.
    pub layer: Layer,
    /// Set for registry evidence, which vouches for one package. Docs evidence has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ecosystem: Option<Ecosystem>,
    /// The package, or the family.
    pub subject: String,
    /// The program, tool or host that was consulted. Never a whole address, which may hold a secret.
    pub source: String,
}

impl Evidence {
    pub fn new(layer: Layer, ecosystem: Option<Ecosystem>, subject: &str, source: &str) -> Self {
        let subject = ecosystem.map_or_else(|| subject.to_owned(), |of| of.fold(subject));
        Self { layer, ecosystem, subject, source: source.to_owned() }
    }

    /// `npm:zod` or `docs:next`.
    pub fn key(&self) -> String {
        [self.ecosystem.map_or("docs", Ecosystem::as_str), ":", &self.subject].concat()
    }
}

/// The evidence of one session, oldest first.
///
/// Every call loads and saves its session, so this is one piece of text: a full ledger costs a copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger(String);

/// One piece of evidence in a [`Ledger`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Noted<'a> {
    pub layer: &'a str,
    /// See [`Evidence::key`].
    pub key: &'a str,
    pub source: &'a str,
    pub at: Time,
}

impl Ledger {
    const CAPACITY: usize = 500;
    const LASTS_DAYS: i64 = 14;

    pub(crate) fn add(&mut self, evidence: &Evidence, at: Time) {
        let plain = |text: &str| text.replace(['\t', '\n'], " ");
        let start = format!("{}\t{}\t", evidence.layer, plain(&evidence.key()));
        let line = format!("{start}{}\t{}", plain(&evidence.source), at.timestamp());
        let mut lines: Vec<&str> = self.0.lines().filter(|old| !old.starts_with(&start)).collect();
        lines.push(&line);
        self.0 = lines[lines.len().saturating_sub(Self::CAPACITY)..].join("\n");
    }

    /// What still counts at `now`.
    pub fn current(&self, now: Time) -> impl Iterator<Item = Noted<'_>> {
        let all = self.0.lines().filter_map(|line| {
            let mut fields = line.split('\t');
            let (layer, key, source) = (fields.next()?, fields.next()?, fields.next()?);
            let at = Time::from_timestamp(fields.next()?.parse().ok()?, 0)?;
            Some(Noted { layer, key, source, at })
        });
        all.filter(move |noted| (now - noted.at).num_days() < Self::LASTS_DAYS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: i64) -> Time {
        Time::from_timestamp(number * 86_400, 0).unwrap()
    }

    fn of(name: &str) -> Evidence {
        Evidence::new(Layer::User, Some(Ecosystem::Python), name, "pip")
    }

    #[test]
    fn evidence_lapses_unless_it_is_looked_up_again() {
        let mut ledger = Ledger::default();
        ledger.add(&of("Typing_Extensions"), day(0));
        ledger.add(&of("rich"), day(0));
        ledger.add(&of("typing.extensions"), day(10));
        let keys = |now| ledger.current(now).map(|noted| noted.key).collect::<Vec<_>>();
        assert_eq!(keys(day(13)), ["python:rich", "python:typing-extensions"]);
        assert_eq!(keys(day(14)), ["python:typing-extensions"]);
    }

    #[test]
    fn a_full_ledger_drops_its_oldest() {
        let mut ledger = Ledger::default();
        (0..=Ledger::CAPACITY).for_each(|number| ledger.add(&of(&format!("p{number}")), day(0)));
        assert_eq!(ledger.current(day(0)).count(), Ledger::CAPACITY);
        assert_eq!(ledger.current(day(0)).next().unwrap().key, "python:p1");
    }
}
