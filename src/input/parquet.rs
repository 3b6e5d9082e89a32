//! A user's Parquet file, read a page at a time so that a huge row group costs no memory.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};

use super::geo_column::GeoColumn;
use super::limits::{MAX_COLUMN_DEPTH, deep_column};
use super::parquet_depth::too_deep_column;
use crate::arrays;
use crate::columnar::{self, stored_form};
use crate::error::{Error, Result};
use crate::storage::{Cursor, Reader};

pub const MAGIC: &[u8] = b"PAR1";
/// Enough for nearly any page's header.
const HEADER_BYTES: usize = 1024;

pub struct ParquetInput {
    reader: Reader,
    footer: ArrowReaderMetadata,
    /// For a store's partition: the columns that its own stand for.
    original: Option<SchemaRef>,
}

impl ParquetInput {
    pub fn open(reader: Reader) -> Result<Self> {
        let cut_short = || damaged(&reader, "it is shorter than its footer".into());
        let end = reader.size().checked_sub(FOOTER_SIZE as u64).ok_or_else(cut_short)?;
        let tail = reader.read(end..reader.size())?;
        let tail = columnar::decoding(|| FooterTail::try_from(&tail[..]), |cause| damaged(&reader, cause))?;
        let bytes = reader.read(end.checked_sub(tail.metadata_length() as u64).ok_or_else(cut_short)?..end)?;
        // A list takes two levels there.
        if let Some(column) = too_deep_column(&bytes, 2 * MAX_COLUMN_DEPTH + 1) {
            return Err(deep_column(&column, reader.location()));
        }
        let load = || {
            ArrowReaderMetadata::try_new(
                ParquetMetaDataReader::decode_metadata(&bytes)?.into(),
                ArrowReaderOptions::new(),
            )
        };
        let footer = columnar::decoding(load, |cause| damaged(&reader, cause))?;
        Ok(Self { original: stored_form::original_schema(footer.schema()).map(Into::into), footer, reader })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.original.as_ref().unwrap_or(self.footer.schema())
    }

    /// That of its statistics.
    pub fn stored_schema(&self) -> &SchemaRef {
        self.footer.schema()
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.footer.metadata().row_groups()
    }

    pub fn geo_columns(&self) -> Vec<GeoColumn> {
        let pairs = self.footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let metadata: HashMap<_, _> = pairs.filter_map(|pair| Some((pair.key.clone(), pair.value.clone()?))).collect();
        GeoColumn::declared(self.schema(), &metadata)
    }

    /// The columns with times of Parquet's old kind, which has both nanoseconds and all years.
    pub fn int96_columns(&self) -> Vec<usize> {
        let schema = self.footer.parquet_schema();
        let leaves = (0..schema.num_columns())
            .filter(|&leaf| schema.column(leaf).physical_type() == parquet::basic::Type::INT96);
        let mut columns: Vec<_> = leaves.map(|leaf| schema.get_column_root_idx(leaf)).collect();
        columns.dedup();
        columns
    }

    /// The same file, with those columns read as microseconds. As nanoseconds, distant years wrap round.
    pub fn in_microseconds(&self, columns: &[usize]) -> Result<Self> {
        let mut fields = self.schema().fields().to_vec();
        columns.iter().for_each(|&column| fields[column] = arrays::in_microseconds(&fields[column]).into());
        let options = ArrowReaderOptions::new().with_schema(arrow_schema::Schema::new(fields).into());
        let load = || ArrowReaderMetadata::try_new(self.footer.metadata().clone(), options);
        Ok(Self {
            footer: columnar::decoding(load, |cause| damaged(&self.reader, cause))?,
            reader: self.reader.clone(),
            original: None,
        })
    }

    /// For a reader that goes by Parquet's own types alone, with the old kind of time in microseconds.
    pub fn by_parquet_types(&self) -> Result<(Reader, ArrowReaderMetadata)> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let load = || {
            let plain = ArrowReaderMetadata::try_new(self.footer.metadata().clone(), options.clone())?;
            let mut fields = plain.schema().fields().to_vec();
            self.int96_columns()
                .into_iter()
                .for_each(|column| fields[column] = arrays::in_microseconds(&fields[column]).into());
            ArrowReaderMetadata::try_new(
                plain.metadata().clone(),
                options.with_schema(arrow_schema::Schema::new(fields).into()),
            )
        };
        Ok((self.reader.clone(), columnar::decoding(load, |cause| damaged(&self.reader, cause))?))
    }

    pub fn all_batches(&self, batch_rows: usize) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let columns: Vec<_> = (0..self.schema().fields().len()).collect();
        self.batches((0..self.row_groups().len()).collect(), &columns, None, batch_rows)
    }

    /// Reads `columns`, which come in file order, from `groups`.
    pub fn batches(
        &self,
        groups: Vec<usize>,
        columns: &[usize],
        rows: Option<RowSelection>,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'_>> {
        let exact = columns
            .iter()
            .filter(|_| self.original.is_some())
            .filter_map(|&column| stored_form::exact_column(self.footer.schema(), column));
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.reader.clone(), self.footer.clone())
            .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), columns.iter().copied().chain(exact)))
            .with_row_groups(groups)
            .with_batch_size(batch_rows);
        if let Some(rows) = rows {
            builder = builder.with_row_selection(rows);
        }
        let mut batches = columnar::decoding(|| builder.build(), |cause| damaged(&self.reader, cause))?;
        Ok(std::iter::from_fn(move || {
            let batch =
                columnar::decoding(|| batches.next().transpose(), |cause| damaged(&self.reader, cause)).transpose()?;
            Some(if self.original.is_some() { batch.and_then(|batch| stored_form::restore(&batch)) } else { batch })
        }))
    }
}

/// About how many bytes a row group takes once decoded.
pub fn decoded_bytes(group: &RowGroupMetaData) -> u64 {
    let column = |column: &parquet::file::metadata::ColumnChunkMetaData| {
        let text = column.unencoded_byte_array_data_bytes().unwrap_or(0);
        column.num_values().saturating_mul(8).saturating_add(text).max(column.uncompressed_size()).max(0) as u64
    };
    group.columns().iter().map(column).fold(0, u64::saturating_add)
}

fn damaged(reader: &Reader, cause: String) -> Error {
    Error::undecodable(reader.location(), "Parquet", cause)
}

impl Length for Reader {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Reader {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(self.cursor(start, HEADER_BYTES))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.read(start..start.saturating_add(length as u64)).map_err(|error| ParquetError::External(error.into()))
    }
}
