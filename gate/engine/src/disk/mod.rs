//! Live answers from files and git.

mod archives;
mod branches;
mod files;
mod git;
mod glob;
mod hidden;
mod named;
mod repository;
mod selection;
mod texts;
mod unsaved;

use std::cell::Cell;
use std::env;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tallygate_core::archives::Unpacking;
use tallygate_core::branches::{LocalBranches, PushQuestion, RepositoryOf, Unmerged};
use tallygate_core::disk::{
    Branch, EachUnsaved, FilesIn, KeyFiles, Kind, Matches, RealPath, Unsaved, Work, Workspace,
};
use tallygate_core::exposure::{Looks, NamedFiles, PassingVariables};
use tallygate_core::letter_case::IgnoresCase;
use tallygate_core::scripts::{CommittedText, FileText, GitAliases};
use tallygate_core::{Answer, Call, Facts, NoAnswer, Question};

use crate::Home;
use files::Links;
pub(crate) use files::bytes_of;
use repository::{Repositories, Repository};
pub(crate) use texts::Fingerprint;

/// The usual temporary folders. macOS keeps them in `/private`, with each user's own in `/var/folders`.
const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/var/folders"];

/// The disk as one call sees it. What has been looked up is remembered.
pub(crate) struct Disk<'a> {
    call: &'a Call,
    home: &'a Home,
    links: Links,
    repositories: Repositories,
    project: Option<String>,
    globbing: Budget,
    walking: Budget,
}

impl<'a> Disk<'a> {
    pub(crate) fn new(call: &'a Call, home: &'a Home) -> Self {
        Self {
            call,
            home,
            links: Links::default(),
            repositories: Repositories::default(),
            project: None,
            globbing: Budget::default(),
            walking: Budget::default(),
        }
    }

    fn project(&mut self) -> String {
        let Self { call, home, links, project, .. } = self;
        let find =
            || project_root(call.host_folder(), call.started_in.as_deref(), home.user_home());
        project.get_or_insert_with(|| links.real(&find())).clone()
    }

    fn workspace(&mut self) -> Workspace {
        let mut real = |path: &Path| self.links.real(&path.to_string_lossy());
        let (home, gate_home) = (real(self.home.user_home()), real(self.home.dir()));
        let own = env::var("TMPDIR").ok().filter(|folder| folder.starts_with('/'));
        let own = own.map(|folder| real(Path::new(&folder)));
        let tmpdir = own.clone().unwrap_or_default();
        // A TMPDIR that holds the home would make everything temporary.
        let own = own.filter(|own| !Path::new(&home).starts_with(own));
        let mut temp: Vec<String> = own.into_iter().collect();
        for folder in TEMPORARY.map(|folder| real(Path::new(folder))) {
            if !temp.contains(&folder) {
                temp.push(folder);
            }
        }
        let in_etc = self.home.system_policies().filter(|file| file.exists());
        let managed = in_etc.chain(self.home.named_policy().map(Path::to_owned));
        let mut managed_policy: Vec<String> = managed
            .filter_map(|file| std::path::absolute(file).ok())
            .flat_map(|file| [file.to_string_lossy().into_owned(), real(&file)])
            .collect();
        managed_policy.dedup();
        let link = Some(self.home.policy_file()).filter(|file| file.is_symlink());
        let linked_policy = link.iter().map(|file| real(file)).collect();
        let moved_settings = self.home.moved_settings.iter().map(|folder| real(folder)).collect();
        let project = self.project();
        Workspace {
            project,
            home,
            temp,
            tmpdir,
            gate_home,
            managed_policy,
            linked_policy,
            moved_settings,
        }
    }

    /// The first few things that no commit holds, and at most as many as are `wanted`.
    fn unsaved(&mut self, subject: &str, wanted: usize) -> Answer<Vec<Work>> {
        let question: Unsaved = parsed(subject)?;
        let project = self.project();
        let temp = if question.temporary { self.workspace().temp } else { Vec::new() };
        let search = unsaved::Search {
            question: &question,
            project: Path::new(&project),
            temp: &temp,
            budget: &self.walking,
            repositories: &mut self.repositories,
            wanted,
            found: Vec::new(),
        };
        Ok(search.finish())
    }

    fn each_unsaved(&mut self, subject: &str) -> Answer<Vec<Work>> {
        let found = self.unsaved(subject, EachUnsaved::MOST + 1)?;
        let too_many = || NoAnswer::Failed("too much is unsaved to list it".into());
        Some(found).filter(|found| found.len() <= EachUnsaved::MOST).ok_or_else(too_many)
    }

    /// The repository that git would work on in `folder`, which is empty for the call's own.
    fn repository_in(&mut self, folder: &str) -> Option<Repository> {
        let folder = if folder.is_empty() { &self.call.cwd } else { folder };
        Repository::found_from(Path::new(&self.links.real(folder)))
    }
}

fn parsed<T: DeserializeOwned>(subject: &str) -> Answer<T> {
    serde_json::from_str(subject).map_err(|error| NoAnswer::Failed(error.to_string()))
}

impl Facts for Disk<'_> {
    fn answer(&mut self, name: &str, subject: &str) -> Answer<Value> {
        match name {
            Workspace::NAME => Workspace::reply(Ok(self.workspace())),
            KeyFiles::NAME => KeyFiles::reply(Ok(crate::policy::key_files(self.home))),
            RealPath::NAME => RealPath::reply(Ok(self.links.real(subject))),
            Kind::NAME => Kind::reply(Ok(files::kind(Path::new(subject)))),
            FilesIn::NAME => FilesIn::reply(files::files_in(Path::new(subject))),
            Matches::NAME => Matches::reply(glob::matches(subject, &self.globbing)),
            IgnoresCase::NAME => IgnoresCase::reply(Ok(files::ignores_case(Path::new(subject)))),
            Unsaved::NAME => Unsaved::reply(Ok(self.unsaved(subject, 1)?.pop())),
            EachUnsaved::NAME => EachUnsaved::reply(self.each_unsaved(subject)),
            Branch::NAME => {
                let repository = self.repository_in(subject);
                Branch::reply(repository.map_or(Ok(String::new()), |it| branches::current(&it)))
            }
            LocalBranches::NAME => {
                let repository = self.repository_in(subject);
                LocalBranches::reply(repository.map_or(Ok(Vec::new()), |it| branches::local(&it)))
            }
            RepositoryOf::NAME => {
                let data = self.repository_in(subject).map(|it| it.data());
                let real = data.map(|data| self.links.real(&data.to_string_lossy()));
                RepositoryOf::reply(Ok(real.unwrap_or_default()))
            }
            PushQuestion::NAME => {
                let question: PushQuestion = parsed(subject)?;
                let repository = self.repository_in(&question.folder);
                let settings = repository.map(|it| branches::push_settings(&it, &question));
                PushQuestion::reply(settings.transpose().map(Option::unwrap_or_default))
            }
            Unmerged::NAME => {
                let question: Unmerged = parsed(subject)?;
                let repository = self.repository_in(&question.folder);
                Unmerged::reply(
                    repository.map_or(Ok(Vec::new()), |it| branches::unmerged(&it, &question)),
                )
            }
            GitAliases::NAME => GitAliases::reply(Ok(branches::aliases(Path::new(subject)))),
            FileText::NAME => FileText::reply(Ok(texts::text_of(Path::new(subject)))),
            CommittedText::NAME => {
                CommittedText::reply(Ok(self.repositories.committed_text(Path::new(subject))))
            }
            Unpacking::NAME => Unpacking::reply(Ok(archives::replaced(&parsed(subject)?))),
            Looks::NAME => Looks::reply(Ok(texts::looks(Path::new(subject)))),
            Fingerprint::NAME => Fingerprint::reply(Ok(Fingerprint::of(Path::new(subject)))),
            NamedFiles::NAME => {
                NamedFiles::reply(Ok(named::files(&parsed(subject)?, &mut self.repositories)))
            }
            PassingVariables::NAME => {
                PassingVariables::reply(Ok(named::variables(&parsed::<Vec<_>>(subject)?)))
            }
            _ => Err(NoAnswer::unknown(name, subject)),
        }
    }
}

/// How much listing of folders one call may cause.
#[derive(Default)]
struct Budget {
    entries: Cell<usize>,
    spent: Cell<Duration>,
}

/// The budget is used up.
struct TooMuch;

impl Budget {
    const ENTRIES: usize = 200_000;
    const TIME: Duration = Duration::from_secs(1);
    /// Opening a folder costs about as much as reading this many entries.
    const PER_FOLDER: usize = 8;

    /// The entries of `folder`, sorted. One that cannot be listed has none, for a shell too.
    fn list(&self, folder: &Path) -> Result<Vec<(String, fs::FileType)>, TooMuch> {
        let start = Instant::now();
        let left = Self::ENTRIES.saturating_sub(self.entries.get());
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(left);
        let named = |entry: fs::DirEntry| {
            Some((entry.file_name().to_string_lossy().into_owned(), entry.file_type().ok()?))
        };
        let mut entries: Vec<_> = entries.filter_map(named).collect();
        entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        self.entries.set(self.entries.get() + entries.len() + Self::PER_FOLDER);
        self.spent.set(self.spent.get() + start.elapsed());
        let is_spent = self.entries.get() >= Self::ENTRIES || self.spent.get() > Self::TIME;
        if is_spent { Err(TooMuch) } else { Ok(entries) }
    }
}

/// The project that a call belongs to. While the call is inside the folder that the host started
/// in, that folder decides, so a `cd` into a submodule or a case folder changes nothing.
pub(crate) fn project_root(cwd: &str, started_in: Option<&str>, user_home: &Path) -> String {
    let start =
        Path::new(started_in.filter(|start| Path::new(cwd).starts_with(start)).unwrap_or(cwd));
    // A repository of dotfiles does not make the whole home one project.
    let candidates = || start.ancestors().take_while(|folder| !user_home.starts_with(folder));
    let holding = |marker: &str| candidates().find(|folder| folder.join(marker).exists());
    match (holding(".git").or_else(|| holding(".tallygate/policy.toml")), started_in) {
        // A folder that is in no project does not take the call out of the session's.
        (None, Some(first)) if Path::new(first) != start => project_root(first, None, user_home),
        (root, _) => root.unwrap_or(start).to_string_lossy().into_owned(),
    }
}
