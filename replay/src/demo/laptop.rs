//! One person's gate and project, and a session played on them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tallygate_core::{Call, Event, GateAction, Layer, Outcome, Time};
use tallygate_datasets::week::{self, ScriptedSession};
use tallygate_engine::internal::Options;
use tallygate_engine::{Gate, Home, Policy, Source};

use super::project::Project;

pub(super) struct Laptop {
    person: &'static str,
    home: Home,
    project: Project,
    policy: String,
}

impl Laptop {
    pub(super) fn new(person: &'static str, homes: &Path, gates: &Path) -> Result<Self> {
        let home = Home::at(gates.join(person), homes.join(person));
        let project = Project::create(home.user_home().join("shop"))?;
        Ok(Self { person, home, project, policy: week::POLICY.to_owned() })
    }

    pub(super) fn play(&self, session: &ScriptedSession, start: Time) -> Result<()> {
        let end = session.steps.iter().fold(start, |at, step| at + step.pause);
        let gate = self.gate(end)?;
        let cwd = self.project.path().to_string_lossy().into_owned();
        let mut at = start;
        for (number, step) in session.steps.iter().enumerate() {
            at += step.pause;
            let mut call = Call::new(step.tool, step.input(&cwd), &session.id, &cwd, at);
            call.id = Some(format!("call_{number}"));
            call.platform.insert("host".into(), session.host.into());

            let runs = match gate.check_with(&call, Options::default()).effect {
                GateAction::Passed => true,
                GateAction::Asked => !step.refused,
                GateAction::Stopped => false,
            };
            if runs {
                step.changes.iter().try_for_each(|change| self.project.apply(*change))?;
                gate.try_note(&Event::Outcome(Outcome::new(call, !step.fails, Value::Null)))?;
            }
        }
        gate.try_note(&Event::SessionEnd { session: session.id.clone(), cwd })?;
        Ok(())
    }

    /// Enforces rules by appending a line, which works because the policy ends in its `[rules]`
    /// table.
    pub(super) fn enforce(&mut self, pattern: &str, at: Time) -> Result<()> {
        self.policy.push_str(&format!("\"{pattern}\" = \"enforce\"\n"));
        Ok(self.gate(at)?.record_change("mode", &format!("enforce {pattern}"))?)
    }

    /// Deletes the person's home, and returns the store and its public key.
    pub(super) fn retire(self) -> Result<(PathBuf, String)> {
        fs::remove_dir_all(self.home.user_home())?;
        fs::write(self.home.policy_file(), self.policy)?;
        Ok((self.home.store_dir(), self.home.log().public_key()?.to_string()))
    }

    /// Its policy is handed to it, so that this machine's managed policy has no say in the demo.
    fn gate(&self, now: Time) -> Result<Gate> {
        let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", &self.policy)])?;
        let gate = Gate::open(self.home.clone()).with_policy(policy).with_clock(move || now);
        Ok(gate.with_identity(self.person, format!("{}-laptop", self.person)))
    }
}
