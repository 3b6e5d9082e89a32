//! Which column is the rows' time. It is taken unasked only if it has no rival.

use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};

use crate::arrays::{is_time, name_words};
use crate::time::DateTime;
use crate::words::{listed, quoted};

const TIME_WORDS: [&str; 10] = ["time", "timestamp", "datetime", "date", "ts", "tst", "t", "epoch", "unixtime", "when"];
const FILLER_WORDS: [&str; 6] = ["utc", "gps", "base", "event", "stamp", "unix"];

/// What a value seems to be, whether or not it can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    Other,
    Clock,
    Date,
    Time,
}

/// What the first rows show of a column.
#[derive(Clone, PartialEq)]
pub struct Clue {
    pub column: String,
    pub look: Look,
    /// The setting that would read it as times.
    pub setting: String,
}

/// Why no column is the time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub problem: String,
    /// The settings that would each give a time, if any would.
    pub answers: Vec<String>,
    /// Whether a column of times has been passed over for a rival.
    pub has_rival: bool,
}

/// As `pickup_time` and `created_at` are.
pub fn is_named_as_time(name: &str) -> bool {
    let words = name_words(name);
    words.iter().any(|word| TIME_WORDS.contains(&word.as_str()))
        || matches!(&words[..], [only] if only == "utc")
        || matches!(&words[..], [_, .., last] if last == "at")
}

/// Whether its name says nothing but that it is the time.
fn is_plain(name: &str) -> bool {
    let is_known = |word: &String| TIME_WORDS.contains(&word.as_str()) || FILLER_WORDS.contains(&word.as_str());
    is_named_as_time(name) && name_words(name).iter().all(is_known)
}

impl Look {
    /// A bare number can be a time only in a column that `is_named` as one.
    pub fn of(value: &str, is_named: bool) -> Self {
        let value = value.trim();
        let digits = value.bytes().filter(u8::is_ascii_digit).count();
        let before_colon = value.split_once(':').map(|(before, _)| before);
        match (DateTime::readings(value.as_bytes()), value.parse::<f64>()) {
            _ if value.len() > 80 || value.starts_with("0000-") => Self::Other,
            // Tables that have no dates write them as midnights.
            ([Some(read), _] | [_, Some(read)], _) if read.nanos % DateTime::NANOS_PER_DAY == 0 => Self::Date,
            ([Some(_), _] | [_, Some(_)], _) => Self::Time,
            _ if before_colon.is_some_and(|hour| hour.parse::<u8>().is_ok_and(|hour| hour <= 24)) && digits >= 3 => {
                Self::Clock
            }
            _ if before_colon.is_some_and(|start| start.contains([' ', '-', '/', 'T'])) && digits >= 9 => Self::Time,
            _ if !is_named => Self::Other,
            (_, Ok(3e8..)) => Self::Time,
            (_, Ok(19e6..21e6)) => Self::Date,
            (_, Ok(days @ 34_700.0..54_800.0)) if days.fract() != 0.0 => Self::Time,
            (_, Ok(0.0..240_000.0)) => Self::Clock,
            (_, Err(_)) if digits >= 10 => Self::Time,
            (_, Err(_)) if digits >= 4 && value.matches(['/', '.', '-']).count() == 2 => Self::Date,
            _ => Self::Other,
        }
    }
}

impl Question {
    /// Empty if there is none.
    pub fn remedy(&self) -> String {
        self.answers.join(", or ")
    }
}

/// The only column of timestamps, or else the only one with a plain name. Dates will do where there are no timestamps.
fn candidate<'a>(schema: &'a Schema, clues: &[Clue]) -> Option<&'a String> {
    let is_clock = |name: &&String| clues.iter().any(|clue| clue.column == **name && clue.look == Look::Clock);
    let names = |wanted: fn(&DataType) -> bool| -> Vec<_> {
        let names = schema.fields().iter().filter(|field| wanted(field.data_type())).map(|field| field.name());
        names.filter(|name| !is_clock(name)).collect()
    };
    let candidates = match &names(|data_type| matches!(data_type, DataType::Timestamp(..)))[..] {
        [only] => return Some(only),
        [] => names(is_time),
        several => several.to_vec(),
    };
    let mut plain = candidates.into_iter().filter(|name| is_plain(name));
    plain.next().filter(|_| plain.next().is_none())
}

pub fn choose_time(schema: &Schema, clues: &[Clue]) -> Result<String, Question> {
    let type_of = |name: &str| schema.field_with_name(name).ok().map(|field| field.data_type());
    let is_date = |name: &&String| {
        type_of(name) == Some(&DataType::Date32)
            || clues.iter().any(|clue| clue.column == **name && clue.look == Look::Date)
    };
    let candidate = candidate(schema, clues);
    // A member of an object is named after its column.
    let is_unread = |Clue { column, look, .. }: &Clue| match type_of(column) {
        Some(own) => !is_time(own) || *look == Look::Clock,
        None => column.split_once('.').and_then(|(outer, _)| type_of(outer)).is_some(),
    };
    let is_strong = candidate.is_some_and(|name| is_plain(name) && !is_date(&name));
    let date = candidate.filter(is_date).or_else(|| schema.fields().iter().map(|field| field.name()).find(is_date));
    let is_rival = |clue: &&Clue| match clue.look {
        _ if !is_unread(clue) => false,
        look if is_strong => look == Look::Time && is_plain(&clue.column),
        Look::Time => true,
        Look::Clock if date.is_some() && candidate.is_none_or(|name| is_date(&name)) => true,
        Look::Date if candidate.is_none() => true,
        _ => is_plain(&clue.column),
    };
    let rival = clues
        .iter()
        .filter(is_rival)
        .max_by_key(|clue| (clue.look == Look::Time, clue.look == Look::Clock, is_plain(&clue.column)));
    let naming = |name: &String| format!("‹time={name}›");
    let (problem, answer) = match (rival, date) {
        (Some(Clue { column, look: Look::Clock, .. }), Some(date)) => (
            format!("column {} looks like the clock of the dates in {}", quoted(column), quoted(date)),
            format!("‹time={date}+{column}›"),
        ),
        (Some(Clue { column, setting, .. }), _) => (
            format!("column {} may be the time, but has not been read as one", quoted(column)),
            format!("{} {setting}", naming(column)),
        ),
        (None, _) => {
            let times: Vec<_> =
                schema.fields().iter().filter(|field| is_time(field.data_type())).map(|field| field.name()).collect();
            let problem = match times[..] {
                [] => "no column holds dates or times".into(),
                _ => format!(
                    "no one column is plainly the time, among {}",
                    listed(times.iter().map(|name| quoted(name)))
                ),
            };
            let answers = times.into_iter().take(5).map(naming).collect();
            return candidate.cloned().ok_or(Question { problem, answers, has_rival: false });
        }
    };
    Err(Question {
        problem,
        answers: [answer].into_iter().chain(candidate.map(naming)).collect(),
        has_rival: candidate.is_some(),
    })
}
