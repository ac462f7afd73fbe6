//! Git's aliases.

use tallygate_catalogue::Program;
use tallygate_core::Question;
use tallygate_core::scripts::GitAliases;

use super::Part;
use crate::programs::{Started, with_words};
use crate::walk::{Ended, Input, Walker};

impl Walker<'_> {
    /// Follows the alias that `git` is given, if its `subcommand` has no entry. Gives an ending if the
    /// call itself defines it.
    pub(crate) fn git_alias(&mut self, git: &Started, subcommand: &Program) -> Option<Ended> {
        let (verb, rest) = git.args.operands.split_first()?;
        let key = format!("alias.{verb}");
        let given = git.args.values("-c").find_map(|it| it.strip_prefix(&key)?.strip_prefix('='));
        let set_before = || {
            let mut settings = self.effects.runs.iter().rev().filter(|run| run.program == "git");
            settings
                .find_map(|run| run.args.iter().skip_while(|word| **word != key).nth(1).cloned())
        };
        // An alias cannot take the name of one of git's own commands.
        let is_unlisted = subcommand.path.ends_with('*');
        if let Some(meaning) = given.map(str::to_owned).or_else(|| is_unlisted.then(set_before)?) {
            return Some(self.wrapped_by(git, |walker| walker.run_alias(&meaning, rest)));
        }
        let folder = self.sole_path(".").filter(|_| is_unlisted && !self.remote)?;
        let started_before = self.scripts.started.len();
        self.read_on("git", &|walker| {
            let aliases = GitAliases::ask(walker.facts, &folder).unwrap_or_default();
            let Some(meaning) = aliases.get(&verb.to_lowercase()) else { return String::new() };
            let part = Part {
                path: "",
                entry: &format!("the alias git {verb}"),
                text: &super::plain(meaning),
            };
            walker.read_part(part, &|walker, meaning| {
                walker
                    .aside(|walker| {
                        walker.started_by("git", |walker| walker.run_alias(meaning, rest))
                    })
                    .output
            })
        });
        if self.scripts.started.len() > started_before {
            self.take_over_branching(git);
        }
        None
    }

    /// An alias's runs are listed after the call's own, but a switch must count where it stands.
    fn take_over_branching(&mut self, git: &Started) {
        let Some((alias, _)) = self.scripts.started.last_mut() else { return };
        let mut runs = alias.effects.runs.iter_mut().filter(|run| run.branching.is_some());
        if let (Some(only), None, Some(own)) =
            (runs.next(), runs.next(), self.effects.runs.get_mut(git.run))
        {
            own.branching = only.branching.take();
        }
    }

    fn run_alias(&mut self, meaning: &str, words: &[&str]) -> Ended {
        let Some(command) = meaning.strip_prefix('!') else {
            return self.new_shell(
                &with_words(&format!("git {meaning}"), words),
                &[],
                &Input::Inherited,
            );
        };
        let top = self.top_of_repository();
        self.enter(&top);
        self.new_shell(&with_words(command, words), &[&["git"], words].concat(), &Input::Inherited)
    }
}
