//! The pack's data: what is built in, and what a policy's `[evidence]` adds to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_catalogue::{Catalogue, Program, texts};
use tallygate_core::evidence::{Ecosystem, Package};
use tallygate_source::was_read_by_first_release;

use super::address::Address;
use super::family::Family;
use super::sensitive::{Class, Places};
use crate::Policy;
use crate::arena::{ArenaWriter, At, Damaged};
use crate::compiled::Unit;
use crate::document::Item;
use crate::problem::Flaw;
use crate::snapshot::Semantics;

/// What vouches for what. Only a gated action or a lookup needs it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Sources {
    pub(super) registries: BTreeMap<Ecosystem, Vec<String>>,
    pub(super) package_docs: BTreeMap<Ecosystem, Vec<String>>,
    pub(super) family: Vec<Family>,
    pub(super) sensitive: Vec<Class>,
    #[serde(skip_serializing)]
    exempt: Vec<String>,
}

/// One layer's tables as its compiled policy holds them. Each part is decoded only when it is needed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tables<'a> {
    /// The catalogue of the pack's own programs.
    programs: &'a [u8],
    /// The names of the package managers in it, in the order in which their remedies are preferred.
    managers: &'a str,
    #[serde(skip)]
    pub(super) taught: Vec<Catalogue<'a>>,
    /// One for each file that lists sensitive paths.
    #[serde(borrow)]
    pub(super) sensitive: Vec<Places<&'a str>>,
    /// Whether they are a snapshot's from release 0.1, which read fewer files and specs.
    pub(super) is_of_first_release: bool,
    /// The [`Sources`], as JSON.
    sources: &'a [u8],
}

/// Joins the `[evidence]` tables of a layer's packs and of its policy.
pub(crate) fn compile(
    files: &[&Item],
    programs: &[Value],
    semantics: Semantics,
    arena: &mut ArenaWriter,
    flaws: &mut Vec<Flaw>,
) -> At {
    let tables = || files.iter().filter_map(|file| file.get("evidence"));
    let mut sources = Sources::default();
    let mut sensitive = Vec::new();
    for table in tables() {
        check(table, flaws);
        // The format's own check has reported whatever is malformed.
        let more: Sources = serde_json::from_value(table.to_json()).unwrap_or_default();
        sensitive.push(Places::of(&more.sensitive, &more.exempt, semantics));
        sources.extend(more);
    }
    let catalogue =
        tallygate_catalogue::compile(programs, Catalogue::EMPTY).unwrap_or_else(|fault| {
            let message = format!("the pack's programs: {}", fault.message);
            flaws.push(Flaw::error(Default::default(), message));
            Vec::new()
        });
    let managers = programs.iter().filter(|entry| entry.get("remedy").is_some());
    let managers: Vec<&str> = managers.flat_map(|entry| texts(&entry["name"])).collect();
    arena.add(&Tables {
        programs: &catalogue,
        managers: &managers.join(" "),
        taught: Vec::new(),
        sensitive: sensitive.iter().map(Places::borrowed).collect(),
        is_of_first_release: semantics.is_first(),
        sources: &serde_json::to_vec(&sources).unwrap_or_default(),
    })
}

fn check(table: &Item, flaws: &mut Vec<Flaw>) {
    let by_ecosystem =
        ["registries", "package_docs"].into_iter().filter_map(|name| table.get(name));
    let listed = by_ecosystem
        .flat_map(|lists| lists.entries().flat_map(|(ecosystem, _)| lists.list(ecosystem)));
    for site in listed.chain(table.list("family").iter().flat_map(|family| family.list("sites"))) {
        // Policies are stored with receipts, and go to auditors.
        let has_login = |text: &str| {
            let host = text.rsplit("//").next().and_then(|rest| rest.split('/').next());
            host.is_some_and(|host| host.contains('@'))
        };
        if site.as_text().is_some_and(|text| Address::of_site(text).is_none() || has_login(text)) {
            let help = "write a host, with a path if only part of it counts, and no login";
            flaws.push(Flaw::error(site.span, "this is not the address of a site").help(help));
        }
    }
    let paths = table.list("sensitive").iter().flat_map(|class| class.list("paths"));
    for glob in paths.chain(table.list("exempt")) {
        if let Some(Err(error)) = glob.as_text().map(fast_glob::validate) {
            flaws.push(Flaw::error(glob.span, format!("this is not a glob: {error}")));
        }
    }
}

impl Sources {
    fn extend(&mut self, more: Self) {
        for (all, more) in
            [(&mut self.registries, more.registries), (&mut self.package_docs, more.package_docs)]
        {
            more.into_iter()
                .for_each(|(ecosystem, sites)| all.entry(ecosystem).or_default().extend(sites));
        }
        self.family.extend(more.family);
        self.sensitive.extend(more.sensitive);
    }
}

impl<'a> Tables<'a> {
    /// `None` if the layer lacks the pack.
    pub(crate) fn of(policy: &'a Policy, unit: &Unit) -> Result<Option<Self>, Damaged> {
        let tables = unit.evidence.map(|at| policy.arena.get::<Self>(at)).transpose()?;
        Ok(tables.map(|tables| Self { taught: policy.programs_of(unit), ..tables }))
    }

    /// The pack's own entry for a program, and then those that the layer teaches.
    pub(super) fn entries(&self, name: &str) -> impl Iterator<Item = (Catalogue<'a>, Program<'a>)> {
        let catalogues = [Catalogue::from_compiled(self.programs)].into_iter();
        let catalogues = catalogues.chain(self.taught.iter().copied());
        catalogues.filter_map(move |catalogue| Some((catalogue, catalogue.get(name)?)))
    }

    pub(super) fn program(&self, name: &str) -> Program<'a> {
        self.entries(name).next().map(|(_, program)| program).unwrap_or_default()
    }

    /// The command that looks a package up: that of one of `preferred`, or else the ecosystem's usual one.
    pub(super) fn remedy(&self, package: &Package, preferred: [&str; 2]) -> String {
        let mut managers =
            preferred.into_iter().chain(self.managers.split(' ')).map(|it| self.program(it));
        let fits =
            |it: &Program| it.ecosystem == package.ecosystem.as_str() && !it.remedy.is_empty();
        let channels = package.channels.iter().flat_map(|channel| [" -c ", channel]);
        let named: String = [package.name.as_str()].into_iter().chain(channels).collect();
        managers.find(fits).map(|it| it.remedy.replace("NAME", &named)).unwrap_or_default()
    }

    /// Whether the pack reads the file at `path`, if it is of a kind that passes `test`.
    pub(super) fn reads(&self, path: &str, test: fn(&str) -> bool) -> bool {
        test(path) && (!self.is_of_first_release || was_read_by_first_release(path))
    }

    pub(super) fn sources(&self) -> Sources {
        serde_json::from_slice(self.sources).unwrap_or_default()
    }
}

#[cfg(test)]
pub(super) fn built_in() -> Tables<'static> {
    use crate::Source;
    static POLICY: std::sync::LazyLock<Policy> = std::sync::LazyLock::new(|| {
        let source = Source::new(tallygate_core::Layer::User, "inline", "packs = [\"evidence\"]");
        Policy::load(&[source]).unwrap()
    });
    Tables::of(&POLICY, &POLICY.head.units[0]).unwrap().unwrap()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tallygate_core::effects::Run;
    use tallygate_source::{has_imports, is_manifest};

    use super::super::packages::request_of;
    use super::*;
    use crate::Source;

    #[test]
    fn a_snapshot_of_the_first_release_reads_only_what_that_did() {
        let source = Source::new(tallygate_core::Layer::User, "inline", "packs = ['evidence']");
        let today = Policy::load(&[source]).unwrap();
        let mut stored: Value = serde_json::from_slice(&today.snapshot()).unwrap();
        (stored["semantics"], stored["built_in"]["programs"]) = (json!(1), json!([]));
        let first = Policy::from_snapshot(stored.to_string().as_bytes()).unwrap();

        for (policy, is_read) in [(first, false), (today, true)] {
            let tables = Tables::of(&policy, &policy.head.units[0]).unwrap().unwrap();
            assert!(tables.reads("/p/go.mod", is_manifest) && tables.reads("/p/a.py", has_imports));
            assert_eq!(tables.reads("/p/Pipfile", is_manifest), is_read);
            assert_eq!(tables.reads("/p/main.rs", has_imports), is_read);
            for [program, args @ ..] in [["pnpm", "add", "jsr:@a/b"], ["gem", "install", "pg"]] {
                let mut run = Run::default();
                (run.program, run.args) = (program.to_owned(), args.map(str::to_owned).into());
                assert_eq!(request_of(&tables, &run).changes.len(), usize::from(is_read));
            }
        }
    }
}
