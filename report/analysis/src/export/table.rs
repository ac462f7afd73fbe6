//! A table's columns and rows, whatever encodes them.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use tallygate_core::Time;

use crate::{Backend, output};

/// A table's folder and columns. Columns are only ever added, at the end.
pub struct Layout {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Type)],
    /// The permissions of its files, before the umask.
    pub mode: u32,
}

#[derive(Clone, Copy)]
pub enum Type {
    /// Text with few different values.
    Word,
    /// Text that seldom repeats, on which a dictionary would be wasted.
    Text,
    Words,
    Seq,
    Time,
    Flag,
}

pub enum Value<'a> {
    Text(Option<&'a str>),
    Words(&'a [Cow<'a, str>]),
    Seq(u64),
    Time(Option<Time>),
    Flag(Option<bool>),
}

/// Takes the rows of one table.
pub trait Rows {
    /// `row` has a value for each column of the table's [`Layout`].
    fn push(&mut self, row: &[Value<'_>]) -> Result<()>;
}

/// Turns rows into the bytes of one Parquet file.
pub trait Encoder: Rows + Send {
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// A file in the making. Nothing reaches the disk before [`save`](Self::save).
pub(super) struct TableFile {
    pub(super) layout: &'static Layout,
    pub(super) is_empty: bool,
    encoder: Box<dyn Encoder>,
}

impl TableFile {
    pub(super) fn new(layout: &'static Layout, backend: &dyn Backend) -> Self {
        Self { layout, is_empty: true, encoder: backend.encoder(layout) }
    }

    pub(super) fn save(self, path: &Path) -> Result<()> {
        output::save(path, &self.encoder.finish()?, self.layout.mode)
    }
}

impl Rows for TableFile {
    fn push(&mut self, row: &[Value<'_>]) -> Result<()> {
        self.is_empty = false;
        self.encoder.push(row)
    }
}
