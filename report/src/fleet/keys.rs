//! The public keys that were enrolled, each with the names that the fleet's owner gave it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tallygate_core::text::one_line;
use tallygate_receipts::PublicKey;

#[derive(Clone, Debug)]
pub(crate) struct Enrolled {
    pub(crate) key: PublicKey,
    pub(crate) machine: Option<String>,
    pub(crate) person: Option<String>,
}

/// Reads files of lines `KEY [MACHINE [PERSON]]`, and folders of such files.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Vec<Enrolled>> {
    let mut all = Vec::new();
    for path in paths {
        let before = all.len();
        for file in files_at(path).with_context(|| format!("cannot read {}", path.display()))? {
            let text = fs::read_to_string(&file);
            let text = text.with_context(|| format!("cannot read {}", file.display()))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
            for (line, number) in
                lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            {
                all.push(
                    enrolled(line).with_context(|| format!("{}, line {number}", file.display()))?,
                );
            }
        }
        ensure!(all.len() > before, "{} holds no keys", path.display());
    }
    Ok(all)
}

fn files_at(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    let hidden = |file: &Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| file.is_file() && !hidden(file));
    files.sort();
    Ok(files)
}

fn enrolled(line: &str) -> Result<Enrolled> {
    let (key, rest) = field(line);
    let (machine, person) = field(rest);
    let name = |name: &str| (!name.is_empty()).then(|| one_line(name.trim_matches('"'), 100));
    Ok(Enrolled {
        key: key.trim_matches('"').parse()?,
        machine: name(machine),
        person: name(person),
    })
}

/// The first field and the rest. Where there are commas or tabs, a field may hold spaces.
fn field(text: &str) -> (&str, &str) {
    let (first, rest) =
        text.split_once([',', '\t']).or_else(|| text.split_once(' ')).unwrap_or((text, ""));
    (first.trim(), rest.trim())
}
