//! ISO 8601 dates and times, read strictly.

use std::cell::Cell;

use chrono::NaiveDate;

pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[inline]
pub fn nanos_per(unit: arrow_schema::TimeUnit) -> i64 {
    [NANOS_PER_SECOND, 1_000_000, 1_000, 1][unit as usize]
}
pub const SECONDS_PER_DAY: i64 = 86_400;

/// A date, perhaps with a time, perhaps with an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DateTime {
    /// Since 1970; in UTC if there was an offset.
    pub nanos: i128,
    pub has_time: bool,
    pub has_offset: bool,
}

impl DateTime {
    pub const NANOS_PER_DAY: i128 = (SECONDS_PER_DAY * NANOS_PER_SECOND) as i128;
    /// The start of the year 1, which Go and .NET write for no time.
    pub const ZERO_TIME: i128 = -719_162 * Self::NANOS_PER_DAY;

    pub fn parse(text: &[u8]) -> Option<Self> {
        let ([year @ .., b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk::<10>()? else { return None };
        let days = epoch_days(number(year)?, number(&[*m1, *m2])?, number(&[*d1, *d2])?)?;
        let midnight = i128::from(days) * Self::NANOS_PER_DAY;
        let [b'T' | b't' | b' ', rest @ ..] = rest else {
            return rest.is_empty().then_some(Self { nanos: midnight, has_time: false, has_offset: false });
        };
        let (time, zone) = time_of_day(rest)?;
        let minutes_east = match zone.trim_ascii_start() {
            b"" | b"Z" | b"z" | b"UTC" => 0,
            [b'+', offset @ ..] => offset_minutes(offset)?,
            [b'-', offset @ ..] => -offset_minutes(offset)?,
            _ => return None,
        };
        let nanos = midnight + i128::from(time - minutes_east * 60 * NANOS_PER_SECOND);
        Some(Self { nanos, has_time: true, has_offset: !zone.is_empty() })
    }

    /// `HH:MM:SS` with any fraction, as nanoseconds since midnight. `12:30` could as well be a ratio.
    pub fn parse_time(text: &[u8]) -> Option<i64> {
        time_of_day(text).filter(|(_, rest)| rest.is_empty() && text.len() >= 8).map(|(nanos, _)| nanos)
    }
}

/// Rows that follow each other mostly share their date.
#[inline]
pub(super) fn epoch_days(year: u32, month: u32, day: u32) -> Option<i32> {
    thread_local!(static LAST: Cell<([u32; 3], i32)> = const { Cell::new(([1970, 1, 1], 0)) });
    if LAST.get().0 != [year, month, day] {
        LAST.set(([year, month, day], NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days()));
    }
    Some(LAST.get().1)
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}

fn below(limit: u32, digits: [&u8; 2]) -> Option<i64> {
    number(&digits.map(|digit| *digit)).filter(|&number| number < limit).map(i64::from)
}

fn time_of_day(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, rest @ ..] = text else { return None };
    let minutes = below(24, [h1, h2])? * 60 + below(60, [m1, m2])?;
    let [b':', s1, s2, rest @ ..] = rest else { return Some((minutes * 60 * NANOS_PER_SECOND, rest)) };
    let second = below(61, [s1, s2])?;
    let (fraction, rest) = if let [b'.' | b',', rest @ ..] = rest { fraction(rest)? } else { (0, rest) };
    Some((minutes * 60 * NANOS_PER_SECOND + nanos_in_minute(second, fraction), rest))
}

/// The nanoseconds of the decimals that a text starts with, and what follows them.
pub(super) fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    let places = Some(text.iter().take_while(|byte| byte.is_ascii_digit()).count()).filter(|&places| places > 0)?;
    let kept = places.min(9);
    Some((i64::from(number(&text[..kept])?) * 10i64.pow(9 - kept as u32), &text[places..]))
}

/// A leap second is its minute's last microsecond, so that it keeps its day and its place in a trace.
#[inline]
pub fn nanos_in_minute(second: i64, fraction: i64) -> i64 {
    if second < 60 { second * NANOS_PER_SECOND + fraction } else { 60 * NANOS_PER_SECOND - 1000 }
}

pub(super) fn offset_minutes(text: &[u8]) -> Option<i64> {
    match text {
        [h1, h2] => Some(below(24, [h1, h2])? * 60),
        [h1, h2, m1, m2] | [h1, h2, b':', m1, m2] => Some(below(24, [h1, h2])? * 60 + below(60, [m1, m2])?),
        _ => None,
    }
}
