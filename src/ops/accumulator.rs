//! One aggregate of a group: its partial state in a piece's record, and its value once all of those are merged.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, ArrayRef, Decimal128Array, Float64Array, Int64Array, UInt32Array, UInt64Array};
use arrow_row::{RowConverter, Rows};
use arrow_schema::{DataType, SortOptions};

use super::exact_sum::ExactSum;
use super::numbering::Numbering;
use super::records::{Payload, columns_of, put};
use crate::arrays::Values;
use crate::error::{Error, OrEncoding, Result};
use crate::expr::{Aggregate, AggregateFunction as Function, row_converter};
use crate::words::quoted;

const DECIMAL_DIGITS: u8 = 38;

pub struct Accumulator {
    name: String,
    pub function: Function,
    fraction: f64,
    input: DataType,
    /// Of values. For `min` and `max` the least bytes win, and null has the greatest.
    pub converter: RowConverter,
}

/// For each group of a piece.
pub enum PartialStates {
    /// Distinct values have records of their own.
    None,
    /// Of the values that are not null. Those of a percentile have records of their own too.
    Counts(Vec<u64>),
    Sums(Vec<ExactSum>),
    Extremes(Rows),
}

/// Of the group that is being merged, and of those that are ready for a batch.
#[derive(Default)]
pub struct AggregateState {
    pub distinct: u64,
    count: u64,
    /// Of a percentile: how many values have come, in order, and those on either side of its place.
    seen: u64,
    around: [f64; 2],
    sum: ExactSum,
    extreme: Vec<u8>,
    integers: Vec<Option<i128>>,
    doubles: Vec<Option<f64>>,
    extremes: BinaryBuilder,
}

impl Accumulator {
    /// `like` has the type of its values.
    pub fn new(&Aggregate { ref name, function, fraction, .. }: &Aggregate, like: &ArrayRef) -> Result<Self> {
        let converter = row_converter([(like, function == Function::Max)])?;
        Ok(Self { name: name.clone(), function, fraction, input: like.data_type().clone(), converter })
    }

    pub fn is_percentile(&self) -> bool {
        matches!(self.function, Function::Median | Function::Percentile)
    }

    /// The rank of the value at or before a percentile's place, and how far that is towards the next.
    fn place_among(&self, count: u64) -> (u64, f64) {
        let place = count.saturating_sub(1) as f64 * self.fraction;
        (place as u64, place.fract())
    }

    /// Takes a percentile's next value, which that many rows have. All the group's own records have been merged.
    #[inline]
    pub fn take_value(&self, state: &mut AggregateState, value: f64, rows: u64) {
        let (rank, _) = self.place_among(state.count);
        for (own, rank) in state.around.iter_mut().zip([rank, rank + 1]) {
            // NaN comes last, and makes the whole NaN.
            if state.seen <= rank || value.is_nan() {
                *own = value;
            }
        }
        state.seen += rows;
    }

    /// As NumPy's.
    fn interpolate(&self, [low, high]: [f64; 2], count: u64) -> f64 {
        match self.place_among(count).1 {
            part if part == 0.0 || low == high => low,
            _ if self.function == Function::Median => low.midpoint(high),
            part if part < 0.5 => low + (high - low) * part,
            part => high - (high - low) * (1.0 - part),
        }
    }

    pub fn partial_states(&self, values: &ArrayRef, groups: &Numbering) -> Result<PartialStates> {
        let rows = groups.numbers.iter().map(|&group| group as usize).enumerate();
        if let Function::Min | Function::Max = self.function {
            let values = &crate::arrays::plain_column(values)?;
            let order = SortOptions { descending: self.function == Function::Max, nulls_first: false };
            let compare = arrow_ord::ord::make_comparator(values, values, order).encoding()?;
            let mut best = groups.firsts.clone();
            for (row, group) in rows {
                if compare(row, best[group] as usize).is_lt() {
                    best[group] = row as u32;
                }
            }
            let best = arrow_select::take::take(values, &UInt32Array::from(best), None).encoding()?;
            return self.converter.convert_columns(&[best]).map(PartialStates::Extremes).encoding();
        } else if self.function == Function::Distinct {
            return Ok(PartialStates::None);
        }
        let nulls = values.logical_nulls();
        let rows = rows.filter(|(row, _)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)));
        if self.function == Function::Count || self.is_percentile() {
            let mut counts = vec![0; groups.count()];
            rows.for_each(|(_, group)| counts[group] += 1);
            return Ok(PartialStates::Counts(counts));
        }
        let mut sums = vec![ExactSum::default(); groups.count()];
        match Values::of(values) {
            Some(Values::Floats(values)) => rows.for_each(|(row, group)| sums[group].add_double(values.value(row))),
            Some(Values::Ints(values, _)) => {
                rows.for_each(|(row, group)| sums[group].add_integer(values.value(row).into()))
            }
            Some(Values::Wide(values)) => rows.for_each(|(row, group)| sums[group].add_integer(values.value(row))),
            _ => unreachable!("a sum was bound to a column of numbers"),
        }
        Ok(PartialStates::Sums(sums))
    }

    pub fn merge(&self, state: &mut AggregateState, payload: &mut Payload) -> Result<()> {
        match self.function {
            Function::Distinct => {}
            Function::Count | Function::Median | Function::Percentile => {
                state.count += u64::from_le_bytes(payload.array()?)
            }
            Function::Sum | Function::Mean => state.sum.merge(payload)?,
            Function::Min | Function::Max => {
                let length = u32::from_le_bytes(payload.array()?);
                let value = payload.bytes(length as usize)?;
                if state.extreme.is_empty() || *value < *state.extreme {
                    value.clone_into(&mut state.extreme);
                }
            }
        }
        Ok(())
    }

    /// Ends a group, and returns about how many bytes it adds to the batch.
    pub fn close(&self, state: &mut AggregateState, is_kept: bool) -> usize {
        let distinct = std::mem::take(&mut state.distinct);
        let count = std::mem::take(&mut state.count);
        state.seen = 0;
        let mut sum = std::mem::take(&mut state.sum);
        let terms = Some(sum.terms).filter(|&terms| terms > 0);
        match self.function {
            _ if !is_kept => {}
            Function::Distinct => state.integers.push(Some(distinct.into())),
            Function::Count => state.integers.push(Some(count.into())),
            Function::Median | Function::Percentile => {
                state.doubles.push((count > 0).then(|| self.interpolate(state.around, count)))
            }
            Function::Sum if self.input.is_floating() => state.doubles.push(terms.map(|_| sum.quotient(1))),
            // What does not fit 128 bits fits no column either.
            Function::Sum => state.integers.push(terms.map(|_| sum.integer().unwrap_or(i128::MAX))),
            Function::Mean => state.doubles.push(terms.map(|terms| self.mean(&mut sum, terms))),
            Function::Min | Function::Max => state.extremes.append_value(&state.extreme),
        }
        state.extreme.drain(..).len() + size_of::<Option<i128>>()
    }

    fn scale(&self) -> Option<i8> {
        match self.input {
            DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                Some(scale)
            }
            _ => None,
        }
    }

    fn mean(&self, sum: &mut ExactSum, terms: u64) -> f64 {
        let scale = self.scale().unwrap_or(0);
        let divisor = u32::try_from(scale).ok().and_then(|scale| 10u64.checked_pow(scale)?.checked_mul(terms));
        match divisor {
            Some(divisor) => sum.quotient(divisor),
            None => sum.quotient(terms) / 10f64.powi(scale.into()),
        }
    }

    /// The values of the groups that have been closed since the last time.
    pub fn column(&self, state: &mut AggregateState) -> Result<ArrayRef> {
        let integers = std::mem::take(&mut state.integers).into_iter();
        let column: Option<ArrayRef> = match (self.function, self.scale()) {
            (Function::Min | Function::Max, _) => columns_of(&self.converter, &mut state.extremes)?.pop(),
            (Function::Sum, Some(scale)) => {
                let sums =
                    Decimal128Array::from_iter(integers).with_precision_and_scale(DECIMAL_DIGITS, scale).encoding()?;
                sums.validate_decimal_precision(DECIMAL_DIGITS).is_ok().then(|| Arc::new(sums) as _)
            }
            (Function::Sum, _) if self.input == DataType::UInt64 => {
                narrowed(integers).map(|sums| Arc::new(UInt64Array::from(sums)) as _)
            }
            (function, _)
                if function == Function::Mean
                    || self.is_percentile()
                    || (function == Function::Sum && self.input.is_floating()) =>
            {
                Some(Arc::new(Float64Array::from(std::mem::take(&mut state.doubles))))
            }
            _ => narrowed(integers).map(|sums| Arc::new(Int64Array::from(sums)) as _),
        };
        column.ok_or_else(|| {
            let remedy = "ask for the mean, or sum doubles, as in sum(COLUMN * 1.0)";
            Error::Overflow(format!("{} overflows its integers; {remedy}", quoted(&self.name)))
        })
    }
}

fn narrowed<T: TryFrom<i128>>(integers: impl Iterator<Item = Option<i128>>) -> Option<Vec<Option<T>>> {
    integers.map(|integer| integer.map(T::try_from).transpose().ok()).collect()
}

impl PartialStates {
    pub fn write(&mut self, group: usize, payload: &mut BinaryBuilder) {
        match self {
            Self::None => {}
            Self::Counts(counts) => put(payload, &counts[group].to_le_bytes()),
            Self::Sums(sums) => sums[group].write(payload),
            Self::Extremes(values) => {
                put(payload, &(values.row(group).data().len() as u32).to_le_bytes());
                put(payload, values.row(group).data());
            }
        }
    }
}
