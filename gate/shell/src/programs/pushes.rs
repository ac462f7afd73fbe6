//! Where `git push` sends what, as far as the call itself tells.

use tallygate_catalogue::Args;
use tallygate_core::branches::{Push, PushSettings, UNKNOWN};
use tallygate_core::effects::Run;

use super::Started;
use super::branches::branch;
use crate::marks;
use crate::walk::Walker;

/// The commands of git that print the branch that is checked out.
const PRINT_THE_BRANCH: [&[&str]; 3] = [
    &["branch", "--show-current"],
    &["rev-parse", "--abbrev-ref", "HEAD"],
    &["symbolic-ref", "--short", "HEAD"],
];
/// How many of `GIT_CONFIG_KEY_0`, `GIT_CONFIG_KEY_1` and so on are read.
const SETTINGS_IN_VARIABLES: usize = 32;

pub(super) fn remote_name(word: &str) -> String {
    if word.contains(':') { UNKNOWN.to_owned() } else { branch(word) }
}

impl Walker<'_> {
    pub(super) fn push(&self, git: &Started, args: &Args) -> Push {
        let mut push = Push::default();
        let remote = args.operands.first().copied().or(args.value("--repo")).unwrap_or_default();
        push.remote = remote_name(remote);
        push.prunes = args.has("--prune --mirror");

        let mut words = args.operands.iter().skip(1);
        while let Some(word) = words.next() {
            let word = if self.is_current_branch(git, word) { "HEAD" } else { word };
            let destination = word.rsplit(':').next().unwrap_or(word);
            push.refspecs.push(match word {
                "tag" => format!("refs/tags/{}", marks::shown(words.next().unwrap_or(&word))),
                _ if !marks::is_known(destination) => UNKNOWN.to_owned(),
                _ if args.has("-d --delete") => format!(":{}", marks::shown(word)),
                _ => marks::shown(word).into_owned(),
            });
        }
        let implied = [
            (args.has("--all --branches --mirror"), "refs/heads/*"),
            (args.has("--tags"), "refs/tags/*"),
            // What stands in the remote's place may as well be options.
            (marks::starts_open(remote), UNKNOWN),
        ];
        push.refspecs.extend(implied.iter().filter(|(is, _)| *is).map(|(_, it)| (*it).to_owned()));
        push.settings = self.settings_made(git);
        push.settings
            .retain(|setting| setting.split('=').next().is_some_and(PushSettings::depend_on));
        push
    }

    /// Each setting that the call makes before this run of git, the one that wins last.
    fn settings_made(&self, git: &Started) -> Vec<String> {
        let earlier = self.effects.runs.iter().take(git.run).filter(|run| run.program == "git");
        let stored = earlier.filter_map(|run| match *run.operands().collect::<Vec<_>>() {
            ["config", "get" | "unset", ..] => None,
            ["config", .., name, value] => Some(format!("{name}={value}")),
            _ => None,
        });
        let exported = (0..SETTINGS_IN_VARIABLES).map_while(|number| {
            let part = |part| self.exported(&format!("GIT_CONFIG_{part}_{number}"));
            Some(format!("{}={}", part("KEY")?, part("VALUE")?))
        });
        let given = git.args.values("-c").map(str::to_owned);
        stored.chain(exported).chain(given).map(|it| marks::shown(&it).into_owned()).collect()
    }

    /// Whether `word` is what git has printed as the branch of the same folder, with no switch since.
    fn is_current_branch(&self, git: &Started, word: &str) -> bool {
        let printed_by = self.trace.run_that_printed(word);
        let Some([printer, since @ .., own]) =
            printed_by.and_then(|at| self.effects.runs.get(at..=git.run))
        else {
            return false;
        };
        let switches = |run: &Run| run.branching.as_ref().is_some_and(|it| it.checks_out.is_some());
        printer.program == "git"
            && PRINT_THE_BRANCH.iter().any(|words| printer.args == *words)
            && printer.folder == own.folder
            && own.folder != Run::UNKNOWN_FOLDER
            && !git.args.has("-C --git-dir")
            && !since.iter().any(switches)
    }
}
