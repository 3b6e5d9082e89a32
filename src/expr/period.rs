//! The parts of a time that rows are grouped by.

use std::sync::Arc;

use arrow_arith::aggregate::{max, min};
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, Int64Array, StringArray};
use chrono::{Datelike, NaiveDate};

use crate::time::{NANOS_PER_SECOND, Offsets, Zone};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum TimePart {
    Year,
    Month,
    Week,
    Day,
    Hour,
    HourOfDay,
    DayOfWeek,
    MonthOfYear,
}

impl TimePart {
    pub fn needs_clock(self) -> bool {
        matches!(self, Self::Hour | Self::HourOfDay)
    }

    /// The remedy if a value is plainly not one of this part's. Months and weeks are text, which would take any.
    pub fn misfit(self, value: &str) -> Option<&'static str> {
        let is_form = |form: &str| {
            let fits = |(own, usual): (u8, u8)| own == usual || (usual == b'0' && own.is_ascii_digit());
            value.len() == form.len() && value.bytes().zip(form.bytes()).all(fits)
        };
        match self {
            Self::Month if !is_form("0000-00") => {
                Some("give a month such as 2024-03, or use month_of_year(), which is 1 to 12")
            }
            Self::Week if !is_form("0000-W00") => Some("give a week such as 2024-W09"),
            Self::Hour if value.parse::<u8>().is_ok() => Some("use hour_of_day(), which is 0 to 23"),
            _ => None,
        }
    }

    /// A number for each time, which rises with the part. Null beyond the calendar.
    pub fn of(self, times: &Int64Array, nanos_per_tick: i128, zone: Option<Zone>) -> ArrayRef {
        let offsets = Offsets::new(zone);
        // Dividing by a constant is several times as fast.
        let times: &Int64Array = &match nanos_per_tick {
            1 => times.unary(|ticks| ticks.div_euclid(NANOS_PER_SECOND)),
            1000 => times.unary(|ticks| ticks.div_euclid(1_000_000)),
            1_000_000 => times.unary(|ticks| ticks.div_euclid(1000)),
            _ => times.unary(|ticks| ticks.saturating_mul(nanos_per_tick as i64 / NANOS_PER_SECOND)),
        };
        let instant_and_clock = |instant: i64| Some((instant, instant + offsets.at(instant)?));
        let [first, last] = [min(times), max(times)].map(Option::unwrap_or_default);
        if let (Self::Day | Self::HourOfDay, Some((offset, changes))) = (self, offsets.throughout(first, last)) {
            let shift = |instant: i64| changes.iter().map(|&(when, by)| i64::from(instant >= when) * by).sum::<i64>();
            let clock = |instant: i64| instant.wrapping_add(offset + shift(instant));
            return Arc::new(match self {
                Self::Day => times.unary::<_, Int32Type>(|instant| clock(instant).div_euclid(DAY) as i32),
                _ => times.unary(|instant| (clock(instant).rem_euclid(DAY) / HOUR) as i32),
            });
        }
        if self == Self::Hour {
            // By its instant, so that the hour which the clocks repeat is two periods.
            let start = |ticks| instant_and_clock(ticks).map(|(instant, clock)| instant - clock.rem_euclid(HOUR));
            return Arc::new(times.unary_opt::<_, Int64Type>(start));
        }
        Arc::new(times.unary_opt::<_, Int32Type>(|ticks| {
            let (_, clock) = instant_and_clock(ticks)?;
            let day = clock.div_euclid(DAY) as i32;
            // 1970 began on a Thursday.
            let since_monday = (day + 3).rem_euclid(7);
            Some(match self {
                Self::Year => NaiveDate::from_epoch_days(day)?.year(),
                Self::Month => day - NaiveDate::from_epoch_days(day)?.day0() as i32,
                Self::Week => day - since_monday,
                Self::Day => day,
                Self::Hour | Self::HourOfDay => (clock.rem_euclid(DAY) / HOUR) as i32,
                Self::DayOfWeek => since_monday + 1,
                Self::MonthOfYear => NaiveDate::from_epoch_days(day)?.month() as i32,
            })
        }))
    }

    /// Those numbers as a result shows them. Hours are timestamps in `zone`.
    pub fn shown(self, numbers: ArrayRef, zone: Option<Arc<str>>) -> ArrayRef {
        let spelled = |spell: fn(NaiveDate) -> String| {
            let days = numbers.as_primitive::<Int32Type>().iter();
            Arc::new(days.map(|day| NaiveDate::from_epoch_days(day?).map(spell)).collect::<StringArray>())
        };
        match self {
            Self::Month => spelled(|day| format!("{:04}-{:02}", day.year(), day.month())),
            Self::Week => spelled(|day| format!("{:04}-W{:02}", day.iso_week().year(), day.iso_week().week())),
            Self::Day => Arc::new(numbers.as_primitive::<Int32Type>().reinterpret_cast::<Date32Type>()),
            Self::Hour => {
                let starts = numbers.as_primitive::<Int64Type>();
                Arc::new(
                    starts
                        .unary_opt::<_, TimestampMicrosecondType>(|start| start.checked_mul(1_000_000))
                        .with_timezone_opt(zone),
                )
            }
            Self::Year | Self::HourOfDay | Self::DayOfWeek | Self::MonthOfYear => numbers,
        }
    }
}
