//! One aggregate of a group: its share of a piece's record, and its value once all of those are merged.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, ArrayRef, Decimal128Array, Float64Array, Int64Array, UInt32Array, UInt64Array};
use arrow_row::{RowConverter, Rows};
use arrow_schema::{DataType, SortOptions};

use super::exact_sum::ExactSum;
use super::numbering::Numbering;
use super::records::{Payload, columns_of, put};
use crate::columnar::Values;
use crate::error::{Error, OrEncoding, Result};
use crate::expr::{Function, row_converter};
use crate::words::quoted;

const DECIMAL_DIGITS: u8 = 38;

pub struct Figure {
    name: String,
    pub function: Function,
    input: DataType,
    /// Of values. For `min` and `max` the least bytes win, and null has the greatest.
    pub converter: RowConverter,
}

/// For each group of a piece.
pub enum Shares {
    /// Distinct values have records of their own.
    None,
    Sums(Vec<ExactSum>),
    Extremes(Rows),
}

/// Of the group that is being merged, and of those that are ready for a batch.
#[derive(Default)]
pub struct Running {
    pub distinct: u64,
    sum: ExactSum,
    extreme: Vec<u8>,
    integers: Vec<Option<i128>>,
    doubles: Vec<Option<f64>>,
    extremes: BinaryBuilder,
}

impl Figure {
    /// `like` has the type of its values.
    pub fn new(name: String, function: Function, like: &ArrayRef) -> Result<Self> {
        let converter = row_converter([(like, function == Function::Max)])?;
        Ok(Self { name, function, input: like.data_type().clone(), converter })
    }

    pub fn shares(&self, values: &ArrayRef, groups: &Numbering) -> Result<Shares> {
        let rows = groups.numbers.iter().map(|&group| group as usize).enumerate();
        if let Function::Min | Function::Max = self.function {
            let values = &crate::columnar::plain_column(values)?;
            let order = SortOptions { descending: self.function == Function::Max, nulls_first: false };
            let compare = arrow_ord::ord::make_comparator(values, values, order).encoding()?;
            let mut best = groups.firsts.clone();
            for (row, group) in rows {
                if compare(row, best[group] as usize).is_lt() {
                    best[group] = row as u32;
                }
            }
            let best = arrow_select::take::take(values, &UInt32Array::from(best), None).encoding()?;
            return self.converter.convert_columns(&[best]).map(Shares::Extremes).encoding();
        } else if self.function == Function::Distinct {
            return Ok(Shares::None);
        }
        let mut sums = vec![ExactSum::default(); groups.count()];
        let nulls = values.nulls();
        let rows = rows.filter(|(row, _)| nulls.is_none_or(|nulls| nulls.is_valid(*row)));
        match Values::of(values) {
            Some(Values::Floats(values)) => rows.for_each(|(row, group)| sums[group].add_double(values.value(row))),
            Some(Values::Ints(values, _)) => {
                rows.for_each(|(row, group)| sums[group].add_integer(values.value(row).into()))
            }
            Some(Values::Wide(values)) => rows.for_each(|(row, group)| sums[group].add_integer(values.value(row))),
            _ => unreachable!("a sum was bound to a column of numbers"),
        }
        Ok(Shares::Sums(sums))
    }

    pub fn merge(&self, running: &mut Running, payload: &mut Payload) -> Result<()> {
        match self.function {
            Function::Distinct => {}
            Function::Sum | Function::Mean => running.sum.merge(payload)?,
            Function::Min | Function::Max => {
                let length = u32::from_le_bytes(payload.array()?);
                let value = payload.bytes(length as usize)?;
                if running.extreme.is_empty() || *value < *running.extreme {
                    value.clone_into(&mut running.extreme);
                }
            }
        }
        Ok(())
    }

    /// Ends a group, and returns about how many bytes it adds to the batch.
    pub fn close(&self, running: &mut Running, is_kept: bool) -> usize {
        let distinct = std::mem::take(&mut running.distinct);
        let mut sum = std::mem::take(&mut running.sum);
        let terms = Some(sum.terms).filter(|&terms| terms > 0);
        match self.function {
            _ if !is_kept => {}
            Function::Distinct => running.integers.push(Some(distinct.into())),
            Function::Sum if self.input.is_floating() => running.doubles.push(terms.map(|_| sum.quotient(1))),
            // What does not fit 128 bits fits no column either.
            Function::Sum => running.integers.push(terms.map(|_| sum.integer().unwrap_or(i128::MAX))),
            Function::Mean => running.doubles.push(terms.map(|terms| self.mean(&mut sum, terms))),
            Function::Min | Function::Max => running.extremes.append_value(&running.extreme),
        }
        running.extreme.drain(..).len() + size_of::<Option<i128>>()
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
    pub fn column(&self, running: &mut Running) -> Result<ArrayRef> {
        let integers = std::mem::take(&mut running.integers).into_iter();
        let column: Option<ArrayRef> = match (self.function, self.scale()) {
            (Function::Min | Function::Max, _) => columns_of(&self.converter, &mut running.extremes)?.pop(),
            (Function::Sum, Some(scale)) => {
                let sums =
                    Decimal128Array::from_iter(integers).with_precision_and_scale(DECIMAL_DIGITS, scale).encoding()?;
                sums.validate_decimal_precision(DECIMAL_DIGITS).is_ok().then(|| Arc::new(sums) as _)
            }
            (Function::Sum, _) if self.input == DataType::UInt64 => {
                narrowed(integers).map(|sums| Arc::new(UInt64Array::from(sums)) as _)
            }
            (function, _) if function == Function::Mean || (function == Function::Sum && self.input.is_floating()) => {
                Some(Arc::new(Float64Array::from(std::mem::take(&mut running.doubles))))
            }
            _ => narrowed(integers).map(|sums| Arc::new(Int64Array::from(sums)) as _),
        };
        column.ok_or_else(|| {
            let remedy = "ask for the mean, make the groups smaller with ‹by›, or build the column as a float";
            Error::Encoding(format!("{} overflows its integers; {remedy}", quoted(&self.name)).into())
        })
    }
}

fn narrowed<T: TryFrom<i128>>(integers: impl Iterator<Item = Option<i128>>) -> Option<Vec<Option<T>>> {
    integers.map(|integer| integer.map(T::try_from).transpose().ok()).collect()
}

impl Shares {
    pub fn write(&mut self, group: usize, payload: &mut BinaryBuilder) {
        match self {
            Self::None => {}
            Self::Sums(sums) => sums[group].write(payload),
            Self::Extremes(values) => {
                put(payload, &(values.row(group).data().len() as u32).to_le_bytes());
                put(payload, values.row(group).data());
            }
        }
    }
}
