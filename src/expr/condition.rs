//! A condition on one column, as ranges of values: tested on rows, and on statistics to skip them.

use std::fmt::Display;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StringArray, new_empty_array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::grammar::{Clause, Operator};
use crate::columnar::ranges::ColumnRange;
use crate::columnar::{self, DateTime, Scalar, Values};
use crate::error::{ErrorKind, Result};
use crate::words::quoted;

type Interval<T> = (Bound<T>, Bound<T>);

#[derive(Clone)]
pub struct Condition {
    /// The column's exact name.
    pub column: String,
    data_type: DataType,
    test: Test,
}

#[derive(Clone)]
enum Test {
    Null(bool),
    /// Rising and apart. Null and NaN lie in none.
    Within(Vec<Interval<Scalar>>),
}

impl Condition {
    /// Reads the clause's values as `data_type`. Errors name `file`.
    pub fn new(clause: &Clause, column: &str, data_type: &DataType, file: &dyn Display) -> Result<Self> {
        let column = column.to_owned();
        if let Operator::IsNull | Operator::IsNotNull = clause.operator {
            return Ok(Self {
                column,
                data_type: data_type.clone(),
                test: Test::Null(clause.operator == Operator::IsNull),
            });
        }
        if Values::of(&new_empty_array(data_type)).is_none() {
            let problem = format!("column {} is {data_type}, which cannot be compared", quoted(&column));
            let remedy = "only \"is null\" and \"is not null\" work on it";
            return Err(ErrorKind::TypeMismatch.in_file(file, problem, remedy));
        }
        let read = |text: &String| {
            let (kind, example) = describe(data_type);
            if let [Some(one), Some(other)] = DateTime::readings(text.trim().as_bytes())
                && one != other
                && columnar::is_time(data_type)
            {
                let days = [one, other].map(|read| {
                    chrono::NaiveDate::from_epoch_days(read.nanos.div_euclid(DateTime::NANOS_PER_DAY) as i32)
                });
                let [one, other] = days.map(Option::unwrap_or_default);
                let problem = format!("{} could be day-first or month-first", quoted(text));
                return Err(ErrorKind::TypeMismatch.in_file(
                    file,
                    problem,
                    format!("write its date as {one} or as {other}"),
                ));
            }
            let problem = || format!("{} does not fit column {}, which holds {kind}", quoted(text), quoted(&column));
            let remedy = || format!("give a value such as {example}");
            meaning(text, data_type).ok_or_else(|| ErrorKind::TypeMismatch.in_file(file, problem(), remedy()))
        };
        let mut values = clause.values.iter().map(read).collect::<Result<Vec<_>>>()?;
        values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        values.dedup_by(|[low, high], [_, held]| {
            let overlaps = *low <= *held;
            if overlaps && *high > *held {
                *held = high.clone();
            }
            overlaps
        });
        let [low, high] = values[0].clone();
        let intervals = match clause.operator {
            Operator::Below => vec![(Unbounded, Excluded(low))],
            Operator::AtMost => vec![(Unbounded, Included(high))],
            Operator::Above => vec![(Excluded(high), Unbounded)],
            Operator::AtLeast => vec![(Included(low), Unbounded)],
            Operator::In => values.into_iter().map(|[low, high]| (Included(low), Included(high))).collect(),
            _ => {
                let starts = [Unbounded].into_iter().chain(values.iter().map(|[_, high]| Excluded(high.clone())));
                starts.zip(values.iter().map(|[low, _]| Excluded(low.clone())).chain([Unbounded])).collect()
            }
        };
        Ok(Self { column, data_type: data_type.clone(), test: Test::Within(intervals) })
    }

    /// The type that a column of text would need to compare as its user expects. One stray word makes a column text.
    pub fn meant_type(clause: &Clause, data_type: &DataType) -> Option<&'static str> {
        let is_ordered = !matches!(clause.operator, Operator::In | Operator::NotIn) && data_type.is_string();
        let value = clause.values.first().filter(|_| is_ordered)?;
        match DateTime::readings(value.as_bytes()) {
            [one, other] if one != other => Some("timestamp:FORMAT"),
            [Some(_), _] => Some("timestamptz"),
            _ => value.parse::<f64>().is_ok_and(f64::is_finite).then_some("float"),
        }
    }

    pub fn warning(clause: &Clause, data_type: &DataType) -> Option<String> {
        let column = &clause.column;
        let meant = Self::meant_type(clause, data_type)?;
        Some(format!(
            "column {} is text, so it is compared with {} letter by letter, as in \"9\" > \"10\"; \
             to compare values, give ‹types={column}={meant}› where the files are read (for a store, to its first build)",
            quoted(column),
            quoted(&clause.values[0])
        ))
    }

    /// Whether any row with values in this range could meet it. An unknown range could.
    pub fn may_hold(&self, range: Option<&ColumnRange>) -> bool {
        // Rows that were written before their column took its type have a range in the older one.
        let is_own_type = |[low, _]: &[Scalar; 2]| match low {
            Scalar::Int(_) => !self.data_type.is_string() && !self.data_type.is_floating(),
            Scalar::Float(_) => self.data_type.is_floating(),
            Scalar::Text(_) => self.data_type.is_string(),
        };
        range.filter(|range| range.values.iter().all(is_own_type)).is_none_or(|range| {
            match (&self.test, &range.values) {
                (Test::Null(true), _) => range.has_nulls,
                (_, None) => false,
                (Test::Null(false), Some(_)) => true,
                (Test::Within(intervals), Some([low, high])) => meets(intervals, low, high),
            }
        })
    }

    pub fn holds(&self, column: &ArrayRef) -> BooleanBuffer {
        let rows = column.len();
        let valid = column.logical_nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| nulls.into_inner());
        let intervals = match &self.test {
            Test::Null(true) => return !&valid,
            Test::Null(false) => return valid,
            Test::Within(intervals) => intervals,
        };
        fn each<'a, T: PartialOrd>(
            intervals: &'a [Interval<Scalar>],
            unwrap: fn(&'a Scalar) -> Option<T>,
            rows: usize,
            value: impl Fn(usize) -> T,
        ) -> BooleanBuffer {
            let bound = |bound: &'a Bound<Scalar>| {
                bound.as_ref().map(|scalar| unwrap(scalar).expect("values were read as the column's type"))
            };
            let intervals: Vec<_> = intervals.iter().map(|(low, high)| (bound(low), bound(high))).collect();
            BooleanBuffer::collect_bool(rows, |row| meets(&intervals, &value(row), &value(row)))
        }
        let int = |scalar: &Scalar| if let Scalar::Int(value) = scalar { Some(*value) } else { None };
        let float = |scalar: &Scalar| if let Scalar::Float(value) = scalar { Some(*value) } else { None };
        fn text(scalar: &Scalar) -> Option<&str> {
            if let Scalar::Text(value) = scalar { Some(value) } else { None }
        }
        let within = match Values::of(column) {
            Some(Values::Ints(ints, factor)) => each(intervals, int, rows, |row| i128::from(ints.value(row)) * factor),
            Some(Values::Wide(values)) => each(intervals, int, rows, |row| values.value(row)),
            Some(Values::Floats(values)) => each(intervals, float, rows, |row| values.value(row)),
            Some(Values::Texts(values)) => each(intervals, text, rows, |row| values.value(row)),
            None => BooleanBuffer::new_unset(rows),
        };
        &within & &valid
    }

    /// The rows that meet every condition; `None` if there are no conditions.
    pub fn all_hold(conditions: &[Self], rows: &RecordBatch) -> Option<BooleanArray> {
        let holds = |condition: &Self| {
            condition.holds(rows.column_by_name(&condition.column).expect("a scan reads its conditions' columns"))
        };
        conditions.iter().map(holds).reduce(|all, more| &all & &more).map(|all| BooleanArray::new(all, None))
    }
}

/// Whether any interval has a value from `low` to `high`.
#[inline]
fn meets<T: PartialOrd>(intervals: &[Interval<T>], low: &T, high: &T) -> bool {
    let reaches = |end: &Bound<T>| match end {
        Included(end) => end >= low,
        Excluded(end) => end > low,
        Unbounded => true,
    };
    intervals.get(intervals.partition_point(|(_, end)| !reaches(end))).is_some_and(|(start, _)| match start {
        Included(start) => start <= high,
        Excluded(start) => start < high,
        Unbounded => true,
    })
}

/// The least and the greatest value that the text stands for. They differ only for a bare date.
fn meaning(text: &str, data_type: &DataType) -> Option<[Scalar; 2]> {
    let places = text.split_once('.').map_or(0, |(_, places)| places.trim_end_matches('0').len());
    let cells: ArrayRef = Arc::new(StringArray::from(vec![text.trim()]));
    let value = match *data_type {
        DataType::Date32 | DataType::Timestamp(..) => {
            let datetime = DateTime::parse_spelled(text.trim().as_bytes(), None)
                .filter(|datetime| !datetime.has_time || *data_type != DataType::Date32)?;
            let length = if datetime.has_time { 1 } else { DateTime::NANOS_PER_DAY };
            return Some([datetime.nanos, datetime.nanos + length - 1].map(Scalar::Int));
        }
        DataType::Time32(_) | DataType::Time64(_) => {
            let whole = |text: &str| DateTime::parse_time(text.trim().as_bytes());
            Scalar::Int(whole(text).or_else(|| whole(&format!("{text}:00")))?.into())
        }
        ref string if string.is_string() => Scalar::Text(text.into()),
        // The cast would round what is too fine for the column.
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale)
            if places > scale.max(0) as usize =>
        {
            return None;
        }
        _ => Values::of(&columnar::convert(&cells, data_type).ok()?)?.get(0)?,
    };
    Some([value.clone(), value])
}

fn describe(data_type: &DataType) -> (String, &'static str) {
    match data_type {
        DataType::Date32 => ("dates".into(), "2021-03-31"),
        DataType::Timestamp(..) => ("times".into(), "2021-03-31 or 2021-03-31T18:30:00-05:00"),
        DataType::Time32(_) | DataType::Time64(_) => ("times of day".into(), "18:30:00"),
        DataType::Boolean => ("booleans".into(), "true"),
        integer if integer.is_integer() => (format!("integers ({integer})"), "3"),
        other => (format!("numbers ({other})"), "3.5"),
    }
}
