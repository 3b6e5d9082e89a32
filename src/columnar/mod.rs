//! Arrow and Parquet, as the store, the inputs and the results all need them.

mod bits;
mod chunk;
mod datetime;
mod decoder;
mod device_column;
mod encoder;
pub mod field_as_text;
mod file;
mod geoparquet;
mod guard;
mod labels;
mod layout;
mod names;
mod points;
mod positions;
mod producer;
pub mod ranges;
mod scalar;
mod sink;
mod snappy;
mod spelled_time;
mod text_builder;
mod time_column;
mod types;
mod weight;
mod words;
mod zone;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

pub use bits::take_varint;
pub use datetime::DateTime;
pub use decoder::{PageDecoder, PagePick};
pub use device_column::{canonical_id, find_device, id_texts, is_named_as_device};
pub use encoder::{EncodedGroup, GroupEncoder, Purpose};
pub use file::ParquetFile;
pub use geoparquet::{
    GEO_KEY, POSITION_KEY, geometry_field, is_position, outline_field, with_geo_metadata, wkb_points,
};
pub use guard::{decoding, is_decoding};
pub use layout::{ChunkLayout, PageEncoding, PageRange, type_code};
pub use names::{NameIndex, find_column, free_name, name_words, names, owned_names, require_column};
pub use positions::{Positions, degrees};
pub use producer::{Encode, Producer, first_rows, take};
pub use scalar::{Scalar, Values};
pub use spelled_time::DayOrder;
pub use text_builder::TextBuilder;
pub use time_column::{find_time, is_named_as_time, is_time};
pub use types::{
    as_widened, convert, in_microseconds, is_storable, parquet_field, plain_column, plain_field, plain_schema, widen,
};
pub use weight::{
    LEAST_COLUMN_BYTES, LIGHT_CELL_BYTES, cell_weights, column_weight, cut_by_weight, own_copy, piece_bytes,
    row_weights, weight,
};
pub use zone::{ClockChanges, Offsets, Zone};

use crate::error::{OrEncoding, Result};

/// For longer copies glibc uses an instruction that crawls on AMD's Zen 3 and 4 if the two sides are not aligned alike.
pub const COPY_STEP: usize = 2048;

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
