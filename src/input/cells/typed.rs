//! Turns a column of text into the type that was chosen for it.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, StringArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, Field, TimeUnit};

use super::{DateTime, TimeReader, is_missing};
use crate::arrays;
use crate::geometry::Isa;
use crate::words::quoted;

/// A cell that says "no value" and is no value of the type becomes null. The error names the first other misfit.
pub fn parse_column(cells: &StringArray, to: &DataType) -> Result<ArrayRef, String> {
    parse_field(cells, &Field::new("", to.clone(), true))
}

/// As [`parse_column`], with times read as the field's metadata says.
pub fn parse_field(cells: &StringArray, field: &Field) -> Result<ArrayRef, String> {
    let mut misfits = Vec::new();
    let values = parse_cells(cells, field.data_type(), &mut TimeReader::of(field), &mut misfits)?;
    let problem = |&row: &usize| format!("{} is not of type {}", quoted(cells.value(row)), field.data_type());
    misfits.first().map(problem).map_or(Ok(values), Err)
}

/// As [`parse_column`], where misfits become null, and their rows are noted.
pub fn parse_cells(
    cells: &StringArray,
    to: &DataType,
    times: &mut TimeReader,
    misfits: &mut Vec<usize>,
) -> Result<ArrayRef, String> {
    use TimeUnit::{Microsecond, Nanosecond};
    let mut column = CellParser { cells, to, misfits };
    Ok(match to {
        DataType::Int64 => column.each::<Int64Type>(parse_integer),
        DataType::Float64 => column.doubles(),
        DataType::Date32 => column.each::<Date32Type>(|cell| times.days(cell)),
        DataType::Timestamp(Microsecond, zone) => {
            column.each::<TimestampMicrosecondType>(|cell| times.ticks::<1000>(cell, zone.is_some()))
        }
        DataType::Timestamp(Nanosecond, zone) => {
            let values = column.each::<TimestampNanosecondType>(|cell| times.ticks::<1>(cell, zone.is_some()));
            misfits.retain(|&row| !times.is_zero_time(cells.value(row)));
            values
        }
        DataType::Time64(Microsecond) => {
            column.each::<Time64MicrosecondType>(|cell| Some(DateTime::parse_time(cell)? / 1000))
        }
        DataType::Time64(Nanosecond) => column.each::<Time64NanosecondType>(DateTime::parse_time),
        DataType::Boolean => {
            Arc::new((0..cells.len()).map(|row| column.cell(row, parse_bool)).collect::<BooleanArray>())
        }
        _ => {
            let is_text = arrays::plain_field(&Field::new("", to.clone(), true)).data_type().is_string();
            let value = |cell: &&str| !is_missing(cell.as_bytes());
            let cells = if is_text { cells.clone() } else { cells.iter().map(|cell| cell.filter(value)).collect() };
            arrays::convert(&(Arc::new(cells) as ArrayRef), to).map_err(|error| error.to_string())?
        }
    })
}

struct CellParser<'a> {
    cells: &'a StringArray,
    to: &'a DataType,
    misfits: &'a mut Vec<usize>,
}

impl CellParser<'_> {
    fn each<T: ArrowPrimitiveType>(&mut self, parse: impl FnMut(&[u8]) -> Option<T::Native>) -> ArrayRef {
        self.complete::<T>(vec![T::Native::default(); self.cells.len()], |_| true, parse)
    }

    fn doubles(&mut self) -> ArrayRef {
        let offsets = self.cells.value_offsets();
        let places: Vec<_> = offsets.array_windows().map(|&[start, end]| start as u32..end as u32).collect();
        let mut values = Vec::with_capacity(places.len());
        Isa::best().short_decimals(self.cells.value_data(), &places, &mut values);
        self.complete::<Float64Type>(values, f64::is_nan, parse_double)
    }

    /// Parses the cells whose values are still lacking.
    #[inline]
    fn complete<T: ArrowPrimitiveType>(
        &mut self,
        mut values: Vec<T::Native>,
        is_lacking: impl Fn(T::Native) -> bool,
        mut parse: impl FnMut(&[u8]) -> Option<T::Native>,
    ) -> ArrayRef {
        let mut nulls = NullBufferBuilder::new_with_len(values.len());
        for (row, value) in values.iter_mut().enumerate() {
            if is_lacking(*value) || self.cells.is_null(row) {
                *value = self.cell(row, &mut parse).unwrap_or_else(|| {
                    nulls.set_bit(row, false);
                    T::Native::default()
                });
            }
        }
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(self.to.clone()))
    }

    #[inline]
    fn cell<T>(&mut self, row: usize, parse: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let cell = self.cells.is_valid(row).then(|| self.cells.value(row).as_bytes())?;
        let value = parse(cell.trim_ascii());
        if value.is_none() && !is_missing(cell) {
            self.misfits.push(row);
        }
        value
    }
}

#[inline]
pub(super) fn parse_integer(cell: &[u8]) -> Option<i64> {
    let push = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    let short = (1..=18).contains(&cell.len()).then(|| cell.iter().try_fold(0, push));
    short.flatten().or_else(|| str::from_utf8(cell).ok()?.parse().ok())
}

/// Takes a decimal point or comma. Whether a comma may be one is for the caller to know.
#[inline]
pub(super) fn parse_double(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().or_else(|| {
        let mut pointed = ungrouped_decimal(cell).unwrap_or_else(|| cell.to_vec());
        if let Some(comma) = memchr::memchr(b',', &pointed) {
            pointed[comma] = b'.';
        }
        fast_float2::parse(pointed).ok()
    })
}

/// A whole number without the marks between its thousands, such as `1,200` or `1 200`, if it has any.
pub fn ungrouped(whole: &str, decimal_mark: u8) -> Option<String> {
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_mark = |mark: &char| ",.' \u{a0}\u{202f}’".contains(*mark) && *mark != char::from(decimal_mark);
    let mark = digits.chars().find(|letter| !letter.is_ascii_digit()).filter(is_mark)?;
    let fits = |(place, group): (usize, &str)| {
        let has_length = if place == 0 { (1..=3).contains(&group.len()) } else { group.len() == 3 };
        has_length && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    (digits.split(mark).enumerate().all(fits) && !digits.starts_with('0')).then(|| whole.replace(mark, ""))
}

/// As [`ungrouped`] for a number with a fraction, which shows by itself which mark is which.
pub(super) fn ungrouped_decimal(cell: &[u8]) -> Option<Vec<u8>> {
    let (whole, fraction) = cell.split_at(cell.iter().rposition(|byte| b".,".contains(byte))?);
    Some([ungrouped(str::from_utf8(whole).ok()?, fraction[0])?.as_bytes(), fraction].concat())
}

pub(super) fn parse_bool(cell: &[u8]) -> Option<bool> {
    match cell {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}
