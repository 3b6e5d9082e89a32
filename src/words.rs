//! Numbers and lists as they appear in messages.

use std::fmt::Display;

/// Past this, a list in a message hides more than it tells.
const MAX_LISTED: usize = 40;

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 row`, `2,000 rows`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `512 B`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(4) as usize;
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][step];
    format!("{:.*} {unit}", step.min(1), bytes as f64 / (1u64 << (10 * step)) as f64)
}

/// `a, b, c`, cut short if it is very long.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match (shown.len(), items.count()) {
        (0, _) => "none".into(),
        (_, 0) => shown.join(", "),
        (_, more) => format!("{} and {} more", shown.join(", "), grouped(more as u64)),
    }
}

/// A user's text in quotes, shortened, with nothing in it that a terminal would act on, or that passes for a setting.
pub fn quoted(text: &str) -> String {
    let quoted = match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    };
    quoted.replace('‹', "\\u{2039}")
}

/// Names from users' files must not drive a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control(), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([0, 999, 1000, 1234567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0, 1023, 1536, 5 << 40].map(size), ["0 B", "1023 B", "1.5 KiB", "5.0 TiB"]);
        assert!(listed(0..45).ends_with("38, 39 and 5 more"));
    }
}
