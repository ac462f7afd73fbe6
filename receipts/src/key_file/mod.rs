//! Files of public keys: one key on each line, or a table out of device management.

mod columns;
mod rows;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tallygate_core::{Time, text};

use self::columns::Columns;
use self::rows::Row;
use crate::error::{Doing, Error, Result};
use crate::key::{PRIVATE, PublicKey, Role, SigningKey};

const LARGEST_MIB: u64 = 64;

/// A public key, with the names that its file gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Enrolled {
    pub key: PublicKey,
    pub machine: Option<String>,
    pub person: Option<String>,
    /// When it went into service. Nothing is expected of it before.
    pub enrolled_from: Option<Time>,
    pub enrolled_until: Option<Time>,
}

/// The keys of a key file, by their roles. Serialised, it is one list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Enrolled>", into = "Vec<Enrolled>")]
pub struct KeyFile {
    pub machines: Vec<Enrolled>,
    pub collectors: Vec<Enrolled>,
    pub releasers: Vec<Enrolled>,
}

impl KeyFile {
    /// Reads files of keys, and folders of such files. With no paths it is empty.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let keys = Self::from(Enrolled::read(paths)?);
        match paths.first().filter(|_| keys.machines.is_empty()) {
            Some(path) => Err(Error::NoMachines(path.clone())),
            None => Ok(keys),
        }
    }

    /// Reads the private key of an enrolled collector. What any other signed would not verify.
    pub fn collector(&self, file: &Path) -> Result<SigningKey> {
        let key = SigningKey::read(file)?;
        if key.public().role() != Role::Collector {
            return Err(Error::NoCollector(file.into()));
        }
        let is_enrolled = self.collectors.iter().any(|enrolled| enrolled.key == key.public());
        let public = key.public().to_string();
        is_enrolled.then_some(key).ok_or(Error::CollectorNotEnrolled(public))
    }
}

impl From<Vec<Enrolled>> for KeyFile {
    fn from(all: Vec<Enrolled>) -> Self {
        let with = |role| all.iter().filter(|it| it.key.role() == role).cloned().collect();
        let [machines, collectors, releasers] =
            [Role::Machine, Role::Collector, Role::Releaser].map(with);
        Self { machines, collectors, releasers }
    }
}

impl From<KeyFile> for Vec<Enrolled> {
    fn from(keys: KeyFile) -> Self {
        [keys.machines, keys.collectors, keys.releasers].concat()
    }
}

impl Enrolled {
    /// What to call it.
    pub fn name(&self) -> &str {
        self.machine.as_deref().unwrap_or(self.key.name())
    }

    pub fn is_in_service(&self, at: Time) -> bool {
        self.enrolled_from.is_none_or(|from| from <= at)
            && self.enrolled_until.is_none_or(|until| at < until)
    }

    /// The part of `period` in which it was in service, if there is one.
    pub fn service_in(&self, period: &Range<Time>) -> Option<Range<Time>> {
        let start = self.enrolled_from.map_or(period.start, |from| from.max(period.start));
        let end = self.enrolled_until.map_or(period.end, |until| until.min(period.end));
        (start < end).then_some(start..end)
    }

    /// A key that is listed twice counts once, unless its rows disagree.
    fn read(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (mut all, mut places) = (Vec::<Self>::new(), HashMap::new());
        for path in paths {
            let mut has_keys = false;
            for file in files_at(path).doing("read", path)? {
                let refused = |(line, cause)| Error::BadKeyFile { file: file.clone(), line, cause };
                let listed = parse(&text_of(&file).doing("read", &file)?).map_err(refused)?;
                has_keys |= !listed.is_empty();
                for (line, enrolled) in listed {
                    let here = format!("{}, line {line}", file.display());
                    let (index, earlier) =
                        places.entry(enrolled.key.to_string()).or_insert((all.len(), here.clone()));
                    match all.get_mut(*index) {
                        None => all.push(enrolled),
                        Some(kept) if kept.is_bare() => (*kept, *earlier) = (enrolled, here),
                        Some(kept) if enrolled.is_bare() || *kept == enrolled => {}
                        Some(_) => {
                            let cause = format!(
                                "its key has other names or dates in {earlier}; keep one row for it"
                            );
                            return Err(refused((line, cause)));
                        }
                    }
                }
            }
            if !has_keys {
                return Err(Error::NoKeys(path.clone()));
            }
        }
        Ok(all)
    }

    /// Whether its row says nothing but the key.
    fn is_bare(&self) -> bool {
        *self == self.key.clone().into()
    }
}

impl From<PublicKey> for Enrolled {
    fn from(key: PublicKey) -> Self {
        Self { key, machine: None, person: None, enrolled_from: None, enrolled_until: None }
    }
}

impl PublicKey {
    /// Reads the keys that a machine is to trust. A private one there would let any user sign, and
    /// so would a log's, whose private half lies in a user's home.
    pub fn read_trusted(path: &Path) -> Result<Vec<Self>> {
        for file in files_at(path).doing("read", path)? {
            if text_of(&file).doing("read", &file)?.contains(PRIVATE) {
                return Err(Error::PrivateKey(file));
            }
        }
        let keys = Enrolled::read(&[path.to_owned()])?.into_iter().map(|enrolled| enrolled.key);
        let signer = |key: Self| match key.role() {
            _ if key.is_of_a_log() => Err(Error::KeyOfALog(path.to_owned())),
            Role::Collector => Err(Error::KeyOfACollector(path.to_owned())),
            _ => Ok(key),
        };
        keys.map(signer).collect()
    }
}

fn text_of(file: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(file)?.take((LARGEST_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_MIB << 20 {
        return Err(io::Error::other(format!("it is over {LARGEST_MIB} MiB")));
    }
    Ok(text::decode(&bytes).0)
}

fn files_at(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let hidden = |file: &Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| file.is_file() && !hidden(file));
    files.sort();
    Ok(files)
}

/// The number of a line, and what is wrong with it.
type Refusal = (u64, String);

const NO_HEADINGS: &str = "a header must name the columns, with headings such as `machine`, \
    `person`, `enrolled_from` and `enrolled_until`";

/// Each key, with the number of its line.
fn parse(text: &str) -> Result<Vec<(u64, Enrolled)>, Refusal> {
    let (rows, comments) = rows::rows_and_comments(text)?;
    let Some((first, key)) = rows.iter().zip(0..).find_map(|(r, n)| Some((n, r.key_column()?)))
    else {
        let likeliest = rows.iter().find(|row| row.may_hold_a_key()).or(rows.first());
        return likeliest.map_or(Ok(Vec::new()), |row| Err(row.refused_for_its_key()));
    };
    let above = &rows[..first];
    if let Some(damaged) = above.iter().find(|row| row.may_hold_a_key()) {
        return Err(damaged.refused_for_its_key());
    }
    // What stands above the header is a title. Every row below it must have a key.
    let may_head = |row: &Row| row.cell(key).is_some();
    let heads = |row: &Row| may_head(row) && Columns::of_header(row, key).is_some();
    let header = above.iter().rposition(heads).or_else(|| above.iter().rposition(may_head));
    let data = &rows[header.map_or(0, |header| header + 1)..];
    let header = header.map(|header| &rows[header]);
    let named = header.and_then(|header| Columns::of_header(header, key));
    if let Some(unknown) = header.filter(|header| named.is_none() && header.cells.len() > 1) {
        return Err(unknown.refused(format!("none of its headings is known; {NO_HEADINGS}")));
    }
    // Without a header, a comment may name the columns of the rows below it.
    let mut comments = comments.iter().filter(|_| named.is_none()).peekable();
    let mut unnamed = Columns::by_position(key);

    let mut listed = Vec::new();
    // Exports that were joined repeat their header.
    for row in data.iter().filter(|row| header.is_none_or(|header| header.cells != row.cells)) {
        while let Some(comment) = comments.next_if(|comment| comment.line < row.line) {
            unnamed = Columns::of_comment(comment, key).or(unnamed);
        }
        let says_key = row.cells.iter().any(|cell| cell.eq_ignore_ascii_case("key"));
        if says_key && !row.may_hold_a_key() {
            return Err(row.refused(
                "this header differs from the start of the file; give each table a file of its \
                 own, and name their folder",
            ));
        }
        let columns = named.as_ref().or(unnamed.as_ref()).ok_or_else(|| {
            row.refused(format!("the key is not in the first column, so {NO_HEADINGS}"))
        })?;
        listed.push((row.line, columns.read(row)?));
    }
    Ok(listed)
}
