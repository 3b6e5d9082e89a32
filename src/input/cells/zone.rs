//! From the clocks of a zone to instants.

use std::str::FromStr;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::Int64Type;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::{MappedLocalTime, Offset, TimeDelta, TimeZone};

use crate::error::Error;
use crate::words::{counted, quoted};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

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
        let unknown =
            format!("the zone {} is unknown; give an IANA name, such as America/New_York or UTC", quoted(name));
        name.parse().map(Self).map_err(|_| Error::usage(unknown))
    }
}

impl Zone {
    /// Of two instants with that clock, the earlier. A skipped clock keeps the offset from before, which moves it on.
    pub(super) fn instant(self, clock_nanos: i128, changes: &mut ClockChanges) -> Option<i128> {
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

    /// Timestamps of that unit with no zone, as timestamps in UTC.
    pub fn instants(self, clocks: &ArrayRef, unit: TimeUnit) -> Result<(ArrayRef, ClockChanges), ArrowError> {
        let tick = 1000i128.pow(TimeUnit::Nanosecond as u32 - unit as u32);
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
