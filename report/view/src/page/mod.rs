//! Output that is written once and printed for a terminal, as Markdown or as CSV.
//!
//! Every piece of text is treated as an agent's choice, and stays inert in each format.

mod cell;
mod csv;
mod format;
mod markdown;
mod terminal;

use serde::Serialize;
use tallygate_core::text::printable;

use crate::console::print;

pub use cell::{Cell, Tone, Value, count, counted, shell_word};
pub use format::Format;
pub use terminal::{listing, terminal_width};

/// Headlines, sentences and tables, in reading order.
#[derive(Clone, Debug, Default)]
pub struct Page {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Headline(String),
    Alarm(String),
    Sentence(String),
    Table(Table),
}

impl Page {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn headline(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Headline(text.into()));
    }

    /// Something that the reader must not miss.
    pub fn alarm(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Alarm(text.into()));
    }

    pub fn sentence(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Sentence(text.into()));
    }

    /// Adds `table`, unless it has neither rows nor notes.
    pub fn table(&mut self, table: Table) {
        if !table.is_empty() {
            self.blocks.push(Block::Table(table));
        }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Adds everything that `other` holds.
    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }

    /// Prints the page on stdout, or `json` if that is the format.
    pub fn print(&self, format: Format, json: &impl Serialize) -> anyhow::Result<()> {
        print(&match format {
            Format::Table => terminal::render(&self.for_reading(), terminal::Screen::of_stdout()),
            Format::Json => serde_json::to_string_pretty(json)? + "\n",
            Format::Csv => csv::render(self)?,
            Format::Markdown => markdown::render(&self.for_reading()),
        })
    }

    fn for_reading(&self) -> Self {
        let mut page = self.clone();
        for block in &mut page.blocks {
            if let Block::Table(table) = block {
                table.limit(table.rows_to_read);
            }
        }
        page
    }
}

/// A titled table. Numbers align right, and on a terminal text is cut until the table fits.
#[derive(Clone, Debug)]
pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    pub notes: Vec<Note>,
    /// How many of the last columns a terminal prints under their row.
    lines_below: usize,
    wraps_last_column: bool,
    rows_to_read: usize,
}

#[derive(Clone, Debug)]
pub enum Note {
    Sentence(String),
    Command(String),
    /// Lines to paste into a policy, which belong to the row with this number.
    Toml(usize, String),
}

impl Table {
    pub fn new(title: impl Into<String>, columns: &[&str]) -> Self {
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        let (rows, notes) = Default::default();
        Self {
            title: title.into(),
            columns,
            rows,
            notes,
            lines_below: 0,
            wraps_last_column: false,
            rows_to_read: usize::MAX,
        }
    }

    /// On a terminal the last `columns` stand under their row, where they are wrapped and not cut.
    #[must_use]
    pub fn with_lines_below(self, columns: usize) -> Self {
        Self { lines_below: columns, ..self }
    }

    /// On a terminal the last column runs on over further lines, and is not cut.
    #[must_use]
    pub fn wrapping(self) -> Self {
        Self { wraps_last_column: true, ..self }
    }

    /// Adds a row. It is cut or padded to the table's columns.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let padded = cells.into_iter().chain(std::iter::repeat_with(Cell::blank));
        self.rows.push(padded.take(self.columns.len()).collect());
    }

    /// Adds a row, with lines to paste that stand under the table, or in a column of the CSV.
    pub fn row_with_toml(&mut self, cells: impl IntoIterator<Item = Cell>, toml: &str) {
        self.notes.push(Note::Toml(self.rows.len(), printable(toml)));
        self.row(cells);
    }

    /// A sentence under the table.
    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Sentence(text.into()));
    }

    /// A line under the table to copy. It is never cut or wrapped.
    pub fn command(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Command(text.into()));
    }

    /// Keeps the first `rows` rows, and says how many are left out.
    pub fn limit(&mut self, rows: usize) {
        if self.rows.len() > rows {
            let left_out = count((self.rows.len() - rows) as u64);
            self.rows.truncate(rows);
            self.notes.insert(0, Note::Sentence(format!("… and {left_out} more")));
        }
    }

    /// Like [`Table::limit`], but CSV still gets every row.
    pub fn limit_for_reading(&mut self, rows: usize) {
        self.rows_to_read = rows;
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.notes.is_empty()
    }

    /// For each column, whether it holds numbers and so aligns right.
    pub fn numeric_columns(&self) -> Vec<bool> {
        (0..self.columns.len()).map(|at| self.rows.iter().any(|row| row[at].is_number())).collect()
    }
}
