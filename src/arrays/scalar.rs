//! Every type that can be compared, reduced to integers, doubles or text.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Decimal128Array, Float64Array, Int64Array, LargeStringArray};
use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

/// Dates and times are nanoseconds, a decimal is its unscaled digits, and a boolean is 0 or 1.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    Int(i128),
    Float(f64),
    Text(String),
}

pub enum Values {
    /// Each is to be multiplied by the factor.
    Ints(Int64Array, i128),
    Wide(Decimal128Array),
    Floats(Float64Array),
    Texts(LargeStringArray),
}

impl Values {
    /// `None` for a type that has no order to speak of, such as bytes or lists.
    pub fn of(column: &ArrayRef) -> Option<Self> {
        let cast = |column: &ArrayRef, to| arrow_cast::cast(column, &to).ok();
        let ints =
            |column: &ArrayRef, factor| Some(Self::Ints(cast(column, DataType::Int64)?.as_primitive().clone(), factor));
        let nanos = |unit: &TimeUnit| i128::from(crate::time::nanos_per(*unit));
        match *column.data_type() {
            DataType::Date32 => ints(column, 86_400 * nanos(&TimeUnit::Second)),
            DataType::Time32(unit) => ints(&cast(column, DataType::Int32)?, nanos(&unit)),
            DataType::Timestamp(unit, _) | DataType::Time64(unit) => ints(column, nanos(&unit)),
            DataType::UInt64 => Some(Self::Wide(cast(column, DataType::Decimal128(20, 0))?.as_primitive().clone())),
            DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                Some(Self::Wide(cast(column, DataType::Decimal128(38, scale))?.as_primitive().clone()))
            }
            DataType::Dictionary(..) => Self::of(&super::plain_column(column).ok()?),
            ref other if other.is_integer() || *other == DataType::Boolean => ints(column, 1),
            ref other if other.is_floating() => {
                Some(Self::Floats(cast(column, DataType::Float64)?.as_primitive().clone()))
            }
            ref other if other.is_string() => Some(Self::Texts(cast(column, DataType::LargeUtf8)?.as_string().clone())),
            _ => None,
        }
    }

    /// `None` for null and NaN.
    pub fn get(&self, row: usize) -> Option<Scalar> {
        match self {
            Self::Ints(ints, factor) => ints.is_valid(row).then(|| Scalar::Int(i128::from(ints.value(row)) * factor)),
            Self::Wide(values) => values.is_valid(row).then(|| Scalar::Int(values.value(row))),
            Self::Floats(values) if values.value(row).is_nan() => None,
            Self::Floats(values) => values.is_valid(row).then(|| Scalar::Float(values.value(row))),
            Self::Texts(values) => values.is_valid(row).then(|| Scalar::Text(values.value(row).into())),
        }
    }
}
