//! What rows are sorted and grouped by.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type, Int32Type};
use arrow_array::{ArrayRef, Date32Array, RecordBatch, StringArray};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, SortOptions};
use chrono::{Datelike, NaiveDate};

use super::{Binder, Column};
use crate::columnar::{self, DateTime, Values};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::words::quoted;

pub struct SortKey {
    pub column: Column,
    pub descending: bool,
}

pub struct GroupKey {
    pub name: String,
    column: Column,
    period: Option<Period>,
}

#[derive(Clone, Copy, PartialEq)]
enum Period {
    Year,
    Month,
    Day,
}

/// `month(time)` as its period and its column.
fn split_period(text: &str) -> Option<(Period, &str)> {
    let (function, column) = text.trim().strip_suffix(')')?.split_once('(')?;
    let periods = [("year", Period::Year), ("month", Period::Month), ("day", Period::Day)];
    let (_, period) = periods.iter().find(|(name, _)| function.trim().eq_ignore_ascii_case(name))?;
    Some((*period, column.trim().trim_matches('"')))
}

/// A column's name, and whether `desc` follows it.
fn split_direction(text: &str) -> (&str, bool) {
    match text.trim().rsplit_once([' ', ':']) {
        Some((name, word)) if word.eq_ignore_ascii_case("desc") => (name.trim(), true),
        Some((name, word)) if word.eq_ignore_ascii_case("asc") => (name.trim(), false),
        _ => (text, false),
    }
}

/// The columns that a key could mean, before any schema is known.
pub fn possible_names(key: &str) -> [&str; 3] {
    [key, split_direction(key).0, split_period(key).map_or(key, |(_, column)| column)]
}

/// Bytes that sort as the rows of these columns do, with nulls last as in SQL.
pub fn row_converter<'a>(columns: impl Iterator<Item = (&'a ArrayRef, bool)>) -> Result<RowConverter> {
    let field = |(column, descending): (&ArrayRef, bool)| {
        SortField::new_with_options(column.data_type().clone(), SortOptions { descending, nulls_first: false })
    };
    RowConverter::new(columns.map(field).collect()).encoding()
}

impl Binder {
    /// A column, perhaps followed by `desc`.
    pub fn sort_key(&mut self, text: &str) -> Result<SortKey> {
        let (name, descending) = if self.has_exactly(text) { (text, false) } else { split_direction(text) };
        Ok(SortKey { column: self.column(name, "‹order_by›")?, descending })
    }

    /// A column, or a period of one. `None` for an attribute, which follows from the area.
    pub fn group_key(&mut self, text: &str) -> Result<Option<GroupKey>> {
        let Some((period, name)) = split_period(text).filter(|_| !self.has_exactly(text)) else {
            let column = Some(self.column(text, "‹by›")?).filter(|column| !column.is_attribute());
            return Ok(column.map(|column| GroupKey { name: column.field.name().clone(), column, period: None }));
        };
        let column = self.column(name, "‹by›")?;
        let field = columnar::plain_field(&column.field);
        if !matches!(field.data_type(), DataType::Date32 | DataType::Timestamp(..)) {
            let name = quoted(field.name());
            let problem = format!("‹by={text}› needs dates or times, but column {name} is {}", field.data_type());
            let remedy = "only ISO dates and times, such as 2021-03-31T18:30:00Z, are read as such";
            return Err(ErrorKind::TypeMismatch.in_file(&self.subject, problem, remedy));
        }
        Ok(Some(GroupKey { name: text.trim().to_owned(), column, period: Some(period) }))
    }
}

impl GroupKey {
    pub fn area() -> Self {
        Self { name: String::new(), column: Column::area(), period: None }
    }

    /// Values that are equal within a group. A period is its first day, in UTC.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let column = self.column.evaluate(batch)?;
        // The two zeros are one group, though their bytes differ.
        if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
            return Ok(Arc::new(doubles.unary::<_, Float64Type>(|value| value + 0.0)));
        } else if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
            return Ok(Arc::new(floats.unary::<_, Float32Type>(|value| value + 0.0)));
        }
        let Some((period, Some(Values::Ints(times, factor)))) = self.period.map(|period| (period, Values::of(&column)))
        else {
            return Ok(column);
        };
        let ticks_per_day = (DateTime::NANOS_PER_DAY / factor) as i64;
        let first_day = |time: i64| {
            let day = NaiveDate::from_epoch_days(time.div_euclid(ticks_per_day).try_into().ok()?)?;
            let first = match period {
                Period::Year => day.with_ordinal(1)?,
                Period::Month => day.with_day(1)?,
                Period::Day => day,
            };
            Some(first.to_epoch_days())
        };
        Ok(Arc::new(times.unary_opt::<_, Date32Type>(first_day)))
    }

    /// Those values as a result shows them.
    pub fn labels(&self, keys: ArrayRef) -> ArrayRef {
        let days: Option<&Date32Array> = keys.as_primitive_opt();
        match (self.period, days) {
            (Some(Period::Year), Some(days)) => {
                Arc::new(days.unary_opt::<_, Int32Type>(|day| Some(NaiveDate::from_epoch_days(day)?.year())))
            }
            (Some(Period::Month), Some(days)) => {
                let month = |day: NaiveDate| format!("{:04}-{:02}", day.year(), day.month());
                Arc::new(days.iter().map(|day| NaiveDate::from_epoch_days(day?).map(month)).collect::<StringArray>())
            }
            _ => keys,
        }
    }
}
