//! Files of public keys: one key on each line, or a table out of device management.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tallygate_core::text::one_line;
use tallygate_core::{Time, when};

use crate::error::{Doing, Error, Result};
use crate::key::{PRIVATE, PublicKey, Role, SigningKey};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const LARGEST_MIB: u64 = 64;
const LONGEST_NAME: usize = 100;

/// Headings in lower case and without spaces or signs, the most telling first.
const MACHINE_HEADINGS: &str = "machine machinename devicename computername hostname device \
    computer host laptop name serialnumber serial";
const PERSON_HEADINGS: &str = "person username user owner assigneduser primaryuser primaryuserupn \
    userprincipalname fullname useremail emailaddress email";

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

    /// A key that is listed twice counts once.
    fn read(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for path in paths {
            let before = all.len();
            for file in files_at(path).doing("read", path)? {
                let keys = parse(&text_of(&file).doing("read", &file)?);
                let refused = |(line, cause)| Error::BadKeyFile { file, line, cause };
                all.extend(keys.map_err(refused)?);
            }
            if all.len() == before {
                return Err(Error::NoKeys(path.clone()));
            }
        }
        let mut seen = HashSet::new();
        all.retain(|enrolled| seen.insert(enrolled.key.to_string()));
        Ok(all)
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
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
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

struct Row {
    line: u64,
    cells: Vec<String>,
}

/// Which cell of a row holds what.
struct Columns {
    key: usize,
    machine: Option<usize>,
    person: Option<usize>,
    enrolled_from: Option<usize>,
    enrolled_until: Option<usize>,
}

fn parse(text: &str) -> Result<Vec<Enrolled>, Refusal> {
    // The right delimiter is the one that leaves the most keys standing alone.
    let tables = DELIMITERS.into_iter().rev().map(|delimiter| rows(text, delimiter));
    let with_key = |rows: &Vec<Row>| rows.iter().filter_map(Row::key_column).count();
    let mut rows = tables.max_by_key(with_key).unwrap_or_default();
    rows.iter_mut().for_each(Row::split_at_spaces);

    let Some((first, key)) = rows.iter().zip(0..).find_map(|(r, n)| Some((n, r.key_column()?)))
    else {
        let likeliest = rows.iter().find(|row| row.may_hold_a_key()).or(rows.first());
        return likeliest.map_or(Ok(Vec::new()), |row| Err(row.refusal()));
    };
    let above = &rows[..first];
    if let Some(damaged) = above.iter().find(|row| row.may_hold_a_key()) {
        return Err(damaged.refusal());
    }
    // What stands above the header is a title. Every row below it must have a key.
    let header = above.iter().rposition(|row| row.cell(key).is_some());
    let data = &rows[header.map_or(0, |header| header + 1)..];
    let header = header.map(|header| &rows[header]);
    let columns = Columns::of(header, key).ok_or_else(|| {
        let what = "the key is not in the first column, so a header must name the columns \
                    `machine` and `person`";
        (rows[first].line, what.to_owned())
    })?;
    // Exports that were joined repeat their header.
    let data = data.iter().filter(|row| header.is_none_or(|header| header.cells != row.cells));
    data.map(|row| row.enrolled(&columns)).collect()
}

/// The rows that are neither blank nor comments.
fn rows(text: &str, delimiter: char) -> Vec<Row> {
    // People type a space after the delimiter, and CSV would take a quote after that literally.
    let text = text.replace(&format!("{delimiter} \""), &format!("{delimiter}\""));
    // The reader numbers lines by their LF, and a comment's quotes must not reach it.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_empty = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let lines: Vec<&str> =
        text.lines().map(|line| if is_empty(line) { " " } else { line }).collect();
    let text = lines.join("\n");

    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter as u8).has_headers(false).flexible(true);
    // Text in memory, in rows of any length, gives no errors.
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten().map(|record| Row {
        line: record.position().map_or(0, csv::Position::line),
        cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty())).collect()
}

impl Row {
    fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    fn key_column(&self) -> Option<usize> {
        self.cells.iter().position(|cell| cell.parse::<PublicKey>().is_ok())
    }

    fn may_hold_a_key(&self) -> bool {
        self.cells.iter().any(|cell| resembles_a_key(cell))
    }

    /// Takes `KEY MACHINE PERSON` apart, where only the person's name may hold spaces.
    fn split_at_spaces(&mut self) {
        let starts = self.cell(0).and_then(|cell| cell.split_once([' ', '\t']));
        if starts.is_some_and(|(word, _)| word.parse::<PublicKey>().is_ok()) {
            let line = self.cells.join(", ");
            let mut words = line.split_whitespace().map(|word| word.trim_matches('"'));
            self.cells = words.by_ref().take(2).map(str::to_owned).collect();
            self.cells.push(words.collect::<Vec<_>>().join(" "));
        }
    }

    fn enrolled(&self, columns: &Columns) -> Result<Enrolled, Refusal> {
        // A key may have been appended to an export, whatever that one's columns are.
        if let [Ok(key)] =
            &self.cells.iter().map(|cell| cell.parse::<PublicKey>()).collect::<Vec<_>>()[..]
        {
            return Ok(key.clone().into());
        }
        let name = |column: Option<usize>| Some(one_line(self.cell(column?)?, LONGEST_NAME));
        let key = self
            .cell(columns.key)
            .ok_or_else(|| (self.line, format!("it has no key in column {}", columns.key + 1)))?;
        let time = |column: Option<usize>| {
            let dated = |cell| {
                let what = format!("`{}` is no date such as 2026-03-01", one_line(cell, 40));
                when::dated(cell).ok_or((self.line, what))
            };
            column.and_then(|column| self.cell(column)).map(dated).transpose()
        };
        let (enrolled_from, enrolled_until) =
            (time(columns.enrolled_from)?, time(columns.enrolled_until)?);
        if enrolled_until.is_some() && enrolled_until < enrolled_from {
            return Err((self.line, "its enrolled_until is before its enrolled_from".into()));
        }
        Ok(Enrolled {
            key: key.parse().map_err(|error: Error| (self.line, error.to_string()))?,
            machine: name(columns.machine),
            person: name(columns.person),
            enrolled_from,
            enrolled_until,
        })
    }

    /// Why a row that has no key has none.
    fn refusal(&self) -> Refusal {
        let column = self.cells.iter().position(|cell| resembles_a_key(cell)).unwrap_or(0);
        let error = self.cells[column].parse::<PublicKey>().err();
        (self.line, error.map(|error| error.to_string()).unwrap_or_default())
    }
}

/// A key is `name+id+base64`, and the gate starts each name alike.
fn resembles_a_key(cell: &str) -> bool {
    cell.matches('+').count() >= 2 || (cell.starts_with("tallygate-") && !cell.contains(' '))
}

impl Columns {
    /// By their headings, or else in the order key, machine, person. `None` if neither tells.
    fn of(header: Option<&Row>, key: usize) -> Option<Self> {
        let plain = |cell: &String| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let headings: Vec<String> = header.iter().flat_map(|row| &row.cells).map(plain).collect();
        let find = |known: &str| {
            known.split(' ').find_map(|known| headings.iter().position(|heading| heading == known))
        };
        let (enrolled_from, enrolled_until) = (find("enrolledfrom"), find("enrolleduntil"));
        let (machine, person) = match (find(MACHINE_HEADINGS), find(PERSON_HEADINGS)) {
            (None, None) if enrolled_from.or(enrolled_until).is_none() => {
                (key == 0).then_some((Some(1), Some(2)))?
            }
            named => named,
        };
        Some(Self { key, machine, person, enrolled_from, enrolled_until })
    }
}
