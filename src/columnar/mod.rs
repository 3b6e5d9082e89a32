//! Arrow and Parquet, as the store, the inputs and the results all need them.

mod chunk;
mod datetime;
mod encoder;
pub mod field_as_text;
mod file;
mod geoparquet;
mod guard;
mod pages;
mod positions;
mod scalar;
mod sink;
mod snappy;
mod text_builder;
mod types;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

pub use datetime::DateTime;
pub use encoder::{EncodedGroup, GroupEncoder, Purpose};
pub use file::ParquetFile;
pub use geoparquet::{GEO_KEY, POSITION_KEY, geometry_field, is_position, with_geo_metadata, wkb_points};
pub use guard::{decoding, hush_decoder_panics};
pub use positions::{Positions, degrees};
pub use scalar::{Scalar, Values};
pub use text_builder::TextBuilder;
pub use types::{convert, free_name, is_storable, parquet_field, plain_field, plain_schema, widen};

use crate::error::{OrEncoding, Result};

/// For longer copies glibc uses an instruction that crawls on AMD's Zen 3 and 4 if the two sides are not aligned alike.
pub const COPY_STEP: usize = 2048;

/// The bytes that a batch's rows take, not counting the rest of any buffer that it is a slice of.
pub fn weight(batch: &RecordBatch) -> usize {
    let weigh = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(column.get_array_memory_size());
    batch.columns().iter().map(weigh).sum()
}

/// A batch that keeps its row count even with no columns.
pub fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows))).encoding()
}
