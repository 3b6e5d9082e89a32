//! The column that the user has named as the time, or the two that it is the sum of.

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;

use super::ReadOptions;
use super::nested::Member;
use super::raw::RawBatch;
use crate::arrays::{self, free_name, is_time};
use crate::error::{ErrorKind, OrEncoding, Result};
use crate::input::cells::{ColumnType, Evidence, epoch_unit, is_missing, parse_coordinate};
use crate::input::{find_column, require_column};
use crate::roles::{Clue, Look, is_named_as_time};
use crate::storage::Location;
use crate::time::{DateTime, DayOrder};
use crate::words::quoted;

/// Spreadsheets and databases that have no type for a clock give it one of these dates.
const NO_DATES: [&str; 3] = ["1899-12-30", "1899-12-31", "1900-01-01"];
const COMPACT: [&str; 6] = [
    "date:%Y%m%d",
    "timestamp:%Y%m%d%H",
    "timestamp:%Y%m%d%H%M",
    "timestamp:%Y%m%d%H%M%S",
    "timestamp:%Y%m%dT%H%M%S",
    "timestamp:%Y%m%dT%H%M%SZ",
];

pub struct TimeSource {
    pub name: String,
    /// The columns of the date and of the clock, if the time is added as their sum.
    pub parts: Option<[String; 2]>,
    /// Among the first rows' clocks that are bare digits: the most digits, and the largest number.
    largest_clock: Option<(usize, u32)>,
}

impl TimeSource {
    pub fn find(names: &[&String], sample: &RawBatch, options: &ReadOptions, file: &Location) -> Result<Option<Self>> {
        let Some(wanted) = &options.time else { return Ok(None) };
        let require = |wanted| require_column(names, wanted, "‹time›", file).map(|place| names[place].clone());
        if let Some((date, clock)) = wanted.split_once('+').filter(|_| find_column(names, wanted).is_none()) {
            let name = free_name("time", "point_", names.iter().copied());
            let parts = [require(date)?, require(clock)?];
            let clocks = sample.index_of(&parts[1]).map(|place| as_text(&sample.columns[place].values)).transpose()?;
            let bare = clocks.iter().flatten().flatten().filter_map(bare_clock);
            let largest_clock = bare.filter_map(|(digits, _)| Some((digits.len(), digits.parse().ok()?))).max();
            return Ok(Some(Self { name, parts: Some(parts), largest_clock }));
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
                let setting = reading_setting(&name, values);
                Err(ErrorKind::TypeMismatch.in_file(file, problem, format!("say how it is spelled, with {setting}")))
            }
            _ => Ok(Some(Self { name, parts: None, largest_clock: None })),
        }
    }

    /// How many digits the bare clocks of all these files have when none has lost its leading zeros: `305` may be
    /// 03:05 or 00:03:05.
    pub fn clock_digits<'a>(
        all: impl Iterator<Item = &'a Self>,
        options: &ReadOptions,
        file: &Location,
    ) -> Result<usize> {
        let Some(time) = all.max_by_key(|time| time.largest_clock) else { return Ok(0) };
        let (Some([_, clock]), Some(largest)) = (&time.parts, time.largest_clock) else { return Ok(0) };
        let is_hours = || arrays::name_words(clock).iter().any(|word| ["hour", "hr", "hh"].contains(&word.as_str()));
        match largest {
            (5.., _) | (_, 2401..) => Ok(6),
            (3.., _) | (_, 25..) => Ok(4),
            _ if is_hours() || options.type_of(&time.name).is_some() => Ok(2),
            _ => {
                let problem = format!(
                    "the numbers in column {} could be hours, or clocks that have lost their zeros",
                    quoted(clock)
                );
                let settings =
                    ["%H", "%H%M", "%H%M%S"].map(|clock| format!("‹types={}=timestamp:%Y-%m-%d {clock}›", time.name));
                Err(ErrorKind::TypeMismatch.in_file(file, problem, format!("give {}", settings.join(" or "))))
            }
        }
    }

    pub fn is_from(&self, column: &str) -> bool {
        self.name == column || self.parts.iter().flatten().any(|part| part == column)
    }
}

/// The digits of a clock such as `1540` or `154000.25`, and its decimals.
fn bare_clock(cell: &str) -> Option<(&str, &str)> {
    let (digits, decimals) = cell.trim().split_once('.').unwrap_or((cell.trim(), ""));
    let is_bare =
        (1..=6).contains(&digits.len()) && [digits, decimals].concat().bytes().all(|byte| byte.is_ascii_digit());
    is_bare.then_some((digits, decimals.trim_end_matches('0')))
}

/// What the first rows show of the columns that may have to do with the time.
pub fn clues(sample: &RawBatch) -> Vec<Clue> {
    let clue = |column: &super::raw::RawColumn| {
        let (name, data_type) = (column.field.name(), column.values.data_type());
        let is_hour =
            || matches!(&arrays::name_words(name)[..], [word] if ["hour", "hhmm", "hhmmss"].contains(&word.as_str()));
        let is_named = is_named_as_time(name) || is_hour();
        let may_tell = data_type.is_string() || data_type.is_temporal() || (is_named && data_type.is_numeric());
        let cells = may_tell.then(|| as_text(&column.values).ok())??;
        let mut values = cells.iter().flatten().filter(|cell| !is_missing(cell.as_bytes())).peekable();
        // Most columns of text show at once that they are something else.
        values.peek().filter(|first| is_named || Look::of(first, false) != Look::Other)?;
        let mut looks = values.map(|value| Look::of(without_false_date(value), is_named));
        let look = looks
            .try_fold(Look::Other, |most, look| (look != Look::Time).then_some(most.max(look)))
            .unwrap_or(Look::Time);
        Some(Clue { column: name.clone(), look, setting: reading_setting(name, &column.values) })
    };
    sample.columns.iter().filter_map(clue).chain(Member::times(sample).filter_map(|member| clue(&member))).collect()
}

fn without_false_date(clock: &str) -> &str {
    let rest = NO_DATES.iter().find_map(|date| clock.strip_prefix(date)?.strip_prefix([' ', 'T']));
    rest.unwrap_or(clock)
}

/// The type that would make times of such values, or else the way to give one.
pub fn reading_setting(column: &str, values: &ArrayRef) -> String {
    let by_first_value = || {
        let cells = as_text(values).ok()?;
        let first = cells.iter().flatten().find(|cell| !is_missing(cell.as_bytes()))?;
        let evidence = Some(Evidence::of(first.as_bytes(), b'.')).filter(|evidence| evidence.is_dated())?;
        Some(match evidence.data_type() {
            _ if evidence.depends_on_order() => super::columns::order_settings(column, first),
            DataType::Timestamp(_, Some(_)) => format!("‹types={column}=timestamptz›"),
            _ => format!("‹types={column}=timestamp›"),
        })
    };
    format_hint(column, values).or_else(by_first_value).unwrap_or_else(|| format!("‹types={column}=timestamp:FORMAT›"))
}

fn as_text(values: &ArrayRef) -> Result<StringArray> {
    Ok(arrays::convert(values, &DataType::Utf8).encoding()?.as_string().clone())
}

/// The type that would make times of values that look like counts since 1970, or like dates that cannot be sure.
pub fn format_hint(column: &str, values: &ArrayRef) -> Option<String> {
    let cells = (values.data_type().is_numeric() || values.data_type().is_string()).then(|| as_text(values).ok())??;
    let cells = cells.iter().flatten().take(10);
    // As nanoseconds, .NET's ticks of this century would all be in 1990.
    let is_ticks = |cell: &str| cell.len() == 18 && (cell.starts_with("63") || cell.starts_with("64"));
    let epoch = epoch_unit(cells.clone()).filter(|_| !cells.clone().all(is_ticks));
    let epoch = epoch.map(|unit| format!("‹types={column}={}›", ColumnType::Epoch(unit)));
    // From 1995 to 2050.
    let is_serial =
        |cell: &str| parse_coordinate(cell.as_bytes()).is_some_and(|days| (34_700.0..54_800.0).contains(&days));
    if cells.clone().next().is_some() && cells.clone().all(is_serial) {
        return Some(format!("‹types={column}={}›", ColumnType::SpreadsheetDays));
    }
    let all =
        StringArray::from_iter_values(cells.map(str::trim).filter(|cell| *cell != "0" && !is_missing(cell.as_bytes())));
    let first = all.iter().flatten().next()?;
    let fits = |name: &String| {
        let mut misfits = Vec::new();
        let parse = |own: ColumnType| own.parse(&all, b'.', None, &mut misfits);
        name.parse().map(parse).is_ok() && misfits.is_empty()
    };
    let is_recent = first.starts_with("19") || first.starts_with("20");
    let numbers: Vec<_> = first.split(' ').next()?.split(['/', '.', '-']).collect();
    let kind = if first.contains([':', ' ']) { "timestamp" } else { "date" };
    let candidates: Vec<String> = match numbers[..] {
        [whole] if is_recent && whole.len() >= 8 => {
            // Each field is two digits, and the year two more.
            let is_as_long =
                |name: &&&str| name.split(':').next_back().is_some_and(|format| format.len() + 2 == whole.len());
            COMPACT.iter().filter(is_as_long).map(|name| name.to_string()).collect()
        }
        [first_number, _, year] if first_number.len() <= 2 && year.len() == 2 => {
            DayOrder::BOTH.map(|order| format!("{kind}:{}", order.format_like(first).replace("%Y", "%y"))).into()
        }
        _ => return epoch,
    };
    let settings = candidates.iter().filter(|name| fits(name)).map(|name| format!("‹types={column}={name}›"));
    let settings = Vec::from_iter(settings.chain(epoch));
    (!settings.is_empty()).then(|| settings.join(" or "))
}

/// Each date and its clock as one text. Bare clocks are padded to `digits`, or to what a `given` format needs. With no
/// format, `1540` and `154000` then become `15:40`.
pub fn joined(dates: &ArrayRef, clocks: &ArrayRef, given: Option<ColumnType>, digits: usize) -> Result<StringArray> {
    let as_written = given.is_some_and(ColumnType::is_spelling);
    let digits = match given {
        Some(ColumnType::TimestampAs(format)) => {
            let ends_with = |(clock, _): &(&str, usize)| format.as_str().ends_with(clock);
            [(" %H", 2), ("%H%M", 4), ("%H%M%S", 6)].into_iter().find(ends_with).map_or(0, |(_, digits)| digits)
        }
        _ if as_written => 0,
        _ => digits,
    };
    let join = |(date, clock): (Option<&str>, Option<&str>)| {
        let [date, clock] = [date, clock].map(|cell| cell.map(str::trim).filter(|cell| !is_missing(cell.as_bytes())));
        let (date, clock) = date.zip(clock.map(without_false_date))?;
        // Tables that have no dates write them as midnights.
        let is_midnight = |read: &DateTime| !read.has_offset && read.nanos % DateTime::NANOS_PER_DAY == 0;
        let day = date
            .split_once(':')
            .filter(|_| !as_written && DateTime::readings(date.as_bytes()).iter().flatten().any(is_midnight));
        let date =
            day.map_or(date, |(day, _)| day.trim_end_matches(char::is_numeric).trim_end_matches([' ', 'T', ',']));
        let is_compact = !as_written && date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit());
        let date = if is_compact { &[&date[..4], &date[4..6], &date[6..]].join("-") } else { date };
        let bare =
            bare_clock(clock).filter(|(own, decimals)| own.len() <= digits && (digits == 6 || decimals.is_empty()));
        Some(match bare.map(|(own, decimals)| (format!("{own:0>digits$}"), decimals)) {
            Some((clock, "")) if as_written => [date, " ", &clock].concat(),
            Some((clock, decimals)) if !as_written => {
                let clock = format!("{clock:0<6}");
                format!("{date} {}:{}:{}.{decimals}0", &clock[..2], &clock[2..4], &clock[4..])
            }
            _ => [date, " ", clock].concat(),
        })
    };
    Ok(as_text(dates)?.iter().zip(&as_text(clocks)?).map(join).collect())
}
