//! Cutting a key file's text into rows and cells, so that no key is lost on the way.

use super::Refusal;
use crate::key::PublicKey;

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// The gate starts the name of each key alike.
const NAME_START: &str = "tallygate-";

pub(super) struct Row {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
}

/// The rows that are not blank, and the comments without their `#`.
pub(super) fn rows_and_comments(text: &str) -> Result<(Vec<Row>, Vec<Row>), Refusal> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut table, mut comments) = (String::new(), Vec::new());
    for (line, number) in text.lines().zip(1..) {
        // Each of the files that were joined may bring a byte order mark.
        let line = line.trim_start_matches('\u{feff}');
        match line.trim_start().strip_prefix('#') {
            // A comment's quotes must not reach the CSV reader.
            Some(comment) => comments.push(Row::of_comment(number, comment)?),
            None => table += line,
        }
        // The reader would skip an empty line, and then misnumber the next.
        table += " \n";
    }
    // This last row stands alone unless a quote is still open.
    table += " ";

    // The right delimiter is the one that leaves the most keys standing alone.
    let tables = DELIMITERS.into_iter().rev().map(|delimiter| records(&table, delimiter));
    let with_key = |rows: &Vec<Row>| rows.iter().filter_map(Row::key_column).count();
    let mut rows = tables.max_by_key(with_key).unwrap_or_default();
    if let Some(open) = rows.pop().filter(|last| !last.is_blank()) {
        return Err(open.refused("a quote opens here and never closes; close it or remove it"));
    }
    rows.retain(|row| !row.is_blank());
    rows.iter_mut().for_each(Row::split_at_spaces);
    Ok((rows, comments))
}

fn records(table: &str, delimiter: char) -> Vec<Row> {
    // People type spaces after the delimiter, and CSV would take a quote after those literally.
    let cells = table.split(delimiter).map(|cell| match cell.trim_start_matches(' ') {
        quoted if quoted.starts_with('"') => quoted,
        _ => cell,
    });
    let table = Vec::from_iter(cells).join(&delimiter.to_string());
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter as u8).has_headers(false).flexible(true);
    // Text in memory, in rows of any length, gives no errors.
    let rows = reader.from_reader(table.as_bytes()).into_records().flatten().map(|record| Row {
        line: record.position().map_or(0, csv::Position::line),
        cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
    });
    rows.collect()
}

impl Row {
    /// A key may be commented out, but a row must not turn into a comment by accident.
    fn of_comment(line: u64, text: &str) -> Result<Self, Refusal> {
        let cells = text.trim().split(DELIMITERS).map(|it| it.trim().trim_matches('"').to_owned());
        let comment = Self { line, cells: cells.collect() };
        if comment.cells.iter().skip(1).any(|cell| is_key(cell)) {
            return Err(comment.refused(
                "it starts with `#` like a comment, but has a key in a later column like a row; \
                 put its first cell in quotes to enrol the key, or delete the line",
            ));
        }
        let is_glued = |(at, _)| {
            let (before, key) = text.split_at(at);
            before.ends_with(|c: char| c.is_alphanumeric() || ".!)".contains(c)) && has_key_id(key)
        };
        if text.match_indices(NAME_START).any(is_glued) {
            return Err(comment.refused("a key runs on from a comment; start a new line for it"));
        }
        Ok(comment)
    }

    pub(super) fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    fn is_blank(&self) -> bool {
        self.cells.iter().all(String::is_empty)
    }

    pub(super) fn key_column(&self) -> Option<usize> {
        self.cells.iter().position(|cell| is_key(cell))
    }

    pub(super) fn may_hold_a_key(&self) -> bool {
        self.cells.iter().any(|cell| resembles_a_key(cell))
    }

    /// Takes `KEY MACHINE PERSON` apart, where only the person's name may hold spaces.
    fn split_at_spaces(&mut self) {
        let starts = self.cell(0).and_then(|cell| cell.split_once([' ', '\t']));
        if starts.is_some_and(|(word, _)| is_key(word)) {
            let line = self.cells.join(", ");
            let mut words = line.split_whitespace().map(|word| word.trim_matches('"'));
            self.cells = words.by_ref().take(2).map(|it| it.trim_end_matches(',').into()).collect();
            self.cells.push(words.collect::<Vec<_>>().join(" "));
        }
    }

    pub(super) fn refused(&self, cause: impl Into<String>) -> Refusal {
        (self.line, cause.into())
    }

    /// Why a row that has no key has none.
    pub(super) fn refused_for_its_key(&self) -> Refusal {
        let column = self.cells.iter().position(|cell| resembles_a_key(cell)).unwrap_or(0);
        let error = self.cells[column].parse::<PublicKey>().err();
        self.refused(error.map(|error| error.to_string()).unwrap_or_default())
    }
}

fn is_key(cell: &str) -> bool {
    cell.parse::<PublicKey>().is_ok()
}

/// A key is `name+id+base64`.
fn resembles_a_key(cell: &str) -> bool {
    cell.matches('+').count() >= 2 || (cell.starts_with(NAME_START) && !cell.contains(' '))
}

/// Whether a key's `+id+` is in `text`, which shows even a key that is damaged or has no gap before it.
pub(super) fn has_key_id(text: &str) -> bool {
    let is_id =
        |it: &[u8]| matches!(it, [b'+', id @ .., b'+'] if id.iter().all(u8::is_ascii_hexdigit));
    text.as_bytes().windows(10).any(is_id)
}
