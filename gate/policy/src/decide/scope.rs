//! What one layer's rules can see of a call and its world.

use std::any::Any;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
use tallygate_core::definition::Hints;
use tallygate_core::disk::Workspace;
use tallygate_core::form::{Form, Role};
use tallygate_core::{Call, Decision, Effects, Excused, Facts, Layer, Question, keyed, paths};

use super::cases::Case;
use crate::arena::{Arena, At, Damaged};
use crate::compiled::Unit;
use crate::cues::{Cued, Ticket};
use crate::expr::{Outcome, Shared, Stop, Value};
use crate::{Policy, glob};

/// The steps that one layer may take over a call. A cloned repository gets too few to stall the gate.
const STEPS: usize = 200_000_000;
const UNTRUSTED_STEPS: usize = 20_000_000;
pub(crate) const STEPS_PER_QUESTION: usize = 1000;

/// It outlives the scope, so that values can borrow from it.
pub(super) type AskedWorkspace = OnceCell<Result<Workspace, Stop>>;

pub(crate) struct Scope<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) arena: &'a Arena,
    pub(crate) unit: &'a Unit,
    pub(crate) call: &'a Call,
    pub(crate) form: &'a Form<'a>,
    pub(crate) facts: &'a mut dyn Facts,
    pub(crate) effects: &'a Effects,
    workspace: &'a AskedWorkspace,
    cued: Cued,
    /// The case that is being judged.
    pub(crate) case: Result<Option<Rc<Case>>, Stop>,
    pub(super) input_read: BTreeSet<&'a str>,
    /// The fields that were read only [to name](Self::naming) something.
    input_named: BTreeSet<&'a str>,
    /// How often the input has been read, and how many remembered values were made from it.
    pub(crate) input_reads: usize,
    pub(crate) remembers_input: usize,
    /// What the allowlist lifted.
    pub(crate) excused: Vec<Excused>,
    pub(crate) skips_prompt: bool,
    /// The tool's annotations, once the call has been judged without.
    pub(crate) hints: Option<&'a Hints>,
    pub(crate) has_read_hints: bool,
    pub(super) totals: keyed::Reader,
    steps_left: usize,
    pub(crate) variables: Vec<Value<'a>>,
    /// Where the variables of the innermost definition start.
    pub(crate) frame: usize,
    pub(crate) depth: usize,
    pub(crate) remembered: BTreeMap<At, Outcome<'a>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        unit: &'a Unit,
        form: &'a Form<'a>,
        effects: &'a Effects,
        facts: &'a mut dyn Facts,
        workspace: &'a AskedWorkspace,
    ) -> Self {
        let mut scope = Self {
            policy,
            arena: &policy.arena,
            unit,
            call: form.call,
            form,
            facts,
            effects,
            workspace,
            cued: Cued::ALL,
            case: Ok(None),
            input_read: BTreeSet::new(),
            input_named: BTreeSet::new(),
            input_reads: 0,
            remembers_input: 0,
            excused: Vec::new(),
            skips_prompt: false,
            hints: None,
            has_read_hints: false,
            totals: keyed::Reader::default(),
            steps_left: if unit.layer == Layer::Project { UNTRUSTED_STEPS } else { STEPS },
            variables: Vec::new(),
            frame: 0,
            depth: 0,
            remembered: BTreeMap::new(),
        };
        if let Some(Ok(index)) = unit.cues.map(|at| policy.arena.get(at)) {
            // The reader has asked for it already if there is a target.
            let workspace = effects.targets().next().and_then(|_| scope.workspace().ok());
            scope.cued = Cued::new(index, form, effects, workspace);
        }
        scope
    }

    pub(crate) fn ask<Q: Question>(&mut self, subject: &str) -> Result<Q::Answer, Stop> {
        self.spend(STEPS_PER_QUESTION)?;
        Ok(Q::ask(self.facts, subject)?)
    }

    /// Like [`Self::ask`], for a question that a rule can do without.
    pub(crate) fn ask_if_known<Q: Question>(
        &mut self,
        subject: &str,
    ) -> Result<Option<Q::Answer>, Stop> {
        match self.ask::<Q>(subject) {
            Err(Stop::Unknown(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Whether the call lacks every cue of a condition, which is therefore false. Once the steps are
    /// spent, every condition fails instead.
    pub(super) fn can_pass_by(&self, ticket: Option<Ticket>) -> bool {
        ticket.is_some_and(|ticket| !self.cued.holds(ticket)) && !self.is_spent()
    }

    pub(crate) fn workspace(&mut self) -> Result<&'a Workspace, Stop> {
        let asked = self.workspace.get_or_init(|| Ok(Workspace::ask(self.facts, "")?));
        asked.as_ref().map_err(Stop::clone)
    }

    /// A path of the policy's: `~/` is home, and a relative one starts from the project.
    pub(crate) fn absolute<'p>(&mut self, path: &'p str) -> Result<Cow<'p, str>, Stop> {
        if path.starts_with('/') {
            return Ok(if paths::is_normal(path) {
                path.into()
            } else {
                paths::normal(path).into()
            });
        }
        let workspace = self.workspace()?;
        Ok(Cow::Owned(glob::below("~", path).map_or_else(
            || paths::under(&workspace.project, path),
            |rest| paths::under(&workspace.home, rest),
        )))
    }

    /// One of the library's tables, if this layer has it. It is parsed once, and always as one type.
    pub(crate) fn settings<T>(&self, name: &str) -> Result<Option<&'a T>, Stop>
    where
        T: DeserializeOwned + Any + Send + Sync,
    {
        let Some(table) = self.unit.tables.iter().find(|table| table.name == name) else {
            return Ok(None);
        };
        let parsed = table.parsed.get_or_init(|| {
            let json = self.arena.get(table.json).unwrap_or_default();
            match serde_json::from_str::<T>(json) {
                Ok(parsed) => Ok(Arc::new(parsed)),
                Err(error) => Err(format!("[{name}]: {error}")),
            }
        });
        let parsed = parsed.as_ref().map_err(|cause| Stop::Failed(cause.clone()))?;
        Ok(Some(parsed.downcast_ref().ok_or(Damaged)?))
    }

    /// A field of the input, which a receipt must then keep. It is unknown if one did not.
    pub(crate) fn input_field(&mut self, name: &'a str) -> Result<Option<&'a Json>, Stop> {
        self.input_read.insert(name);
        self.input_reads += 1;
        if self.call.withholds(name) {
            return Err(Stop::Unknown(vec![format!("tool.input.{name}")]));
        }
        Ok(self.call.input.get(name))
    }

    /// Runs `work`, which takes values for a key, a type or a reason, and judges none of their text.
    pub(super) fn naming<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let (outer, remembered) = (std::mem::take(&mut self.input_read), self.remembers_input);
        let result = work(self);
        let read = std::mem::replace(&mut self.input_read, outer);
        // A rule may later judge what is remembered, without reading it again.
        match result.is_ok() && self.remembers_input == remembered {
            true => self.input_named.extend(read),
            false => self.input_read.extend(read),
        }
        result
    }

    pub(super) fn list_input_read(&self, decision: &mut Decision) {
        decision.input_only_named.retain(|field| !self.input_read.contains(field.as_str()));
        for &field in self.input_read.union(&self.input_named) {
            if !decision.input_read.iter().any(|listed| listed == field) {
                decision.input_read.push(field.to_owned());
                if !self.input_read.contains(field) {
                    decision.input_only_named.push(field.to_owned());
                }
            }
        }
    }

    pub(crate) fn whole_input(&mut self) -> Outcome<'a> {
        self.input_read.insert("*");
        self.input_reads += 1;
        match (&self.call.input, self.call.withheld.first()) {
            (_, Some(field)) => Err(Stop::Unknown(vec![format!("tool.input.{field}")])),
            (Json::Null, None) => Ok(Value::Map(Shared::Owned(Map::new().into()))),
            (input, None) => Ok(input.into()),
        }
    }

    /// The text of the call's commands, one on each line.
    pub(crate) fn command(&mut self) -> Result<Value<'a>, Stop> {
        // Release 0.1 knew of no keystrokes, and of one command in a call.
        let (form, is_first) = (self.form, self.policy.head.semantics.is_first());
        let typed = form.keystrokes().filter(|_| !is_first);
        let roles: &[Role] = if typed.is_some() {
            &[Role::Keystrokes]
        } else {
            &[Role::Command, Role::CommandLines]
        };
        for key in roles.iter().flat_map(|role| form.keys(*role)) {
            self.input_field(key.field())?;
        }
        if let Some(keys) = typed {
            return Ok(tallygate_shell::typed_text(keys).unwrap_or_else(|| keys.into()).into());
        }
        let commands = form.commands().take(if is_first { 1 } else { usize::MAX });
        Ok(commands.map(|words| words.join(" ")).collect::<Vec<_>>().join("\n").into())
    }

    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.is_spent() {
            Err(Stop::because("the rules take too many steps on this call"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.steps_left == 0
    }
}
