//! Follows a parsed command line through every branch, as a shell would, and collects its effects.

mod braces;
mod builtins;
mod conditions;
mod expand;
mod flow;
mod line_ends;
mod loops;
mod parameters;
mod simple;
mod state;

use std::rc::Rc;

use tallygate_catalogue::Catalogue;
use tallygate_core::disk::Workspace;
use tallygate_core::effects::Unreadable;
use tallygate_core::exposure::Outlet;
use tallygate_core::text::one_line;
use tallygate_core::{Effects, Facts, Question};

use crate::limits::{MAX_COMMANDS, MAX_DEPTH, MAX_EXPANDED};
use crate::scripts::Scripts;
use crate::syntax::{self, Command, Fault};
use crate::touch::{Found, Relocation};
use crate::trace::Trace;
use crate::{marks, paths};
pub(crate) use simple::Invocation;
use state::{State, Variable};

const TOO_DEEP: &str = "it nests more than 64 levels deep";

/// What a command finds on its standard input.
#[derive(Clone)]
pub(crate) enum Input {
    Inherited,
    Text(Rc<str>),
    File(String),
}

impl Input {
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Inherited | Self::File(_) => None,
        }
    }
}

/// How a command ends. The walker is left in the state in which it succeeds.
pub(crate) struct Ended {
    failed: State,
    pub(crate) output: String,
}

pub(crate) struct Walker<'f> {
    pub(crate) effects: Effects,
    pub(crate) facts: &'f mut dyn Facts,
    /// The programs that the policy teaches.
    pub(crate) taught: &'f [Catalogue<'f>],
    pub(crate) cwd: String,
    workspace: Option<Option<Workspace>>,
    state: State,
    /// The programs that start the one being read.
    pub(crate) via: Vec<String>,
    /// Whether that one runs elsewhere, where paths mean other files.
    pub(crate) remote: bool,
    /// What the `find` whose `-exec` is being read would hand to that command.
    pub(crate) found: Option<Found>,
    /// What `xargs` would hand to its command, as far as that is known.
    pub(crate) piped: Vec<String>,
    pub(crate) relocations: Vec<Relocation>,
    pub(crate) trace: Trace,
    pub(crate) scripts: Scripts,
    /// What each `<(…)` so far would give.
    pipes: Vec<Rc<str>>,
    traps: Vec<(String, State)>,
    /// Functions that nothing has called yet.
    uncalled: Vec<(Rc<Command>, State)>,
    /// The states in which `break`, `continue` or `return` leaves what encloses it, if anything does.
    leaving: Option<Vec<State>>,
    /// What the current function's local variables hide.
    locals: Vec<(String, Option<Variable>)>,
    /// Whether a failure is being tested for, so that `set -e` lets it be.
    tested: bool,
    /// How many of the enclosing branches may not be taken.
    branches: usize,
    /// How many of the enclosing loops may have no turn at all.
    open_loops: usize,
    /// How many turns the enclosing `for` loops make together.
    turns: usize,
    depth: usize,
    commands: usize,
    expanded: usize,
    pub(crate) targets: usize,
    /// Set once a limit is passed. Nothing more is read.
    pub(crate) halted: bool,
}

/// Where a walker for a script starts.
pub(crate) struct Fork<'f> {
    taught: &'f [Catalogue<'f>],
    cwd: String,
    workspace: Option<Option<Workspace>>,
    state: State,
    via: Vec<String>,
    remote: bool,
    depth: usize,
    trace: Trace,
}

impl<'f> Fork<'f> {
    pub(crate) fn walker<'w>(&self, facts: &'w mut dyn Facts) -> Walker<'w>
    where
        'f: 'w,
    {
        let Self { taught, remote, depth, .. } = *self;
        let (workspace, state, via) =
            (self.workspace.clone(), self.state.clone(), self.via.clone());
        let (trace, scripts) = (self.trace.inside(), Scripts::inside());
        let fresh = Walker::new(&self.cwd, facts);
        Walker { taught, workspace, state, via, remote, depth, trace, scripts, ..fresh }
    }
}

impl<'f> Walker<'f> {
    pub(crate) fn new(cwd: &str, facts: &'f mut dyn Facts) -> Self {
        let cwd = paths::tidy(&marks::inert(cwd));
        Self {
            effects: Effects::default(),
            facts,
            taught: &[],
            state: State::new(cwd.clone()),
            cwd,
            workspace: None,
            via: Vec::new(),
            remote: false,
            found: None,
            trace: Trace::default(),
            scripts: Scripts::default(),
            piped: Vec::new(),
            relocations: Vec::new(),
            pipes: Vec::new(),
            traps: Vec::new(),
            uncalled: Vec::new(),
            leaving: None,
            locals: Vec::new(),
            tested: false,
            branches: 0,
            open_loops: 0,
            turns: 1,
            depth: 0,
            commands: 0,
            expanded: 0,
            targets: 0,
            halted: false,
        }
    }

    /// What makes a walker that starts where this one is, but with no effects and limits of its own.
    pub(crate) fn fork(&self) -> Fork<'f> {
        let state = State { after: None, left: false, ..self.state.clone() };
        let (cwd, workspace, via) = (self.cwd.clone(), self.workspace.clone(), self.via.clone());
        let Self { taught, remote, depth, .. } = *self;
        Fork { taught, cwd, workspace, state, via, remote, depth, trace: self.trace.inside() }
    }

    /// Reads a call's command. A function that it only defines may be called later, so it counts.
    pub(crate) fn whole_line(&mut self, read: impl FnOnce(&mut Self)) {
        self.subshell(|walker| {
            read(walker);
            walker.ended(String::new())
        });
        while let Some((body, state)) = self.uncalled.pop().filter(|_| !self.halted) {
            self.state = state;
            self.subshell(|walker| walker.call(&body, None, &Input::Inherited));
        }
    }

    /// Reads text that the current shell would run.
    pub(crate) fn code(&mut self, source: &str, input: &Input) -> Ended {
        if marks::is_download(source) {
            self.unreadable(Unreadable::DOWNLOAD, &format!("{} runs a download", self.starter()));
        } else if marks::is_open(source) && marks::is_open(&source.replace(marks::FOUND, "")) {
            let told = format!("{} runs {}", self.starter(), marks::shown(source.trim()));
            self.unreadable(Unreadable::CODE, &told);
        }
        self.charge(source.len());
        let (list, fault) = syntax::parse(if self.halted { "" } else { source });
        let ended = self.list(&list, input);
        match fault {
            Some(Fault::TooDeep) => self.give_up(TOO_DEEP),
            // The script ends there, and its shell says why. Only a fault between backticks lets it go on.
            Some(Fault::Fatal(_)) if self.scripts.is_inside() && !source.contains('`') => {}
            Some(Fault::Syntax(cause) | Fault::Fatal(cause)) => {
                self.unreadable(Unreadable::SYNTAX, &cause)
            }
            None => {}
        }
        if self.depth == 0 {
            self.deliver(&ended.output, Some(Outlet::Shown));
        }
        ended
    }

    fn starter(&self) -> &str {
        self.via.last().map_or("the shell", String::as_str)
    }

    /// An ending that leaves the same state whether the command fails or not.
    pub(crate) fn ended(&self, output: String) -> Ended {
        Ended { failed: self.state.clone(), output }
    }

    pub(crate) fn unreadable(&mut self, kind: &str, text: &str) {
        const MOST_OF_A_KIND: usize = 20;
        if self.remote || self.halted {
            return;
        }
        let part = Unreadable::new(kind, one_line(&marks::shown(text), 120));
        let all = &mut self.effects.unreadable;
        if !all.contains(&part) && all.iter().filter(|p| p.kind == kind).count() < MOST_OF_A_KIND {
            all.push(part);
        }
    }

    pub(crate) fn give_up(&mut self, cause: &str) {
        if !self.halted {
            self.effects.unreadable.push(Unreadable::new(Unreadable::LIMIT, one_line(cause, 200)));
        }
        self.halted = true;
    }

    /// Counts text that is made or gone through against the limit on all of it.
    pub(crate) fn charge(&mut self, bytes: usize) {
        self.expanded = self.expanded.saturating_add(bytes);
        if self.expanded > MAX_EXPANDED {
            self.give_up("it expands to more than 8 MiB");
        }
    }

    /// Reads one command, one level deeper. All recursion goes through here.
    pub(crate) fn deeper(&mut self, read: impl FnOnce(&mut Self) -> Ended) -> Ended {
        self.commands += 1;
        if self.commands > MAX_COMMANDS {
            self.give_up("it runs more than 4,000 commands");
        } else if self.depth >= MAX_DEPTH {
            self.give_up(TOO_DEEP);
        }
        if self.halted {
            return self.ended(String::new());
        }
        self.depth += 1;
        let ended = read(self);
        self.depth -= 1;
        self.charge(ended.output.len());
        ended
    }

    pub(crate) fn workspace(&mut self) -> Option<&Workspace> {
        self.workspace.get_or_insert_with(|| Workspace::ask(self.facts, "").ok()).as_ref()
    }

    /// The user's home, whatever `HOME` was set to.
    pub(crate) fn home(&mut self) -> String {
        self.workspace().map_or_else(|| marks::unknown("HOME"), |workspace| workspace.home.clone())
    }

    /// What the `<(…)` that `word` names would give.
    pub(crate) fn pipe(&self, word: &str) -> Option<Rc<str>> {
        self.pipes.get(marks::pipe_number(word)?).cloned()
    }
}
