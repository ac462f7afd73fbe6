//! Which change of each tool a person was last shown, so that they accept no other.
//!
//! Losing these files costs nothing but another look.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use tallygate_core::pins::Pin;
use tallygate_engine::Home;

pub(super) fn note(home: &Home, pin: &Pin) -> Result<()> {
    let folder = folder(home);
    let written =
        fs::create_dir_all(&folder).and_then(|()| fs::write(file(home, pin), change_of(pin)));
    written.with_context(|| format!("cannot note in {} what was shown", folder.display()))
}

pub(super) fn has_been(home: &Home, pin: &Pin) -> bool {
    fs::read_to_string(file(home, pin)).is_ok_and(|shown| shown == change_of(pin))
}

pub(super) fn forget(home: &Home, pin: &Pin) {
    let _ = fs::remove_file(file(home, pin));
}

fn change_of(pin: &Pin) -> String {
    pin.versions().map(|version| format!("{}\n", version.digest)).collect()
}

fn file(home: &Home, pin: &Pin) -> PathBuf {
    let name = blake3::hash(json!([pin.server, pin.tool]).to_string().as_bytes());
    folder(home).join(&name.to_hex()[..32])
}

fn folder(home: &Home) -> PathBuf {
    home.dir().join("pins-shown")
}
