//! Turns a column of text into the type that was chosen for it.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, StringArray, new_null_array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, TimeUnit};

use super::{DateTime, is_missing};
use crate::columnar;
use crate::error::Error;
use crate::geometry::Isa;
use crate::words::{listed, quoted};

/// A type that a column can be told to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ColumnType {
    /// Text, exactly as written.
    Text,
    /// A 64-bit integer.
    Integer,
    /// A double.
    Float,
    /// `true` or `false`.
    Boolean,
    /// An ISO date.
    Date,
    /// An ISO date and time with no offset, to the microsecond.
    Timestamp,
    /// An ISO date and time, in UTC unless it has an offset, to the microsecond.
    TimestampUtc,
}

/// Each type's own name, and then what other tools call it.
const NAMES: [(ColumnType, &[&str]); 7] = [
    (ColumnType::Text, &["text", "string", "str", "varchar", "utf8"]),
    (ColumnType::Integer, &["integer", "int", "int64", "bigint"]),
    (ColumnType::Float, &["float", "double", "float64", "number"]),
    (ColumnType::Boolean, &["boolean", "bool"]),
    (ColumnType::Date, &["date"]),
    (ColumnType::Timestamp, &["timestamp", "datetime"]),
    (ColumnType::TimestampUtc, &["timestamptz"]),
];

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let known = NAMES.iter().find(|(_, names)| names.contains(&name.trim().to_lowercase().as_str()));
        let unknown = || Error::usage(format!("the types are {}", listed(NAMES.map(|(_, names)| names[0]))));
        known.map(|&(column_type, _)| column_type).ok_or_else(unknown)
    }
}

impl ColumnType {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Text => DataType::Utf8,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampUtc => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        }
    }

    /// Whether [`parse_column`] would take the cell, and could not mistake it.
    pub(crate) fn accepts(self, cell: &[u8], decimal_mark: u8) -> bool {
        let cell = cell.trim_ascii();
        let other_mark = if decimal_mark == b',' { b'.' } else { b',' };
        let may_group_thousands = matches!(cell, [.., mark, _, _, _] if *mark == other_mark);
        let parses = match self {
            Self::Text => true,
            Self::Integer => parse_integer(cell).is_some(),
            Self::Float => parse_double(cell).is_some() && !may_group_thousands,
            Self::Boolean => parse_bool(cell).is_some(),
            Self::Date => parse_date(cell).is_some(),
            Self::Timestamp | Self::TimestampUtc => parse_timestamp::<1000>(cell, self == Self::TimestampUtc).is_some(),
        };
        parses || is_missing(cell)
    }
}

/// A cell that says "no value" and is no value of the type becomes null. The error names the first other misfit.
pub fn parse_column(cells: &StringArray, to: &DataType) -> Result<ArrayRef, String> {
    use TimeUnit::{Microsecond, Nanosecond};
    match to {
        DataType::Int64 => each::<Int64Type>(cells, to, parse_integer),
        DataType::Float64 => doubles(cells),
        DataType::Date32 => each::<Date32Type>(cells, to, parse_date),
        DataType::Timestamp(Microsecond, zone) => {
            each::<TimestampMicrosecondType>(cells, to, |cell| parse_timestamp::<1000>(cell, zone.is_some()))
        }
        DataType::Timestamp(Nanosecond, zone) => {
            each::<TimestampNanosecondType>(cells, to, |cell| parse_timestamp::<1>(cell, zone.is_some()))
        }
        DataType::Time64(Microsecond) => {
            each::<Time64MicrosecondType>(cells, to, |cell| Some(DateTime::parse_time(cell)? / 1000))
        }
        DataType::Time64(Nanosecond) => each::<Time64NanosecondType>(cells, to, DateTime::parse_time),
        DataType::Boolean => Ok(Arc::new(
            cells.iter().map(|cell| parse_cell(cell, to, parse_bool)).collect::<Result<BooleanArray, _>>()?,
        )),
        _ if !to.is_string() && cells.iter().flatten().all(|cell| cell.trim_ascii().is_empty()) => {
            Ok(new_null_array(to, cells.len()))
        }
        _ => columnar::convert(&(Arc::new(cells.clone()) as ArrayRef), to).map_err(|error| error.to_string()),
    }
}

fn each<T: ArrowPrimitiveType>(
    cells: &StringArray,
    to: &DataType,
    parse: impl Fn(&[u8]) -> Option<T::Native>,
) -> Result<ArrayRef, String> {
    complete::<T>(vec![T::Native::default(); cells.len()], |_| true, cells, to, parse)
}

fn doubles(cells: &StringArray) -> Result<ArrayRef, String> {
    let places: Vec<_> = cells.value_offsets().array_windows().map(|&[start, end]| start as u32..end as u32).collect();
    let mut values = Vec::with_capacity(cells.len());
    Isa::best().short_decimals(cells.value_data(), &places, &mut values);
    complete::<Float64Type>(values, f64::is_nan, cells, &DataType::Float64, parse_double)
}

/// Parses the cells whose values are still lacking.
#[inline]
fn complete<T: ArrowPrimitiveType>(
    mut values: Vec<T::Native>,
    is_lacking: impl Fn(T::Native) -> bool,
    cells: &StringArray,
    to: &DataType,
    parse: impl Fn(&[u8]) -> Option<T::Native>,
) -> Result<ArrayRef, String> {
    let mut nulls = NullBufferBuilder::new_with_len(values.len());
    for (row, value) in values.iter_mut().enumerate() {
        if is_lacking(*value) || cells.is_null(row) {
            *value = parse_cell(cells.is_valid(row).then(|| cells.value(row)), to, &parse)?.unwrap_or_else(|| {
                nulls.set_bit(row, false);
                T::Native::default()
            });
        }
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(to.clone())))
}

#[inline]
fn parse_cell<T>(cell: Option<&str>, to: &DataType, parse: impl Fn(&[u8]) -> Option<T>) -> Result<Option<T>, String> {
    let Some(cell) = cell else { return Ok(None) };
    match parse(cell.as_bytes().trim_ascii()) {
        None if !is_missing(cell.as_bytes()) => Err(format!("{} is not of type {to}", quoted(cell))),
        value => Ok(value),
    }
}

#[inline]
fn parse_integer(cell: &[u8]) -> Option<i64> {
    let push = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    let short = (1..=18).contains(&cell.len()).then(|| cell.iter().try_fold(0, push));
    short.flatten().or_else(|| str::from_utf8(cell).ok()?.parse().ok())
}

/// Takes a decimal point or comma. Whether a comma may be one is for the caller to know.
#[inline]
pub(super) fn parse_double(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().or_else(|| {
        let mut pointed = cell.to_vec();
        pointed[memchr::memchr(b',', cell)?] = b'.';
        fast_float2::parse(pointed).ok()
    })
}

pub(super) fn parse_bool(cell: &[u8]) -> Option<bool> {
    match cell {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

fn parse_date(cell: &[u8]) -> Option<i32> {
    let date = DateTime::parse(cell).filter(|datetime| !datetime.has_time)?;
    Some((date.nanos / DateTime::NANOS_PER_DAY) as i32)
}

#[inline]
fn parse_timestamp<const NANOS_PER_TICK: i64>(cell: &[u8], zoned: bool) -> Option<i64> {
    let nanos = DateTime::parse(cell).filter(|datetime| zoned || !datetime.has_offset)?.nanos;
    // Dividing 128 bits is slow, and only distant dates need it.
    let ticks = i64::try_from(nanos)
        .map_or_else(|_| nanos / i128::from(NANOS_PER_TICK), |nanos| (nanos / NANOS_PER_TICK).into());
    i64::try_from(ticks).ok().filter(|_| ticks * i128::from(NANOS_PER_TICK) == nanos)
}
