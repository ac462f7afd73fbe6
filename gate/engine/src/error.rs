//! Why the gate could not do something.

use std::io;
use std::path::{Path, PathBuf};

use tallygate_policy::LoadError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    File { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Policy(#[from] LoadError),
    #[error("the policy {} was there before and has vanished", .0.display())]
    PolicyVanished(PathBuf),
    /// The file has lost what made it stop calls, without saying that it should not.
    #[error("the policy {} {cause}", path.display())]
    PolicyIncomplete { path: PathBuf, cause: String },
    #[error(transparent)]
    Log(#[from] tallygate_receipts::Error),
    /// The state that replicas share is out of reach. The gate's own log may still be written.
    #[error("the shared state cannot be used: {0}")]
    SharedState(String),
    /// The request makes no sense in the gate's present state. Nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// Any other failure, such as that of a [`crate::Store`] of your own.
    #[error("{0}")]
    Other(String),
}

#[doc(hidden)]
impl Error {
    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }

    /// The error on one line, without the excerpts that a broken policy comes with.
    pub fn summary(&self) -> String {
        match self {
            Self::Policy(error) => format!("the policy does not load: {}", error.summary()),
            other => other.to_string(),
        }
    }

    /// What a remote caller may know of the error: no path, address or line of a file.
    pub fn without_paths(&self) -> String {
        use tallygate_receipts::Error as Log;
        match self {
            Self::File { action, cause, .. } | Self::Log(Log::Io { action, cause, .. }) => {
                let of_system = cause.raw_os_error().map(io::Error::from_raw_os_error);
                let cause = of_system.unwrap_or_else(|| cause.kind().into());
                format!("the gate cannot {action} one of its own files: {cause}")
            }
            Self::Policy(_) => "the policy does not load".into(),
            Self::PolicyVanished(_) => "the policy was there before and has vanished".into(),
            Self::PolicyIncomplete { .. } => "the policy is incomplete".into(),
            Self::Log(Log::Locked(_)) => "another process has held the log for too long".into(),
            Self::Log(_) => "the log cannot be used".into(),
            Self::SharedState(_) => "the shared state cannot be used".into(),
            Self::Refused(cause) => cause.clone(),
            Self::Other(_) => "it failed, and the service's operator can see why".into(),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!("cannot encode a record: {error}"))
    }
}

impl From<getrandom::Error> for Error {
    fn from(error: getrandom::Error) -> Self {
        Self::Other(format!("the system gives no random numbers: {error}"))
    }
}
