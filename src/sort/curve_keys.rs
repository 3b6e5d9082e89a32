//! Keys that are quicker to work out again than to write and read back. For points with few other
//! columns, they would be a third of the spills.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Schema};

use super::keys::with_keys;
use super::packing;
use crate::arrays::{self, Positions};
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};

/// In a schema's metadata: the sort, and the places of the two columns that give the keys.
const KEY_SOURCE: &str = "keys";

/// The rows with their keys along a curve. `positions` must be those of the columns named in `axes`.
pub fn with_curve_keys(rows: &RecordBatch, positions: &Positions, sort: Sort, axes: [&str; 2]) -> Result<RecordBatch> {
    let mut keyed = with_keys(rows, Arc::new(UInt64Array::from(sort.keys(&positions.xs, &positions.ys))))?;
    let doubles = axes.map(|name| {
        rows.schema_ref().column_with_name(name).filter(|(_, field)| *field.data_type() == DataType::Float64)
    });
    if let (Sort::Hilbert | Sort::Geohash | Sort::None, [Some((x, _)), Some((y, _))]) = (sort, doubles) {
        keyed.schema_metadata_mut().insert(KEY_SOURCE.into(), serde_json::to_string(&(sort, x, y)).encoding()?);
        debug_assert!(restore(super::without_keys(&keyed)?.0)?.columns().last() == keyed.columns().last());
    }
    Ok(keyed)
}

/// Whether its frames are spilled without their keys.
pub fn gives_keys(batch: &RecordBatch) -> bool {
    batch.schema_ref().metadata().contains_key(KEY_SOURCE)
}

/// The sort, and the places of the coordinates.
fn key_source(batch: &RecordBatch) -> Result<Option<(Sort, usize, usize)>> {
    let source = batch.schema_ref().metadata().get(KEY_SOURCE);
    source.map(|source| serde_json::from_str(source)).transpose().encoding()
}

/// A frame as it is written.
pub fn shrink(frame: &RecordBatch) -> Result<RecordBatch> {
    key_source(frame)?.map_or_else(|| Ok(frame.clone()), |(_, x, y)| with_changed(frame, [x, y], packing::pack))
}

pub fn restore(frame: RecordBatch) -> Result<RecordBatch> {
    let Some((sort, x, y)) = key_source(&frame)? else { return Ok(frame) };
    let frame = with_changed(&frame, [x, y], packing::unpack)?;
    let positions = Positions::of(&frame, [x, y])?;
    with_keys(&frame, Arc::new(UInt64Array::from(sort.keys(&positions.xs, &positions.ys))))
}

fn with_changed(frame: &RecordBatch, places: [usize; 2], change: fn(&ArrayRef) -> ArrayRef) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = frame.clone().into_parts();
    let mut fields = schema.fields().to_vec();
    for place in places {
        columns[place] = change(frame.column(place));
        Arc::make_mut(&mut fields[place]).set_data_type(columns[place].data_type().clone());
    }
    arrays::batch(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())), columns, rows)
}
