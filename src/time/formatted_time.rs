//! Dates and times as people write them. The year must have four digits: with two, it could stand anywhere.

use super::datetime::{DateTime, NANOS_PER_SECOND, epoch_days, fraction, nanos_in_minute, offset_minutes};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Which of the two small numbers in `01/02/2021` is the day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

impl DayOrder {
    pub const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    pub fn name(self) -> &'static str {
        ["day-first", "month-first"][self as usize]
    }

    /// The `strftime` format of a date that starts with those two numbers.
    pub fn format_like(self, example: &str) -> String {
        let example = example.trim();
        let hour = if ["am", "pm"].iter().any(|half| example.to_lowercase().contains(half)) { "%I" } else { "%H" };
        let [first, second] = if self == Self::DayFirst { ["%d", "%m"] } else { ["%m", "%d"] };
        let mut fields = [first, second, "%Y", hour, "%M", "%S"].into_iter();
        let mut format = String::new();
        let is_alike = |a: &u8, b: &u8| a.is_ascii_digit() == b.is_ascii_digit();
        for run in example.as_bytes().chunk_by(is_alike).map(String::from_utf8_lossy) {
            if !run.starts_with(|first: char| first.is_ascii_digit()) {
                let is_month = format.len() == 2 && run.contains(char::is_alphabetic);
                if is_month && fields.next().is_some() {
                    format += &run.replace(run.trim_matches(|letter: char| !letter.is_alphabetic()), "%b");
                    continue;
                }
                format += &["AM", "PM", "am", "pm"].iter().fold(run.into_owned(), |run, half| run.replace(half, "%p"));
            } else if format.contains("%M") && format.ends_with(['+', '-']) {
                format.pop();
                return format + "%z";
            } else {
                format += fields.next().unwrap_or("%f");
            }
        }
        format
    }
}

impl DateTime {
    /// What the text means if the day comes first, and if the month does. Most spellings mean the same either way.
    pub fn readings(text: &[u8]) -> [Option<Self>; 2] {
        let mut rest = TimeText(text);
        let read = rest.date().and_then(|date| Some((date, rest.clock()?)));
        let Some(((year, days), clock)) = read else { return [None; 2] };
        days.map(|[month, day]| {
            let midnight = i128::from(epoch_days(year, month, day)?) * Self::NANOS_PER_DAY;
            Some(Self { nanos: midnight + clock.nanos, ..clock })
        })
    }

    /// Any spelling. With no `order`, only one that can be read one way.
    #[inline]
    pub fn parse_formatted(text: &[u8], order: Option<DayOrder>) -> Option<Self> {
        Self::parse(text).or_else(|| match (Self::readings(text), order) {
            (readings, Some(order)) => readings[order as usize],
            ([Some(one), Some(other)], None) if one != other => None,
            ([one, other], None) => one.or(other),
        })
    }
}

/// What is still to be read.
struct TimeText<'a>(&'a [u8]);

impl<'a> TimeText<'a> {
    fn take_while(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|byte| test(byte)).count());
        taken
    }

    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        any_of.contains(self.0.first()?).then(|| self.0.split_off_first().copied())?
    }

    fn take_word(&mut self, word: &str) -> bool {
        let is_next = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()));
        is_next && self.0.split_off(..word.len()).is_some()
    }

    /// The value, and how many digits it has.
    fn number(&mut self, digits: std::ops::RangeInclusive<usize>) -> Option<(u32, usize)> {
        let text = Some(self.take_while(u8::is_ascii_digit)).filter(|text| digits.contains(&text.len()))?;
        Some((text.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')), text.len()))
    }

    /// One of `names`, perhaps cut short, counted from 1.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let word = Self(self.0).take_while(u8::is_ascii_alphabetic);
        let fits = |name: &&str| {
            word.len() >= 3 && name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let place = names.iter().position(fits)?;
        self.0 = &self.0[word.len()..];
        Some(place as u32 + 1)
    }

    fn skip_gap(&mut self) {
        self.take_while(|byte| b" ,./-".contains(byte));
    }

    /// The year, and the month and the day under each [`DayOrder`].
    fn date(&mut self) -> Option<(u32, [[u32; 2]; 2])> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip_gap();
        }
        if let Some(month) = self.name(&MONTHS) {
            self.skip_gap();
            let (day, _) = self.number(1..=2)?;
            self.skip_gap();
            return Some((self.number(4..=4)?.0, [[month, day]; 2]));
        }
        let (first, digits) = self.number(1..=4).filter(|(_, digits)| *digits != 3)?;
        let separator = self.take(b"-/. ");
        self.take_while(|&byte| byte == b' ');
        if let Some(month) = self.name(&MONTHS) {
            self.skip_gap();
            let [year, day] = if digits == 4 { [first, self.number(1..=2)?.0] } else { [self.number(4..=4)?.0, first] };
            return Some((year, [[month, day]; 2]));
        }
        let separator = separator.filter(|&separator| separator != b' ')?;
        // 2021.3.1 is more likely a version.
        let least = if digits == 4 && separator == b'.' { 2 } else { 1 };
        let (second, _) = self.number(least..=2)?;
        self.take(&[separator])?;
        Some(match digits {
            4 => (first, [[second, self.number(least..=2)?.0]; 2]),
            _ => (self.number(4..=4)?.0, [[second, first], [first, second]]),
        })
    }

    /// All that follows the date, as a time on the first day of 1970.
    fn clock(&mut self) -> Option<DateTime> {
        if self.0.is_empty() {
            return Some(DateTime { nanos: 0, has_time: false, has_offset: false });
        }
        self.take(b"T ,:")?;
        self.take_while(|&byte| byte == b' ');
        let (mut hour, _) = self.number(1..=2)?;
        self.take(b":")?;
        let (minute, _) = self.number(2..=2)?;
        let second = self.take(b":").map_or(Some(0), |_| Some(self.number(2..=2)?.0))?;
        let part;
        (part, self.0) = self.take(b".,").map_or(Some((0, self.0)), |_| fraction(self.0))?;
        // Newer systems put a narrow space before AM and PM.
        let _ = self.take_word(" ") || self.take_word("\u{202f}");
        if let Some(half) = ["am", "pm", "a.m.", "p.m."].iter().position(|half| self.take_word(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * (half as u32 % 2))?;
        }
        self.take(b" ");
        let has_offset = !self.0.is_empty();
        let is_offset_given = !self.0.starts_with(b"[");
        ["utc", "gmt", "z"].iter().any(|zone| self.take_word(zone));
        let minutes_east = match self.take_while(|byte| !b" [".contains(byte)) {
            [] if self.0.is_empty() || self.0.starts_with(b"[") => 0,
            [b'+', offset @ ..] => offset_minutes(offset)?,
            [b'-', offset @ ..] => -offset_minutes(offset)?,
            _ => return None,
        };
        // Go, Java and JavaScript name the zone after its offset. A name alone may mean several.
        let is_zone = |name: &[u8]| match name.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [[]] | [[], _] | [[], _, [b'm', b'=', ..]] => !name.contains(&b':'),
            _ => (name.starts_with(b"[") && is_offset_given) || name.starts_with(b" ("),
        };
        let minutes = i64::from(hour * 60 + minute) - minutes_east;
        let nanos = minutes * 60 * NANOS_PER_SECOND + nanos_in_minute(second.into(), part);
        (hour < 24 && minute < 60 && second <= 60 && (self.0.is_empty() || is_zone(self.0))).then_some(DateTime {
            nanos: nanos.into(),
            has_time: true,
            has_offset,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_means_what_its_iso_form_does() {
        for (iso, spellings) in [
            ("2021-03-31", "31.03.2021|3/31/2021|31-Mar-2021|31MAR2021|March 31, 2021|Wed, 31 Mar 2021|2021/3/31"),
            ("2021-03-31 18:30", "2021/03/31 18:30|03/31/2021 06:30:00 PM|31/3/2021, 6:30\u{202f}pm|2021.03.31 18:30"),
            ("2021-03-01 00:05:06.25", "1 Mar 2021 12:05:06.25 AM|2021-03-01 0:05:06,250"),
            ("2021-03-31 18:30Z", "31.03.2021 18:30 UTC|31/Mar/2021:20:30:00 +0200|2021-03-31 13:30 GMT-05:00"),
            ("2021-03-31 18:30Z", "2021-03-31 11:30:00 -0700 PDT|2021-03-31 18:30:00 +0000 UTC m=+0.25"),
            (
                "2021-03-31 18:30Z",
                "2021-03-31T20:30+02:00[Europe/Paris]|Wed Mar 31 2021 20:30:00 GMT+0200 (Summer Time)",
            ),
            ("2016-12-31 23:59:59.999999", "2016-12-31 23:59:60|31.12.2016 23:59:60.5|2016-12-31 23:59:59.9999990001"),
        ] {
            for spelling in spellings.split('|') {
                assert_eq!(
                    DateTime::parse_formatted(spelling.as_bytes(), None),
                    DateTime::parse(iso.as_bytes()),
                    "{spelling}"
                );
            }
        }
        let others = "01/02/2021|31/03/21|31/03-2021|30/02/2021|2021.3.1|31.03.2021 24:00|31.03.2021 13:00 PM|\
            31.03.2021 18:30 EST|31 03 2021|2021-03-31T20:30[Europe/Paris]|10.0.0.1|Mars 3 2021";
        for other in others.split('|') {
            assert_eq!(DateTime::parse_formatted(other.as_bytes(), None), None, "{other}");
        }
    }

    #[test]
    fn a_format_is_made_from_an_example() {
        assert_eq!(DayOrder::DayFirst.format_like("1.2.2021"), "%d.%m.%Y");
        assert_eq!(DayOrder::DayFirst.format_like("31-MAR-21 10.00.00"), "%d-%b-%Y %H.%M.%S");
        assert_eq!(DayOrder::MonthFirst.format_like("01/02/2021 06:30:00 PM"), "%m/%d/%Y %I:%M:%S %p");
        assert_eq!(DayOrder::DayFirst.format_like("01-02-2021 06:30:00.5 +01:00"), "%d-%m-%Y %H:%M:%S.%f %z");
    }
}
