//! Encodes the rows of Tallygate's tables as Parquet.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod dictionary;
mod merge;

use std::sync::Arc;

use anyhow::{Result, bail};
pub use arrow::array::RecordBatch;
use arrow::array::{
    ArrayRef, BooleanBuilder, Int64Builder, ListBuilder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use tallygate_analysis::export::table::{Encoder, Layout, Rows, Type, Value};

use dictionary::Dictionary;
pub use merge::merged;

/// Small enough that a batch is still in the processor's cache when it is encoded.
const BATCH_ROWS: usize = 1024;
/// Likewise, so that a page is still there when it is compressed.
const TEXT_PAGE_BYTES: usize = 256 << 10;
const GROUP_ROWS: usize = 128 * 1024;

enum Column {
    Word(Dictionary),
    Text(StringBuilder),
    Words(ListBuilder<StringBuilder>),
    Seq(Int64Builder),
    Time(TimestampMicrosecondBuilder),
    Flag(BooleanBuilder),
}

/// Rows that are being gathered into a batch.
pub struct Columns {
    layout: &'static Layout,
    columns: Vec<Column>,
    rows: usize,
}

impl Columns {
    pub fn new(layout: &'static Layout) -> Self {
        let columns = layout.columns.iter().map(|&(_, kind)| Column::new(kind)).collect();
        Self { layout, columns, rows: 0 }
    }

    pub fn take(&mut self) -> Result<RecordBatch> {
        self.rows = 0;
        let arrays: Result<Vec<_>> = self.columns.iter_mut().map(Column::take).collect();
        let names = self.layout.columns.iter().map(|(name, _)| name);
        Ok(RecordBatch::try_from_iter(names.zip(arrays?))?)
    }
}

impl Rows for Columns {
    fn push(&mut self, row: &[Value<'_>]) -> Result<()> {
        self.rows += 1;
        self.columns.iter_mut().zip(row).try_for_each(|(column, value)| column.push(value))
    }
}

/// One file, which is encoded in memory batch by batch.
pub struct ParquetEncoder {
    columns: Columns,
    writer: Option<ArrowWriter<Vec<u8>>>,
}

impl ParquetEncoder {
    pub fn new(layout: &'static Layout) -> Self {
        Self { columns: Columns::new(layout), writer: None }
    }

    /// The writer, with every row so far in it.
    fn encoded(&mut self) -> Result<ArrowWriter<Vec<u8>>> {
        let mut writer = self.writer.take().map_or_else(|| writer(self.columns.layout), Ok)?;
        writer.write(&self.columns.take()?)?;
        Ok(writer)
    }
}

impl Rows for ParquetEncoder {
    fn push(&mut self, row: &[Value<'_>]) -> Result<()> {
        if self.columns.rows >= BATCH_ROWS {
            self.writer = Some(self.encoded()?);
        }
        self.columns.push(row)
    }
}

impl Encoder for ParquetEncoder {
    fn finish(mut self: Box<Self>) -> Result<Vec<u8>> {
        Ok(self.encoded()?.into_inner()?)
    }
}

fn writer(layout: &Layout) -> Result<ArrowWriter<Vec<u8>>> {
    Ok(ArrowWriter::try_new_with_options(Vec::new(), schema(layout), options(layout)?)?)
}

fn schema(layout: &Layout) -> SchemaRef {
    let field = |&(name, kind): &(&str, Type)| {
        let data_type = match kind {
            Type::Word | Type::Text => DataType::Utf8,
            Type::Words => DataType::new_list(DataType::Utf8, true),
            Type::Seq => DataType::Int64,
            Type::Time => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Type::Flag => DataType::Boolean,
        };
        Field::new(name, data_type, true)
    };
    Arc::new(Schema::new(layout.columns.iter().map(field).collect::<Vec<_>>()))
}

fn options(layout: &Layout) -> Result<ArrowWriterOptions> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_max_row_group_row_count(Some(GROUP_ROWS));
    for &(name, kind) in layout.columns {
        // Rows lie in this order, so no other column's range would let a reader skip any.
        if name == "log" || matches!(kind, Type::Seq | Type::Time) {
            properties =
                properties.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
        }
        properties = match kind {
            Type::Text => properties
                .set_column_data_page_size_limit(name.into(), TEXT_PAGE_BYTES)
                .set_column_dictionary_enabled(name.into(), false)
                // Lengths between the values would keep the compressor searching for matches.
                .set_column_encoding(name.into(), Encoding::DELTA_LENGTH_BYTE_ARRAY),
            Type::Seq | Type::Time => properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::PLAIN),
            _ => properties,
        };
    }
    let options = ArrowWriterOptions::new().with_properties(properties.build());
    Ok(options.with_skip_arrow_metadata(true))
}

impl Column {
    fn new(kind: Type) -> Self {
        match kind {
            Type::Word => Self::Word(Dictionary::default()),
            Type::Text => Self::Text(StringBuilder::new()),
            Type::Words => Self::Words(ListBuilder::new(StringBuilder::new())),
            Type::Seq => Self::Seq(Int64Builder::new()),
            Type::Time => Self::Time(TimestampMicrosecondBuilder::new().with_timezone("UTC")),
            Type::Flag => Self::Flag(BooleanBuilder::new()),
        }
    }

    fn push(&mut self, value: &Value<'_>) -> Result<()> {
        match (self, value) {
            (Self::Word(column), Value::Text(word)) => column.push(*word)?,
            (Self::Text(column), Value::Text(text)) => column.append_option(*text),
            (Self::Words(column), Value::Words(words)) => {
                column.append_value(words.iter().map(Some))
            }
            (Self::Seq(column), Value::Seq(seq)) => column.append_option(i64::try_from(*seq).ok()),
            (Self::Time(column), Value::Time(at)) => {
                column.append_option(at.map(|at| at.timestamp_micros()));
            }
            (Self::Flag(column), Value::Flag(flag)) => column.append_option(*flag),
            _ => bail!("a value does not fit its Parquet column"),
        }
        Ok(())
    }

    fn take(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Word(column) => column.take()?,
            Self::Text(column) => {
                let next = StringBuilder::with_capacity(BATCH_ROWS, column.values_slice().len());
                Arc::new(std::mem::replace(column, next).finish())
            }
            Self::Words(column) => Arc::new(column.finish()),
            Self::Seq(column) => Arc::new(column.finish()),
            Self::Time(column) => Arc::new(column.finish()),
            Self::Flag(column) => Arc::new(column.finish()),
        })
    }
}
