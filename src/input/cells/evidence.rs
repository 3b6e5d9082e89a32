//! What kinds of value a column of text has held, and the narrowest type that loses none of them.

use std::ops::BitOr;

use arrow_array::StringArray;
use arrow_schema::{DataType, TimeUnit};

use super::typed::{parse_bool, parse_double, ungrouped_decimal};
use super::{DateTime, is_missing};
use crate::arrays::name_words;
use crate::time::{DayOrder, plain_times};

/// Any number of this many significant digits comes back from a double as it was.
const SAFE_DIGITS: usize = 15;

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Evidence(u32);

impl Evidence {
    pub const NONE: Self = Self(0);
    pub const TEXT: Self = Self(1);
    const BOOL: Self = Self(1 << 1);
    const INTEGER: Self = Self(1 << 2);
    /// Too large for a double to hold exactly.
    const LONG_INTEGER: Self = Self(1 << 3);
    const DECIMAL: Self = Self(1 << 4);
    /// Such as `12e3`, which is a number among decimals, but on its own more likely a code.
    const BARE_EXPONENT: Self = Self(1 << 5);
    const INFINITE: Self = Self(1 << 6);
    const DATE: Self = Self(1 << 7);
    const LOCAL_TIME: Self = Self(1 << 8);
    const ZONED_TIME: Self = Self(1 << 9);
    const TIME_OF_DAY: Self = Self(1 << 10);
    /// Finer than a microsecond.
    const NANOS: Self = Self(1 << 11);
    /// Outside the six centuries that a count of nanoseconds spans.
    const DISTANT: Self = Self(1 << 12);
    const NAN: Self = Self(1 << 13);
    /// Such as `NA`, which is null among numbers or times.
    const MARKER: Self = Self(1 << 14);
    /// A date that is not in ISO's spelling, or a number with marks between its thousands.
    const SPELLED: Self = Self(1 << 15);
    /// A date that can be read only in that [`DayOrder`].
    const ORDERS: [Self; 2] = [Self(1 << 16), Self(1 << 17)];
    /// A date that is another in each order.
    const EITHER_ORDER: Self = Self(1 << 18);
    /// The zone of the clocks that have no offset is known.
    pub const IN_ZONE: Self = Self(1 << 19);

    /// The start of the year 1. Beside nanoseconds, which cannot reach it, it stands for no time.
    const ZERO_TIME: Self = Self(1 << 20);
    /// Finer than a millisecond.
    const MICROS: Self = Self(1 << 21);
    const DATED: Self = Self(Self::DATE.0 | Self::LOCAL_TIME.0 | Self::ZONED_TIME.0);
    /// These say how values are written, not what they are.
    const SPELLING: Self = Self(!0 << 14);

    pub fn of_column(cells: &StringArray, decimal_mark: u8) -> Self {
        let first = cells.iter().flatten().next().unwrap_or_default().as_bytes();
        if let Some(micros) = plain_times(cells, first) {
            let are_fine = first.contains(&b'.') && micros.iter().any(|micros| micros % 1000 != 0);
            return Self::of(first, decimal_mark) | if are_fine { Self::MICROS } else { Self::NONE };
        }
        let mut seen = Self::NONE;
        for cell in cells.iter().flatten() {
            seen = seen | Self::of(cell.as_bytes(), decimal_mark);
            if seen.has(Self::TEXT) {
                break;
            }
        }
        seen
    }

    #[inline]
    pub fn of(cell: &[u8], decimal_mark: u8) -> Self {
        let cell = cell.trim_ascii();
        match cell {
            [] => Self::NONE,
            [_, _, _, _, b'-', _, _, b'-', ..] | [_, _, b':', ..] => Self::of_time(cell),
            _ => Self::of_number(cell, decimal_mark).unwrap_or_else(|| Self::of_word(cell, decimal_mark)),
        }
    }

    /// For a string that its format marks as no number: only a date, a time or a marker is more than text.
    pub fn of_time(cell: &[u8]) -> Self {
        if let Some(iso) = DateTime::parse(cell) {
            return Self::of_date(iso);
        } else if let Some(nanos) = DateTime::parse_time(cell) {
            return Self::with_precision(Self::TIME_OF_DAY, nanos.into());
        }
        let (date, order) = match DateTime::readings(cell) {
            [Some(one), Some(other)] => (one, if one == other { Self::NONE } else { Self::EITHER_ORDER }),
            [Some(date), None] => (date, Self::ORDERS[0]),
            [None, Some(date)] => (date, Self::ORDERS[1]),
            [None, None] => return if is_missing(cell) { Self::MARKER } else { Self::TEXT },
        };
        Self::of_date(date) | Self::SPELLED | order
    }

    fn of_date(DateTime { nanos, has_time, has_offset }: DateTime) -> Self {
        let clock = if has_offset { Self::ZONED_TIME } else { Self::LOCAL_TIME };
        Self::with_precision(if has_time { clock } else { Self::DATE }, nanos)
    }

    fn with_precision(kind: Self, nanos: i128) -> Self {
        match i64::try_from(nanos) {
            Ok(nanos) if nanos % 1_000_000 == 0 => kind,
            Ok(nanos) if nanos % 1000 == 0 => kind | Self::MICROS,
            Ok(_) => kind | Self::MICROS | Self::NANOS,
            Err(_) if nanos == DateTime::ZERO_TIME => kind | Self::ZERO_TIME,
            Err(_) if nanos % 1000 == 0 => kind | Self::MICROS | Self::DISTANT,
            Err(_) => Self::TEXT,
        }
    }

    /// For a value that its format marks as a number or a boolean.
    pub fn of_literal(cell: &[u8]) -> Self {
        let kind = Self::of(cell, b'.');
        if kind == Self::BARE_EXPONENT { Self::DECIMAL } else { kind }
    }

    fn of_word(cell: &[u8], decimal_mark: u8) -> Self {
        match cell {
            b"NaN" | b"nan" => Self::NAN,
            b"inf" | b"-inf" | b"Inf" | b"-Inf" | b"Infinity" | b"-Infinity" => Self::INFINITE,
            _ if parse_bool(cell).is_some() => Self::BOOL,
            _ if let Some(plain) = ungrouped_decimal(cell) => {
                Self::of_number(&plain, decimal_mark).map_or(Self::TEXT, |kind| kind | Self::SPELLED)
            }
            _ => Self::of_time(cell),
        }
    }

    #[inline]
    fn of_number(cell: &[u8], decimal_mark: u8) -> Option<Self> {
        let (whole, rest) = split_digits(cell.strip_prefix(b"-").unwrap_or(cell));
        if matches!(whole, [b'0', _, ..]) {
            return None;
        }
        if rest.is_empty() {
            return match whole.len() {
                0 => None,
                _ if cell == b"-0" => Some(Self::DECIMAL),
                1..=SAFE_DIGITS => Some(Self::INTEGER),
                _ => {
                    let size = str::from_utf8(cell).ok()?.parse::<i64>().ok()?.unsigned_abs();
                    Some(if size <= 1 << f64::MANTISSA_DIGITS { Self::INTEGER } else { Self::LONG_INTEGER })
                }
            };
        }
        let (fraction, exponent) = rest.strip_prefix(&[decimal_mark]).map_or((&rest[..0], rest), split_digits);
        if fraction.is_empty() && (whole.is_empty() || exponent.len() < rest.len()) {
            return None;
        }
        if exponent.is_empty() && whole.len() + fraction.len() <= SAFE_DIGITS {
            return Some(Self::DECIMAL);
        }
        let bare = fraction.is_empty() && exponent.get(1).is_some_and(u8::is_ascii_digit);
        let is_number = matches!(exponent, [] | [b'e' | b'E', ..]) && survives(cell, parse_double(cell)?);
        is_number.then_some(if bare { Self::BARE_EXPONENT } else { Self::DECIMAL })
    }

    fn has(self, kinds: Self) -> bool {
        self.0 & kinds.0 != 0
    }

    fn only(self, kinds: Self) -> bool {
        self.0 & !kinds.0 == 0
    }

    fn without(self, kinds: Self) -> Self {
        Self(self.0 & !kinds.0)
    }

    pub fn data_type(self) -> DataType {
        let unit = if self.has(Self::NANOS) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let precision = if self.has(Self::NANOS) { Self::NANOS } else { Self::DISTANT };
        let doubles = Self::INTEGER | Self::DECIMAL | Self::NAN | Self::INFINITE;
        let instants = if self.has(Self::IN_ZONE) { Self::DATED } else { Self::ZONED_TIME };
        let values = self.without(Self::SPELLING);
        let times = values.without(Self::NAN);
        match values {
            _ if values.only(Self::NAN | Self::INFINITE) || self.lacks_order() => DataType::Utf8,
            Self::BOOL => DataType::Boolean,
            _ if values.only(Self::INTEGER | Self::LONG_INTEGER) => DataType::Int64,
            _ if values.only(doubles) || (self.has(Self::DECIMAL) && values.only(doubles | Self::BARE_EXPONENT)) => {
                DataType::Float64
            }
            _ if times.only(Self::DATE | Self::DISTANT) => DataType::Date32,
            _ if times.only(instants | precision) => DataType::Timestamp(unit, Some("UTC".into())),
            _ if times.only(Self::DATE | Self::LOCAL_TIME | precision) => DataType::Timestamp(unit, None),
            _ if times.only(Self::TIME_OF_DAY | precision) => DataType::Time64(unit),
            _ => DataType::Utf8,
        }
    }

    /// As [`Evidence::data_type`], where a column that is named as an id or a code is never a double:
    /// `7001.10` is not `7001.1` there.
    pub fn data_type_of(self, column: &str) -> DataType {
        const WORDS: [&str; 9] = ["id", "code", "identifier", "key", "uid", "zip", "fips", "tract", "version"];
        const NO_IDS: [&str; 11] =
            ["acid", "centroid", "ellipsoid", "fluid", "grid", "humid", "liquid", "mid", "paid", "solid", "valid"];
        let ends_as_id = |word: &String| {
            word.ends_with("code") || (word.ends_with("id") && !NO_IDS.iter().any(|other| word.ends_with(other)))
        };
        let is_id = || {
            let words = name_words(column);
            let mut words = words.iter().filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()));
            words.clone().any(|word| word == "id" || word == "code")
                || words.next_back().is_some_and(|last| WORDS.contains(&last.as_str()) || ends_as_id(last))
        };
        Some(self.data_type()).filter(|data_type| !data_type.is_floating() || !is_id()).unwrap_or(DataType::Utf8)
    }

    /// For ids and labels, where markers and dates are to stay as they are spelled.
    pub fn strictly(self) -> Self {
        if self.has(Self::MARKER | Self::SPELLED) { Self::TEXT } else { self }
    }

    /// Whether no value was seen, but perhaps markers.
    pub fn is_blank(self) -> bool {
        self.only(Self::SPELLING)
    }

    /// Whether all that was seen is dates, with or without times.
    pub fn is_dated(self) -> bool {
        self.only(Self::DATED | Self::NANOS | Self::DISTANT | Self::NAN | Self::SPELLING)
    }

    pub fn is_finer_than_millis(self) -> bool {
        self.has(Self::MICROS)
    }

    /// The order that the dates show, if they show one.
    pub fn day_order(self) -> Option<DayOrder> {
        let shown = Self::ORDERS.map(|order| self.has(order));
        (shown[0] != shown[1]).then_some(DayOrder::BOTH[usize::from(shown[1])])
    }

    pub fn depends_on_order(self) -> bool {
        self.has(Self::ORDERS[0] | Self::ORDERS[1] | Self::EITHER_ORDER)
    }

    /// Whether the dates need an order, and show none or both.
    pub fn lacks_order(self) -> bool {
        self.depends_on_order() && self.day_order().is_none()
    }

    pub fn shows_both_orders(self) -> bool {
        Self::ORDERS.iter().all(|&order| self.has(order))
    }

    /// With that order, unless the dates show their own.
    pub fn or_in_order(self, order: Option<DayOrder>) -> Self {
        order.filter(|_| self.lacks_order()).map_or(self, |order| self | Self::ORDERS[order as usize])
    }

    /// Whether every value could be held by a double, whatever type they would have on their own.
    pub fn fits_double(self) -> bool {
        (self | Self::DECIMAL).data_type() == DataType::Float64
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Whether `value`, printed to as many digits as `cell` has, has the same digits.
fn survives(cell: &[u8], value: f64) -> bool {
    fn significant(number: &[u8]) -> impl Iterator<Item = &u8> + Clone {
        let mantissa = number.split(|byte| byte.eq_ignore_ascii_case(&b'e')).next().unwrap_or_default();
        let end = mantissa.iter().rposition(|byte| (b'1'..=b'9').contains(byte)).map_or(0, |last| last + 1);
        mantissa[..end].iter().filter(|byte| byte.is_ascii_digit()).skip_while(|&&digit| digit == b'0')
    }
    let digits = significant(cell);
    let count = digits.clone().count();
    let same = |printed: &str| significant(printed.as_bytes()).eq(digits.clone());
    let is_shortest = || same(zmij::Buffer::new().format_finite(value));
    count == 0 || (value.is_finite() && (is_shortest() || (count < 800 && same(&format!("{value:.*e}", count - 1)))))
}

impl BitOr for Evidence {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse_column;
    use super::*;

    #[test]
    fn a_column_gets_the_narrowest_type_that_loses_nothing() {
        for (cells, expected) in [
            ("90210|-3| 7 ", "Int64"),
            ("90210|01730", "Utf8"),
            ("+15551234567", "Utf8"),
            ("12345678901234567890", "Utf8"),
            ("1|n/a|NA", "Int64"),
            ("NA|-", "Utf8"),
            ("1,200.25|1 000 000.5|7", "Float64"),
            ("1,200|7", "Utf8"),
            ("1|high", "Utf8"),
            ("TRUE|NA", "Boolean"),
            ("31.03.2021|01.02.2021|NaN|null", "Date32"),
            ("01/02/2021|03/04/2021", "Utf8"),
            ("13/02/2021|02/13/2021", "Utf8"),
            ("01/02/2021 1:00 PM|01/13/2021", "Timestamp(µs)"),
            ("1|1.5|.5|1e-07|NaN|2e3", "Float64"),
            ("9007199254740993|1.5", "Utf8"),
            ("0.30000000000000004|0.10000000000000001|1.000000000000000056e-01", "Float64"),
            ("0.12345678901234567890123", "Utf8"),
            ("1.0e999", "Utf8"),
            ("12e3|5", "Utf8"),
            ("1.", "Utf8"),
            ("true|FALSE", "Boolean"),
            ("2021-03-31|9999-12-31", "Date32"),
            ("2021-02-30", "Utf8"),
            ("2021-03-31|2021-03-31 10:00", "Timestamp(µs)"),
            ("2021-03-31T10:00:00.123456789Z|2021-03-31T10:00:00+05:30", "Timestamp(ns, \"UTC\")"),
            ("2021-03-31T10:00:00.123456789|9999-01-01T00:00:00", "Utf8"),
            ("2021-03-31T10:00:00Z|2021-03-31T10:00:00", "Utf8"),
            ("23:59:59.5", "Time64(µs)"),
        ] {
            let column = StringArray::from(cells.split('|').collect::<Vec<_>>());
            assert_eq!(Evidence::of_column(&column, b'.').data_type().to_string(), expected, "{cells}");
        }
    }

    #[test]
    fn whatever_type_is_chosen_can_be_parsed() {
        let pieces = [
            "0",
            "1",
            "19",
            "-",
            ".",
            ",",
            "e",
            "+",
            " ",
            "2020-01-02",
            "T",
            "10:11",
            ":12",
            "Z",
            "nan",
            "99999999",
            "13/",
            "/2020",
            "NA",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut typed = 0;
        for _ in 0..100_000 {
            let cell: String = (0..rng.usize(1..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let column = StringArray::from(vec![cell.as_str()]);
            let data_type = Evidence::of_column(&column, if rng.bool() { b'.' } else { b',' }).data_type();
            typed += usize::from(data_type != DataType::Utf8);
            assert!(parse_column(&column, &data_type).is_ok(), "{cell:?} as {data_type}");
        }
        assert!(typed > 5000);
    }
}
