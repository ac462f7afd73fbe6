//! A transcript file as a sequence of JSON objects.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde_json::Value;
use tallygate_core::Time;

use super::Skip;
use crate::{files, json};

const LONGEST_ROW: u64 = 64 << 20;

pub(crate) struct Rows {
    file: BufReader<File>,
    line: Vec<u8>,
    /// Some hosts write one document over many lines.
    is_one_document: bool,
}

impl Rows {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, files::open(path)?);
        let start = file.fill_buf()?;
        let start = start.strip_prefix(json::BOM.as_bytes()).unwrap_or(start).trim_ascii_start();
        let is_one_document = start.starts_with(b"{\n") || start.starts_with(b"{\r\n");
        Ok(Self { file, line: Vec::new(), is_one_document })
    }

    /// The next line that is not blank.
    pub(crate) fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        loop {
            self.line.clear();
            let mut limited = (&mut self.file).take(LONGEST_ROW);
            let length = match self.is_one_document {
                true => limited.read_to_end(&mut self.line)?,
                false => limited.read_until(b'\n', &mut self.line)?,
            };
            if self.is_too_long() {
                self.file.skip_until(b'\n')?;
            }
            let text = self.line.strip_prefix(json::BOM.as_bytes()).unwrap_or(&self.line);
            if length == 0 || !text.trim_ascii().is_empty() {
                return Ok((length > 0).then_some(&self.line));
            }
        }
    }

    /// The current line as a row.
    pub(crate) fn row(&self) -> Result<Value, Skip> {
        if self.is_too_long() {
            return Err(Skip::TooLong);
        }
        match json::parse(&String::from_utf8_lossy(&self.line)) {
            Ok(row @ Value::Object(_)) => Ok(row),
            Err(error) if error.is_eof() && !self.line.ends_with(b"\n") => Err(Skip::CutShort),
            _ => Err(Skip::Malformed),
        }
    }

    fn is_too_long(&self) -> bool {
        self.line.len() as u64 == LONGEST_ROW && !self.line.ends_with(b"\n")
    }
}

/// Moves a field out of a row. Null if it is not there, whatever shape the row has.
pub(crate) fn take(row: &mut Value, name: &str) -> Value {
    row.get_mut(name).map(Value::take).unwrap_or_default()
}

pub(crate) fn take_list(row: &mut Value, name: &str) -> Vec<Value> {
    match take(row, name) {
        Value::Array(items) => items,
        _ => Vec::new(),
    }
}

pub(crate) fn text<'a>(row: &'a Value, name: &str) -> &'a str {
    row[name].as_str().unwrap_or_default()
}

/// The text of a message's content, which is plain text or a list of blocks.
pub(crate) fn text_in(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().map(|block| text(block, "text")).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// A compressed file counts too: it cannot be read, but must not go unmentioned.
pub(crate) fn is_json_lines(file_name: &str) -> bool {
    file_name.contains(".jsonl")
}

/// The first of `fields` that the row has, as a time.
pub(super) fn time_of(row: &Value, fields: &[&str]) -> Option<Time> {
    time(fields.iter().find_map(|field| row.get(field))?)
}

pub(super) fn time(value: &Value) -> Option<Time> {
    value.as_str().map_or_else(|| Time::from_timestamp_millis(value.as_i64()?), |t| t.parse().ok())
}
