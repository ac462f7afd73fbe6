//! Where the gate keeps its files.

use std::env;
use std::path::{Path, PathBuf};

use tallygate_core::release::POLICY_IN_ETC;
use tallygate_receipts::Log;

use crate::Error;

/// The gate's own folder, and the home of the user whom it guards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    dir: PathBuf,
    user_home: PathBuf,
    named_policy: Option<PathBuf>,
    other_etc: Option<PathBuf>,
    pub(crate) moved_settings: Vec<PathBuf>,
}

impl Home {
    pub fn at(gate_home: impl Into<PathBuf>, user_home: impl Into<PathBuf>) -> Self {
        Self {
            dir: gate_home.into(),
            user_home: user_home.into(),
            named_policy: None,
            other_etc: None,
            moved_settings: Vec::new(),
        }
    }

    /// `$TALLYGATE_HOME`, or else `~/.tallygate`.
    pub fn from_env() -> Result<Self, Error> {
        Self::from_env_or(None)
    }
}

#[doc(hidden)]
impl Home {
    /// Like [`Home::from_env`], but `gate_home` comes first if it is given.
    pub fn from_env_or(gate_home: Option<PathBuf>) -> Result<Self, Error> {
        let user_home = env::home_dir().ok_or_else(|| Error::Other("HOME is not set".into()))?;
        let dir = gate_home
            .or_else(|| set("TALLYGATE_HOME"))
            .unwrap_or_else(|| user_home.join(".tallygate"));
        let mut home =
            Self::at(std::path::absolute(&dir).map_err(Error::file("find", &dir))?, user_home);
        home.named_policy = set("TALLYGATE_MANAGED_POLICY");
        home.other_etc = set("TALLYGATE_ETC").filter(|etc| etc != Path::new("/etc"));
        Ok(home)
    }

    /// Has the `self` pack guard the hosts' settings in these unusual folders too.
    #[must_use]
    pub fn with_moved_settings(self, moved_settings: Vec<PathBuf>) -> Self {
        Self { moved_settings, ..self }
    }

    /// Also looks for a managed policy under `etc`, as `$TALLYGATE_ETC` has it do.
    #[must_use]
    pub fn with_etc(self, etc: PathBuf) -> Self {
        Self { other_etc: Some(etc), ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn user_home(&self) -> &Path {
        &self.user_home
    }

    pub fn policy_file(&self) -> PathBuf {
        self.dir.join("policy.toml")
    }

    pub fn store_dir(&self) -> PathBuf {
        self.dir.join("receipts")
    }

    /// The key lies outside the store, because stores are copied to auditors.
    pub fn signing_key(&self) -> PathBuf {
        self.dir.join("keys/signing.key")
    }

    pub fn log(&self) -> Log {
        Log::at(self.store_dir()).signed_by(self.signing_key())
    }

    /// Where `fleet sync` puts the managed policy: under `$TALLYGATE_ETC`, or else `/etc`.
    pub fn synced_policy() -> PathBuf {
        set("TALLYGATE_ETC").unwrap_or_else(|| "/etc".into()).join(POLICY_IN_ETC)
    }

    /// The managed policies that the system may have. The environment adds one and replaces none, so
    /// that it cannot loosen anything.
    pub(crate) fn system_policies(&self) -> impl Iterator<Item = PathBuf> {
        let folders = [Path::new("/etc")].into_iter().chain(self.other_etc.as_deref());
        folders.map(|etc| etc.join(POLICY_IN_ETC))
    }

    /// Where a managed policy is looked for.
    pub(crate) fn managed_policies(&self) -> impl Iterator<Item = PathBuf> {
        self.system_policies().chain(self.named_policy.clone())
    }

    /// The managed policy that the environment names, which must exist.
    pub(crate) fn named_policy(&self) -> Option<&Path> {
        self.named_policy.as_deref()
    }
}

fn set(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
