//! A value that a user typed, read as a column's type.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, TimestampMicrosecondArray};
use arrow_schema::{DataType, TimeUnit};

use crate::arrays::{self, Scalar, Values};
use crate::time::{self, DateTime, Zone};
use crate::words::quoted;

/// Why a value will not do, and the remedy.
pub type Misfit = [String; 2];

/// The least and the greatest value that the text stands for. They differ only for a bare date.
pub fn meaning(text: &str, column: &str, data_type: &DataType, zone: Option<Zone>) -> Result<[Scalar; 2], Misfit> {
    let misfit = || {
        let (kind, example) = describe(data_type);
        let problem = format!("{} does not fit column {}, which holds {kind}", quoted(text), quoted(column));
        [problem, format!("give a value such as {example}")]
    };
    if !arrays::is_time(data_type) {
        return plain_value(text, data_type).map(|value| [value.clone(), value]).ok_or_else(misfit);
    }
    let trimmed = text.trim().as_bytes();
    if let [Some(one), Some(other)] = DateTime::readings(trimmed)
        && one != other
    {
        let day = |read: DateTime| {
            chrono::NaiveDate::from_epoch_days((read.nanos.div_euclid(DateTime::NANOS_PER_DAY)) as i32)
        };
        let [one, other] = [one, other].map(|read| day(read).unwrap_or_default());
        let problem = format!("{} could be day-first or month-first", quoted(text));
        return Err([problem, format!("write its date as {one} or as {other}")]);
    }
    let is_date = *data_type == DataType::Date32;
    let read =
        DateTime::parse_formatted(trimmed, None).filter(|read| !(read.has_time && is_date)).ok_or_else(misfit)?;
    let zone = zone.filter(|_| !is_date && !read.has_offset);
    if !read.has_time {
        // Where the clocks change at midnight, a day starts with the first time that it has.
        let start = |clock| zone.map_or(Some(clock), |zone| zone.instant(clock, &mut Default::default()));
        let [start, end] =
            [read.nanos, read.nanos + DateTime::NANOS_PER_DAY].map(|clock| start(clock).ok_or_else(misfit));
        return Ok([start?, end? - 1].map(Scalar::Int));
    }
    let instant = zone.map_or(Ok(read.nanos), |zone| zone.only_instant(read.nanos));
    let instant = instant.map_err(|[problem, remedy]| [format!("{} {problem}", quoted(text)), remedy])?;
    Ok([instant; 2].map(Scalar::Int))
}

/// A time that is typed in quotes in some arithmetic, as a column of one row. A bare date is its start.
pub fn time_value(text: &str, zone: Option<Zone>) -> Option<ArrayRef> {
    let data_type = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let [Scalar::Int(nanos), _] = meaning(text, "", &data_type, zone).ok()? else { return None };
    let micros = nanos.div_euclid(time::nanos_per(TimeUnit::Microsecond).into()).try_into().ok()?;
    Some(Arc::new(TimestampMicrosecondArray::from(vec![Some(micros)]).with_data_type(data_type)))
}

fn plain_value(text: &str, data_type: &DataType) -> Option<Scalar> {
    let places = text.split_once('.').map_or(0, |(_, places)| places.trim_end_matches('0').len());
    // pandas writes integers so, if there is a null among them.
    let whole = text.trim().strip_suffix(".0").filter(|_| data_type.is_integer()).unwrap_or(text.trim());
    match (data_type, whole.parse::<i64>()) {
        (string, _) if string.is_string() => Some(Scalar::Text(text.into())),
        // A list may have a million ids, and a cast for each would take seconds.
        (DataType::Int64, Ok(integer)) => Some(Scalar::Int(integer.into())),
        (DataType::Time32(_) | DataType::Time64(_), _) => {
            let whole = |text: &str| DateTime::parse_time(text.trim().as_bytes());
            Some(Scalar::Int(whole(text).or_else(|| whole(&format!("{text}:00")))?.into()))
        }
        // The cast would round what is too fine for the column.
        (DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale), _)
            if places > *scale.max(&0) as usize =>
        {
            None
        }
        _ => {
            let cells: ArrayRef = Arc::new(StringArray::from(vec![whole]));
            Values::of(&arrays::convert(&cells, data_type).ok()?)?.get(0)
        }
    }
}

fn describe(data_type: &DataType) -> (String, &'static str) {
    match data_type {
        DataType::Date32 => ("dates".into(), "2021-03-31"),
        DataType::Timestamp(..) => ("times".into(), "2021-03-31 or 2021-03-31T18:30:00-05:00"),
        DataType::Time32(_) | DataType::Time64(_) => ("times of day".into(), "18:30:00"),
        DataType::Boolean => ("booleans".into(), "true"),
        integer if integer.is_integer() => (format!("integers ({integer})"), "3"),
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
            (format!("decimals of {scale} places"), "3, with no more places than that")
        }
        other => (format!("numbers ({other})"), "3.5"),
    }
}
