//! Parquet pages for the two columns that all the time goes into: coordinates and polygon ids.
//!
//! The general writer looks at every value several times. These copy a page of doubles whole and
//! write an id once for a run of rows. They also end each page exactly where they are told to.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::geometry::Isa;

const _: () = assert!(cfg!(target_endian = "little"), "doubles are copied to and from Parquet pages as they are");

pub struct Chunk {
    pub bytes: Bytes,
    pub close: ColumnCloseResult,
}

/// Encodes `Float64` pieces plainly, in pages of `page_rows`. The values of an uncompressed page
/// with no nulls are its last bytes, which is how a store reads them.
pub fn doubles(pieces: &[&ArrayRef], column: &ColumnDescPtr, page_rows: usize, snappy: bool) -> Result<Chunk> {
    let rows: usize = pieces.iter().map(|piece| piece.len()).sum();
    let mut writer = ChunkWriter::new(column, snappy, rows * 8 + (rows / page_rows + pieces.len()) * 64);
    let (isa, mut low, mut high) = (Isa::best(), f64::INFINITY, f64::NEG_INFINITY);
    for page in cut(pieces, page_rows) {
        let page = page.as_primitive::<Float64Type>();
        let values = if page.null_count() == 0 { page.values().clone() } else { page.iter().flatten().collect() };
        let span = isa.span(&values);
        (low, high) = (low.min(span.0), high.max(span.1));
        writer.data_page(page.len(), page.nulls(), Encoding::PLAIN, bytemuck::cast_slice(&values))?;
    }
    // Parquet asks for the zero that errs on the wide side.
    let widened = |value: f64, zero: f64| (low <= high).then_some(if value == 0.0 { zero } else { value });
    let statistics = ValueStatistics::new(widened(low, -0.0), widened(high, 0.0), None, Some(writer.nulls), false);
    writer.finish(statistics.with_backwards_compatible_min_max(true).into(), Encoding::PLAIN)
}

/// Encodes `Dictionary(UInt32, Utf8)` pieces as runs, with a dictionary of only the labels in use.
pub fn labels(pieces: &[&ArrayRef], column: &ColumnDescPtr, page_rows: usize) -> Result<Chunk> {
    let pages: Vec<_> = cut(pieces, page_rows).collect();
    let (mut codes, mut dictionary) = (HashMap::new(), Vec::new());
    let mut runs_by_page = Vec::new();
    for page in &pages {
        let page = page.as_dictionary::<UInt32Type>();
        let (labels, nulls) = (page.values().as_string::<i32>(), page.logical_nulls());
        let keys = match nulls.as_ref().filter(|nulls| nulls.null_count() > 0) {
            None => page.keys().values().clone(),
            Some(nulls) => nulls.valid_indices().map(|row| page.keys().value(row)).collect(),
        };
        let run = |run: &[u32]| {
            let (label, next_code) = (labels.value(run[0] as usize), codes.len() as u32);
            let code = codes.entry(label).or_insert_with(|| {
                dictionary.extend((label.len() as u32).to_le_bytes().into_iter().chain(label.bytes()));
                next_code
            });
            (run.len(), *code)
        };
        runs_by_page.push((page.len(), keys.chunk_by(u32::eq).map(run).collect::<Vec<_>>(), nulls));
    }

    let mut writer = ChunkWriter::new(column, true, dictionary.len());
    writer.dictionary_page(codes.len(), &dictionary)?;
    let bits = codes.len().max(2).next_power_of_two().ilog2() as u8;
    for (rows, runs, nulls) in runs_by_page {
        let mut values = vec![bits];
        for (length, code) in runs {
            push_varint(&mut values, length << 1);
            values.extend(&code.to_le_bytes()[..usize::from(bits.div_ceil(8))]);
        }
        writer.data_page(rows, nulls.as_ref(), Encoding::RLE_DICTIONARY, &values)?;
    }
    let [low, high] = [codes.keys().min(), codes.keys().max()].map(|label| label.map(|&label| ByteArray::from(label)));
    let statistics = Statistics::byte_array(low, high, None, Some(writer.nulls), false);
    writer.finish(statistics, Encoding::RLE_DICTIONARY)
}

fn cut(pieces: &[&ArrayRef], rows: usize) -> impl Iterator<Item = ArrayRef> {
    pieces.iter().flat_map(move |piece| {
        (0..piece.len()).step_by(rows).map(move |start| piece.slice(start, rows.min(piece.len() - start)))
    })
}

fn push_varint(bytes: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

struct ChunkWriter<'a> {
    column: &'a ColumnDescPtr,
    sink: TrackedWrite<Vec<u8>>,
    snappy: Option<snap::raw::Encoder>,
    offsets: OffsetIndexBuilder,
    first_data_page: usize,
    uncompressed_bytes: usize,
    rows: usize,
    nulls: u64,
}

impl<'a> ChunkWriter<'a> {
    fn new(column: &'a ColumnDescPtr, snappy: bool, capacity: usize) -> Self {
        let (sink, offsets) = (TrackedWrite::new(Vec::with_capacity(capacity)), OffsetIndexBuilder::new());
        let snappy = snappy.then(snap::raw::Encoder::new);
        Self { column, sink, snappy, offsets, first_data_page: 0, uncompressed_bytes: 0, rows: 0, nulls: 0 }
    }

    fn dictionary_page(&mut self, entries: usize, plain: &[u8]) -> Result<()> {
        let num_values = entries as u32;
        self.write(plain.to_vec(), |buf| Page::DictionaryPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        self.first_data_page = self.sink.bytes_written();
        Ok(())
    }

    fn data_page(&mut self, rows: usize, nulls: Option<&NullBuffer>, encoding: Encoding, values: &[u8]) -> Result<()> {
        let mut body = Vec::with_capacity(values.len() + 16);
        if self.column.max_def_level() > 0 {
            let levels = definition_levels(rows, nulls);
            body.extend((levels.len() as u32).to_le_bytes());
            body.extend(levels);
        }
        body.extend_from_slice(values);
        let start = self.sink.bytes_written();
        self.write(body, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.offsets.append_row_count(rows as i64);
        self.offsets.append_offset_and_size(start as i64, (self.sink.bytes_written() - start) as i32);
        self.rows += rows;
        self.nulls += nulls.map_or(0, NullBuffer::null_count) as u64;
        Ok(())
    }

    fn write(&mut self, body: Vec<u8>, page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let body_bytes = body.len();
        let stored = match &mut self.snappy {
            Some(snappy) => snappy.compress_vec(&body)?,
            None => body,
        };
        let page = CompressedPage::new(page(stored.into()), body_bytes);
        self.uncompressed_bytes += SerializedPageWriter::new(&mut self.sink).write_page(page)?.uncompressed_size;
        Ok(())
    }

    fn finish(self, statistics: Statistics, encoding: Encoding) -> Result<Chunk> {
        let bytes = Bytes::from(self.sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(if self.snappy.is_some() { Compression::SNAPPY } else { Compression::UNCOMPRESSED })
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(self.rows as i64)
            .set_dictionary_page_offset((self.first_data_page > 0).then_some(0))
            .set_data_page_offset(self.first_data_page as i64)
            .set_statistics(statistics)
            .build()?;
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: Some(self.offsets.build()),
        };
        Ok(Chunk { bytes, close })
    }
}

/// One run of "present" or, with nulls, the validity bitmap as one bit-packed run.
fn definition_levels(rows: usize, nulls: Option<&NullBuffer>) -> Vec<u8> {
    let mut levels = Vec::new();
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        None => {
            push_varint(&mut levels, rows << 1);
            levels.push(1);
        }
        Some(nulls) => {
            push_varint(&mut levels, rows.div_ceil(8) << 1 | 1);
            levels.extend(&nulls.inner().sliced()[..rows.div_ceil(8)]);
        }
    }
    levels
}
