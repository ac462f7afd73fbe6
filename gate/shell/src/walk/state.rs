//! What a shell remembers from one command to the next.

use std::collections::BTreeMap;
use std::rc::Rc;

use tallygate_catalogue::Args;

use super::Walker;
use crate::limits::{MAX_FOLDERS, MAX_PATH};
use crate::syntax::Command;
use crate::{marks, paths};

/// Variables that mean something when a command has not set them, so that they are never dropped.
const PRESET: [&str; 4] = ["HOME", "IFS", "TALLYGATE_HOME", "TMPDIR"];

#[derive(Clone)]
pub(super) struct State {
    pub(super) memory: Rc<Memory>,
    /// The nearest run that has succeeded if this point is reached.
    pub(super) after: Option<usize>,
    /// Whether the shell has left before this point. What follows is read all the same, except in a script.
    pub(super) left: bool,
}

#[derive(Clone, Default)]
pub(super) struct Memory {
    /// Every folder that the shell may be in.
    pub(super) folders: Rc<[String]>,
    /// Where `cd -` leads.
    pub(super) previous: Option<Rc<[String]>>,
    pub(super) pushed: Vec<Rc<[String]>>,
    /// A variable that is absent here has an unknown value.
    pub(super) variables: BTreeMap<Rc<str>, Variable>,
    pub(super) functions: BTreeMap<Rc<str>, Rc<Command>>,
    /// `$0`, `$1` and so on, if they are known.
    pub(super) positional: Option<Rc<[String]>>,
    pub(super) exits_on_error: bool,
    /// Whether `set -x` is on, with which the shell prints each command as it expands.
    pub(super) traces: bool,
    /// The paths at which a test has found no file.
    pub(super) absent: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Variable {
    /// None if it is unset, and several for an array.
    pub(super) values: Rc<[String]>,
    pub(super) exported: bool,
}

impl State {
    pub(super) fn new(folder: String) -> Self {
        let memory = Memory { folders: [folder].into(), ..Memory::default() };
        Self { memory: Rc::new(memory), after: None, left: false }
    }
}

impl Memory {
    /// What holds whichever of the two the shell has.
    fn either(&self, other: &Self) -> Self {
        let mut folders = self.folders.to_vec();
        folders.extend(other.folders.iter().filter(|f| !self.folders.contains(f)).cloned());
        if folders.len() > MAX_FOLDERS {
            folders.truncate(MAX_FOLDERS - 1);
            folders.push(marks::unknown("PWD"));
        }
        let mut either = self.clone();
        either.folders = folders.into();
        either.previous.take_if(|_| self.previous != other.previous);
        either.positional.take_if(|_| self.positional != other.positional);
        either.exits_on_error &= other.exits_on_error;
        either.traces &= other.traces;
        either.absent.retain(|path| other.absent.contains(path));
        either.pushed = self.either_stack(other);
        let is_same = |name: &str, body: &Rc<Command>| {
            other.functions.get(name).is_some_and(|b| Rc::ptr_eq(b, body))
        };
        either.functions.retain(|name, body| is_same(name, body));
        either.variables.retain(|name, value| other.variables.get(name) == Some(value));
        let differs = |name: &&str| self.variables.get(*name) != other.variables.get(*name);
        for name in PRESET.into_iter().filter(differs) {
            let values = [marks::unknown(name)].into();
            either.variables.insert(name.into(), Variable { values, exported: true });
        }
        either
    }

    /// After a `pushd` that may have failed, `popd` leads back or fails in the same folder.
    fn either_stack(&self, other: &Self) -> Vec<Rc<[String]>> {
        let (long, short) =
            if self.pushed.len() < other.pushed.len() { (other, self) } else { (self, other) };
        let agrees = long.pushed == short.pushed || short.pushed.is_empty();
        if agrees { long.pushed.clone() } else { Vec::new() }
    }

    /// Whether a loop that started with `self` could start its next turn with `later` just as well.
    pub(super) fn covers(&self, later: &Self) -> bool {
        self.folders == later.folders
            && self.variables == later.variables
            && self.positional == later.positional
    }
}

impl Walker<'_> {
    pub(super) fn memory(&mut self) -> &mut Memory {
        if Rc::strong_count(&self.state.memory) > 1 {
            let memory = &self.state.memory;
            self.charge(
                4 * (memory.variables.len() + memory.functions.len() + memory.pushed.len()),
            );
        }
        Rc::make_mut(&mut self.state.memory)
    }

    pub(crate) fn folders(&self) -> &[String] {
        &self.state.memory.folders
    }

    pub(crate) fn absent(&self) -> &[String] {
        &self.state.memory.absent
    }

    /// Changes folder, as `cd` does when it succeeds.
    pub(crate) fn enter(&mut self, word: &str) {
        let tidy = |path: String| match path {
            _ if path.len() > MAX_PATH => marks::unknown("PWD"),
            _ if marks::starts_open(&path) => path,
            _ => paths::tidy(&path),
        };
        let mut folders: Vec<String> = Vec::new();
        for folder in self.absolute(word).into_iter().map(tidy) {
            if !folders.contains(&folder) {
                self.charge(folder.len());
                folders.push(folder);
            }
        }
        self.enter_one_of(folders.into());
    }

    pub(crate) fn enter_one_of(&mut self, folders: Rc<[String]>) {
        let memory = self.memory();
        memory.previous = Some(std::mem::replace(&mut memory.folders, folders));
    }

    pub(crate) fn set(&mut self, name: &str, values: Vec<String>) {
        values.iter().for_each(|value| self.scripts.note_setting(name, value));
        let variables = &mut self.memory().variables;
        let exported =
            variables.get(name).map_or(matches!(name, "HOME" | "TMPDIR"), |old| old.exported);
        variables.insert(name.into(), Variable { values: values.into(), exported });
    }

    pub(crate) fn export(&mut self, name: &str, value: &str) {
        self.scripts.note_setting(name, value);
        let variable = Variable { values: [value.to_owned()].into(), exported: true };
        self.memory().variables.insert(name.into(), variable);
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.set(name, vec![marks::unknown(name)]);
    }

    /// Puts back a variable that was hidden for a while.
    pub(super) fn restore(&mut self, name: &str, hidden: Option<Variable>) {
        match hidden {
            Some(variable) => self.memory().variables.insert(name.into(), variable),
            None => self.memory().variables.remove(name),
        };
    }

    /// The value that this command has given to a variable.
    pub(crate) fn assigned(&self, name: &str) -> Option<&str> {
        self.state.memory.variables.get(name)?.values.first().map(String::as_str)
    }

    /// The same, if the programs that it starts get that variable.
    pub(crate) fn exported(&self, name: &str) -> Option<&str> {
        self.assigned(name).filter(|_| self.state.memory.variables[name].exported)
    }

    /// Starts a new shell's memory: only the folder and the exported variables carry over.
    pub(crate) fn become_shell(&mut self, positional: &[&str], options: &Args) {
        let memory = self.memory();
        memory.variables.retain(|name, variable| variable.exported && &**name != "IFS");
        memory.functions.clear();
        memory.pushed.clear();
        memory.positional = Some(positional.iter().map(|&word| word.to_owned()).collect());
        let has = |letter, long| options.has(letter) || options.values("-o").any(|it| it == long);
        (memory.exits_on_error, memory.traces) = (has("-e", "errexit"), has("-x", "xtrace"));
        self.tested = false;
    }

    /// The state after one of two branches.
    pub(super) fn either(&mut self, one: State, other: State) -> State {
        if one.left != other.left {
            return if one.left { other } else { one };
        }
        let (mut after, mut other_after) = (one.after, other.after);
        while after != other_after {
            let later = if after > other_after { &mut after } else { &mut other_after };
            *later = later.and_then(|run| self.effects.runs.get(run)?.after);
        }
        if Rc::ptr_eq(&one.memory, &other.memory) {
            return State { after, ..one };
        }
        self.charge(4 * (one.memory.variables.len() + one.memory.functions.len()));
        State { memory: Rc::new(one.memory.either(&other.memory)), after, left: one.left }
    }

    /// Goes on from the current state or from `other`.
    pub(super) fn or_from(&mut self, other: State) {
        self.state = self.either(self.state.clone(), other);
    }
}
