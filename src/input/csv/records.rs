//! Where records and fields begin and end.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use crate::input::limits::MAX_COLUMNS;

/// The longest record in a file of points, quoted line breaks included.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub delimiter: u8,
    /// `\n`, with or without `\r` before it, or a lone `\r`.
    pub newline: u8,
    /// With none, as for JSON Lines, every line break ends a record.
    pub quote: Option<u8>,
    /// Inside quotes, it makes the quote or the escape after it plain text. A doubled quote always is one.
    pub escape: Option<u8>,
    /// Whether the user has said how fields are quoted, so that signs of another way are no fault.
    pub is_quoting_known: bool,
    /// Whether the file plainly comes from a tool that quotes its fields.
    pub is_quoting_usual: bool,
    /// Whether spaces after a delimiter belong to it, as in `a, b, c`, or in columns that spaces align.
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
    /// The quote and the escape, if it is quoted.
    quoting: Option<[u8; 2]>,
}

impl CsvField {
    #[inline]
    pub fn value(self, text: &[u8]) -> Cow<'_, [u8]> {
        let raw = &text[self.start..self.end];
        match self.quoting {
            Some([quote, escape]) if memchr2(quote, escape, raw).is_some() => Cow::Owned(unescaped(raw, quote, escape)),
            _ => Cow::Borrowed(raw),
        }
    }
}

#[cold]
fn unescaped(mut raw: &[u8], quote: u8, escape: u8) -> Vec<u8> {
    let next = || match raw {
        [first, second, ..] if [quote, escape].contains(first) && [quote, *first].contains(second) => {
            Some(raw.split_off(..2)?[1])
        }
        _ => raw.split_off_first().copied(),
    };
    std::iter::from_fn(next).collect()
}

#[derive(Default)]
pub struct CsvRecord {
    /// Just past its line break.
    pub end: usize,
    pub has_stray_quote: bool,
    /// Whether a field goes on after a backslash and a quote.
    pub has_escaped_quote: bool,
}

impl Dialect {
    pub const COMMAS: Self = Self {
        delimiter: b',',
        newline: b'\n',
        quote: Some(b'"'),
        escape: None,
        is_quoting_known: false,
        is_quoting_usual: false,
        is_spaced: false,
        most_record_bytes: MAX_RECORD_BYTES,
    };
    pub const JSON_LINES: Self = Self { delimiter: 0, quote: None, ..Self::COMMAS };

    /// Whether any number of spaces parts the fields.
    pub fn is_aligned(&self) -> bool {
        self.is_spaced && self.delimiter == b' '
    }

    /// Loggers fill fields up to their width with NUL. One inside a field stays.
    pub fn without_nul_padding<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if memchr(0, text).is_none() {
            return text.into();
        }
        let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| [self.delimiter, b'\r', b'\n'].contains(byte));
        let mut kept = Vec::with_capacity(text.len());
        let mut end = 0;
        for run in text.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            end += run.len();
            if run[0] != 0 || !(is_edge(kept.last()) || is_edge(text.get(end))) {
                kept.extend_from_slice(run);
            }
        }
        kept.into()
    }

    /// What follows from the quote at `open`. `None` if it depends on text that is still to come.
    fn quote(&self, text: &[u8], open: usize, is_all: bool) -> Option<Quote> {
        let quote = text[open];
        let escape = self.escape.unwrap_or(quote);
        let reach = open + self.most_record_bytes;
        let mut from = open + 1;
        let close = loop {
            let Some(offset) = text.get(from..reach.min(text.len())).and_then(|rest| memchr2(quote, escape, rest))
            else {
                return (is_all || reach <= text.len()).then_some(Quote::Stray);
            };
            let at = from + offset;
            let is_pair = text.get(at + 1).is_some_and(|next| [quote, text[at]].contains(next));
            if text[at] == quote && !is_pair {
                break at;
            }
            from = at + 1 + usize::from(is_pair);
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
        let Some(quote) = self.quote else {
            return memchr(self.newline, &text[last_skipped..]).map(|offset| last_skipped + offset + 1);
        };
        loop {
            at = match text.get(at..last_skipped).and_then(|early| memchr(quote, early)) {
                Some(offset) => at + offset,
                None => at.max(last_skipped) + memchr2(quote, self.newline, &text[at.max(last_skipped)..])?,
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
        let mut record = CsvRecord::default();
        loop {
            let mut quoted = None;
            let mut scan_from = start;
            if text.get(start).is_some_and(|&first| first == b' ' || Some(first) == self.quote) {
                let is_padding = |byte: &&u8| self.is_leading_space(**byte) || (self.is_spaced && **byte == b' ');
                let open = start + text[start..].iter().take_while(is_padding).count();
                if self.is_spaced {
                    start = open;
                    scan_from = open;
                }
                match self
                    .quote
                    .filter(|quote| text.get(open) == Some(quote))
                    .and_then(|_| self.quote(text, open, true))
                {
                    Some(Quote::Closes(close)) => {
                        let quoting = Some([text[open], self.escape.unwrap_or(text[open])]);
                        quoted = Some(CsvField { start: open + 1, end: close, quoting });
                        scan_from = close;
                    }
                    Some(Quote::Literal(close)) => {
                        record.has_escaped_quote |= text[close - 1] == b'\\';
                        scan_from = close;
                    }
                    Some(Quote::Stray) => record.has_stray_quote = true,
                    None => {}
                }
            }
            let stop = find_either(text, scan_from, self.delimiter, self.newline);
            if text.get(stop) == Some(&self.delimiter) {
                // One field past the limit is enough to refuse a line, unless all from there on are empty.
                let is_last_kept = fields.len() > MAX_COLUMNS;
                if !is_last_kept || (start < stop && fields.pop().is_some()) {
                    fields.push(quoted.unwrap_or(CsvField { start, end: stop, quoting: None }));
                }
                start = stop + 1;
                continue;
            }
            let end = stop - text[start..stop].iter().rev().take_while(|&&byte| byte == b'\r').count();
            if !self.is_aligned() || start < end || fields.is_empty() {
                fields.push(quoted.unwrap_or(CsvField { start, end, quoting: None }));
            }
            return CsvRecord { end: text.len().min(stop + 1), ..record };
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
    line.trim_ascii() == [0x1a] || line.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace())
}
