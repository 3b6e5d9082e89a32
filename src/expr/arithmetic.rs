//! Sums, products and rounding. Integers stay exact or fail; all other numbers become doubles.

use std::sync::Arc;

use arrow_arith::numeric;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, make_array};
use arrow_schema::{DataType, TimeUnit};

use super::tree::{Arithmetic, Function};
use crate::arrays::{self, Values};
use crate::error::{Error, OrEncoding, Result};
use crate::time::{NANOS_PER_SECOND, nanos_per};
use crate::words::quoted;

fn is_whole(data_type: &DataType) -> bool {
    data_type.is_integer() || *data_type == DataType::Boolean
}

pub fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || matches!(data_type, DataType::Boolean | DataType::Null)
}

pub fn is_clock(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Time32(_) | DataType::Time64(_))
}

/// Whether [`apply`] takes those types.
pub fn fits(sign: Arithmetic, left: &DataType, right: &DataType) -> bool {
    let is_shifted = |time: &DataType, seconds| matches!(time, DataType::Timestamp(..)) && is_number(seconds);
    let are_times = (arrays::is_time(left) && arrays::is_time(right)) || (is_clock(left) && is_clock(right));
    (is_number(left) && is_number(right))
        || match sign {
            Arithmetic::Subtract => are_times || is_shifted(left, right),
            Arithmetic::Add => is_shifted(left, right) || is_shifted(right, left),
            _ => false,
        }
}

fn overflow(text: &str) -> Error {
    Error::Overflow(format!("{} overflows its integers; multiply a term by 1.0, which makes it a double", quoted(text)))
}

fn integers(values: &ArrayRef, text: &str) -> Result<ArrayRef> {
    arrays::convert(values, &DataType::Int64).map_err(|_| overflow(text))
}

/// `text` is the whole expression, for messages.
pub fn apply(sign: Arithmetic, left: &ArrayRef, right: &ArrayRef, text: &str) -> Result<ArrayRef> {
    let kernel = match (sign, is_number(left.data_type()), is_number(right.data_type())) {
        (_, false, false) => return Ok(seconds_between(right, left)),
        (_, false, true) => return shifted(left, right, sign == Arithmetic::Subtract, text),
        (_, true, false) => return shifted(right, left, false, text),
        (Arithmetic::Add, ..) => numeric::add,
        (Arithmetic::Subtract, ..) => numeric::sub,
        (Arithmetic::Multiply, ..) => numeric::mul,
        (Arithmetic::Divide, ..) => {
            let divisors = arrays::doubles(right)?.unary_opt::<_, Float64Type>(|value| (value != 0.0).then_some(value));
            return numeric::div(&arrays::doubles(left)?, &divisors).encoding();
        }
    };
    match is_whole(left.data_type()) && is_whole(right.data_type()) {
        true => kernel(&integers(left, text)?, &integers(right, text)?).map_err(|_| overflow(text)),
        false => kernel(&arrays::doubles(left)?, &arrays::doubles(right)?).encoding(),
    }
}

fn ticks(times: &ArrayRef) -> (Int64Array, i128) {
    let Some(Values::Ints(ticks, nanos_per_tick)) = Values::of(times) else { unreachable!("it was bound to times") };
    (ticks, nanos_per_tick)
}

fn seconds_between(starts: &ArrayRef, ends: &ArrayRef) -> ArrayRef {
    let [(starts, start_tick), (ends, end_tick)] = [starts, ends].map(ticks);
    // In the finer of the two units, or in seconds, so that one division is the only rounding.
    let tick = start_tick.min(end_tick).min(NANOS_PER_SECOND.into());
    let [start_step, end_step, per_second] = [start_tick, end_tick, NANOS_PER_SECOND.into()].map(|nanos| nanos / tick);
    let seconds = |(start, end): (Option<i64>, Option<i64>)| {
        Some((i128::from(end?) * end_step - i128::from(start?) * start_step) as f64 / per_second as f64)
    };
    Arc::new(starts.iter().zip(&ends).map(seconds).collect::<Float64Array>())
}

fn shifted(times: &ArrayRef, seconds: &ArrayRef, is_back: bool, text: &str) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, zone) = times.data_type() else { unreachable!("it was bound to timestamps") };
    let unit = (*unit).max(TimeUnit::Microsecond);
    let (times, tick) = ticks(times);
    let per_second = (NANOS_PER_SECOND / nanos_per(unit)) as f64 * if is_back { -1.0 } else { 1.0 };
    let shift = |(time, seconds): (Option<i64>, Option<f64>)| {
        let (time, seconds) = time.zip(seconds.filter(|seconds| !seconds.is_nan()))?;
        let moved = (i128::from(time) * tick / i128::from(nanos_per(unit)))
            .saturating_add((seconds * per_second).round() as i128);
        Some(
            i64::try_from(moved)
                .map_err(|_| Error::Overflow(format!("{} lies beyond the calendar; check its seconds", quoted(text)))),
        )
    };
    let moved: Int64Array =
        times.iter().zip(&arrays::doubles(seconds)?).map(|pair| shift(pair).transpose()).collect::<Result<_>>()?;
    moved
        .into_data()
        .into_builder()
        .data_type(DataType::Timestamp(unit, zone.clone()))
        .build()
        .map(make_array)
        .encoding()
}

/// `abs`, `floor`, `ceil`, or `round` to that many places, with halves going away from zero.
pub fn rounded(function: Function, values: &ArrayRef, places: i32, text: &str) -> Result<ArrayRef> {
    if is_whole(values.data_type()) {
        let step = 10i128.pow(places.min(0).unsigned_abs().min(30));
        let round = |value: i64| match function {
            Function::Abs => value.checked_abs(),
            _ => ((i128::from(value) + i128::from(value.signum()) * step / 2) / step * step).try_into().ok(),
        };
        let whole = integers(values, text)?;
        let rounded = whole
            .as_primitive::<Int64Type>()
            .try_unary::<_, Int64Type, _>(|value| round(value).ok_or_else(|| overflow(text)));
        return Ok(Arc::new(rounded?));
    }
    let scale = 10f64.powi(places.abs());
    Ok(Arc::new(arrays::doubles(values)?.unary::<_, Float64Type>(|value| match function {
        Function::Abs => value.abs(),
        Function::Floor => value.floor() + 0.0,
        Function::Ceil => value.ceil() + 0.0,
        _ if places < 0 => (value / scale).round() * scale.min(f64::MAX) + 0.0,
        _ => Some((value * scale).round() / scale + 0.0).filter(|rounded| rounded.is_finite()).unwrap_or(value),
    })))
}
