//! What is expected of every machine: to be heard from, and to run one policy.

use std::collections::BTreeMap;
use std::fs::File;
use std::rc::Rc;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use tallygate_core::Layer;
use tallygate_policy::{Policy, Source};

use crate::snapshots::Snapshot;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Fleet", about = None, long_about = None)]
pub(crate) struct WatchArgs {
    /// List the machines that run another policy than this, or still only observe
    #[arg(long, value_name = "FILE|HASH", alias = "expected-policy")]
    pub(crate) expect_policy: Option<String>,
    /// Exit with 1 if a machine has been silent this long [default: list it after 3d]
    #[arg(long, value_name = "AGE", value_parser = age)]
    pub(crate) silent_after: Option<TimeDelta>,
}

fn age(text: &str) -> Result<TimeDelta, &'static str> {
    tallygate_core::when::age(text.trim()).ok_or("expected an age such as 12h, 3d or 2w")
}

/// How a machine's policy compares with the expected one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Posture {
    pub(crate) enforces: bool,
    pub(crate) is_expected: bool,
    /// Whether the expected file is its managed policy, which the user cannot change.
    pub(crate) is_managed: bool,
}

pub(crate) struct Watch {
    pub(crate) args: WatchArgs,
    expected: Option<Expected>,
    postures: BTreeMap<String, Posture>,
}

enum Expected {
    Hash(String),
    File { content: Vec<toml::Table>, enforces: bool },
}

impl Watch {
    pub(crate) fn new(args: &WatchArgs) -> Result<Self> {
        let expected = args.expect_policy.as_deref().map(Expected::read).transpose()?;
        Ok(Self { args: args.clone(), expected, postures: BTreeMap::new() })
    }

    /// Whether a machine that only observes falls short of what was asked.
    pub(crate) fn expects_enforcement(&self) -> bool {
        matches!(self.expected, Some(Expected::File { enforces: true, .. }))
    }

    /// None if the snapshot is missing or unreadable.
    pub(crate) fn posture(
        &mut self,
        hash: &str,
        snapshot: impl FnOnce() -> Option<Rc<Snapshot>>,
    ) -> Option<Posture> {
        if let Some(&known) = self.postures.get(hash) {
            return Some(known);
        }
        let snapshot = snapshot()?;
        let policy = snapshot.policy()?;
        let (is_expected, is_managed) = match &self.expected {
            None => (true, false),
            Some(Expected::Hash(start)) => (hash.starts_with(start), false),
            Some(Expected::File { content, .. }) => {
                let holds = |layer| files(policy, layer).iter().any(|file| content.contains(file));
                (holds(Layer::Managed) || holds(Layer::User), holds(Layer::Managed))
            }
        };
        let posture = Posture { enforces: policy.enforces_anything(), is_expected, is_managed };
        self.postures.insert(hash.to_owned(), posture);
        Some(posture)
    }
}

impl Expected {
    fn read(given: &str) -> Result<Self> {
        let is_hash =
            (8..=64).contains(&given.len()) && given.chars().all(|c| c.is_ascii_hexdigit());
        let read = |file| Source::read(Layer::User, given, file);
        let source = match File::open(given).and_then(read) {
            Err(_) if is_hash => return Ok(Self::Hash(given.to_ascii_lowercase())),
            read => read.with_context(|| format!("cannot read {given}"))?,
        };
        // Through a snapshot, so that it loses what a machine's loses, such as the service's keys.
        let policy = Policy::load(&[source])?;
        let policy = Policy::from_snapshot(&policy.snapshot())?;
        Ok(Self::File {
            content: files(&policy, Layer::User),
            enforces: policy.enforces_anything(),
        })
    }
}

/// What the policy files of one layer say, apart from their comments and layout.
fn files(policy: &Policy, layer: Layer) -> Vec<toml::Table> {
    let own = policy.sources().into_iter().filter(|source| source.layer == layer);
    own.filter_map(|source| source.text.trim_start_matches('\u{feff}').parse().ok()).collect()
}
