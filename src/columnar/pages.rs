//! Parquet pages for the columns that all the time goes into: coordinates, points and polygon ids.
//!
//! The general writer looks at every value several times. These copy a page of doubles whole and
//! write an id once for a run of rows. They also end each page exactly where they are told to.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use parquet::basic::Encoding;
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{ChunkWriter, ColumnChunk, push_varint};
use super::snappy::{POINT_PREFIX, PageContent};
use crate::geometry::Isa;

const _: () = assert!(cfg!(target_endian = "little"), "doubles are copied to and from Parquet pages as they are");

const RECENT_LABELS: usize = 61;

/// Encodes `Float64` pieces plainly, in pages of `page_rows`. The values of an uncompressed page
/// with no nulls are its last bytes, which is how a store reads them.
pub fn doubles(pieces: &[&ArrayRef], column: &ColumnDescPtr, page_rows: usize, snappy: bool) -> Result<ColumnChunk> {
    let rows: usize = pieces.iter().map(|piece| piece.len()).sum();
    let mut writer = ChunkWriter::new(column, snappy, rows * 8 + (rows / page_rows + pieces.len()) * 64);
    let isa = Isa::best();
    let mut low = f64::INFINITY;
    let mut high = f64::NEG_INFINITY;
    for page in cut(pieces, page_rows) {
        let page = page.as_primitive::<Float64Type>();
        let values = if page.null_count() == 0 { page.values().clone() } else { page.iter().flatten().collect() };
        let span = isa.span(&values);
        low = low.min(span.0);
        high = high.max(span.1);
        let bytes = bytemuck::cast_slice(&values);
        writer.data_page(page.len(), page.nulls(), Encoding::PLAIN, bytes, PageContent::Doubles)?;
    }
    // Parquet asks for the zero that errs on the wide side.
    let widened = |value: f64, zero: f64| (low <= high).then_some(if value == 0.0 { zero } else { value });
    let statistics = ValueStatistics::new(widened(low, -0.0), widened(high, 0.0), None, Some(writer.nulls()), false);
    writer.finish(Some(statistics.with_backwards_compatible_min_max(true).into()), Encoding::PLAIN)
}

/// Encodes `Binary` pieces, or returns `None` unless they are all plain WKB points.
pub fn points(pieces: &[&ArrayRef], column: &ColumnDescPtr, page_rows: usize) -> Result<Option<ColumnChunk>> {
    let rows: usize = pieces.iter().map(|piece| piece.len()).sum();
    let mut writer = ChunkWriter::new(column, true, rows * 20);
    let mut values = Vec::new();
    for page in cut(pieces, page_rows) {
        values.clear();
        for point in page.as_binary::<i32>().iter().flatten() {
            let coordinates = point.strip_prefix(&POINT_PREFIX[4..]).map(<&[u8; 16]>::try_from);
            let Some(Ok(coordinates)) = coordinates else { return Ok(None) };
            let mut value = [0; 25];
            value[..POINT_PREFIX.len()].copy_from_slice(&POINT_PREFIX);
            value[POINT_PREFIX.len()..].copy_from_slice(coordinates);
            values.extend_from_slice(&value);
        }
        writer.data_page(page.len(), page.nulls(), Encoding::PLAIN, &values, PageContent::Points)?;
    }
    writer.finish(None, Encoding::PLAIN).map(Some)
}

/// Encodes `Dictionary(UInt32, Utf8)` pieces as runs, with a dictionary of only the labels in use.
pub fn labels(pieces: &[&ArrayRef], column: &ColumnDescPtr, page_rows: usize) -> Result<ColumnChunk> {
    let pages: Vec<_> = cut(pieces, page_rows).collect();
    let mut codes = HashMap::new();
    let mut dictionary = Vec::new();
    let mut runs_by_page = Vec::new();
    for page in &pages {
        let page = page.as_dictionary::<UInt32Type>();
        let labels = page.values().as_string::<i32>();
        let keys = page.keys().values();
        let mut runs: Vec<_> = keys.chunk_by(u32::eq).collect();
        let has_nulls = page.null_count() > 0 || runs.iter().any(|run| labels.is_null(run[0] as usize));
        let nulls = has_nulls.then(|| page.logical_nulls()).flatten();
        let present: Vec<_> = nulls.iter().flat_map(NullBuffer::valid_indices).map(|row| keys[row]).collect();
        if has_nulls {
            runs = present.chunk_by(u32::eq).collect();
        }
        let mut recent = [(None, 0); RECENT_LABELS];
        let run = |run: &[u32]| {
            // Along a border, two areas take turns, and hashing their labels each time would show.
            let slot = &mut recent[run[0] as usize % RECENT_LABELS];
            if slot.0 != Some(run[0]) {
                let label = labels.value(run[0] as usize);
                let next_code = codes.len() as u32;
                let code = codes.entry(label).or_insert_with(|| {
                    dictionary.extend((label.len() as u32).to_le_bytes().into_iter().chain(label.bytes()));
                    next_code
                });
                *slot = (Some(run[0]), *code);
            }
            (run.len(), slot.1)
        };
        runs_by_page.push((page.len(), runs.into_iter().map(run).collect::<Vec<_>>(), nulls));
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
        writer.data_page(rows, nulls.as_ref(), Encoding::RLE_DICTIONARY, &values, PageContent::Anything)?;
    }
    let [low, high] = [codes.keys().min(), codes.keys().max()].map(|label| label.map(|&label| ByteArray::from(label)));
    let statistics = Statistics::byte_array(low, high, None, Some(writer.nulls()), false);
    writer.finish(Some(statistics), Encoding::RLE_DICTIONARY)
}

fn cut(pieces: &[&ArrayRef], rows: usize) -> impl Iterator<Item = ArrayRef> {
    pieces.iter().flat_map(move |piece| {
        (0..piece.len()).step_by(rows).map(move |start| piece.slice(start, rows.min(piece.len() - start)))
    })
}
