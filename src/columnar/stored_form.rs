//! The columns that a partition holds in another type than a query gives. Their fields say so, for whoever reads the file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, TimeUnit};

use super::decimal;
use crate::arrays;
use crate::error::{OrEncoding, Result};
use crate::time::nanos_per;

/// In a field's metadata: `double`, `us` or `ns`.
const ORIGINAL_KEY: &str = "pointsieve:original";
/// In a field's metadata: the decimal column whose other values it has.
const EXACT_KEY: &str = "pointsieve:exact";

fn marked(field: &Field, key: &str, value: &str) -> Field {
    let mut field = field.clone();
    field.metadata_mut().insert(key.into(), value.into());
    field
}

pub fn decimal_field(doubles: &Field, decimals: u8) -> Field {
    marked(doubles, ORIGINAL_KEY, "double")
        .with_data_type(DataType::Decimal128(decimal::DIGITS, decimals as i8))
        .with_nullable(true)
}

/// For the values that a decimal column does not give back. It must follow all other kinds of column.
pub fn exact_field<'a>(column: &str, taken: impl Iterator<Item = &'a String> + Clone) -> Field {
    marked(
        &Field::new(arrays::free_name(&format!("{column}_exact"), "point_", taken), DataType::Float64, true),
        EXACT_KEY,
        column,
    )
}

pub fn is_exact(field: &Field) -> bool {
    field.metadata().contains_key(EXACT_KEY) && *field.data_type() == DataType::Float64
}

/// `None` unless it has timestamps of a finer unit.
pub fn millis_field(times: &Field) -> Option<Field> {
    let DataType::Timestamp(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond), zone) = times.data_type() else {
        return None;
    };
    let name = if *unit == TimeUnit::Microsecond { "us" } else { "ns" };
    Some(marked(times, ORIGINAL_KEY, name).with_data_type(DataType::Timestamp(TimeUnit::Millisecond, zone.clone())))
}

/// The whole milliseconds of such timestamps, and whether those are all there is to them.
fn millis_of(times: &ArrayRef) -> Option<(Vec<i64>, bool)> {
    fn divided<const BY: i64>(ticks: &[i64], is_null: impl Fn(usize) -> bool) -> (Vec<i64>, bool) {
        let millis = Vec::from_iter(ticks.iter().map(|ticks| ticks / BY));
        let are_whole =
            ticks.iter().zip(&millis).enumerate().all(|(row, (ticks, millis))| millis * BY == *ticks || is_null(row));
        (millis, are_whole)
    }
    let DataType::Timestamp(unit, _) = times.data_type() else { return None };
    let ticks = arrow_cast::cast(times, &DataType::Int64).ok()?;
    let ticks = ticks.as_primitive::<Int64Type>();
    match nanos_per(*unit) {
        1 => Some(divided::<1_000_000>(ticks.values(), |row| ticks.is_null(row))),
        1000 => Some(divided::<1000>(ticks.values(), |row| ticks.is_null(row))),
        _ => None,
    }
}

/// True for a column that holds no timestamps.
pub fn are_whole_millis(values: &ArrayRef) -> bool {
    millis_of(values).is_none_or(|(_, are_whole)| are_whole)
}

/// For a [`millis_field`]. It fails if anything would be lost.
pub fn in_millis(times: &ArrayRef) -> Result<ArrayRef> {
    let (millis, _) =
        millis_of(times).filter(|(_, are_whole)| *are_whole).ok_or("a time is finer than its column").encoding()?;
    Ok(Arc::new(arrow_array::Int64Array::new(millis.into(), times.nulls().cloned())))
}

/// `None` if it is held as it is.
pub fn original_field(stored: &Field) -> Option<Field> {
    let original = match (stored.metadata().get(ORIGINAL_KEY)?.as_str(), stored.data_type()) {
        ("double", DataType::Decimal128(..)) => DataType::Float64,
        ("us", DataType::Timestamp(TimeUnit::Millisecond, zone)) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        ("ns", DataType::Timestamp(TimeUnit::Millisecond, zone)) => {
            DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
        }
        _ => return None,
    };
    let mut field = stored.clone().with_data_type(original);
    field.metadata_mut().remove(ORIGINAL_KEY);
    Some(field)
}

/// `None` if all its columns are held as they are. The others keep their places.
pub fn original_schema(stored: &Schema) -> Option<Schema> {
    stored.fields().iter().find_map(|field| original_field(field))?;
    let shown = stored.fields().iter().rposition(|field| !is_exact(field))?;
    let fields =
        stored.fields()[..=shown].iter().map(|field| original_field(field).map_or_else(|| field.clone(), Arc::new));
    Some(Schema::new_with_metadata(Vec::from_iter(fields), stored.metadata().clone()))
}

/// The place of the column with the other values of the one at that place.
pub fn exact_column(stored: &Schema, column: usize) -> Option<usize> {
    let last = stored.fields().iter().enumerate().rev().take_while(|(_, field)| is_exact(field));
    last.filter(|(_, field)| field.metadata().get(EXACT_KEY) == Some(stored.field(column).name()))
        .map(|(place, _)| place)
        .next()
}

/// Some of a partition's columns, with their exact ones, as they were.
pub fn restore(stored: &RecordBatch) -> Result<RecordBatch> {
    let Some(schema) = original_schema(stored.schema_ref()).map(Arc::new) else { return Ok(stored.clone()) };
    let column = |(place, field): (usize, &Arc<Field>)| {
        let values = arrays::convert(stored.column(place), field.data_type()).encoding()?;
        let exact =
            exact_column(stored.schema_ref(), place).map(|exact| stored.column(exact).as_primitive::<Float64Type>());
        let Some((exact, seen)) =
            exact.filter(|exact| exact.null_count() < exact.len()).zip(values.as_primitive_opt::<Float64Type>())
        else {
            return Ok(values);
        };
        Ok(Arc::new(exact.iter().zip(seen).map(|(exact, seen)| exact.or(seen)).collect::<arrow_array::Float64Array>())
            as _)
    };
    arrays::try_batch(&schema, schema.fields().iter().enumerate().map(column), stored.num_rows())
}
