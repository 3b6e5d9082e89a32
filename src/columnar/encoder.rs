//! Encodes a row group apart from its file, so that many threads can encode for one file.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::ColumnChunk;
use super::layout::{Codec, type_code};
use super::values64::values64;
use super::{dictionary, points, stored_form};
use crate::arrays::{plain_column, plain_field};
use crate::error::{OrEncoding, Result};

/// Small enough to stay in the cache while it is compressed.
const RESULT_PAGE_ROWS: usize = 8192;
/// Other columns of a store are compressed, which pays poorly on pages of only one block.
const MIN_COMPRESSED_PAGE_ROWS: usize = 4096;
/// A query reads a column's whole dictionary to get at any page of it.
const DICTIONARY_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Small pages that a query can pick from; those that are ours end where blocks do.
    Store { block_rows: usize },
    /// Only encodings that the usual Parquet readers know.
    Result,
}

pub struct GroupEncoder {
    columns: Vec<ColumnEncoder>,
    purpose: Purpose,
}

struct ColumnEncoder {
    field: FieldRef,
    first_leaf: ColumnDescPtr,
    general: ArrowRowGroupWriterFactory,
}

pub struct EncodedGroup(pub(super) Vec<EncodedChunk>);

pub(super) enum EncodedChunk {
    Own(ColumnChunk),
    General(ArrowColumnChunk),
    Copied(Bytes, ColumnCloseResult),
}

impl GroupEncoder {
    /// `coordinates` names the columns that hold the position.
    pub fn new(schema: &Schema, coordinates: [&str; 2], purpose: Purpose) -> Result<Self> {
        let column = |field: &FieldRef| {
            let is_coordinate = coordinates.contains(&field.name().as_str());
            let field = Arc::new(plain_field(field));
            let alone = Arc::new(Schema::new([field.clone()]));
            let leaves = ArrowSchemaConverter::new().convert(&alone).encoding()?;
            let properties = Arc::new(properties(&field, is_coordinate, purpose));
            let file = SerializedFileWriter::new(std::io::sink(), leaves.root_schema_ptr(), properties).encoding()?;
            let general = ArrowRowGroupWriterFactory::new(&file, alone);
            Ok(ColumnEncoder { field, first_leaf: leaves.column(0), general })
        };
        Ok(Self { columns: schema.fields().iter().map(column).collect::<Result<_>>()?, purpose })
    }

    /// The batches have the plain form of the schema, except that text may be a `UInt32` dictionary, and decimals their units.
    /// In a store's group, each batch must start a block.
    pub fn encode(&self, batches: &[RecordBatch]) -> Result<EncodedGroup> {
        let mut chunks = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let pieces: Vec<_> = batches.iter().map(|batch| batch.column(index)).collect();
            match column.own_pages(&pieces, self.purpose).encoding()? {
                Some(chunk) => chunks.push(EncodedChunk::Own(chunk)),
                None => chunks.extend(column.general_pages(&pieces).encoding()?.into_iter().map(EncodedChunk::General)),
            }
        }
        Ok(EncodedGroup(chunks))
    }
}

impl ColumnEncoder {
    fn own_pages(&self, pieces: &[&ArrayRef], purpose: Purpose) -> ParquetResult<Option<ColumnChunk>> {
        let leaf = &self.first_leaf;
        let rows = if let Purpose::Store { block_rows } = purpose { block_rows } else { RESULT_PAGE_ROWS };
        let cut = |piece: &&ArrayRef| {
            let page = |start: usize| piece.slice(start, rows.min(piece.len() - start));
            (0..piece.len()).step_by(rows).map(page).collect::<Vec<_>>()
        };
        let pages = || pieces.iter().flat_map(cut).collect::<Vec<_>>();
        let is_result = purpose == Purpose::Result;
        match self.field.data_type() {
            // One page for the whole group, which no block needs.
            _ if stored_form::is_exact(&self.field) && pieces.iter().all(|piece| piece.null_count() == piece.len()) => {
                let nulls = new_null_array(&DataType::Float64, pieces.iter().map(|piece| piece.len()).sum());
                values64([nulls].into_iter(), leaf, false).map(Some)
            }
            // Only coordinates come as their units.
            DataType::Decimal128(..) if pieces.iter().any(|piece| *piece.data_type() != DataType::Int64) => Ok(None),
            DataType::Utf8 => {
                dictionary::dictionary(&pages(), leaf, if is_result { Codec::Snappy } else { Codec::Zstd })
            }
            DataType::Binary if is_result => points::points(&pages(), leaf),
            other if type_code(other).is_some() => values64(pages().into_iter(), leaf, !is_result).map(Some),
            _ => Ok(None),
        }
    }

    fn general_pages(&self, pieces: &[&ArrayRef]) -> ParquetResult<Vec<ArrowColumnChunk>> {
        let mut writers = self.general.create_column_writers(0)?;
        for piece in pieces {
            for (writer, leaf) in writers.iter_mut().zip(compute_leaves(
                &self.field,
                &plain_column(piece).map_err(|error| ParquetError::External(error.into()))?,
            )?) {
                writer.write(&leaf)?;
            }
        }
        writers.into_iter().map(|writer| writer.close()).collect()
    }
}

fn properties(field: &Field, is_coordinate: bool, purpose: Purpose) -> WriterProperties {
    use DataType::*;
    let is_binary = matches!(field.data_type(), Binary | LargeBinary);
    let is_integer = matches!(
        field.data_type(),
        Int32 | Int64 | UInt32 | UInt64 | Timestamp(..) | Time64(_) | Decimal128(..=18, _) | Decimal64(..)
    );
    let builder = WriterProperties::builder()
        .set_dictionary_enabled(!(is_coordinate || is_binary || is_integer))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES);
    let Purpose::Store { block_rows } = purpose else {
        let statistics = if is_binary { EnabledStatistics::None } else { EnabledStatistics::Chunk };
        return builder.set_compression(Compression::SNAPPY).set_statistics_enabled(statistics).build();
    };
    let builder = if is_integer { builder.set_encoding(Encoding::DELTA_BINARY_PACKED) } else { builder };
    if is_coordinate {
        let builder = builder.set_data_page_row_count_limit(block_rows).set_write_batch_size(block_rows);
        return builder.set_statistics_enabled(EnabledStatistics::Chunk).build();
    }
    builder
        .set_data_page_row_count_limit(block_rows.max(MIN_COMPRESSED_PAGE_ROWS))
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .build()
}
