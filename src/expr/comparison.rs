//! One column against another, or against a pattern. Null and NaN give null.

use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{ArrayRef, StringArray};
use arrow_ord::cmp;
use arrow_schema::DataType;

use super::arithmetic::{is_clock, is_number};
use super::column::for_each_distinct;
use super::tree::Operator;
use crate::arrays::{self, Values, is_time};
use crate::error::{OrEncoding, Result};

pub fn are_comparable(left: &DataType, right: &DataType) -> bool {
    [is_number, is_time, is_clock, DataType::is_string].iter().any(|is_kind| is_kind(left) && is_kind(right))
}

/// For `=`, `>` and `>=`, on types that [are comparable](are_comparable).
pub fn compare(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
    let sides = [arrays::plain_column(left)?, arrays::plain_column(right)?];
    let is_exact = |data_type: &DataType| data_type.is_integer() || *data_type == DataType::Boolean;
    let types = sides.each_ref().map(|side| side.data_type());
    let are_doubles = types.iter().any(|own| own.is_floating())
        || (is_number(types[0]) && types[0] != types[1] && !types.into_iter().all(is_exact));
    let common = |side: &ArrayRef| -> Result<ArrayRef> {
        // The kernels have NaN as the greatest number, and two zeros.
        let number = |value: f64| (!value.is_nan()).then_some(value + 0.0);
        Ok(match side.data_type() {
            _ if are_doubles => Arc::new(arrays::doubles(side)?.unary_opt::<_, Float64Type>(number)),
            _ if types[0] == types[1] => side.clone(),
            _ => match Values::of(side) {
                Some(Values::Ints(values, factor)) => {
                    Arc::new(values.unary::<_, Decimal128Type>(|value| i128::from(value) * factor))
                }
                Some(Values::Wide(values)) => Arc::new(values.unary::<_, Decimal128Type>(|value| value)),
                _ => arrays::convert(side, &DataType::LargeUtf8).encoding()?,
            },
        })
    };
    let kernel = match operator {
        Operator::Above => cmp::gt,
        Operator::AtLeast => cmp::gt_eq,
        _ => cmp::eq,
    };
    Ok(Arc::new(kernel(&common(&sides[0])?, &common(&sides[1])?).encoding()?))
}

/// `%` stands for any text and `_` for one letter. Nothing escapes them.
pub fn like(texts: &ArrayRef, pattern: &str, ignores_case: bool) -> Result<ArrayRef> {
    let pattern = StringArray::new_scalar(pattern.replace('\\', "\\\\"));
    let kernel = if ignores_case { arrow_string::like::ilike } else { arrow_string::like::like };
    for_each_distinct(texts, |texts| {
        Ok(Arc::new(kernel(&arrays::convert(texts, &DataType::Utf8).encoding()?, &pattern).encoding()?))
    })
}
