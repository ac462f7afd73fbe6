//! Stores of any size, written by the real gate from made-up calls.

mod disk;
mod traffic;

use std::path::{Path, PathBuf};
use std::thread;

use chrono::{TimeDelta, Utc};
use fastrand::Rng;
use serde_json::Value;
use tallygate_core::{Event, GateAction, Outcome, Time};
use tallygate_engine::internal::{BulkStore, Options, STACK_BYTES};
use tallygate_engine::{Error, Gate, Home, Layer, Policy, Source};
use tallygate_receipts::PublicKey;

use disk::MadeUpDisk;
use traffic::Traffic;

/// Writes stores that verify and replay. The same seed gives the same calls and verdicts.
///
/// Each call that is not stopped has an outcome, so there are about two receipts for each.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let made = tallygate_datasets::Generator::new(100).seed(7).write(folder.path())?;
/// assert!(made.store.ends_with("receipts") && made.receipts > 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Generator {
    calls: u64,
    seed: u64,
    days: u16,
    end: Time,
    policy: String,
}

/// One machine's store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Generated {
    /// Laid out as `$TALLYGATE_HOME`, with the signing key and the policy.
    pub home: PathBuf,
    pub store: PathBuf,
    /// Checks the store's checkpoints, the last of which covers every receipt.
    pub key: PublicKey,
    pub receipts: u64,
}

impl Generator {
    /// `calls` for each machine, over the seven days up to now, observed under the default packs.
    pub fn new(calls: u64) -> Self {
        Self { calls, seed: 0, days: 7, end: Utc::now(), policy: "mode = \"observe\"\n".into() }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Spreads the calls over the `days` before `end`.
    pub fn period(self, days: u16, end: Time) -> Self {
        Self { days, end, ..self }
    }

    /// Judges under this user policy, given as TOML.
    pub fn policy(self, text: impl Into<String>) -> Self {
        Self { policy: text.into(), ..self }
    }

    /// Makes `home` a gate's home, or adds to the log that it has. A home with a folder `etc` is a
    /// managed machine's: that folder is its `$TALLYGATE_ETC`, and its policy files judge.
    pub fn write(&self, home: &Path) -> Result<Generated, Error> {
        self.write_machine(home, 0)
    }

    /// Makes a home for each machine, `folder/laptop-000` and so on, each with its own person and key.
    pub fn write_fleet(&self, folder: &Path, machines: u32) -> Result<Vec<Generated>, Error> {
        (0..machines).map(|n| self.write_machine(&folder.join(machine_name(n)), n)).collect()
    }

    /// Like [`Generator::write`], for the machine with this number.
    pub fn write_machine(&self, home: &Path, number: u32) -> Result<Generated, Error> {
        thread::scope(|scope| {
            let deep = thread::Builder::new().stack_size(STACK_BYTES);
            let worker = deep.spawn_scoped(scope, || self.play(home, number)).map_err(failed)?;
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// A managed machine gets the gate that its hook would have, and any other a much faster one.
    fn open(&self, home: &Home) -> Result<(Gate, Option<BulkStore>), Error> {
        let etc = home.dir().join("etc");
        if etc.is_dir() {
            return Ok((Gate::open(home.clone().with_etc(etc)), None));
        }
        let policy = Policy::load(&[Source::new(Layer::User, "policy.toml", &self.policy)])?;
        let store = BulkStore::open(home.log())?;
        std::fs::write(home.policy_file(), &self.policy).map_err(failed)?;
        Ok((Gate::open(home.clone()).with_policy(policy).with_store(store.clone()), Some(store)))
    }

    fn play(&self, folder: &Path, number: u32) -> Result<Generated, Error> {
        let person = format!("dev-{number:03}");
        let user_home = format!("/Users/{person}");
        let home = Home::at(folder, &user_home);
        let (gate, bulk) = self.open(&home)?;
        let mut gate = gate.with_identity(person, machine_name(number));
        let mut now = self.end - TimeDelta::days(self.days.into());

        let mut rng = Rng::with_seed(self.seed ^ u64::from(number).rotate_right(20));
        let mut traffic = Traffic::new(rng.fork(), &user_home);
        let pause = (self.end - now).num_microseconds().unwrap_or(0) / self.calls.max(1) as i64;
        for _ in 0..self.calls {
            now += TimeDelta::microseconds(rng.i64(pause - pause / 50..=pause));
            gate = gate.with_clock(move || now);
            let (call, ended) = traffic.next(now);
            let mut disk = MadeUpDisk { call: &call, home: &user_home, rng: &mut rng };
            let mut options = Options::default();
            options.facts = Some(&mut disk);
            let ruling = gate.check_with(&call, options);
            if ruling.effect != GateAction::Stopped {
                gate.try_note(&Event::Outcome(Outcome::new(call, rng.u8(..20) > 0, Value::Null)))?;
            }
            ended.map(|end| gate.try_note(&end)).transpose()?;
        }
        for end in traffic.endings() {
            gate.try_note(&end)?;
        }
        bulk.map(|store| store.finish(now)).transpose()?;
        let receipts = home.log().checkpoint(now)?.head().count;
        let key = home.log().public_key()?;
        Ok(Generated { home: folder.to_owned(), store: home.store_dir(), key, receipts })
    }
}

fn machine_name(number: u32) -> String {
    format!("laptop-{number:03}")
}

fn failed(cause: std::io::Error) -> Error {
    Error::Other(format!("cannot generate a store: {cause}"))
}
