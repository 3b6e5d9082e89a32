//! Which column is the rows' time.

use arrow_schema::{DataType, Schema};

use super::name_words;

pub fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(..) | DataType::Date32)
}

const TIME_WORDS: [&str; 9] = ["time", "timestamp", "datetime", "date", "ts", "t", "epoch", "unixtime", "when"];

/// As `pickup_time` and `created_at` are.
pub fn is_named_as_time(name: &str) -> bool {
    let words = name_words(name);
    words.iter().any(|word| TIME_WORDS.contains(&word.as_str())) || matches!(&words[..], [_, .., last] if last == "at")
}

/// The only column of timestamps, or else the only one whose name says nothing but that it is the time.
/// Dates will do where there are no timestamps.
pub fn find_time(schema: &Schema) -> Option<String> {
    let is_plain = |name: &&String| {
        let is_filler = |word: &String| ["utc", "gps", "base", "event", "stamp"].contains(&word.as_str());
        is_named_as_time(name)
            && name_words(name).iter().all(|word| TIME_WORDS.contains(&word.as_str()) || is_filler(word))
    };
    let names = |wanted: fn(&DataType) -> bool| -> Vec<_> {
        schema.fields().iter().filter(|field| wanted(field.data_type())).map(|field| field.name()).collect()
    };
    let candidates = match &names(|data_type| matches!(data_type, DataType::Timestamp(..)))[..] {
        [only] => return Some(only.to_string()),
        [] => names(is_time),
        several => several.to_vec(),
    };
    let mut plain = candidates.into_iter().filter(is_plain);
    plain.next().filter(|_| plain.next().is_none()).cloned()
}
