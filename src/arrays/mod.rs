//! Arrow's arrays and batches: their types, names and sizes, and how they pass from step to step.

pub mod batch_as_text;
mod byte_size;

pub mod field_as_text;
mod geoparquet;
mod names;
pub mod position_columns;
mod positions;
mod producer;
mod scalar;
mod text_builder;
mod types;
mod uuid;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

pub use byte_size::{
    LIGHT_CELL_BYTES, MIN_COLUMN_BYTES, byte_size, cell_sizes, column_size, cut_by_size, own_copy, piece_bytes,
    row_sizes,
};

pub use geoparquet::{
    GEO_KEY, POSITION_KEY, geometry_field, is_position, outline_field, path_field, with_geo_metadata, wkb_points,
};
pub use names::{NameIndex, find_column, free_name, name_words, names, owned_names, require_column};
pub use position_columns::only_pair;
pub use positions::{HAS_SRID, Positions, doubles, positions_of_wkb};
pub use producer::{Encode, Producer, first_rows, take};
pub use scalar::{Scalar, Values};
pub use text_builder::TextBuilder;
pub use types::{
    as_widened, convert, in_microseconds, is_storable, is_time, parquet_field, plain_column, plain_field, plain_schema,
    widen, with_zone,
};
pub use uuid::is_uuid;

use crate::error::{OrEncoding, Result};

/// A column with its name.
pub type Named = (String, ArrayRef);

/// A batch of columns that may all hold nulls.
pub fn named_batch<'a>(columns: impl IntoIterator<Item = (&'a String, ArrayRef)>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true))).encoding()
}

/// Consecutive slices of at most `rows` rows, and at least one.
pub fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    let step = rows.max(1);
    (0..batch.num_rows()).step_by(step).map(move |start| batch.slice(start, step.min(batch.num_rows() - start)))
}

pub fn try_batch(of: &SchemaRef, columns: impl Iterator<Item = Result<ArrayRef>>, rows: usize) -> Result<RecordBatch> {
    batch(of.clone(), columns.collect::<Result<_>>()?, rows)
}

/// A batch that keeps its row count even with no columns.
pub fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows))).encoding()
}
