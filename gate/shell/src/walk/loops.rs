//! Loops: turn by turn where the turns are known, and otherwise until nothing new is learned.

use std::mem;
use std::rc::Rc;

use super::simple::Invocation;
use super::state::State;
use super::{Ended, Input, Walker};
use crate::limits::{MAX_FOLDERS, MAX_TURNS};
use crate::marks;
use crate::syntax::{List, Word};

impl Walker<'_> {
    pub(super) fn for_each(
        &mut self,
        name: &str,
        words: Option<&[Word]>,
        body: &List,
        input: &Input,
    ) -> String {
        let values = match words {
            Some(words) => self.fields(words),
            None => self.values("@").to_vec(),
        };
        // `for PATH in …` steers the programs in its body, as an assignment in front of them would.
        if name.len() > 1 && !name.bytes().any(|byte| byte.is_ascii_lowercase()) {
            let env = [format!("{name}={}", marks::unknown(name))];
            let run = self.run_of(Invocation { env: &env, ..Invocation::new(&[], input) });
            self.list_run(run);
        }
        let turns = self.turns * values.len();
        let is_counted = (1..=MAX_TURNS).contains(&turns);
        let outer_turns = self.turns;
        self.turns = if is_counted { turns } else { outer_turns };
        let stand_in = [match values.iter().all(|value| value.parse::<i64>().is_ok()) {
            true => marks::plain(name),
            false => marks::unknown(name),
        }];
        let (mut output, mut broken_off) = (String::new(), Vec::new());
        for value in if is_counted { values.as_slice() } else { &stand_in } {
            let turn = |walker: &mut Self| {
                walker.set(name, vec![value.clone()]);
                walker.list(body, input)
            };
            // A glob or an unknown word stands for any number of turns.
            if marks::has_marks(value) {
                self.forget(name);
                output += &self.repeat(turn);
            } else {
                let (text, left) = self.enclosed(turn);
                output += &text;
                broken_off.extend(left.then(|| self.state.clone()));
            }
        }
        broken_off.into_iter().for_each(|state| self.or_from(state));
        self.turns = outer_turns;
        output
    }

    /// Reads a turn that comes any number of times: again from a wider state, while it changes one.
    pub(super) fn repeat(&mut self, turn: impl Fn(&mut Self) -> Ended) -> String {
        const PASSES: usize = 4;
        let (runs, mut output) = (self.effects.runs.len(), String::new());
        if self.scripts.is_inside() {
            self.forget(super::conditions::OPTIONS_TAKEN);
        }
        for pass in 1..=PASSES {
            let before = self.state.clone();
            self.open_loops += 1;
            output = self.enclosed(&turn).0;
            self.open_loops -= 1;
            self.state = self.either(before.clone(), self.state.clone());
            if pass == PASSES || self.halted || self.is_settled(&before) {
                break;
            }
            self.effects.runs.truncate(runs);
            self.trace.forget_runs(runs);
            // The next pass prints the same, and tells where that goes.
            self.deliver(&output, None);
            self.state.after = before.after;
        }
        output
    }

    /// Whether another turn would start as the last one did. If the folder wanders, it is unknown.
    fn is_settled(&mut self, before: &State) -> bool {
        let anywhere = marks::unknown("PWD");
        if before.memory.folders.contains(&anywhere) {
            self.memory().folders = Rc::clone(&before.memory.folders);
        } else if before.memory.folders != self.state.memory.folders {
            let kept = before.memory.folders.iter().take(MAX_FOLDERS - 1).cloned();
            self.memory().folders = kept.chain([anywhere]).collect();
        }
        let mut before = before.memory.as_ref().clone();
        before.variables.retain(|name, old| {
            *old.values != [marks::unknown(name)] || self.assigned(name).is_some()
        });
        before.covers(&self.state.memory)
    }

    /// Reads what `break`, `continue` or `return` may leave early. Also tells whether one does.
    pub(crate) fn enclosed(&mut self, read: impl FnOnce(&mut Self) -> Ended) -> (String, bool) {
        let outer = self.leaving.replace(Vec::new());
        let ended = read(self);
        let leaving = mem::replace(&mut self.leaving, outer).unwrap_or_default();
        let is_left = !leaving.is_empty();
        leaving.into_iter().chain([ended.failed]).for_each(|state| self.or_from(state));
        (ended.output, is_left)
    }
}
