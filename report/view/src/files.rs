//! Reading what may not be there.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

pub fn read_if_there(file: &Path) -> Result<Option<Vec<u8>>> {
    if_found(std::fs::read(file), file)
}

/// `None` in the place of an error that says that `path` is absent.
pub fn if_found<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
