//! Keys that are quicker to work out again than to write and read back. For points with few other
//! columns, they would be a third of the spills.

use std::sync::Arc;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_schema::DataType;

use super::keys::with_keys;
use crate::columnar::Positions;
use crate::curve::Sort;
use crate::error::{OrEncoding, Result};

/// In a schema's metadata: the sort, and the places of the two columns that give the keys.
const RECIPE: &str = "keys";

/// The rows with their keys along a curve. `positions` must be those of the columns named in `position`.
pub fn with_curve_keys(
    rows: &RecordBatch,
    positions: &Positions,
    sort: Sort,
    position: [&str; 2],
) -> Result<RecordBatch> {
    let mut keyed = with_keys(rows, Arc::new(UInt64Array::from(sort.keys(&positions.xs, &positions.ys))))?;
    let doubles = position.map(|name| {
        rows.schema_ref().column_with_name(name).filter(|(_, field)| *field.data_type() == DataType::Float64)
    });
    if let (Sort::Hilbert | Sort::Geohash | Sort::None, [Some((x, _)), Some((y, _))]) = (sort, doubles) {
        keyed.schema_metadata_mut().insert(RECIPE.into(), serde_json::to_string(&(sort, x, y)).encoding()?);
        debug_assert!(restore(super::without_keys(&keyed)?.0)?.columns().last() == keyed.columns().last());
    }
    Ok(keyed)
}

/// Whether its frames are spilled without their keys.
pub fn gives_keys(batch: &RecordBatch) -> bool {
    batch.schema_ref().metadata().contains_key(RECIPE)
}

pub fn restore(frame: RecordBatch) -> Result<RecordBatch> {
    let Some(recipe) = frame.schema_ref().metadata().get(RECIPE) else { return Ok(frame) };
    let (sort, x, y): (Sort, usize, usize) = serde_json::from_str(recipe).encoding()?;
    let positions = Positions::new(frame.column(x), frame.column(y))?;
    with_keys(&frame, Arc::new(UInt64Array::from(sort.keys(&positions.xs, &positions.ys))))
}
