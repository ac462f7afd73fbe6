//! Adding rows to a Parquet file while keeping it sorted by log and `seq`.

use anyhow::{Context, Result};
use arrow::array::{AsArray, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use tallygate_analysis::export::table::Layout;

use crate::{schema, writer};

/// The file that holds `old` and `new`. Each new batch is of one log, and continues that log.
pub fn merged(
    layout: &Layout,
    old: Option<Bytes>,
    new: &[(&str, &RecordBatch)],
) -> Result<Vec<u8>> {
    let mut writer = writer(layout)?;
    let mut new = new.iter().peekable();
    let old =
        old.map(|file| ParquetRecordBatchReaderBuilder::try_new(file)?.build()).transpose()?;
    for batch in old.into_iter().flatten() {
        let batch = RecordBatch::try_new(schema(layout), batch?.columns().to_vec())?;
        let logs =
            batch.column(0).as_string_opt::<i32>().context("the first column is not `log`")?;
        let mut written = 0;
        for row in 0..batch.num_rows() {
            while let Some((_, earlier)) = new.next_if(|(log, _)| *log < logs.value(row)) {
                writer.write(&batch.slice(written, row - written))?;
                writer.write(earlier)?;
                written = row;
            }
        }
        writer.write(&batch.slice(written, batch.num_rows() - written))?;
    }
    new.try_for_each(|(_, batch)| writer.write(batch))?;
    Ok(writer.into_inner()?)
}
