//! The pretend machine on which examples and scenarios are decided.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tallygate_core::branches::{LocalBranches, RepositoryOf};
use tallygate_core::definition::{Definition, Hints};
use tallygate_core::disk::{
    Branch, FilesIn, KeyFiles, Kind, Matches, RealPath, Standing, Test, Unsaved, Work, Workspace,
};
use tallygate_core::exposure::NamedFiles;
use tallygate_core::keyed::{KeyedTotal, Lookup};
use tallygate_core::session::SessionState;
use tallygate_core::{
    Answer, Call, Decision, Derivation, Facts, NoAnswer, Question, RecordedFacts, Time, paths,
};

use super::history::History;
use crate::document::Item;
use crate::{Policy, decide, glob};

const HOME: &str = "/home/user";
const PROJECT: &str = "/home/user/project";
const FIRST_BRANCH: &str = "main";
const MAX_LINKS: usize = 40;

/// Whatever has not been named is absent.
pub(super) struct World {
    pub(super) now: Time,
    /// The call that is being decided.
    call: Call,
    pub(super) history: History,
    branch: String,
    entries: BTreeMap<String, (Kind, Option<Standing>)>,
    links: BTreeMap<String, String>,
    facts: RecordedFacts,
}

impl World {
    pub(super) fn new(now: Time) -> Self {
        let entries =
            [PROJECT, "/tmp"].map(|folder| (folder.to_owned(), (Kind::Folder, None))).into();
        let (call, history, links, facts) = Default::default();
        Self { now, call, history, branch: FIRST_BRANCH.into(), entries, links, facts }
    }

    /// Takes in what an example, a scenario or a step says of the machine.
    pub(super) fn learn(&mut self, said: &Item) {
        self.now = said.parsed("at").unwrap_or(self.now);
        if let Some(branch) = said.text("branch") {
            branch.clone_into(&mut self.branch);
        }
        let kind = |path: &str| if path.ends_with('/') { Kind::Folder } else { Kind::File };
        let standing =
            |path: &str| serde_json::from_value(said.get("unsaved")?.get(path)?.to_json()).ok();
        let named = said.table("unsaved").map(|(path, _)| path).chain(said.texts("files"));
        let scripts = said.texts("scripts").map(|path| (path, Kind::Script));
        for (path, kind) in named.map(|path| (path, kind(path))).chain(scripts) {
            self.entries.insert(absolute(path), (kind, standing(path)));
        }
        for (link, to) in said.table("links") {
            self.links.extend(to.as_text().map(|to| (absolute(link), absolute(to))));
        }
        for (key, answer) in said.table("facts") {
            self.facts.0.insert(key.to_owned(), answer.to_json());
        }
    }

    /// Decides the call that an example or a step makes.
    pub(super) fn decide(&mut self, policy: &Policy, said: &Item) -> (Call, Decision) {
        let call = self.call(said);
        self.history.learn(said, Some(&call.session));
        self.call = call.clone();
        let decision = decide(policy, &call, self);
        self.history.decided(&decision.advance, call.at);
        (call, decision)
    }

    fn call(&self, said: &Item) -> Call {
        let mut input = said.get("input").map_or_else(|| json!({}), Item::to_json);
        if let Some(command) = said.text("command") {
            input["command"] = command.into();
        }
        let cwd = absolute(said.text("cwd").unwrap_or_default());
        let session = said.text("session").unwrap_or("example");
        let mut call =
            Call::new(said.text("tool").unwrap_or("Bash"), input, session, cwd, self.now);
        [call.id, call.caller] = ["id", "caller"].map(|key| said.text(key).map(str::to_owned));
        call.platform.insert("host".into(), "claude-code".into());
        call.platform
            .extend(said.table("platform").map(|(name, value)| (name.to_owned(), value.to_json())));
        call.definition = Some(Box::new(Definition {
            status: said.parsed("definition").unwrap_or_default(),
            listing: said.parsed("listing").unwrap_or_default(),
            annotations: Vec::from_iter(
                said.get("annotations").map(|it| Hints::among(&it.to_json())),
            ),
        }));
        call
    }

    fn real(&self, path: &str) -> String {
        let mut path = paths::normal(path);
        for _ in 0..MAX_LINKS {
            let follow =
                |(link, to): (&String, &String)| Some(paths::under(to, glob::below(link, &path)?));
            let Some(followed) = self.links.iter().find_map(follow) else { break };
            path = followed;
        }
        path
    }

    /// Everything that is named, with the folders that hold it.
    fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().chain(self.links.keys()).flat_map(|path| {
            path.match_indices('/').map(|(at, _)| &path[..at.max(1)]).chain([path.as_str()])
        })
    }

    fn kind(&self, path: &str) -> Kind {
        let path = self.real(path);
        let implied =
            || if self.paths().any(|known| known == path) { Kind::Folder } else { Kind::Absent };
        self.entries.get(&path).map_or_else(implied, |(kind, _)| *kind)
    }

    fn matches(&self, pattern: &str) -> Vec<String> {
        let pattern = pattern.replace("**", "*");
        let fitting = self.paths().filter(|path| glob::overlap(&pattern, &glob::escape(path)));
        let mut found: Vec<String> = fitting.map(str::to_owned).collect();
        found.sort();
        found.dedup();
        found
    }

    fn files_in(&self, folder: &str) -> Vec<String> {
        let folder = self.real(folder);
        let files = self.entries.iter().filter(|(_, (kind, _))| *kind != Kind::Folder);
        let names = files.filter_map(|(path, _)| glob::below(&folder, path));
        names.filter(|name| !name.is_empty() && !name.contains('/')).map(str::to_owned).collect()
    }

    /// The files have no text, so a search finds a line in each.
    fn files_under(&self, asked: &NamedFiles) -> Vec<String> {
        let files = self.entries.iter().filter(|(_, (kind, _))| *kind != Kind::Folder);
        files
            .map(|(path, _)| path.clone())
            .filter(|path| glob::below(&asked.tree.path, path).is_some())
            .collect()
    }

    fn unsaved(&self, asked: &Unsaved) -> Option<Work> {
        let in_project = asked.repository && glob::below(PROJECT, &asked.path).is_some();
        let start = if in_project { PROJECT } else { &asked.path };
        self.entries.iter().find_map(|(path, (_, standing))| {
            let (standing, inside) = ((*standing)?, glob::below(start, path)?);
            let is_taken = asked.takes.contains(&standing)
                || asked.takes.is_empty() && standing != Standing::Stashed;
            let is_tracked = matches!(standing, Standing::Changed | Standing::Staged);
            let is_spared = !is_tracked
                && path.split('/').any(|name| asked.spare.iter().any(|spare| spare == name));
            let is_picked = asked.only.as_ref().is_none_or(|only| {
                inside.split('/').any(|name| {
                    only.any.iter().any(|tests| tests.iter().all(|test| may_pass(test, name)))
                })
            });
            let is_scratch = asked.temporary && standing == Standing::OutsideGit;
            (is_taken && is_picked && !is_spared && !is_scratch)
                .then(|| Work { path: path.clone(), standing })
        })
    }
}

impl Facts for World {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        match (self.facts.get(name, subject), name) {
            (answer @ (Ok(_) | Err(NoAnswer::Failed(_))), _) => answer,
            (_, Workspace::NAME) => Workspace::reply(Ok(Workspace {
                project: PROJECT.into(),
                home: HOME.into(),
                temp: vec!["/tmp".into()],
                gate_home: format!("{HOME}/.tallygate"),
                ..Workspace::default()
            })),
            (_, KeyFiles::NAME) => KeyFiles::reply(Ok(Vec::new())),
            (_, Branch::NAME) => Branch::reply(Ok(self.branch.clone())),
            (_, LocalBranches::NAME) => {
                LocalBranches::reply(Ok(vec![FIRST_BRANCH.into(), self.branch.clone()]))
            }
            (_, RepositoryOf::NAME) => RepositoryOf::reply(Ok(glob::below(PROJECT, subject)
                .map_or(subject, |_| PROJECT)
                .into())),
            (_, RealPath::NAME) => RealPath::reply(Ok(self.real(subject))),
            (_, Kind::NAME) => Kind::reply(Ok(self.kind(subject))),
            (_, Matches::NAME) => Matches::reply(Ok(self.matches(subject))),
            (_, FilesIn::NAME) => FilesIn::reply(Ok(self.files_in(subject))),
            (_, Unsaved::NAME) => {
                Unsaved::reply(Ok(self.unsaved(&serde_json::from_str(subject).unwrap_or_default())))
            }
            (_, NamedFiles::NAME) => NamedFiles::reply(Ok(
                self.files_under(&serde_json::from_str(subject).unwrap_or_default())
            )),
            _ if SessionState::covers(name) => self.history.of_session(&self.call, name, subject),
            (unknown, _) => unknown,
        }
    }

    /// A test names a total, and only the rule that reads it knows the key.
    fn derive(&mut self, name: &str, subject: &str, work: Derivation<'_>) -> Answer<Value> {
        match self.answer(name, subject) {
            Err(NoAnswer::Unknown(_)) => {
                work(&mut |inner: &str, about: &str| match Lookup::asked_by(inner, about)
                    .filter(|_| name == KeyedTotal::NAME)
                {
                    Some(lookup) => self.history.sum(&self.call, subject, lookup),
                    None => self.answer(inner, about),
                })
            }
            answer => answer,
        }
    }
}

fn absolute(path: &str) -> String {
    match glob::below("~", path) {
        Some(rest) => paths::under(HOME, rest),
        None => paths::resolve(PROJECT, path),
    }
}

/// Only tests of names are played out.
fn may_pass(test: &Test, name: &str) -> bool {
    match test {
        Test::Name(pattern) => glob::matches(pattern, name),
        Test::AnyCaseName(pattern) => glob::matches(&pattern.to_lowercase(), &name.to_lowercase()),
        Test::Not(test) if matches!(**test, Test::Name(_) | Test::AnyCaseName(_)) => {
            !may_pass(test, name)
        }
        _ => true,
    }
}
