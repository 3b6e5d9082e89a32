//! When a store's column can take another type with nothing rewritten. Older partitions are cast as they are read.

use arrow_schema::{DataType, Field, TimeUnit};

use crate::arrays::Scalar;
use crate::columnar::ranges::ColumnRange;
use crate::input::ColumnType;
use crate::store::Manifest;

/// The narrowest type that a column can be widened to so as to hold `added` too, whatever its values.
pub fn wider(own: &DataType, added: &DataType, fits_doubles: bool) -> Option<ColumnType> {
    match (own, added) {
        _ if own.is_integer() && added.is_floating() && fits_doubles => Some(ColumnType::Float),
        (DataType::Date32, DataType::Timestamp(_, None)) => Some(ColumnType::Timestamp),
        _ => can_be_text(own).then_some(ColumnType::Text),
    }
}

/// Not a timestamp, which would be spelled differently in the partitions that still hold it as a date.
fn can_be_text(own: &DataType) -> bool {
    own.is_numeric() || matches!(own, DataType::Boolean | DataType::Date32 | DataType::Time32(_) | DataType::Time64(_))
}

pub fn is_lossless(store: &Manifest, own: &Field, to: &DataType) -> bool {
    let is_exact =
        |bound: &Scalar| matches!(bound, Scalar::Int(value) if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS);
    let fits_doubles = |range: &ColumnRange| range.values.iter().flatten().all(is_exact);
    match (own.data_type(), to) {
        (DataType::Int64 | DataType::UInt64, DataType::Float64) => {
            store.ranges_of(own.name()).all(|range| range.is_some_and(fits_doubles))
        }
        (own, DataType::Float64) => own.is_integer() || own.is_floating(),
        (DataType::Date32, DataType::Timestamp(TimeUnit::Microsecond, None)) => true,
        (own, to) => *to == DataType::Utf8 && can_be_text(own),
    }
}

pub fn has_no_values(store: &Manifest, own: &Field) -> bool {
    store.empty.contains(own.name())
        || store.ranges_of(own.name()).all(|range| range.is_some_and(|range| range.values.is_none()))
}
