//! A copy of each managed and user policy file as it last loaded, against which a change is held.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tallygate_core::Layer;
use tallygate_policy::Source;

use crate::Home;
use crate::files::{self, Worth};

/// A copy is stored as JSON, where an escape takes up to six bytes for one.
const MAX_COPY_BYTES: u64 = 8 * Source::MAX_BYTES;

pub(crate) fn recall(home: &Home, layer: Layer, file: &Path) -> Option<Source> {
    read(layer, &copy_of(home, layer, file))
}

/// Every managed policy that has loaded, under any environment.
pub(crate) fn managed(home: &Home) -> impl Iterator<Item = Source> {
    let copies = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let copies = copies.filter(|copy| copy.file_name() != Layer::User.as_str());
    copies.filter_map(|copy| read(Layer::Managed, &copy.path()))
}

pub(crate) fn keep(home: &Home, source: &Source) -> io::Result<()> {
    let copy = serde_json::to_vec(&(&source.path, &source.text))?;
    files::replace(&copy_of(home, source.layer, source.path.as_ref()), &copy, Worth::Durable)
}

/// Whether there was a copy. Of several processes that try, one is told so.
pub(crate) fn forget(home: &Home, layer: Layer, file: &Path) -> bool {
    fs::remove_file(copy_of(home, layer, file)).is_ok()
}

pub(super) fn folder(home: &Home) -> PathBuf {
    home.dir().join("last-loaded")
}

fn read(layer: Layer, copy: &Path) -> Option<Source> {
    let bytes = files::read(copy, MAX_COPY_BYTES).ok()??;
    let (path, text): (String, String) = serde_json::from_slice(&bytes).ok()?;
    Some(Source::new(layer, path, text))
}

fn copy_of(home: &Home, layer: Layer, file: &Path) -> PathBuf {
    if layer == Layer::User {
        return folder(home).join(layer.as_str());
    }
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    folder(home).join(&blake3::hash(file.to_string_lossy().as_bytes()).to_hex()[..32])
}
