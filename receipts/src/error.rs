//! What can stop the log from being read or written.

use std::io;
use std::path::{Path, PathBuf};

/// Why an operation on the log could not be done. Damage is no error: verifying reports it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("another process has held {} for too long", .0.display())]
    Locked(PathBuf),
    #[error("the log is in format {0}, which this release does not know; upgrade Tallygate")]
    Unsupported(u64),
    #[error("a body must be one JSON object on one line, of at most 1 MiB")]
    BadBody,
    #[error("an earlier write to the log failed")]
    WriteFailed,
    #[error("the stored policy {0} does not match its hash")]
    BadPolicy(String),
    #[error("not a Tallygate key: {0}")]
    BadKey(&'static str),
    #[error("{}, line {line}: {cause}", file.display())]
    BadKeyFile { file: PathBuf, line: u64, cause: String },
    #[error("{} holds no keys", .0.display())]
    NoKeys(PathBuf),
    #[error("{} holds no machine's key; `tallygate checkpoint --public-key` prints one", .0.display())]
    NoMachines(PathBuf),
    #[error("{} is not a collector's key; `tallygate fleet keygen FILE --collector` makes one", .0.display())]
    NoCollector(PathBuf),
    #[error("{} holds a collector's key, which may not sign releases", .0.display())]
    KeyOfACollector(PathBuf),
    #[error(
        "the collector is not enrolled, so nobody would accept what it signs. Add this line to the key file:\n{0}"
    )]
    CollectorNotEnrolled(String),
    #[error("not a Tallygate digest: {0}")]
    BadDigest(&'static str),
    #[error("{} holds a private key; give only the public one, which `fleet keygen` printed", .0.display())]
    PrivateKey(PathBuf),
    #[error("{} holds a machine's key; give the one that `fleet keygen` printed", .0.display())]
    KeyOfALog(PathBuf),
    #[error("not a Tallygate checkpoint: {0}")]
    BadNote(&'static str),
    #[error("the log has no signing key")]
    NoKey,
    #[error("there is no key to check the checkpoint with; give the signer's public key")]
    NoPublicKey,
    #[error("{} is neither a folder of receipts nor a bundle (one machine's is an uncompressed tar archive, and a fleet's a zip archive)", .0.display())]
    NotAStore(PathBuf),
    #[error("the log has no receipts in that period")]
    NothingToBundle,
    #[error("nothing was removed, since the sessions' totals could not be read: {0}")]
    NotCarried(String),
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
}

impl Error {
    /// Whether a file or folder was absent.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    pub(crate) fn is_full_disk(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) trait Doing<T> {
    /// Says what was being done, and to which file.
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause })
    }
}

/// `None` in place of an error that says the file is absent.
pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
