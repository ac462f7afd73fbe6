//! The subcommands of git that check out, add to or push a branch.

use tallygate_catalogue::{Args, Level};
use tallygate_core::branches::{Branching, Push, UNKNOWN};
use tallygate_core::disk::Kind;
use tallygate_core::effects::Unreadable;

use super::Started;
use super::git::clone_folder;
use super::pushes::remote_name;
use crate::walk::Walker;
use crate::{marks, paths};

const MAKES_BRANCH: &str = "-b -B -c -C --create --force-create --orphan";

impl Walker<'_> {
    /// `git` holds git's own options, which come before the subcommand.
    pub(super) fn note_branching(&mut self, git: &Started, subcommand: &Level<String>) {
        let args = &subcommand.args;
        // Git hands it on like this to the aliases that it starts.
        if let Some(data) = git.args.value("--git-dir") {
            self.export("GIT_DIR", data);
        }
        let Some(&verb) = git.args.operands.first() else { return };
        if args.has("--help --abort --quit") || subcommand.has_bare_h() || args.is_on("--dry-run") {
            return;
        }
        let mut branching = Branching::default();
        let mut folder = self.exported("GIT_DIR").unwrap_or(".").to_owned();
        match (verb, args.operands.as_slice()) {
            ("merge", [theirs]) if args.has("--ff-only") => {
                let mut remotes = ["origin/", "upstream/"].into_iter();
                branching.catches_up = remotes.find_map(|it| theirs.strip_prefix(it)).map(branch);
                branching.commits = !matches!(*theirs, "@{u}" | "@{upstream}");
            }
            ("commit" | "merge" | "cherry-pick" | "revert" | "am", _) => branching.commits = true,
            ("rebase", operands) => {
                let named = operands.get(usize::from(!args.has("--root")));
                branching.checks_out = named.map(|name| branch(name));
                (branching.is_ambiguous, branching.commits) = (named.is_some(), true);
            }
            ("push", _) if !args.has("-n") => branching.push = Some(self.push(git, args)),
            ("subtree", ["push", remote, target]) => {
                let mut push = Push::default();
                let target = target.rsplit(':').next().unwrap_or(target).trim_start_matches('+');
                push.remote = remote_name(remote);
                push.refspecs.push(match branch(target) {
                    name if name == UNKNOWN => name,
                    name => format!("HEAD:{name}"),
                });
                branching.push = Some(push);
            }
            ("subtree", ["add" | "merge" | "pull", ..]) => branching.commits = true,
            ("switch" | "checkout", operands) => {
                let may_be_file =
                    verb == "checkout" && !args.has("-t --track") && operands != ["-"];
                branching.branches_off = operands.is_empty()
                    && self.is_unconditional()
                    && args.value("-b -c --create").is_some_and(is_plain_name);
                branching.checks_out = match (args.value(MAKES_BRANCH), operands) {
                    (Some(name), _) => Some(branch(name)),
                    _ if args.has("-d --detach") => Some(String::new()),
                    (_, [name]) if args.has("-t --track") => {
                        let name = name.trim_start_matches("refs/").trim_start_matches("remotes/");
                        Some(branch(name.split_once('/').map_or(name, |(_, name)| name)))
                    }
                    (_, [name]) if !may_be_file => Some(branch(name)),
                    (_, [name]) if args.dashes != Some(0) && !args.has("-p --patch") => {
                        branching.is_ambiguous = true;
                        Some(branch(name)).filter(|_| self.kind(name) != Some(Kind::File))
                    }
                    _ => None,
                };
            }
            ("branch", [name]) if args.has("-m -M --move") => {
                branching.checks_out = Some(branch(name));
            }
            ("stash", ["branch", name, ..]) => branching.checks_out = Some(branch(name)),
            ("symbolic-ref", ["HEAD", name]) => {
                branching.checks_out = Some(branch(name.trim_start_matches("refs/heads/")));
            }
            ("worktree", ["add", tree, rest @ ..]) => {
                let named = args.value("-b -B").or(args.has("-d --detach").then_some(""));
                let name = named.or(rest.first().copied()).unwrap_or(paths::name(tree));
                (branching.checks_out, branching.makes_folder) = (Some(branch(name)), true);
                (*tree).clone_into(&mut folder);
            }
            ("clone", [source, rest @ ..]) => {
                let name = args.value("-b --branch").unwrap_or(UNKNOWN);
                (branching.checks_out, branching.makes_folder) = (Some(branch(name)), true);
                clone_folder(source, rest).clone_into(&mut folder);
            }
            _ => {}
        }
        self.note_dropped(verb, args, &mut branching);
        if branching == Branching::default() {
            return;
        }
        let told = |path: String| match self.remote || marks::has_marks(&path) {
            true => UNKNOWN.to_owned(),
            false => paths::tidy(&path),
        };
        branching.folders = self.absolute(&folder).into_iter().map(told).collect();
        self.charge(branching.folders.iter().map(String::len).sum());
        if let Some(run) = self.effects.runs.get_mut(git.run) {
            run.branching = Some(branching.into());
        }
    }

    /// Notes the branches that are deleted or pointed elsewhere without git asking what they hold.
    fn note_dropped(&mut self, verb: &str, args: &Args, branching: &mut Branching) {
        let is_forced = args.has("-f --force");
        let operands = args.operands.as_slice();
        let start =
            |given: Option<&&'_ str>| vec![given.map_or("HEAD".to_owned(), |it| (*it).to_owned())];
        let (dropped, kept): (Vec<&str>, _) = match (verb, operands) {
            ("branch", _) if args.has("-r --remotes") => return,
            ("branch", _) if args.has("-D") || is_forced && args.has("-d --delete") => {
                (operands.to_vec(), Vec::new())
            }
            ("branch", [.., new])
                if args.has("-M -C") || is_forced && args.has("-m --move -c --copy") =>
            {
                (vec![*new], start(operands.first().filter(|_| operands.len() > 1)))
            }
            ("branch", [name, rest @ ..]) if is_forced => (vec![*name], start(rest.first())),
            ("checkout" | "switch", _) if let Some(name) = args.value("-B -C --force-create") => {
                (vec![name], start(operands.first()))
            }
            ("update-ref", [name, rest @ ..])
                if let Some(name) = name.strip_prefix("refs/heads/") =>
            {
                (vec![name], if args.has("-d") { Vec::new() } else { start(rest.first()) })
            }
            _ => return,
        };
        // Git has just listed such branches as held by another.
        let are_merged = self.effects.runs.iter().any(|run| {
            run.program == "git" && run.options().any(|option| option.starts_with("--merged"))
        });
        for name in dropped {
            match marks::has_marks(name) {
                true if kept.is_empty() && !are_merged => {
                    self.unreadable(Unreadable::DISCARD, &format!("git deletes the branch {name}"));
                }
                true => {}
                false => branching.drops.push(name.to_owned()),
            }
        }
        if !branching.drops.is_empty() {
            branching.keeps = kept.into_iter().filter(|commit| !marks::has_marks(commit)).collect();
        }
    }
}

/// `-` and `@{-1}` mean a branch of the past.
pub(super) fn branch(word: &str) -> String {
    let is_told = !marks::has_marks(word) && word != "-" && !word.contains("@{");
    if is_told { word } else { UNKNOWN }.to_owned()
}

/// Whether git is sure to take `name` for a new branch.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.ends_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !(part.contains("..") || part.ends_with(".lock"))
    };
    name != "HEAD" && name.len() <= 100 && name.split('/').all(is_plain)
}
