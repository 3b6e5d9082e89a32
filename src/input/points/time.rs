//! The column that the user has named as the time, or the two that it is the sum of.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;

use super::ReadOptions;
use super::raw::RawBatch;
use crate::arrays::{self, free_name, is_time};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::input::cells::{ColumnType, Evidence, epoch_unit, is_missing, parse_coordinate};
use crate::input::{find_column, require_column};
use crate::storage::Location;
use crate::time::{DateTime, DayOrder};
use crate::words::quoted;

const COMPACT: [&str; 4] =
    ["date:%Y%m%d", "timestamp:%Y%m%d%H%M%S", "timestamp:%Y%m%dT%H%M%S", "timestamp:%Y%m%dT%H%M%SZ"];

pub struct TimeSource {
    pub name: String,
    /// The columns of the date and of the clock, if the time is added as their sum.
    pub parts: Option<[String; 2]>,
}

impl TimeSource {
    pub fn find(names: &[&String], sample: &RawBatch, options: &ReadOptions, file: &Location) -> Result<Option<Self>> {
        let Some(wanted) = &options.time else { return Ok(None) };
        let require = |wanted| require_column(names, wanted, "‹time›", file).map(|place| names[place].clone());
        if let Some((date, clock)) = wanted.split_once('+').filter(|_| find_column(names, wanted).is_none()) {
            let name = free_name("time", "point_", names.iter().copied());
            return Ok(Some(Self { name, parts: Some([require(date)?, require(clock)?]) }));
        }
        let name = require(wanted)?;
        let values = sample.index_of(&name).map(|place| &sample.columns[place].values);
        let is_usable = |values: &ArrayRef| match as_text(values) {
            _ if is_time(values.data_type()) || values.null_count() == values.len() => true,
            Ok(cells) => cells.iter().flatten().any(|cell| Evidence::of(cell.as_bytes(), b'.').is_dated()),
            Err(_) => false,
        };
        let problem = format!("column {} holds no dates or times as it is", quoted(&name));
        match (options.type_of(&name), values) {
            (Some(given), _) if !is_time(&given.data_type(false)) => {
                Err(ErrorKind::TypeMismatch.in_file(file, problem, "give it a type of time, or choose another ‹time›"))
            }
            (None, Some(values)) if !is_usable(values) => {
                let setting = format_hint(&name, values).unwrap_or_else(|| format!("‹types={name}=timestamp:FORMAT›"));
                Err(ErrorKind::TypeMismatch.in_file(file, problem, format!("say how it is spelled, with {setting}")))
            }
            _ => Ok(Some(Self { name, parts: None })),
        }
    }

    pub fn is_from(&self, column: &str) -> bool {
        self.name == column || self.parts.iter().flatten().any(|part| part == column)
    }
}

fn as_text(values: &ArrayRef) -> Result<StringArray> {
    Ok(arrays::convert(values, &DataType::Utf8).encoding()?.as_string().clone())
}

/// The type that would make times of values that look like counts since 1970, or like dates that cannot be sure.
pub fn format_hint(column: &str, values: &ArrayRef) -> Option<String> {
    let cells = (values.data_type().is_numeric() || values.data_type().is_string()).then(|| as_text(values).ok())??;
    let mut cells = cells.iter().flatten().take(10);
    if let Some(unit) = epoch_unit(cells.clone()) {
        return Some(format!("‹types={column}={}›", ColumnType::Epoch(unit)));
    }
    // From 1995 to 2050.
    let is_serial =
        |cell: &str| parse_coordinate(cell.as_bytes()).is_some_and(|days| (34_700.0..54_800.0).contains(&days));
    if cells.clone().next().is_some() && cells.clone().all(is_serial) {
        return Some(format!("‹types={column}={}›", ColumnType::SpreadsheetDays));
    }
    let first = cells.find(|cell| !is_missing(cell.as_bytes()))?.trim();
    let fits = |name: &String| {
        let mut misfits = Vec::new();
        let parse = |own: ColumnType| own.parse(&StringArray::from(vec![first]), b'.', None, &mut misfits);
        name.parse().map(parse).is_ok() && misfits.is_empty()
    };
    let is_recent = first.starts_with("19") || first.starts_with("20");
    let numbers: Vec<_> = first.split(' ').next()?.split(['/', '.', '-']).collect();
    let kind = if first.contains([':', ' ']) { "timestamp" } else { "date" };
    let candidates: Vec<String> = match numbers[..] {
        [whole] if is_recent && whole.len() >= 8 => COMPACT.map(String::from).into(),
        [first_number, _, year] if first_number.len() <= 2 && year.len() == 2 => {
            DayOrder::BOTH.map(|order| format!("{kind}:{}", order.format_like(first).replace("%Y", "%y"))).into()
        }
        _ => return None,
    };
    let settings: Vec<_> =
        candidates.iter().filter(|name| fits(name)).map(|name| format!("‹types={column}={name}›")).collect();
    (!settings.is_empty()).then(|| settings.join(" or "))
}

/// Each date and its clock as one text. Unless they are to stay `as_written`, `1540` and `154000` become `15:40`.
pub fn joined(dates: &ArrayRef, clocks: &ArrayRef, as_written: bool) -> Result<StringArray> {
    let join = |(date, clock): (Option<&str>, Option<&str>)| {
        let [date, clock] = [date, clock].map(|cell| cell.map(str::trim).filter(|cell| !is_missing(cell.as_bytes())));
        let (date, clock) = date.zip(clock)?;
        // Tables that have no dates write them as midnights.
        let is_midnight = |read: &DateTime| !read.has_offset && read.nanos % DateTime::NANOS_PER_DAY == 0;
        let day = date
            .split_once(':')
            .filter(|_| !as_written && DateTime::readings(date.as_bytes()).iter().flatten().any(is_midnight));
        let date =
            day.map_or(date, |(day, _)| day.trim_end_matches(char::is_numeric).trim_end_matches([' ', 'T', ',']));
        Some(match clock.len() {
            4 | 6 if !as_written && clock.bytes().all(|byte| byte.is_ascii_digit()) => {
                format!("{date} {}:{}:{:0>2}", &clock[..2], &clock[2..4], &clock[4..])
            }
            _ => [date, " ", clock].concat(),
        })
    };
    Ok(as_text(dates)?.iter().zip(&as_text(clocks)?).map(join).collect())
}
