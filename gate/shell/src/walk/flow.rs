//! Lists, pipes, conditions and functions.

use std::mem;
use std::rc::Rc;

use tallygate_core::effects::Run;

use super::state::State;
use super::{Ended, Input, Walker};

use crate::marks;
use crate::syntax::{Body, Chain, Command, Join, List, Pipeline, Word};

/// The output of a command that may or may not run.
fn perhaps(output: &str) -> String {
    if output.is_empty() { String::new() } else { marks::derived(output) }
}

impl Walker<'_> {
    pub(super) fn list(&mut self, list: &[Chain], input: &Input) -> Ended {
        let mut output = String::new();
        let mut failed = None;
        for chain in list {
            if self.halted {
                break;
            }
            if let Some(failed) = failed.take() {
                self.or_from(failed);
            }
            let ended = if chain.background {
                self.aside(|walker| walker.chain(chain, input))
            } else {
                self.chain(chain, input)
            };
            output += &ended.output;
            failed = Some(ended.failed);
        }
        Ended { failed: failed.unwrap_or_else(|| self.state.clone()), output }
    }

    fn chain(&mut self, chain: &Chain, input: &Input) -> Ended {
        let mut ended = self.pipeline(&chain.first, input, !chain.rest.is_empty());
        for (at, (join, pipeline)) in chain.rest.iter().enumerate() {
            let is_tested = at + 1 < chain.rest.len();
            if *join == Join::And {
                let next = self.pipeline(pipeline, input, is_tested);
                ended.failed = self.either(next.failed, ended.failed);
                ended.output += &next.output;
            } else {
                let succeeded = mem::replace(&mut self.state, ended.failed);
                self.branches += 1;
                let next = self.pipeline(pipeline, input, is_tested);
                self.branches -= 1;
                self.state = self.either(succeeded, self.state.clone());
                ended.failed = next.failed;
                ended.output += &perhaps(&next.output);
            }
        }
        ended
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: &Input, is_tested: bool) -> Ended {
        let was_tested = self.tested;
        self.tested |= is_tested || pipeline.negated;
        let mut ended = match pipeline.commands.as_slice() {
            [command] => self.command(command, input),
            commands => {
                let (mut input, mut ended) = (input.clone(), self.ended(String::new()));
                let after = self.state.after;
                for command in commands {
                    self.state.after = after;
                    ended = self.subshell(|walker| walker.command(command, &input));
                    input = Input::Text(ended.output.as_str().into());
                }
                ended
            }
        };
        if pipeline.negated {
            mem::swap(&mut self.state, &mut ended.failed);
        }
        ended.failed.left |= self.state.memory.exits_on_error && !self.tested;
        self.tested = was_tested;
        ended
    }

    /// Reads something whose changes to the shell do not outlast it.
    pub(crate) fn subshell(&mut self, read: impl FnOnce(&mut Self) -> Ended) -> Ended {
        let outer = self.state.clone();
        let (traps, leaving, tested) = (self.traps.len(), self.leaving.take(), self.tested);
        let ended = read(self);
        let after = if self.state.left { outer.after } else { self.state.after };
        if self.traps.len() > traps {
            self.or_from(ended.failed);
            self.spring_traps(traps);
        }
        (self.leaving, self.tested) = (leaving, tested);
        self.state = State { after, ..outer.clone() };
        Ended { failed: outer, output: ended.output }
    }

    /// Like [`Self::subshell`], for something on whose success nothing waits.
    pub(crate) fn aside(&mut self, read: impl FnOnce(&mut Self) -> Ended) -> Ended {
        let after = self.state.after;
        let ended = self.subshell(read);
        self.state.after = after;
        ended
    }

    /// A trap sees the variables as they end, in the folder where it is set or where the shell ends.
    fn spring_traps(&mut self, from: usize) {
        let at_end = self.state.clone();
        self.via.push("trap".to_owned());
        for (code, mut when_set) in self.traps.split_off(from) {
            self.state = State { left: false, after: None, ..at_end.clone() };
            let folders = Rc::clone(&when_set.memory.folders);
            when_set = self.state.clone();
            self.enter_one_of(folders);
            self.or_from(when_set);
            self.deeper(|walker| walker.subshell(|walker| walker.code(&code, &Input::Inherited)));
        }
        self.via.pop();
    }

    fn command(&mut self, command: &Command, input: &Input) -> Ended {
        if self.state.left && self.scripts.is_inside() {
            return self.ended(String::new());
        }
        if let Body::Simple { assignments, words } = &command.body {
            return self
                .deeper(|walker| walker.simple(assignments, words, &command.redirects, input));
        }
        self.deeper(|walker| {
            let streams = walker.redirect(&command.redirects, &[], input);
            if !streams.redirects.is_empty() {
                let mut run = Run::default();
                run.redirects.clone_from(&streams.redirects);
                walker.list_run(run);
            }
            let mut ended = walker.compound(&command.body, &streams.input);
            walker.divert(&streams, &mut ended.output);
            ended
        })
    }

    fn compound(&mut self, body: &Body, input: &Input) -> Ended {
        let output = match body {
            Body::Subshell(list) => return self.subshell(|walker| walker.list(list, input)),
            Body::Group(list) => return self.list(list, input),
            Body::If { arms, otherwise } => self.conditional(arms, otherwise, input),
            Body::Loop { condition, body } => self.while_loop(condition, body, input),
            Body::For { name, words, body } => self.for_each(name, words.as_deref(), body, input),
            Body::Case { subject, arms } => self.case(subject, arms, input),
            Body::Test(words) => {
                let words: Vec<String> = words.iter().map(|word| self.text(word)).collect();
                let mut ended = self.ended(String::new());
                self.apply_test(&words, true, &mut ended);
                return ended;
            }
            Body::Function { name, body } => {
                self.memory().functions.insert(name.as_str().into(), Rc::clone(body));
                self.uncalled.push((Rc::clone(body), self.state.clone()));
                String::new()
            }
            Body::Simple { .. } => String::new(),
        };
        self.ended(perhaps(&output))
    }

    fn while_loop(&mut self, condition: &List, body: &List, input: &Input) -> String {
        let (output, has_ended) = self.known_turns(condition, body, input);
        if has_ended {
            return output;
        }
        output
            + &self.repeat(|walker| {
                let tested = walker.condition(condition, input);
                walker.or_from(tested.failed);
                let at_test = walker.state.clone();
                walker.leaving.get_or_insert_default().push(at_test);
                walker.list(body, input)
            })
    }

    pub(super) fn condition(&mut self, list: &[Chain], input: &Input) -> Ended {
        let was_tested = mem::replace(&mut self.tested, true);
        let ended = self.list(list, input);
        self.tested = was_tested;
        ended
    }

    /// Reads a list, and goes on whether it fails or not.
    fn branch(&mut self, list: &[Chain], input: &Input) -> String {
        self.branches += 1;
        let ended = self.list(list, input);
        self.branches -= 1;
        self.or_from(ended.failed);
        ended.output
    }

    fn conditional(&mut self, arms: &[(List, List)], otherwise: &[Chain], input: &Input) -> String {
        let (mut output, mut ends) = (String::new(), Vec::new());
        for (condition, body) in arms {
            let tested = self.condition(condition, input);
            output += &(tested.output + &self.branch(body, input));
            ends.push(mem::replace(&mut self.state, tested.failed));
        }
        output += &self.branch(otherwise, input);
        ends.into_iter().for_each(|end| self.or_from(end));
        output
    }

    /// An arm may fall through to the next, so each starts from where any before it ended.
    fn case(&mut self, subject: &Word, arms: &[(Vec<Word>, List)], input: &Input) -> String {
        let mut output = String::new();
        let subject = self.text(subject);
        let mut is_certain = true;
        for (patterns, body) in arms {
            match self.takes_arm(&subject, patterns) {
                Some(false) => continue,
                Some(true) if is_certain => return self.branch(body, input),
                _ => is_certain = false,
            }
            let skipped = self.state.clone();
            output += &self.branch(body, input);
            self.or_from(skipped);
        }
        output
    }

    /// Calls a function, with `$0` and its arguments if they are known.
    pub(super) fn call(
        &mut self,
        body: &Rc<Command>,
        words: Option<&[String]>,
        input: &Input,
    ) -> Ended {
        self.uncalled.retain(|(other, _)| !Rc::ptr_eq(other, body));
        let outer = mem::replace(&mut self.memory().positional, words.map(Rc::from));
        let outer_locals = mem::take(&mut self.locals);
        let (output, _) = self.enclosed(|walker| walker.command(body, input));
        for (name, hidden) in mem::replace(&mut self.locals, outer_locals).into_iter().rev() {
            self.restore(&name, hidden);
        }
        self.memory().positional = outer;
        self.ended(output)
    }
}
