//! Pages of WKB points, which all start alike.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use parquet::errors::Result;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{ChunkWriter, ColumnChunk};
use super::layout::{Codec, PageEncoding};
use super::snappy::{POINT_PREFIX, PageContent};

/// Encodes `Binary` pages, or returns `None` unless they are all plain WKB points.
pub fn points(pages: &[ArrayRef], column: &ColumnDescPtr) -> Result<Option<ColumnChunk>> {
    let rows: usize = pages.iter().map(|page| page.len()).sum();
    let mut writer = ChunkWriter::new(column, PageEncoding::Plain, Codec::Snappy, rows * 20);
    let mut values = Vec::new();
    for page in pages {
        values.clear();
        for point in page.as_binary::<i32>().iter().flatten() {
            let coordinates = point.strip_prefix(&POINT_PREFIX[4..]).map(<&[u8; 16]>::try_from);
            let Some(Ok(coordinates)) = coordinates else { return Ok(None) };
            let mut value = [0; 25];
            value[..POINT_PREFIX.len()].copy_from_slice(&POINT_PREFIX);
            value[POINT_PREFIX.len()..].copy_from_slice(coordinates);
            values.extend_from_slice(&value);
        }
        writer.data_page(page.len(), page.nulls(), &values, PageContent::Points)?;
    }
    writer.finish(None).map(Some)
}
