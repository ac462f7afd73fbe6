//! Compiles the files in `programs`, so that looking a program up costs the hook no parsing.

#![allow(
    dead_code,
    unreachable_pub,
    reason = "these modules are the library's, which uses all of them"
)]

#[path = "src/compile.rs"]
mod compile;
#[path = "src/index.rs"]
mod index;
#[path = "src/meaning.rs"]
mod meaning;
#[path = "src/options.rs"]
mod options;
#[path = "src/phrase.rs"]
mod phrase;
#[path = "src/program.rs"]
mod program;
#[path = "src/reader.rs"]
mod reader;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=programs");
    let mut files = fs::read_dir("programs")?
        .map(|file| Ok(file?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ending == "toml"));
    files.sort();

    let (mut entries, mut examples) = (Vec::new(), Vec::new());
    for file in files {
        let mut table: Value = toml::from_str(&fs::read_to_string(&file)?)
            .map_err(|error| format!("{}: {error}", file.display()))?;
        for entry in table["program"].as_array_mut().into_iter().flatten() {
            match entry.as_object_mut().and_then(|keys| keys.shift_remove("examples")) {
                Some(Value::Array(own)) if !own.is_empty() => examples.extend(own),
                _ => Err(format!("{}: {} needs `examples`", file.display(), entry["name"]))?,
            }
            entries.push(entry.take());
        }
    }
    let compiled = compile::compile(&entries, index::Catalogue::EMPTY)
        .map_err(|fault| format!("{}: {}", entries[fault.entry]["name"], fault.message))?;

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(folder.join("programs"), compiled)?;
    fs::write(folder.join("examples.json"), serde_json::to_vec(&examples)?)?;
    fs::write(folder.join("evidence.json"), serde_json::to_vec(&for_evidence(entries))?)?;
    Ok(())
}

/// The entries that the evidence pack reads, with their subcommands.
fn for_evidence(mut entries: Vec<Value>) -> Vec<Value> {
    let mut kept: Vec<String> = Vec::new();
    entries.retain_mut(|entry| {
        let has_key =
            ["ecosystem", "consults", "writes_own_text"].iter().any(|key| entry.get(key).is_some());
        let mut parents = compile::texts(&entry["subcommand_of"]);
        parents.retain(|parent| kept.iter().any(|name| parent.split(' ').next() == Some(name)));
        if !parents.is_empty() {
            entry["subcommand_of"] = parents.into();
        } else if has_key {
            kept.extend(compile::texts(&entry["name"]).into_iter().map(str::to_owned));
        } else {
            return false;
        }
        // Snapshots keep these entries, and the names of Rust's readers may change.
        entry.as_object_mut().map(|keys| keys.shift_remove("read_as")).is_some()
    });
    entries
}
