//! Cells as dates and times: in any plain spelling, as counts since 1970, or in a format that the user gives.

use std::str::FromStr;

use arrayvec::ArrayString;
use arrow_schema::{Field, TimeUnit};
use chrono::format::{Item, Parsed, StrftimeItems};

use super::typed::{parse_double, parse_integer};
use super::{ClockChanges, DateTime, Zone};
use crate::error::Error;
use crate::time::{DayOrder, NANOS_PER_SECOND, nanos_in_minute};
use crate::words::quoted;

/// In a field's metadata: the [`DayOrder`] of the text that it is read from.
pub const DAY_ORDER_KEY: &str = "pointsieve:dates";
/// In a field's metadata: the zone of the clocks in the text that it is read from.
pub const ZONE_KEY: &str = "pointsieve:clocks";

const MAX_FORMAT_BYTES: usize = 80;
/// The seconds of the years 1 to 9999. A count outside them is in another unit.
const CALENDAR: std::ops::Range<i128> = -62_135_596_800..253_402_300_800;

/// A `strftime` format, such as `%d/%m/%Y %H:%M`. It parses from that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeFormat(ArrayString<MAX_FORMAT_BYTES>);

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |problem: &str| Error::usage(format!("the format {} {problem}", quoted(text)));
        let too_long = |_| refuse(&format!("is longer than the limit of {MAX_FORMAT_BYTES} bytes"));
        let format = Self(ArrayString::from(text).map_err(too_long)?);
        if text.contains("%Z") {
            return Err(refuse(
                "has %Z, but a zone's letters can mean several zones; write them out, and give ‹input_timezone›",
            ));
        }
        let items = format.items();
        let mut example = String::new();
        let written = chrono::DateTime::UNIX_EPOCH.format_with_items(items.iter()).write_to(&mut example);
        match written.ok().and_then(|()| parse_formatted(example.as_bytes(), &items)) {
            Some(_) => Ok(format),
            None => Err(refuse("does not give a date; write it as for strftime, as in %d/%m/%Y %H:%M:%S")),
        }
    }
}

impl TimeFormat {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn has_offset(&self) -> bool {
        ["%z", "%:z", "%s", "%+"].iter().any(|field| self.0.contains(field))
            || self.0.ends_with("UTC")
            || self.0.ends_with('Z')
    }

    pub(super) fn items(&self) -> Vec<Item<'static>> {
        // Alone, chrono's %f counts nanoseconds, so that .5 would be five of them.
        let text = self.0.replace(".%f", "%.f").replace("%f", "%6f");
        StrftimeItems::new(&text).map(Item::to_owned).collect()
    }
}

pub enum TimeLayout {
    Any(Option<DayOrder>),
    Epoch(TimeUnit),
    SpreadsheetDays,
    Format(Vec<Item<'static>>),
}

pub struct TimeReader {
    spelling: TimeLayout,
    zone: Option<Zone>,
    pub changes: ClockChanges,
}

impl TimeReader {
    pub fn new(spelling: TimeLayout, zone: Option<Zone>) -> Self {
        Self { spelling, zone, changes: ClockChanges::default() }
    }

    pub fn of(field: &Field) -> Self {
        let zone = field.metadata().get(ZONE_KEY).and_then(|name| name.parse().ok());
        Self::new(TimeLayout::Any(day_order(field)), zone)
    }

    #[inline]
    fn read(&self, cell: &[u8]) -> Option<DateTime> {
        match &self.spelling {
            TimeLayout::Any(order) => DateTime::parse_formatted(cell, *order),
            TimeLayout::Epoch(unit) => parse_epoch(cell, *unit),
            TimeLayout::SpreadsheetDays => parse_spreadsheet_days(cell),
            TimeLayout::Format(items) => parse_formatted(cell, items),
        }
    }

    pub(super) fn is_zero_time(&self, cell: &str) -> bool {
        self.read(cell.trim().as_bytes()).is_some_and(|read| read.nanos == DateTime::ZERO_TIME)
    }

    pub(super) fn days(&self, cell: &[u8]) -> Option<i32> {
        // A date's format may take in a clock, and then says to leave it out.
        let date = self.read(cell).filter(|read| !read.has_time || matches!(self.spelling, TimeLayout::Format(_)))?;
        Some(date.nanos.div_euclid(DateTime::NANOS_PER_DAY) as i32)
    }

    #[inline]
    pub(super) fn ticks<const NANOS_PER_TICK: i64>(&mut self, cell: &[u8], is_instant: bool) -> Option<i64> {
        let DateTime { mut nanos, has_offset, .. } = self.read(cell).filter(|read| is_instant || !read.has_offset)?;
        if let Some(zone) = self.zone.filter(|_| !has_offset) {
            nanos = zone.instant(nanos, &mut self.changes)?;
        }
        // Dividing 128 bits is slow, and only distant dates need it.
        let ticks = i64::try_from(nanos)
            .map_or_else(|_| nanos / i128::from(NANOS_PER_TICK), |nanos| (nanos / NANOS_PER_TICK).into());
        i64::try_from(ticks).ok().filter(|_| ticks * i128::from(NANOS_PER_TICK) == nanos)
    }
}

pub fn day_order(field: &Field) -> Option<DayOrder> {
    let name = field.metadata().get(DAY_ORDER_KEY)?;
    DayOrder::BOTH.into_iter().find(|order| order.name() == name)
}

fn nanos_in(unit: TimeUnit) -> i128 {
    crate::time::nanos_per(unit).into()
}

/// A fraction is rounded to the microsecond, as it has mostly been through a double.
#[inline]
fn parse_epoch(cell: &[u8], unit: TimeUnit) -> Option<DateTime> {
    let with_fraction = || {
        let count = parse_double(cell).filter(|count| count.abs() < 1e19)?;
        let micros = (count.fract() * nanos_in(unit) as f64 / 1e3).round();
        Some(count.trunc() as i128 * nanos_in(unit) + micros as i128 * 1000)
    };
    let nanos = parse_integer(cell).map(|count| i128::from(count) * nanos_in(unit)).or_else(with_fraction)?;
    let second = nanos_in(TimeUnit::Second);
    (CALENDAR.start * second..CALENDAR.end * second).contains(&nanos).then_some(DateTime {
        nanos,
        has_time: true,
        has_offset: true,
    })
}

/// To the millisecond, which is all that ten decimals of a day hold. Before March 1900, spreadsheets disagree.
fn parse_spreadsheet_days(cell: &[u8]) -> Option<DateTime> {
    const DAYS_BEFORE_1970: f64 = 25_569.0;
    let days = parse_double(cell).filter(|days| (61.0..2_958_466.0).contains(days))?;
    let millis = ((days - DAYS_BEFORE_1970) * 86_400_000.0).round() as i128;
    Some(DateTime { nanos: millis * nanos_in(TimeUnit::Millisecond), has_time: true, has_offset: false })
}

/// The unit in which all these counts would lie between 1980 and 2100.
pub fn epoch_unit<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<TimeUnit> {
    let years = 315_532_800 * nanos_in(TimeUnit::Second)..4_102_444_800 * nanos_in(TimeUnit::Second);
    // Zero stands for no time.
    let counts = cells.map(str::trim).filter(|cell| *cell != "0" && !super::is_missing(cell.as_bytes()));
    let fits = |unit: &TimeUnit| {
        counts.clone().all(|cell| parse_epoch(cell.as_bytes(), *unit).is_some_and(|time| years.contains(&time.nanos)))
    };
    counts.clone().next()?;
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond].into_iter().find(fits)
}

fn parse_formatted(cell: &[u8], items: &[Item]) -> Option<DateTime> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, str::from_utf8(cell).ok()?, items.iter()).ok()?;
    // To chrono, %Y may be two digits, and 21 is then the year 21.
    if parsed
        .year()
        .is_some_and(|year| year < 1000 && memchr::memmem::find(cell, format!("{year:04}").as_bytes()).is_none())
    {
        return None;
    }
    let is_counted = parsed.timestamp().is_some();
    let has_time = is_counted || parsed.hour_mod_12().is_some();
    if !has_time {
        parsed.set_hour(0).ok()?;
    }
    if !is_counted && parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    let offset = parsed.offset().unwrap_or(0);
    let clock = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
    let seconds = i128::from(clock.timestamp() - i64::from(offset));
    let part = i64::from(clock.timestamp_subsec_nanos());
    // To chrono, a leap second is a second of more than a billion nanoseconds.
    let part = if part < NANOS_PER_SECOND { part } else { nanos_in_minute(60, 0) % NANOS_PER_SECOND };
    let nanos = seconds * nanos_in(TimeUnit::Second) + i128::from(part);
    let says_utc = cell.ends_with(b"UTC") || cell.ends_with(b"Z");
    Some(DateTime { nanos, has_time, has_offset: is_counted || says_utc || parsed.offset().is_some() })
}
