//! Where records and fields begin and end.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

/// The longest record in a file of points, quoted line breaks included.
pub const MOST_RECORD_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub delimiter: u8,
    /// `\n`, with or without `\r` before it, or a lone `\r`.
    pub newline: u8,
    /// False for JSON Lines, where every line break ends a record.
    pub quotes: bool,
    /// Whether spaces after a delimiter belong to it, as in `a, b, c`.
    pub is_spaced: bool,
    pub most_record_bytes: usize,
}

/// What follows from a quote at the start of a field.
enum Quote {
    /// The field is quoted, and this is its closing quote.
    Closes(usize),
    /// More text follows the closing quote, as in `"Big" Lake`: the quotes are part of the value.
    Literal(usize),
    /// It does not close, or only by pairing with an unrelated quote on a later line.
    Stray,
}

/// A field's place in the text.
#[derive(Clone, Copy)]
pub struct CsvField {
    start: usize,
    end: usize,
    quoted: bool,
}

impl CsvField {
    #[inline]
    pub fn value(self, text: &[u8]) -> Cow<'_, [u8]> {
        let raw = &text[self.start..self.end];
        if self.quoted && memchr(b'"', raw).is_some() { Cow::Owned(unescaped(raw)) } else { Cow::Borrowed(raw) }
    }
}

#[cold]
fn unescaped(raw: &[u8]) -> Vec<u8> {
    let mut second_of_pair = false;
    let keep = |&byte: &u8| {
        let keep = !second_of_pair;
        second_of_pair = keep && byte == b'"';
        keep
    };
    raw.iter().copied().filter(keep).collect()
}

pub struct CsvRecord {
    /// Just past its line break.
    pub end: usize,
    pub has_stray_quote: bool,
}

impl Dialect {
    pub const JSON_LINES: Self =
        Self { delimiter: 0, newline: b'\n', quotes: false, is_spaced: false, most_record_bytes: MOST_RECORD_BYTES };

    /// `None` if it depends on text that is still to come.
    fn quote(&self, text: &[u8], open: usize, is_all: bool) -> Option<Quote> {
        let reach = open + self.most_record_bytes;
        let mut from = open + 1;
        let close = loop {
            match text.get(from..reach.min(text.len())).and_then(|rest| memchr(b'"', rest)) {
                Some(offset) if text.get(from + offset + 1) == Some(&b'"') => from += offset + 2,
                Some(offset) => break from + offset,
                None => return (is_all || reach <= text.len()).then_some(Quote::Stray),
            }
        };
        let padding = |byte: u8| byte != self.delimiter && byte != self.newline && matches!(byte, b' ' | b'\r');
        Some(match text[close + 1..].iter().find(|&&byte| !padding(byte)) {
            None if !is_all => return None,
            None => Quote::Closes(close),
            Some(&next) if next == self.delimiter || next == self.newline => Quote::Closes(close),
            Some(_) if memchr(self.newline, &text[open..close]).is_some() => Quote::Stray,
            Some(_) => Quote::Literal(close),
        })
    }

    fn is_leading_space(&self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }

    /// The first end of a record at or after `least`, in text that starts with a record. `None` if
    /// the text runs out first. It looks only at quotes, so it is far faster than splitting fields.
    pub fn boundary(&self, text: &[u8], least: usize, is_all: bool) -> Option<usize> {
        let mut at = 0;
        let last_skipped = least.saturating_sub(1).min(text.len());
        if !self.quotes {
            return memchr(self.newline, &text[last_skipped..]).map(|offset| last_skipped + offset + 1);
        }
        loop {
            let quote = text.get(at..last_skipped).and_then(|early| memchr(b'"', early));
            at = match quote {
                Some(offset) => at + offset,
                None => at.max(last_skipped) + memchr2(b'"', self.newline, &text[at.max(last_skipped)..])?,
            };
            if text[at] == self.newline {
                return Some(at + 1);
            }
            let before = text[..at].iter().rfind(|&&byte| !self.is_leading_space(byte));
            if before.is_none_or(|&byte| byte == self.delimiter || byte == self.newline)
                && let Quote::Closes(close) | Quote::Literal(close) = self.quote(text, at, is_all)?
            {
                at = close;
            }
            at += 1;
        }
    }

    /// Splits the record at `start` into `fields`. The text must end where a record does.
    #[inline]
    pub fn record(&self, text: &[u8], mut start: usize, fields: &mut Vec<CsvField>) -> CsvRecord {
        fields.clear();
        let mut has_stray_quote = false;
        loop {
            let mut quoted = None;
            let mut scan_from = start;
            if matches!(text.get(start), Some(b'"' | b' ')) {
                let open = start + text[start..].iter().take_while(|&&byte| self.is_leading_space(byte)).count();
                if self.is_spaced {
                    start = open;
                    scan_from = open;
                }
                match (text.get(open) == Some(&b'"')).then(|| self.quote(text, open, true)).flatten() {
                    Some(Quote::Closes(close)) => {
                        quoted = Some(CsvField { start: open + 1, end: close, quoted: true });
                        scan_from = close;
                    }
                    Some(Quote::Literal(close)) => scan_from = close,
                    Some(Quote::Stray) => has_stray_quote = true,
                    None => {}
                }
            }
            let stop = find_either(text, scan_from, self.delimiter, self.newline);
            if text.get(stop) == Some(&self.delimiter) {
                fields.push(quoted.unwrap_or(CsvField { start, end: stop, quoted: false }));
                start = stop + 1;
                continue;
            }
            let returns = text[start..stop].iter().rev().take_while(|&&byte| byte == b'\r').count();
            fields.push(quoted.unwrap_or(CsvField { start, end: stop - returns, quoted: false }));
            return CsvRecord { end: text.len().min(stop + 1), has_stray_quote };
        }
    }
}

/// The first place of `a` or `b` from `at` on, or else the end. Fields are too short for `memchr` to pay.
#[inline]
pub fn find_either(text: &[u8], mut at: usize, a: u8, b: u8) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let matches = |word: u64, byte: u8| {
        let differences = word ^ (ONES * u64::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    while let Some(word) = text[at..].first_chunk().copied().map(u64::from_le_bytes) {
        let found = matches(word, a) | matches(word, b);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += size_of::<u64>();
    }
    memchr2(a, b, &text[at..]).map_or(text.len(), |offset| at + offset)
}

/// Whether a line holds nothing, or only the end-of-file mark that old Windows tools write.
pub fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [0x1a])
}
