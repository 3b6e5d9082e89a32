//! What a sample suggests to a user whose file cannot be read as it is, or could be read better.

use arrow_array::StringArray;
use arrow_array::cast::AsArray;

use super::position::{lat_lon_text, numbers};
use super::raw::{RawBatch, RawColumn};
use super::time::{TimeSource, format_hint};
use super::{PositionNeed, ReadOptions};
use crate::error::{Error, ErrorKind};
use crate::input::cells::{is_missing, parse_coordinate, ungrouped};
use crate::input::csv::Header;
use crate::roles::is_named_as_time;
use crate::storage::Location;
use crate::words::{listed, quoted};

const NOT_FOUND: &str = "no longitude and latitude found";

/// The places of the columns that look like longitude and latitude, and whether it is sure which is which.
fn degree_columns(sample: &RawBatch) -> Option<([usize; 2], bool)> {
    // Speeds and prices have fractions too, but rarely more than two places.
    columns_finer_than(100.0, sample).or_else(|| columns_finer_than(1.0, sample))
}

fn columns_finer_than(steps: f64, sample: &RawBatch) -> Option<([usize; 2], bool)> {
    let largest = |(place, column): (usize, &RawColumn)| {
        let (values, _) = numbers(&column.values, 0)
            .ok()
            .filter(|_| column.values.data_type().is_string() || column.values.data_type().is_floating())?;
        let is_fine = |value: &f64| (value * steps - (value * steps).round()).abs() > 1e-6;
        let largest = values.iter().flatten().fold(0.0, |largest, value| value.abs().max(largest));
        (2 * values.iter().flatten().filter(is_fine).count() > sample.rows && largest <= 360.0)
            .then_some((place, largest))
    };
    let found: Vec<_> = sample.columns.iter().enumerate().filter_map(largest).collect();
    let pairs = || found.array_windows().filter(|[first, second]| first.1.min(second.1) <= 90.0);
    let [first, second] = pairs().find(|[first, second]| first.0 + 1 == second.0).or(pairs().next())?;
    Some((if first.1 > 90.0 { [first.0, second.0] } else { [second.0, first.0] }, first.1.max(second.1) > 90.0))
}

/// Whether what was taken for the columns' names is a row of data.
pub fn lacks_header(sample: &RawBatch, options: &ReadOptions) -> bool {
    let is_number = |name: &&str| !is_missing(name.as_bytes()) && parse_coordinate(name.as_bytes()).is_some();
    // A table may well have a column for each year.
    let is_year = |name: &&str| {
        options.position_need == PositionNeed::Ignored
            && name.parse::<u32>().is_ok_and(|year| (1800..2200).contains(&year))
    };
    options.has_header() && sample.names().into_iter().filter(|name| is_number(name) && !is_year(name)).count() >= 2
}

/// Whether an error of reading says that nothing in the file so much as looks like a position.
pub fn shows_no_points(error: &Error) -> bool {
    matches!(error, Error::Input { problem, remedy, .. } if problem.starts_with(NOT_FOUND) && !remedy.contains("‹lon=") && !remedy.contains("‹point="))
}

pub fn no_position(sample: &RawBatch, header: Option<&Header>, options: &ReadOptions, file: &Location) -> Error {
    let names = sample.names();
    let has_no_header = lacks_header(sample, options);
    // What was taken for the header may be the only row.
    let first_row = has_no_header.then(|| RawBatch::of_row(&names)).filter(|_| sample.rows == 0);
    let name = |place: usize| if has_no_header { format!("column{}", place + 1) } else { names[place].to_owned() };
    let holds_lat_lon = |column: &&RawColumn| {
        let first = column.values.as_string_opt::<i32>().and_then(|cells| cells.iter().flatten().next());
        first.is_some_and(|cell| cell.contains('.') && lat_lon_text(cell).is_some())
    };
    let mut remedy = if let Some((pair, is_sure)) = degree_columns(first_row.as_ref().unwrap_or(sample)) {
        let [lon, lat] = pair.map(name);
        format!(
            "name those that look like degrees, with ‹lon={lon}› ‹lat={lat}›{}",
            if is_sure { "" } else { " or the other way round" }
        )
    } else if let Some(column) = sample.columns.iter().find(holds_lat_lon) {
        let name = column.field.name();
        let guess = format!("if {} holds \"latitude, longitude\", use ‹point={name}›", quoted(name));
        format!("{guess}; else name them with ‹lon› and ‹lat›")
    } else if names.len() == 1 {
        "name them with ‹lon› and ‹lat›, or ‹point›; if the fields were not told apart, give the ‹delimiter›, or ‹skip_lines›".into()
    } else {
        "name them with ‹lon› and ‹lat›, or ‹point›".to_owned()
    };
    if has_no_header {
        let titles = header.map_or(0, |header| header.data_line.saturating_sub(1)) as usize + options.skip_lines;
        let skip = if titles > 0 { format!("‹skip_lines={titles}› ") } else { String::new() };
        remedy = format!(
            "its first row looks like data, so use {skip}‹no_header› and {remedy}; or name all its columns with ‹names›"
        );
    }
    let problem = format!("{NOT_FOUND} among its columns {}", listed(names.into_iter().map(quoted)));
    ErrorKind::NoPosition.in_file(file, problem, remedy)
}

/// For the columns that would not become the times or the integers that they seem to be.
pub fn of_types(sample: &RawBatch, time: Option<&TimeSource>, decimal_mark: u8, options: &ReadOptions) -> Vec<String> {
    let note = |column: &RawColumn| {
        let name = column.field.name();
        let is_settled = options.type_of(name).is_some() || time.is_some_and(|time| time.is_from(name));
        let cells = column.values.as_string_opt::<i32>().filter(|_| column.evidence.is_some() && !is_settled);
        if let Some(example) = cells.and_then(|cells| grouped_integer(cells, decimal_mark)) {
            return Some(format!(
                "column {} stays text; if {} is a whole number, give ‹types={name}=integer›",
                quoted(name),
                quoted(example)
            ));
        }
        let setting = (is_named_as_time(name) && !is_settled).then(|| format_hint(name, &column.values))??;
        Some(format!("column {} may hold times; to read it so, give {setting}", quoted(name)))
    };
    sample.columns.iter().filter_map(note).collect()
}

/// A cell such as `1,200`, if all the others are whole numbers too.
fn grouped_integer(cells: &StringArray, decimal_mark: u8) -> Option<&str> {
    let mut others = cells.iter().flatten().filter(|cell| cell.parse::<i64>().is_err() && !is_missing(cell.as_bytes()));
    others.clone().all(|cell| ungrouped(cell, decimal_mark).is_some()).then(|| others.next())?
}
