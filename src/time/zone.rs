//! Between the clocks of a zone and instants.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::Int64Type;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::{MappedLocalTime, Offset, TimeDelta, TimeZone};

use crate::error::Error;
use crate::words::{counted, listed, quoted};

const NANOS_PER_SECOND: i128 = super::NANOS_PER_SECOND as i128;
const SECONDS_PER_DAY: i64 = 86_400;
const REMEMBERED_DAYS: usize = 512;

#[derive(Clone, Copy)]
pub struct Zone(Tz);

/// How many clocks fell where the zone's offset changes.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct ClockChanges {
    repeated: u64,
    skipped: u64,
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.parse().map(Self).map_err(|_| {
            let place = name.rsplit('/').next().unwrap_or(name).trim().replace(' ', "_").to_lowercase();
            let names = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
            let alike: Vec<_> =
                names.filter(|known| place.len() > 2 && known.to_lowercase().contains(&place)).take(5).collect();
            let usual = ["America/New_York", "America/Los_Angeles", "Europe/Paris", "Asia/Shanghai", "UTC"];
            let examples = listed(if alike.is_empty() { usual.into() } else { alike });
            Error::usage(format!("the zone {} is unknown; give an IANA name, such as {examples}", quoted(name)))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Zone {
    /// Of two instants with that clock, the earlier. A skipped clock keeps the offset from before, which moves it on.
    pub fn instant(self, clock_nanos: i128, changes: &mut ClockChanges) -> Option<i128> {
        let seconds = i64::try_from(clock_nanos.div_euclid(NANOS_PER_SECOND)).ok()?;
        let clock = chrono::DateTime::from_timestamp(seconds, 0)?.naive_utc();
        let offset = match self.0.offset_from_local_datetime(&clock) {
            MappedLocalTime::Single(offset) => offset,
            MappedLocalTime::Ambiguous(earlier, _) => {
                changes.repeated += 1;
                earlier
            }
            MappedLocalTime::None => {
                changes.skipped += 1;
                self.0.offset_from_utc_datetime(&clock.checked_sub_signed(TimeDelta::days(1))?)
            }
        };
        Some(clock_nanos - i128::from(offset.fix().local_minus_utc()) * NANOS_PER_SECOND)
    }

    /// The instant of a clock that a user typed, or else what is wrong with it and the remedy.
    pub fn only_instant(self, clock_nanos: i128) -> Result<i128, [String; 2]> {
        let mut changes = ClockChanges::default();
        let instant = self.instant(clock_nanos, &mut changes);
        if let Some(instant) = instant.filter(|_| changes.repeated + changes.skipped == 0) {
            return Ok(instant);
        }
        let seconds = (clock_nanos / NANOS_PER_SECOND) as i64;
        let offset = |days| self.offset_at(seconds + days * SECONDS_PER_DAY).map_or("Z".into(), |at| at.to_string());
        let how_often = if changes.repeated > 0 { "occurs twice" } else { "does not exist" };
        let problem = format!("{how_often} in {self}, where the clocks change");
        Err([problem, format!("add its offset: {} as before the change, or {} as after", offset(-1), offset(1))])
    }

    fn offset_at(self, seconds: i64) -> Option<chrono::FixedOffset> {
        Some(self.0.offset_from_utc_datetime(&chrono::DateTime::from_timestamp(seconds, 0)?.naive_utc()).fix())
    }

    /// Timestamps of that unit with no zone, as timestamps in UTC.
    pub fn instants(self, clocks: &ArrayRef, unit: TimeUnit) -> Result<(ArrayRef, ClockChanges), ArrowError> {
        let tick = i128::from(super::nanos_per(unit));
        let changes = std::cell::RefCell::default();
        let instant = |ticks: i64| {
            let instant = self.instant(i128::from(ticks) * tick, &mut changes.borrow_mut());
            let beyond = || ArrowError::CastError("a time lies beyond the calendar".into());
            instant.and_then(|nanos| i64::try_from(nanos / tick).ok()).ok_or_else(beyond)
        };
        let ticks = arrow_cast::cast(clocks, &DataType::Int64)?
            .as_primitive::<Int64Type>()
            .try_unary::<_, Int64Type, _>(instant)?;
        Ok((arrow_cast::cast(&ticks, &DataType::Timestamp(unit, Some("UTC".into())))?, changes.into_inner()))
    }
}

/// A zone's offsets for many instants. Most days have but one, which is then looked up only once.
pub struct Offsets {
    zone: Option<Zone>,
    /// A day since 1970, and its offset if it has only one.
    days: Vec<Cell<(i64, Option<i32>)>>,
}

impl Offsets {
    /// With no zone, UTC.
    pub fn new(zone: Option<Zone>) -> Self {
        Self { zone, days: vec![Cell::new((i64::MIN, None)); if zone.is_some() { REMEMBERED_DAYS } else { 0 }] }
    }

    /// The seconds by which the clocks are ahead, at that many since 1970. `None` beyond the calendar.
    #[inline]
    pub fn at(&self, seconds: i64) -> Option<i64> {
        const CALENDAR: std::ops::Range<i64> = -8_000_000_000_000..8_000_000_000_000;
        let Some(zone) = self.zone.filter(|_| CALENDAR.contains(&seconds)) else {
            return CALENDAR.contains(&seconds).then_some(0);
        };
        let look_up = |seconds| Some(zone.offset_at(seconds)?.local_minus_utc());
        let day = seconds.div_euclid(SECONDS_PER_DAY);
        let slot = &self.days[day as usize % REMEMBERED_DAYS];
        if slot.get().0 != day {
            let [start, end] = [day, day + 1].map(|day| look_up(day * SECONDS_PER_DAY));
            slot.set((day, start.filter(|_| start == end)));
        }
        slot.get().1.or_else(|| look_up(seconds)).map(i64::from)
    }
}

impl ClockChanges {
    pub fn add(&mut self, other: Self) {
        self.repeated += other.repeated;
        self.skipped += other.skipped;
    }

    pub fn warning(self, column: &str) -> Option<String> {
        let [repeated, skipped] = [self.repeated, self.skipped].map(|count| counted(count, "time"));
        (self.repeated + self.skipped > 0).then(|| {
            format!(
                "where the clocks change, column {} has {repeated} that occurred twice, taken as the earlier, \
                 and {skipped} that never occurred, moved on",
                quoted(column)
            )
        })
    }
}
